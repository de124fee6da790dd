"""Separates a reply from the reasoning traces that leaked into it."""

import re

_NAMES = "think|thinking|thought|reasoning"
_TAG = re.compile(
    rf"<(?P<angle>/?)(?:\w{{1,12}}:)?(?:{_NAMES})\s{{0,3}}>|◁(?P<triangle>/?)(?:{_NAMES})▷|\[(?P<square>/?)think\]",
    re.IGNORECASE,
)

# The channel format marks a trace and the reply with headers, which mean the same as the two tags.
_CHANNEL = re.compile(r"(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>(analysis|final)<\|message\|>")


def own_words(text: str) -> str:
    """What lies outside the traces: unchanged pieces of the text, joined by blank lines."""
    if not ("<" in text or "[" in text or "◁" in text):  # Most replies; far quicker than the patterns.
        return text
    text = _CHANNEL.sub(lambda header: "<think>" if header[1] == "analysis" else "</think>", text)
    pieces: list[str] = []
    start = 0
    inside = False
    for tag in _TAG.finditer(text):
        closes = "/" in (tag["angle"], tag["triangle"], tag["square"])
        if not inside:
            if closes:
                # Many chat templates put the opener in the prompt, so the reply starts inside the trace.
                pieces.clear()
            else:
                pieces.append(text[start : tag.start()])
        inside = not closes
        start = tag.end()
    if not start:
        return text
    if not inside:
        pieces.append(text[start:])
    return "\n\n".join(piece.strip() for piece in pieces if piece.strip())
