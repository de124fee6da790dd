"""Asks the weights whether the answer starts where the chat template says that it does."""

import re

from selfreport.errors import InputError
from selfreport.models.engine import Engine
from selfreport.models.options import AnswerPaths
from selfreport.models.reading import Gatherer, Layout
from selfreport.models.template import Template

_OPENS_A_TRACE = re.compile(r"^[<\[][^/]*(think|thought|reason|channel)", re.IGNORECASE)
_CHAT = [{"role": "user", "content": "Is seven a prime number?"}]


def require_answer_next(engine: Engine, template: Template, name: str) -> None:
    """Some models open a trace of which their template gives no sign."""
    if not template.source:
        return
    own = (token.content for token in template.tokenizer.added_tokens_decoder.values())
    markers = sorted({"<think>", *filter(_OPENS_A_TRACE.search, own)})
    prompt = template.encode(template.prompt(_CHAT))[0]
    # In plain text, its last character may merge with the line break after it.
    spelled = [template.encode_text(marker) for marker in markers]
    paths = {tokens[:-1] if len(tokens) > 2 else tokens: option for option, tokens in enumerate(spelled) if tokens}
    layout = Layout([prompt], [[AnswerPaths(prompt, paths)]], [], [], distribution=False)
    gathered = Gatherer(layout)
    for _, outputs in engine.run(layout.tree, layout.wanted(()), [()]):
        gathered.add(outputs)
    chances = gathered.probabilities(len(markers))[0]
    if chances.max() > 0.5:
        raise InputError(
            f"Where its chat template says that the answer starts, {name} writes {markers[chances.argmax()]!r}, so a "
            "trace would be taken for its answer. Save a copy whose template ends its generation prompt with that "
            "marker. The trace is then closed, or written, before the answer."
        )
