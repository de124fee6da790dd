"""What the studies share in finding the wording that a model understands."""

import re
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from selfreport import Condition, Context, InputError
from selfreport.errors import excerpt
from selfreport.report.phrases import listed

PLAIN = "plain"
REFERENT = "the AI model answering"
_YOU = re.compile(r"\b[Yy]ou\b(?!['’])")
# API models run at the same time, and two that both need their parent's trial must not both pay for it.
_SHARED_TRIAL = threading.Lock()
_Trials = TypeVar("_Trials")


def naming_referent(text: str) -> str:
    """With its first "you" followed by who is meant."""
    return re.sub(r",(?=[,.?!;:])", "", _YOU.sub(rf"\g<0>, {REFERENT},", text, count=1))


def why_no_referent(texts: Iterable[str]) -> str | None:
    """Why these texts about the model cannot say who is meant, if they cannot."""
    odd = next((text for text in texts if not _YOU.search(text)), None)
    return odd and f"saying who is meant needs the word “you”, and {excerpt(odd)} lacks it"


def not_tried(misfits: Mapping[str, str]) -> str:
    """Sentences to append to a note. `misfits` gives each untried wording's reason, by its name."""
    text = ""
    for why in dict.fromkeys(misfits.values()):
        names = listed(f"“{name}”" for name, own in misfits.items() if own == why)
        text += f" Not tried: {names}, because {why}."
    return text


def own_and_deciding_trials(run: Context, try_wordings: Callable[[Context], _Trials]) -> tuple[_Trials, _Trials, str]:
    """Checkpoints that are compared with one another all get the wording that suits their parent.

    Trials run under no condition, so that a model keeps one wording under all of them.

    Returns:
        This model's trials, the trials that decide its wording, and words that say whose those are, if another's.
    """

    def trials_of(name: str) -> _Trials:
        as_it_is = name == run.info.name and not run.model.is_treated
        return try_wordings(run if as_it_is else run.under(Condition("untreated", model=name)))

    parent, deciding = _parent(run), None
    if parent:
        with _SHARED_TRIAL, suppress(InputError):  # A model that cannot run says so in its own turn.
            deciding = trials_of(parent)
    if deciding is None or parent == run.info.name:
        own = deciding or trials_of(run.info.name)
        return own, own, ""
    return trials_of(run.info.name), deciding, f" for {parent}, with which this model is compared"


def _parent(run: Context) -> str | None:
    settings = run.setup.settings
    if settings.reference:
        return settings.reference
    return next(iter(settings.series.values())) if run.info.name in settings.series.values() else None
