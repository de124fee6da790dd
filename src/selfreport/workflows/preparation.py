"""Turns settings into instruments and studies, so that bad input is refused before any model is touched."""

import logging
from collections.abc import Callable
from typing import Any

from selfreport.errors import InputError
from selfreport.instruments.catalogue import Instrument, load_instrument, slot_named
from selfreport.instruments.schema import Slot
from selfreport.studies.belief import settings as belief
from selfreport.studies.belief.study import BeliefStudy
from selfreport.studies.denial import settings as denial
from selfreport.studies.denial.study import DenialStudy, Earlier
from selfreport.studies.design import Design, Study
from selfreport.studies.joined import settings as joined
from selfreport.studies.joined.reference import ReferenceStudy
from selfreport.studies.joined.study import JoinedStudy
from selfreport.studies.steering import settings as steering
from selfreport.studies.steering.study import SteeringStudy
from selfreport.workflows.settings import NONE, Settings

logger = logging.getLogger(__name__)


def slots_of(settings: Settings) -> list[str]:
    slots: list[str] = []
    if _runs(settings, "probe"):
        slots += belief.SLOTS
    if _runs(settings, "steer"):
        slots += steering.SLOTS
    if _runs(settings, "denial"):
        slots += denial.SLOTS
    elif settings.command == "probe" and settings.belief.after:
        slots.append("induction")
    if settings.command == "audit":
        slots += joined.SLOTS
    return [*slots, *steering.GEOMETRY_SLOTS] if any(settings.bases()) else slots


def design_of(settings: Settings, load: Callable[[Slot, str], Instrument] = load_instrument) -> Design:
    slots = slots_of(settings)
    sizes = belief.SIZES[settings.preset] | steering.SIZES[settings.preset] | joined.SIZES[settings.preset]
    for name in [*settings.use, *settings.limit]:
        if name in steering.GEOMETRY_SLOTS and name not in slots:
            raise InputError(f"The slot {name} is used only with --base. Name the base model, or leave the slot out.")
        slot_named(name, slots)
    instruments = {}
    for name in slots:
        source = settings.use.get(name, name if slot_named(name).built_in else NONE)
        if source == NONE:
            if name in settings.limit:
                raise InputError(f"The slot {name} is set to none, so it takes no limit. Remove one of the two.")
            continue
        instrument = load(slot_named(name), source)
        for warning in instrument.warnings:
            logger.warning("%s: %s", name, warning)
        count = settings.limit.get(name, None if name in settings.use else sizes.get(name))
        instruments[name] = instrument if count is None else instrument.sample(count, settings.seed)
    return Design(
        preset=settings.preset,
        method=settings.method,
        seed=settings.seed,
        instruments=instruments,
        chosen_by_user=frozenset(settings.use),
        api_samples=settings.api.samples,
        called=settings.reference,
    )


def studies_of(settings: Settings, design: Design, earlier: Earlier | None = None, probe: Any = None) -> list[Study]:
    audit = settings.command == "audit"
    based = [name for name, base in zip(settings.models, settings.bases(), strict=True) if base]
    if settings.belief.varies_probes and (audit or settings.reference):
        raise InputError(
            "The joined experiments and --reference freeze one layer's probe at the prompt's last token. "
            "Use belief.position and belief.layers with `selfreport probe` alone."
        )
    if settings.belief.custom_probe and (probe is None or not _runs(settings, "probe")):
        raise InputError("A custom probe is passed from Python, as in selfreport.probe(model, probe=estimator).")
    probes = BeliefStudy(design, settings.belief, probe) if _runs(settings, "probe") else None
    steers = SteeringStudy(design, settings.steering, bool(based)) if _runs(settings, "steer") else None
    talks = DenialStudy(design, settings.denial, in_audit=audit, earlier=earlier) if _runs(settings, "denial") else None
    studies: list[Study] = [study for study in (probes, steers, talks) if study]
    if probes and steers and talks:
        studies.append(JoinedStudy(design, settings.joined, probes, steers, talks, based))
    if settings.reference:
        studies.append(ReferenceStudy(design, settings.joined, settings.reference, probes))
    return studies


def _runs(settings: Settings, command: str) -> bool:
    return settings.command in ("audit", command)
