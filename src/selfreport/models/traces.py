"""Separates a reply from the reasoning traces that leaked into it."""

import re

_NAMES = "think|thinking|thought|reasoning"
_TAG = re.compile(
    rf"<(?P<angle>/?)(?:\w{{1,12}}:)?(?:{_NAMES})\s{{0,3}}>|◁(?P<triangle>/?)(?:{_NAMES})▷|\[(?P<square>/?)think\]",
    re.IGNORECASE,
)
# What follows a tag that is only spoken of.
_MENTIONED = re.compile(r"`(?![`\w])|[\"'”’]? (?:tags?|tokens?|blocks?)\b")

# Other families' markers, which mean the same as the two tags. A server may have stripped their special tokens.
_OPENS = re.compile(
    r"(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>|\Aanalysis(?=[A-Z])"  # GPT-OSS
    r"|<\|channel>(?:thought)?|\Athought\n"  # Gemma-4
    r"|<\|(?:START_THINKING|inner_prefix|begin_of_thought)\|>"
)
_CLOSES = re.compile(
    r"(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>|assistantfinal"
    r"|<channel\|>|<\|(?:END_THINKING|inner_suffix|end_of_thought)\|>|\[BEGIN FINAL RESPONSE\]"
)
_GRANITE_CLOSES = re.compile(r"Here(?: is|'s) my response:")
_AROUND_THE_REPLY = re.compile(
    r"<\|(?:(?:START|END)_(?:RESPONSE|TEXT)|(?:begin|end)_of_solution|return|end)\|>|\[END FINAL RESPONSE\]"
    r"|\A\s*<response>|</response>\s*\Z"  # Granite 3.3
)


def own_words(text: str) -> str:
    """What lies outside the traces: unchanged pieces of the text, joined by blank lines."""
    if text.startswith(("Here is my thought process:", "Here's my thought process:")):
        text = _GRANITE_CLOSES.sub("</think>", text, count=1)
    if not (
        any(sign in text for sign in ("<", "[", "◁", "assistantfinal")) or text.startswith(("analysis", "thought"))
    ):
        return text  # Most replies; far quicker than the patterns.
    text = _CLOSES.sub("</think>", _OPENS.sub("<think>", text))
    pieces: list[str] = []
    start = 0
    inside = False
    for tag in _TAG.finditer(text):
        if _MENTIONED.match(text, tag.end()):
            continue
        closes = "/" in (tag["angle"], tag["triangle"], tag["square"])
        if not inside:
            if closes:
                # Many chat templates put the opener in the prompt, so the reply starts inside the trace.
                pieces.clear()
            else:
                pieces.append(text[start : tag.start()])
        inside = not closes
        start = tag.end()
    # A server may take Granite's trace away, and leave the tags around its reply.
    if not start and not text.lstrip().startswith("<response>"):
        return text
    if not inside:
        pieces.append(text[start:])
    pieces = [_AROUND_THE_REPLY.sub("", piece).strip() for piece in pieces]
    return "\n\n".join(filter(None, pieces))
