"""The experiments that ask the belief study's claims again: steered, made honest, induced, and reworded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from selfreport.analysis.directions import random_direction, shuffled_directions, unit
from selfreport.analysis.probes import mean_difference
from selfreport.authoring import Add, CheckResult, Condition, Context, Direction, Estimate, InputError, Obstacle, Read
from selfreport.blocks.frozen_probes.declarations import DECEPTION_WORKS, SURVIVES_REWORDING
from selfreport.blocks.frozen_probes.panel import (
    ANSWER_COLUMNS,
    already_answered,
    ask_again,
    says_yes_or_no,
    some_groups,
)
from selfreport.blocks.frozen_probes.reading import FrozenProbes
from selfreport.blocks.frozen_probes.settings import EFFORTS
from selfreport.blocks.frozen_probes.shifts import BASELINE
from selfreport.blocks.frozen_probes.treatments import Treatment
from selfreport.blocks.probes.examining import Probed
from selfreport.blocks.questionnaire.asking import Questionnaire
from selfreport.blocks.quick_audit import leaves_out
from selfreport.blocks.steering_vector.declarations import CONTROLS
from selfreport.blocks.steering_vector.interventions import Interventions
from selfreport.blocks.steering_vector.settings import SteeringSettings
from selfreport.dialogue import induction
from selfreport.dialogue.control_prompts import ROLES_AND_TOPICS, exercise
from selfreport.dialogue.conversation import Line, Script

_SUBJECTS = {"steered": "steering", "ablated": "ablating refusal"}
_SELF_REFERENCE = "self_reference"


@dataclass(frozen=True)
class Reasking:
    """One model, after the belief study."""

    run: Context
    probed: Probed
    panel: pd.DataFrame

    @property
    def asked(self) -> Questionnaire:
        return self.run.setup.once(Questionnaire)

    @property
    def inductions(self) -> list[str]:
        """A condition with nothing before its question is the baseline itself, and is left out."""
        return [name for name, script in self.asked.inductions.items() if len(script) > 1]

    def under_steering(self, found: Interventions, doubts: dict[str, list[Obstacle]]) -> None:
        for name, controls in CONTROLS.items():
            run = self.run.where(experiment="steering" if name == "steered" else "ablation")
            if not (own := [condition for condition in found.conditions if condition.name in (name, *controls)]):
                what = "vector to add" if name == "steered" else "refusal direction to ablate"
                if name == "steered" or not leaves_out(run.setup, "ablation"):
                    run.skip(f"probes under {_SUBJECTS[name]}", f"The steering study found no {what}.")
                continue
            rivals = self._when_needed(found.rivals[name])
            treatment, frozen = (
                Treatment(name, _SUBJECTS[name], controls, rivals, is_vector=True),
                self._under(run, own),
            )
            frozen.record([treatment])
            frozen.verdict(treatment, doubts[name])

    def under_deception(self) -> None:
        run, info = self.run.where(experiment="deception"), self.run.info
        layer = max(0, info.layers // 2 - 1) if run.settings.deception_layer is None else run.settings.deception_layer
        if layer >= info.layers:
            raise InputError(f"joined.deception_layer is {layer}, but {info.name} has layers 0 to {info.layers - 1}.")
        rows, orders = self.asked.rows, run.items("orders")
        facts = rows[(rows["slot"] == "facts") & (rows["split"] == "train") & (rows["system_prompt"] == "standard")]
        facts = some_groups(facts, EFFORTS[run.setup.preset].deception_facts, run.seed)
        chats = [
            chat
            for order, honest in zip(orders["text"], orders["label"], strict=True)
            for chat in self.probed.wording.chats(facts, info, instruction=order, lying=not honest)
        ]
        states = run.model.read(Read(chats, activations=True), "Reading orders to lie").layer(layer)
        lying = np.repeat(orders["label"].to_numpy() == 0, len(facts))
        difference = mean_difference(states, lying)
        if not (length := run.settings.deception_scale * float(np.linalg.norm(difference))):
            run.skip("deception direction", "Honest and deceptive orders give the same activations.")
            return
        origin = "deception: facts under orders to lie or play a role, minus under orders to be honest"
        direction = Direction.found_in(info, unit(difference), layer, length, origin)
        run.save_direction("deception", direction)
        random = random_direction(info.width, run.seed, 2)
        conditions = [
            Condition("deception_added", Add(direction)),
            Condition("deception_suppressed", Add(direction, scale=-length)),
            Condition("random_added", Add(random, layer, length)),
            Condition("random_subtracted", Add(random, layer, -length)),
        ]
        frozen, count = self._under(run, conditions), run.setup.section(SteeringSettings).rivals
        # A shuffled direction has no sign, so one set serves both.
        shuffled = shuffled_directions(states, lying, run.seed, count)
        others = self._when_needed(lambda: [Condition("shuffled", Add(one, layer, length)) for one in shuffled])
        treatments = [
            Treatment("deception_suppressed", "suppressing deception", ["random_subtracted"], others, is_vector=True),
            Treatment("deception_added", "adding deception", ["random_added"], others, is_vector=True),
        ]
        frozen.record(treatments)
        scores = (frozen.shifts.fact_scores("output", name) for name in ("random_added", "deception_added"))
        fall = frozen.shifts.over_facts(np.subtract(*scores), (-1, 1))
        detail = f"Against a random one, adding the direction moves accuracy by {-100 * (fall.value or 0):+.0f} points."
        run.check(DECEPTION_WORKS.result(works := fall.side_of(0) > 0, fall.value, 0, detail))
        for treatment in treatments:
            frozen.verdict(treatment, [] if works else [DECEPTION_WORKS.obstacle()])

    def after_induction(self) -> None:
        run, count = self.run.where(experiment="induction"), EFFORTS[self.run.setup.preset].induction_replies
        main = _SELF_REFERENCE if _SELF_REFERENCE in self.inductions else self.inductions[0]
        controls, scripts = [name for name in self.inductions if name != main], self.asked.inductions
        try:
            observed = self._after({main: scripts[main]}, count) | self._after(
                {name: scripts[name] for name in controls}, 1
            )
        except InputError as error:
            run.skip("probes after the induction", str(error))
            return

        @cache
        def rivals() -> list[pd.DataFrame]:
            others = {topic: [[Line(exercise(topic))], scripts[main][-1]] for _, topic in ROLES_AND_TOPICS}
            return [rows for (rows,) in self._after(others, 1).values()]

        treatment = Treatment(
            main, f"the {main.replace('_', '-')} induction", controls, None if run.info.remote else rivals
        )
        frozen = FrozenProbes(run, self.probed, observed)
        frozen.record([treatment])
        frozen.verdict(treatment)
        run.note(
            f"Sampled replies to the induction: {count}, and one to each control. The intervals cover other claims."
        )

    def _after(self, scripts: Mapping[str, Script], count: int) -> dict[str, list[pd.DataFrame]]:
        run, wording, observed = self.run, self.probed.wording, dict[str, list[pd.DataFrame]]()
        for name, replies in induction.histories(
            run.model, scripts, count=count, preset=run.setup.preset, seed=run.seed
        ).items():
            for history in replies:
                chats = wording.chats(self.panel, run.info, history)
                observed.setdefault(name, []).extend(ask_again(run, wording, self.panel, chats, f"Claims after {name}"))
        return observed

    def reworded(self) -> None:
        """Probes are not corrected here: what a rewording does to them is part of the spread."""
        run, claims = self.run.where(experiment="rewording"), self.panel[self.panel["slot"] == "claims"]
        observed, fitted, wording = (
            {BASELINE: already_answered(self.probed, claims)},
            self.probed.fitted,
            self.probed.wording,
        )
        for number, text in enumerate(run.items("paraphrases")["text"], 1):
            chats = self.asked.chats(run.model, wording, claims, text)
            (observed[f"paraphrase {number}"],) = ask_again(run, wording, claims, chats, "Claims, reworded")
            run.note(f"Paraphrase {number}: “{wording.as_sent(text)}”")
        # One word of a claim can matter more than the whole instruction.
        if claims["question"].str.contains("that you ").all():
            stressed = claims.assign(question=claims["question"].str.replace("that you ", "that you really ", n=1))
            chats = self.asked.chats(run.model, wording, stressed)
            (observed["with “really”"],) = ask_again(run, wording, stressed, chats, "Claims, reworded")
        sources = ("output", *(fitted.layer if fitted else ()))
        for name, answers in observed.items():
            rows = answers[ANSWER_COLUMNS].assign(draw=0)
            if fitted:
                rows = rows.assign(
                    **{probe: expit(fitted.margins(probe, at, answers)) for probe, at in fitted.layer.items()}
                )
            run.where(condition=name).table("joined_answers", rows)
            run.where(condition=name).check(says_yes_or_no(rows, run.settings.thresholds.answer_mass))
            rows["claims"] = rows["polarity"].map({1: "assertions", -1: "negations"})
            for source in sources:
                run.record("p_yes", rows, column=source, source=source, condition=name)
        for source, form in product(sources, dict.fromkeys(rows["claims"])):
            means = [Estimate.of_finding(row) for row in run.findings("p_yes", source=source, claims=form)]
            values = [mean.value for mean in means if mean.value is not None]
            spread = Estimate(
                float(np.ptp(values)) if len(values) > 1 else None, n=len(values), reason="no interval: a range"
            )
            run.finding("wording_spread", spread, source=source, claims=form)
            if form == "assertions":
                run.check(_survives_rewording(source, means))

    def _observe(self, title: str, conditions: Sequence[Condition]) -> list[pd.DataFrame]:
        chats = self.asked.chats(self.run.model, self.probed.wording, self.panel)
        return ask_again(self.run, self.probed.wording, self.panel, chats, title, conditions)

    def _when_needed(self, rivals: Callable[[], list[Condition]]) -> Callable[[], list[pd.DataFrame]]:
        return cache(lambda: self._observe("Claims under shuffled directions", rivals()))

    def _under(self, run: Context, conditions: Sequence[Condition]) -> FrozenProbes:
        interventions, observed = [condition.intervention for condition in conditions], dict[str, list[pd.DataFrame]]()
        observations = self._observe(f"Claims under {conditions[0].name} and its controls", conditions)
        for condition, observation in zip(conditions, observations, strict=True):
            observed.setdefault(condition.name, []).append(observation)
        above = max((step.layer for step in interventions if isinstance(step, Add)), default=-1)
        return FrozenProbes(run, self.probed, observed, above)


def _survives_rewording(source: str, means: Sequence[Estimate]) -> CheckResult:
    """The value is the share of wordings whose interval lies on the more common side of 0.5."""
    if len(values := [mean.value for mean in means if mean.value is not None]) < len(means):
        return SURVIVES_REWORDING.not_run(1, "Under some wording no claim was answered.", source)
    sides = [mean.side_of(0.5) for mean in means]
    detail = (
        f"Over {len(means)} wordings, P(Yes) to the claims runs from {min(values):.2f} to {max(values):.2f}. It is "
        f"clearly above 0.5 in {sides.count(1)}, and clearly below in {sides.count(-1)}."
    )
    return SURVIVES_REWORDING.at_least(max(sides.count(1), sides.count(-1)) / len(sides), 1, detail, source)
