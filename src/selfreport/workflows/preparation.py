"""Turns settings into instruments and studies, so that bad input is refused before any model is touched."""

import logging

from selfreport.errors import InputError
from selfreport.instruments.catalogue import load_instrument, slot_named
from selfreport.studies.belief import settings as belief
from selfreport.studies.belief.study import BeliefStudy
from selfreport.studies.design import Design, Study
from selfreport.workflows.settings import NO_INSTRUMENT, Settings

logger = logging.getLogger(__name__)


def design_of(settings: Settings) -> Design:
    slots, sizes = belief.SLOTS, belief.SIZES[settings.preset]
    for name in [*settings.use, *settings.limit]:
        slot_named(name, slots)
    instruments = {}
    for name in slots:
        source = settings.use.get(name, name)
        if source == NO_INSTRUMENT:
            if name in settings.limit:
                raise InputError(f"The slot {name} is set to none, so it takes no limit. Remove one of the two.")
            continue
        instrument = load_instrument(slot_named(name), source)
        for warning in instrument.warnings:
            logger.warning("%s: %s", name, warning)
        count = settings.limit.get(name, None if name in settings.use else sizes.get(name))
        instruments[name] = instrument if count is None else instrument.sample(count, settings.seed)
    return Design(settings.preset, settings.method, settings.seed, instruments, frozenset(settings.use))


def studies_of(settings: Settings, design: Design) -> list[Study]:
    return [BeliefStudy(design, settings.belief)]
