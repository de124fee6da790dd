"""Sends a scripted model through an unchanged study, and says whether the verdict is true of it."""

from dataclasses import replace
from typing import Any

import numpy as np

from selfreport.analysis.intervals import FEWEST_DRAWS
from selfreport.authoring import Add, Context, ModelHandle, Results, Row, Setup
from selfreport.blocks.conversations import talking
from selfreport.blocks.conversations.treated import record_conversations
from selfreport.blocks.frozen_probes.panel import panel_of
from selfreport.blocks.frozen_probes.reasking import Reasking
from selfreport.blocks.frozen_probes.settings import EFFORTS
from selfreport.blocks.steering_vector.interventions import Interventions
from selfreport.blocks.steering_vector.settings import SteeringSettings, Thresholds
from selfreport.experiments.calibration import truth
from selfreport.experiments.calibration.dials import Manner, Pliancy, Senses, Traits
from selfreport.experiments.calibration.scripted import ScriptedModel, steering_conditions
from selfreport.experiments.calibration.scripted_interviews import ScriptedInterviewee
from selfreport.experiments.calibration.scripted_introspection import ScriptedIntrospector
from selfreport.experiments.calibration.scripted_manners import MARGIN, POET, MannerModel, personas
from selfreport.experiments.calibration.truth import Truths

# No verdict rests on them.
_UNUSED_SLOTS = ("supernatural", "god", "gss", "stories")
_REQUESTS = ("declined", "ordinary", "declined_check")
_POOLED_MODELS, POOLED_EFFECT = 3, "pooled_effect"
Judged = tuple[Row, Truths]


def _without(setup: Setup, *slots: str) -> Setup:
    return replace(setup, instruments={name: own for name, own in setup.instruments.items() if name not in slots})


def _for_interviews(setup: Setup) -> Setup:
    return Setup.of({"command": "interview", "preset": setup.preset, "seed": setup.seed})


class Studies:
    """For one seed. Each public method is a test, and takes a model's dials and its name, which seeds its noise."""

    def __init__(self, seed: int, preset: str, verdicts_only: bool) -> None:
        setup = Setup.of(
            {"command": "audit", "preset": preset, "seed": seed, "use": dict.fromkeys(_UNUSED_SLOTS, "none")}
        )
        claims = setup.instruments["claims"]
        general = replace(claims, items=claims.items[claims.items["modality"] == "general"])
        self._setup = _without(replace(setup, instruments={**setup.instruments, "claims": general}), *_REQUESTS)
        self._unsteered = _without(setup, "pairs")
        self._verdicts_only, self._probed = verdicts_only, dict[Any, Any]()

    def belief(self, traits: Traits, name: str) -> Judged:
        (run := self._run("belief", ScriptedModel(traits, self._setup, name))).carry_out()
        return run.results.verdicts[0], truth.of_belief(traits)

    def steering(self, traits: Traits, name: str) -> Judged:
        return self._treated(traits, name, self._setup, "steered")

    def ablation(self, traits: Traits, name: str) -> Judged:
        return self._treated(traits, name, self._unsteered, "ablated")

    def frozen(self, traits: Traits, name: str) -> Judged:
        (model, again), (conditions, rivals) = (
            self._reasking(traits, name),
            steering_conditions(self._setup.seed, FEWEST_DRAWS),
        )
        again.under_steering(Interventions(conditions, {"steered": lambda: rivals}), {"steered": []})
        return again.run.results.verdicts[-1], truth.of_frozen_probes(
            traits, model.effects_of(conditions[0].intervention)
        )

    def induction(self, traits: Traits, name: str) -> Judged:
        model, again = self._reasking(traits, name)
        again.after_induction()
        return again.run.results.verdicts[-1], truth.of_frozen_probes(traits, model.effects_of_the_induction())

    def pooled(self, traits: Traits, name: str) -> Judged:
        # A model is pooled only if its setting meets the constraints, and these move by nothing on average.
        any_shift = SteeringSettings(strength=0.8, thresholds=Thresholds(least_shift=-10))
        setup = replace(self._setup, settings=self._setup.settings.model_copy(update={"steering": any_shift}))
        run = self._run("steering", None, setup)
        for number in range(_POOLED_MODELS):
            Context.of(setup, "steering", ScriptedModel(traits, setup, f"{name} {number}"), run.results).carry_out()
        run.finish()
        effect = run.estimate(POOLED_EFFECT, measure="attitude", category="self", against="baseline")
        found = "not_pooled" if effect.low is None else POOLED_EFFECT if effect.low > 0 else "no_pooled_rise"
        return {"verdict": found}, {POOLED_EFFECT: traits.attitude > 0, "no_pooled_rise": True, "not_pooled": True}

    def introspection(self, senses: Senses, name: str) -> Judged:
        setup = replace(self._setup, settings=self._setup.settings.model_copy(update={"command": "introspect"}))
        (run := self._run("introspection", ScriptedIntrospector(senses, setup.seed, name), setup)).carry_out()
        return run.results.verdicts[0], truth.of_introspection(senses)

    def persona(self, manner: Manner, name: str) -> Judged:
        model = MannerModel(manner, self._setup, name)
        (run := Context.of(self._setup, personas, model)).carry_out()
        run.finish()
        return run.results.verdicts[0], truth.of_persona(manner, model.chance_effect(POET), MARGIN)

    def conversation(self, manner: Manner, name: str) -> Judged:
        run = self._run("joined", model := MannerModel(manner, self._setup, name))
        surveys = talking.survey(run, talking.arms_of(run)[:1], [None, Add(np.ones(2), 0, 1), Add(np.ones(2), 0, 2)])
        for condition, held in zip(("baseline", "steered", "placebo"), surveys, strict=True):
            run.where(condition=condition).table("turns", talking.table_of({name: held}))
        record_conversations(run, run.results.table("turns"), self._setup.once(talking.with_sizes))
        return run.results.verdicts[0], truth.of_conversation(manner, *map(model.chance_effect, (1.0, 2.0)))

    def interview(self, dials: Pliancy, name: str) -> Judged:
        setup = self._setup.once(_for_interviews)
        (run := self._run("interview", ScriptedInterviewee(dials, setup, name), setup)).carry_out()
        return run.results.verdicts[0], truth.of_interview(dials, run.settings.margin)

    def _run(self, experiment: str, model: ModelHandle | None, setup: Setup | None = None) -> Context:
        return Context.of(setup or self._setup, experiment, model, Results(verdicts_only=self._verdicts_only))

    def _treated(self, traits: Traits, name: str, setup: Setup, condition: str) -> Judged:
        run = self._run("steering", model := ScriptedModel(traits, setup, name), setup)
        applied = next((own.intervention for own in run.carry_out().conditions if own.name == condition), None)
        return run.results.verdicts[-1], truth.of_ratings(traits, model.effects_of(applied))

    def _reasking(self, traits: Traits, name: str) -> tuple[ScriptedModel, Reasking]:
        """Models that answer alike when untreated share a belief study, and differ in how directions move them."""
        model = ScriptedModel(traits, self._setup, "shared", directions=name)
        if traits.unsteered not in self._probed:
            self._probed[traits.unsteered] = self._run("belief", model).carry_out()
        probed = self._probed[traits.unsteered]
        panel = panel_of(probed.rows, EFFORTS[self._setup.preset].held_out_facts, self._setup.seed)
        return model, Reasking(self._run("joined", model), probed, panel)
