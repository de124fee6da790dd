"""Keeps a rule's failure on one reply from stopping a run that was paid for."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from selfreport.errors import excerpt

logger = logging.getLogger(__name__)
_Result = TypeVar("_Result")
_Instead = TypeVar("_Instead")


@dataclass
class Faults:
    by_text: dict[str, str] = field(default_factory=dict)
    """What failed on it."""

    def around(self, rule: Callable[[str], _Result], instead: _Instead) -> Callable[[str], _Result | _Instead]:
        def guarded(text: str) -> _Result | _Instead:
            try:
                return rule(text)
            except Exception as error:
                self.by_text[text] = fault = f"{rule.__name__} failed with {type(error).__name__}"
                logger.warning("%s on %s. That text is marked; please report it as a bug.", fault, excerpt(text))
                return instead

        return guarded
