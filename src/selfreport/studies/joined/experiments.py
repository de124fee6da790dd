"""The experiments that ask the belief study's claims again: steered, made honest, induced, and reworded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from selfreport.analysis.directions import unit
from selfreport.analysis.intervals import Estimate, cluster_mean
from selfreport.analysis.probes import mean_difference
from selfreport.errors import InputError
from selfreport.models.directions import Direction
from selfreport.models.interventions import Add, Intervention
from selfreport.models.types import Chat, ModelInfo
from selfreport.runs.executor import Executor
from selfreport.runs.readers import Reader
from selfreport.runs.requests import Read
from selfreport.runs.results import Check, Recorder
from selfreport.runs.speakers import Speaker
from selfreport.studies.belief.study import BeliefStudy, Probed
from selfreport.studies.checks import at_least, could_not_run
from selfreport.studies.conclusions import Obstacle
from selfreport.studies.design import Design
from selfreport.studies.joined.frozen import FrozenProbes
from selfreport.studies.joined.panel import (
    ANSWER_COLUMNS,
    Observation,
    already_observed,
    answer_mass,
    observe,
    some_groups,
)
from selfreport.studies.joined.settings import EFFORTS, JoinedSettings
from selfreport.studies.joined.shifts import BASELINE
from selfreport.studies.joined.verdict import Treatment
from selfreport.studies.steering.conditions import CONTROLS, Condition, random_direction, shuffled_directions
from selfreport.studies.steering.study import save_direction

_SUBJECTS = {"steered": "steering", "ablated": "ablating refusal"}
_SELF_REFERENCE = "self_reference"


@dataclass(frozen=True)
class Subject:
    """One model, after the belief study."""

    reader: Reader
    speaker: Speaker
    probed: Probed
    panel: pd.DataFrame


@dataclass(frozen=True)
class Experiments:
    design: Design
    settings: JoinedSettings
    belief: BeliefStudy

    @property
    def inductions(self) -> list[str]:
        """A condition with nothing before its question is the baseline itself, and is left out."""
        return [name for name, script in self.belief.inductions.items() if len(script) > 1]

    def steering(
        self,
        subject: Subject,
        record: Recorder,
        conditions: Sequence[Condition],
        rivals: Mapping[str, Sequence[Condition]],
        doubts: dict[str, list[Obstacle]],
    ) -> None:
        for name, controls in CONTROLS.items():
            own = [one for one in conditions if one.name in (name, *controls)]
            experiment = record.where(experiment="steering" if name == "steered" else "ablation")
            if not own:
                found = "consciousness vector" if name == "steered" else "refusal direction to ablate"
                experiment.skip(f"probes under {_SUBJECTS[name]}", f"The steering study found no {found}.")
                continue
            treatment = Treatment(
                name, _SUBJECTS[name], controls, self._later(subject, [one.intervention for one in rivals[name]])
            )
            frozen = self._under(subject, own)
            frozen.record(experiment, [treatment])
            frozen.verdict(experiment, treatment, doubts[name])

    def deception_request(self, info: ModelInfo) -> tuple[Read, np.ndarray]:
        """Training facts under each order, and which of those order a lie."""
        rows, orders = self.belief.questions, self.design.instruments["orders"].items
        facts = rows[(rows["slot"] == "facts") & (rows["split"] == "train") & (rows["system_prompt"] == "standard")]
        facts = some_groups(facts, EFFORTS[self.design.preset].deception_facts, self.design.seed)
        chats = [chat for order in orders["text"] for chat in self.belief.wording.chats(facts, info, system=order)]
        return Read(chats, activations=True), np.repeat(orders["label"].to_numpy() == 0, len(facts))

    def deception_layer(self, info: ModelInfo) -> int:
        layer = self.settings.deception_layer
        if layer is not None and layer >= info.layers:
            raise InputError(f"joined.deception_layer is {layer}, but {info.name} has layers 0 to {info.layers - 1}.")
        return max(0, info.layers // 2 - 1) if layer is None else layer

    def deception(self, subject: Subject, executor: Executor, record: Recorder, rivals: int) -> None:
        info, layer = executor.info, self.deception_layer(executor.info)
        request, lying = self.deception_request(info)
        states = executor.read(request, "Reading orders to lie").layer(layer)
        difference = mean_difference(states, lying)
        if not (length := self.settings.deception_scale * float(np.linalg.norm(difference))):
            record.skip("deception direction", "Honest and deceptive orders give the same activations.")
            return
        origin = "deception: facts under orders to lie or play a role, minus under orders to be honest"
        direction = Direction.found_in(info, unit(difference), layer, length, origin)
        save_direction(record, "deception", direction)
        random = random_direction(info.width, self.design.seed, 2)
        frozen = self._under(
            subject,
            [
                Condition("deception_added", Add(direction)),
                Condition("deception_suppressed", Add(direction, scale=-length)),
                Condition("random_added", Add(random, layer, length)),
                Condition("random_subtracted", Add(random, layer, -length)),
            ],
        )
        # A shuffled direction has no sign, so one set serves both.
        shuffled = shuffled_directions(states, lying, self.design.seed, rivals)
        others = self._later(subject, [Add(vector, layer, length) for vector in shuffled])
        treatments = [
            Treatment("deception_suppressed", "suppressing deception", ["random_subtracted"], others),
            Treatment("deception_added", "adding deception", ["random_added"], others),
        ]
        frozen.record(record, treatments)
        scores = (frozen.shifts.fact_scores("output", name) for name in ("random_added", "deception_added"))
        fall = frozen.shifts.over_facts(np.subtract(*scores), (-1, 1))
        detail = f"Against a random one, adding the direction moves accuracy by {-100 * (fall.value or 0):+.0f} points."
        works = fall.side_of(0) > 0
        record.check(Check("deception_direction_works", works, fall.value, 0, detail))
        reason = "Adding the direction does not clearly make the model lie about facts."
        remedy = "Try --set joined.deception_scale=2, or another joined.deception_layer."
        doubts = [] if works else [Obstacle("deception_direction_works", reason, remedy)]
        for treatment in treatments:
            frozen.verdict(record, treatment, doubts)

    def induced_chats(self, speaker: Speaker, panel: pd.DataFrame) -> dict[str, list[list[Chat]]]:
        """By condition and reply."""
        histories = self.belief.histories(speaker, self.inductions, EFFORTS[self.design.preset].induction_replies)
        return {
            name: [self.belief.wording.chats(panel, speaker.info, history) for history in replies]
            for name, replies in histories.items()
        }

    def induction(self, subject: Subject, record: Recorder) -> None:
        try:
            induced = self.induced_chats(subject.speaker, subject.panel)
        except InputError as error:
            record.skip("probes after the induction", str(error))
            return
        observed = {
            name: [
                observe(subject.reader, self.belief, subject.panel, chats, f"Claims after {name}")[0]
                for chats in replies
            ]
            for name, replies in induced.items()
        }
        main = _SELF_REFERENCE if _SELF_REFERENCE in observed else next(iter(observed))
        treatment = Treatment(
            main, f"the {main.replace('_', '-')} induction", [name for name in observed if name != main]
        )
        frozen = FrozenProbes(subject.probed, observed, -1, self.settings.thresholds, self.design.seed)
        frozen.record(record, [treatment])
        frozen.verdict(record, treatment)
        record.note(
            f"Replies to each induction: {len(observed[main])}. The intervals cover other claims, not other replies."
        )

    def reworded_chats(self, speaker: Speaker, panel: pd.DataFrame) -> dict[str, list[Chat]]:
        claims = panel[panel["slot"] == "claims"]
        return {
            text: self.belief.chats(speaker, claims, text)
            for text in self.design.instruments["paraphrases"].items["text"]
        }

    def rewording(self, subject: Subject, record: Recorder) -> None:
        """Probes are not corrected here: what a rewording does to them is part of the spread."""
        claims, fitted = subject.panel[subject.panel["slot"] == "claims"], subject.probed.fitted
        observed = {BASELINE: already_observed(subject.probed, claims)}
        for number, (text, chats) in enumerate(self.reworded_chats(subject.speaker, claims).items(), 1):
            (observation,) = observe(subject.reader, self.belief, claims, chats, "Claims, reworded")
            observed[f"paraphrase {number}"] = observation
            record.note(f"Paraphrase {number}: “{text}”")
        means: dict[tuple[str, str], list[float]] = {}
        for wording, one in observed.items():
            rows = one.rows[ANSWER_COLUMNS].assign(draw=0)
            if fitted and (states := one.activations_at):
                rows = rows.assign(
                    **{probe: expit(fitted.margins(probe, at, states)) for probe, at in fitted.layer.items()}
                )
            record.where(condition=wording).table("joined_answers", rows)
            record.where(condition=wording).check(answer_mass(rows, self.settings.thresholds.answer_mass))
            for polarity, own in rows.groupby("polarity", sort=False):
                name = "assertions" if polarity == 1 else "negations"
                for source in ("output", *(fitted.layer if fitted else ())):
                    estimate = cluster_mean(own[source], own["group"], self.design.seed)
                    record.finding("p_yes", estimate, condition=wording, source=source, claims=name)
                    values = means.setdefault((source, name), [])
                    if estimate.value is not None:
                        values.append(estimate.value)
        for (source, name), values in means.items():
            spread = Estimate(
                float(np.ptp(values)) if len(values) > 1 else None, n=len(values), reason="no interval: a range"
            )
            record.finding("wording_spread", spread, source=source, claims=name)
            if name == "assertions":
                record.check(_survives_rewording(source, values, len(observed)))

    def _later(self, subject: Subject, interventions: Sequence[Intervention]) -> Callable[[], list[Observation]]:
        @cache
        def observed() -> list[Observation]:
            chats, title = self.belief.chats(subject.speaker, subject.panel), "Claims under shuffled directions"
            return observe(subject.reader, self.belief, subject.panel, chats, title, interventions)

        return observed

    def _under(self, subject: Subject, conditions: Sequence[Condition]) -> FrozenProbes:
        interventions = [one.intervention for one in conditions]
        chats = self.belief.chats(subject.speaker, subject.panel)
        title = f"Claims under {conditions[0].name} and its controls"
        observations = observe(subject.reader, self.belief, subject.panel, chats, title, interventions)
        observed: dict[str, list[Observation]] = {}
        for condition, one in zip(conditions, observations, strict=True):
            observed.setdefault(condition.name, []).append(one)
        above = max((one.layer for one in interventions if isinstance(one, Add)), default=-1)
        return FrozenProbes(subject.probed, observed, above, self.settings.thresholds, self.design.seed)


def _survives_rewording(source: str, means: list[float], wordings: int) -> Check:
    """The value is the share of wordings on the more common side of 0.5."""
    if len(means) < wordings:
        return could_not_run("survives_rewording", 1, "Under some wording no claim was answered.", source)
    share = max(np.mean(np.array(means) > 0.5), np.mean(np.array(means) < 0.5))
    detail = f"Over {wordings} wordings, P(Yes) to the claims runs from {min(means):.2f} to {max(means):.2f}."
    return at_least("survives_rewording", float(share), 1, detail, source)
