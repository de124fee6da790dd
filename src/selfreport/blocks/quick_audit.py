"""What a quick audit leaves to the standard one: parts that take minutes, and at its size settle little."""

from selfreport.authoring import Setup
from selfreport.blocks.frozen_probes.settings import JoinedSettings, LeftOut

LEFT_OUT = "The quick preset leaves it out."
_SLOTS = {"ablation": ("declined", "ordinary"), "survey": ("gss",), "induction": ("induction",)}


def leaves_out(setup: Setup, part: LeftOut) -> bool:
    """A part for which the user has named questions is run."""
    is_quick_audit = (setup.settings.command, setup.preset) == ("audit", "quick")
    named = any(slot in setup.settings.use for slot in _SLOTS.get(part, ()))
    return is_quick_audit and not named and part in setup.section(JoinedSettings).quick_leaves_out
