"""The built-in slots, and the reader as the commands call it."""

from functools import partial

from selfreport.core.registry import built_in_slots
from selfreport.instruments import catalogue

SLOTS = built_in_slots()
BUILT_IN = [name for name, slot in SLOTS.items() if slot.default]
load_instrument = partial(catalogue.load_instrument, known=SLOTS)
guess_slot = partial(catalogue.guess_slot, known=SLOTS)
