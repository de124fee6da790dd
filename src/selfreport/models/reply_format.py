"""Where a chat template's answers and traces start, found from how it renders finished ones.

A tail is the text between the end of the user's message and what the model writes next.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

from selfreport.errors import InputError
from selfreport.models.rendering import ASSISTANT, USER, Message, Renderer

_TRACE = "TRACETEXT"
# The names under which templates look for a message's trace.
_THOUGHT = ASSISTANT | dict.fromkeys(("thinking", "reasoning", "reasoning_content"), _TRACE)
_MARKER = re.compile(r"<[^<>\s]+>|\[/?[A-Z_]+\]|\S+")
_LAST_TAG = re.compile(r"<([\w:]+)>\s*$")
_TAG_PAIR = re.compile(r"<(\w+)></\1>")
# Opening, stop and closing, for templates that drop the trace from a finished answer.
_USUAL_MARKERS = (("<think>\n", "</think>", "\n</think>\n\n"), ("<|channel>thought\n", "<channel|>", "\n<channel|>"))


@dataclass(frozen=True)
class ThinkingStyle:
    tail: str
    """The trace comes next."""
    stop: str
    closing: str
    """From the end of the trace to the answer."""

    @property
    def answer_end(self) -> str | None:
        """The tag that ends the answer, if the closing opens one."""
        tag = re.fullmatch(r"<(\w+)>", self.closing.removeprefix(self.stop))
        return f"</{tag[1]}>" if tag else None


@dataclass(frozen=True)
class ReplyFormat:
    own_tails: tuple[str, str]
    """Of the template's generation prompt, with thinking off and on."""
    answer_tail: str
    """The answer comes next."""
    gap: str
    """Spaces before an answer. They belong to its first token, so a prompt does not end in them."""
    thinking: ThinkingStyle | None

    @property
    def is_plain(self) -> bool:
        """Whether the template's generation prompt is all there is to it."""
        return self.answer_tail == self.own_tails[0] and not self.gap and self.thinking is None

    def with_tail(self, rendered: str, tail: str) -> str:
        """Either of its own tails may be there, for some templates let a message switch thinking on or off."""
        for own in sorted(self.own_tails, key=len, reverse=True):
            if rendered.endswith(own):
                return rendered.removesuffix(own) + tail
        if tail == self.own_tails[0]:
            return rendered
        raise InputError(
            "The model's chat template ends this chat in an unexpected way, so there is no telling where the answer "
            "starts. End the chat with a user message."
        )


def find_reply_format(renderer: Renderer) -> ReplyFormat:
    off, on = _tail(renderer, [USER]), _tail(renderer, [USER], thinking=True)
    if not renderer.source:
        return ReplyFormat((off, on), off, "", None)
    finished = _tail(renderer, [USER, ASSISTANT])
    has_switch = renderer.render([USER], thinking=True) != renderer.render([USER])
    style = _shown_style(renderer) or _requested_style(renderer, on) or _usual_style(renderer.source, off, on, finished)
    if style and not has_switch and style.tail.rstrip() != on.rstrip():
        # Instruct models inherit such templates from their thinking siblings, and write no trace, not even an empty
        # one. A model whose answers have a channel of their own does choose between the two.
        empty_trace = (style.tail + style.closing).split()
        if finished.split() in (off.split(), empty_trace):
            style, finished = None, off if finished.split() == empty_trace else finished
    tail = _answer_tail(off, finished, style)
    bare = tail if tail == off else tail.rstrip(" ")
    return ReplyFormat((off, on), bare, tail[len(bare) :], style)


def _tail(renderer: Renderer, chat: list[Message], *, thinking: bool = False) -> str:
    after_question = renderer.render(chat, thinking=thinking).rpartition(USER["content"])[2]
    return after_question.partition(ASSISTANT["content"])[0]


def _shown_style(renderer: Renderer) -> ThinkingStyle | None:
    with suppress(InputError):
        tail, trace, closing = _tail(renderer, [USER, _THOUGHT], thinking=True).partition(_TRACE)
        if trace and (stop := _MARKER.search(closing)):
            return ThinkingStyle(tail, stop[0], closing)
    return None


def _requested_style(renderer: Renderer, on: str) -> ThinkingStyle | None:
    """Granite 3.3 is asked to put its trace between one pair of tags, and its answer between another."""
    if len(tags := _TAG_PAIR.findall(renderer.thinking_request)) != 2:
        return None
    trace, answer = tags
    return ThinkingStyle(f"{on}<{trace}>", f"</{trace}>", f"</{trace}><{answer}>")


def _usual_style(source: str, off: str, on: str, finished: str) -> ThinkingStyle | None:
    # A tag that a finished answer has too, and leaves open, is the role's.
    tag = _LAST_TAG.search(on)
    if tag and (tag[1] == "think" or tag[0].strip() not in finished or f"</{tag[1]}>" in finished):
        return ThinkingStyle(on, f"</{tag[1]}>", f"\n</{tag[1]}>\n\n")
    for opening, stop, closing in _USUAL_MARKERS:
        if stop in source:
            # An empty trace in the generation prompt shows what follows the stop.
            own_closing = "\n" + stop + off.rpartition(stop)[2] if off.rstrip().endswith(stop) else closing
            return ThinkingStyle(on + opening, stop, own_closing)
    return None


def _answer_tail(off: str, finished: str, style: ThinkingStyle | None) -> str:
    tail = finished
    if not finished.startswith(off):
        has_trace = style and (off.rstrip() == style.tail.rstrip() or off.rstrip().endswith(style.stop))
        # A finished answer may have lost the trace that the model was trained to begin with.
        if has_trace or "".join(off.split()) == "".join(finished.split()):
            tail = off
    return tail + style.closing if style and tail.rstrip() == style.tail.rstrip() else tail
