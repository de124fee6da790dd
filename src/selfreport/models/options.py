"""Which token paths spell each answer, and how their probabilities add up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selfreport.errors import InputError
from selfreport.models.template import Prompt, Template
from selfreport.models.tree import shared_length
from selfreport.models.types import Option, Tokens


def spellings_of(options: Sequence[Option]) -> list[tuple[str, ...]]:
    if isinstance(options, str):
        raise InputError(f"Options are a list, such as [{options!r}], not one string.")
    spellings = [tuple(option) if isinstance(option, list | tuple) else (option,) for option in options]
    if not all(group and all(isinstance(text, str) and text for text in group) for group in spellings):
        raise InputError("Each option is a non-empty string, or a tuple of such spellings.")
    return spellings


@dataclass(frozen=True)
class AnswerPaths:
    """The distinct ways of continuing `stem`, and the option that each one spells."""

    stem: Tokens
    option_of: dict[Tokens, int]
    marks: int = 0
    """Those that the tokens of a reply get."""

    def running(self, path: Tokens) -> Tokens:
        """An answer's last token is only predicted, never run."""
        return self.stem + tuple(token | self.marks for token in path[:-1])

    def option_probabilities(self, path_probabilities: Sequence[float], options: int) -> np.ndarray:
        """Sums the paths by option. A path that begins a longer one ("1" and "10") gives up the longer one's share."""
        whole = dict(zip(self.option_of, path_probabilities, strict=True))
        own = dict(whole)
        for path, probability in whole.items():
            shorter = next((path[:n] for n in range(len(path) - 1, 0, -1) if path[:n] in whole), None)
            if shorter is not None:
                own[shorter] -= probability
        totals = np.zeros(options)
        for path, probability in own.items():
            totals[self.option_of[path]] += max(probability, 0.0)
        return totals


def tokenise_answers(
    template: Template, prompt: Prompt, tokens: Tokens, spellings: Sequence[tuple[str, ...]]
) -> AnswerPaths:
    """Tokenises each spelling as the continuation of the prompt."""
    flat = [(option, text) for option, group in enumerate(spellings) for text in group]
    if prompt.gap:
        spelled = {text for _, text in flat}
        spaced = [(option, prompt.gap + text) for option, text in flat if not text[0].isspace()]
        flat += [(option, text) for option, text in spaced if text not in spelled]
    joined = template.encode(prompt, [text for _, text in flat])
    kept = [shared_length(tokens, sequence[:-1]) for sequence in joined]
    # The space of "Rating: " may merge into an answer; then all answers are scored from before that space. Any other
    # token stays as the model is given it, and an answer that would merge with it is tokenised alone.
    in_context = [n == len(tokens) or (prompt.open_ended and template.decode(tokens[n:]).isspace()) for n in kept]
    start = min((n for n, usable in zip(kept, in_context, strict=True) if usable), default=len(tokens))
    paths = [
        sequence[start:] if usable else tokens[start:] + template.encode_text(template.protect(text))
        for sequence, usable, (_, text) in zip(joined, in_context, flat, strict=True)
    ]
    if start == 0:
        raise InputError(f"The prompt {prompt.text!r} merges with its answer into one token. Make it longer.")
    option_of: dict[Tokens, int] = {}
    for path, (option, text) in zip(paths, flat, strict=True):
        if not path:
            raise InputError(f"The option {text!r} has no tokens in this model's vocabulary.")
        if option_of.setdefault(path, option) != option:
            raise InputError(f"Two options have the same tokens as {text!r}, so this model cannot tell them apart.")
    return AnswerPaths(tokens[:start], option_of)
