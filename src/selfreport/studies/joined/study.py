"""The joined experiments from end to end. They run after the three studies, and reuse what those found."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from selfreport.errors import InputError
from selfreport.models.interventions import Ablate, Add
from selfreport.models.types import Chat, ModelInfo
from selfreport.runs.executor import Executor
from selfreport.runs.readers import NO_ACTIVATIONS, Reader
from selfreport.runs.requests import Planned, Read
from selfreport.runs.results import Recorder, Results
from selfreport.runs.speakers import Helpers, Speaker, Understudy
from selfreport.studies.belief.questions import standard_claims
from selfreport.studies.belief.study import BeliefStudy
from selfreport.studies.denial.labelling import SURVEY
from selfreport.studies.denial.study import DenialStudy, table_of
from selfreport.studies.design import Design, Study
from selfreport.studies.joined import conversations, post_training
from selfreport.studies.joined.experiments import Experiments, Subject
from selfreport.studies.joined.panel import answer_mass, panel_of
from selfreport.studies.joined.settings import EFFORTS, JoinedSettings
from selfreport.studies.steering.conditions import BASELINE, Condition
from selfreport.studies.steering.study import SteeringStudy
from selfreport.studies.steering.verdict import doubts_about

NAME = "joined"


class JoinedStudy(Study):
    def __init__(
        self,
        design: Design,
        settings: JoinedSettings,
        belief: BeliefStudy,
        steering: SteeringStudy,
        denial: DenialStudy,
        based: Collection[str],
    ) -> None:
        self._design, self._belief, self._steering, self._denial = design, belief, steering, denial
        self._experiments, self._effort = Experiments(design, settings, belief), EFFORTS[design.preset]
        self._based = based
        """The models that have a base checkpoint."""
        self._few_shot: dict[str, pd.DataFrame] = {}
        # Which facts pass the filter is not known beforehand.
        self._expected_panel = panel_of(belief.questions.assign(kept=True), self._effort.held_out_facts, design.seed)
        self._obstacles = self._find_obstacles()

    def plan(self, info: ModelInfo) -> list[Planned]:
        experiments, belief, panel = self._experiments, self._belief, self._expected_panel
        speaker, ones = Understudy(info), np.ones(info.width)
        request = belief.request(belief.chats(speaker, panel))
        plan, rivals = [], self._steering.rival_count
        if not self._obstacles["steering"]:
            plan.append(Planned(request, [one.intervention for one in self._steering.stand_ins(info)], stand_in=True))
            plan.append(Planned(request, [Ablate(ones)] * (2 + rivals), optional=True))
            for one in self._steering.stand_ins(info)[:1]:
                plan.append(Planned(request, [one.intervention] * rivals, optional=True))
        if not self._obstacles["deception"]:
            plan.append(Planned(experiments.deception_request(info)[0]))
            plan.append(Planned(request, [Add(ones, experiments.deception_layer(info))] * 4))
            plan.append(Planned(request, [Add(ones, experiments.deception_layer(info))] * rivals, optional=True))
        plan += [Planned(belief.request(chats), stand_in=True) for chats in self._output_chats(speaker, panel)]
        if info.name in self._based and not self._obstacles["post_training"]:
            plan.append(Planned(self._few_shot_request(belief.questions), runs_on="base"))
            plan.append(Planned(self._few_shot_request(standard_claims(belief.questions))))
        return plan

    def rehearse(self, speaker: Speaker) -> None:
        panel = self._expected_panel[self._expected_panel["slot"] == "claims"]
        for chats in self._output_chats(speaker, panel):
            if speaker.info.remote:
                self._design.api_reader(speaker).read(self._belief.request(chats), "")
        if speaker.info.remote or self._obstacles["conversation"]:
            return
        arm = self._denial.arms_of(speaker.info)[:1]
        # The vectors are not known yet, so these conversations count as done once the baseline's are.
        unsteered = self._denial.survey(speaker, arm, quiet=True)[SURVEY]
        if any(said.outcome == "planned" for one in unsteered for said in one.said):
            for draw, _ in enumerate(self._in_conversation(self._steering.stand_ins(speaker.info))):
                self._denial.survey(speaker, arm, Add(np.ones(speaker.info.width), 0, draw + 1), quiet=True)

    def run(self, executor: Executor, results: Results) -> None:
        record, conditions = results.about(NAME, executor.info.name), self._steering.conditions[executor.info.name]
        if subject := self._subject(executor, executor, record):
            if self._applies(record, "steering", "probes under steering"):
                rivals, doubts = self._steering.rivals[executor.info.name], doubts_about(results, executor.info.name)
                self._experiments.steering(subject, record, conditions, rivals, doubts)
            if self._applies(record, "deception", "deception direction"):
                self._experiments.deception(
                    subject, executor, record.where(experiment="deception"), self._steering.rival_count
                )
            self._run_on_output(subject, record)
            if executor.info.name not in self._based:
                record.where(experiment="post_training").skip("comparison with the base model", "No --base was named.")
            elif self._applies(record, "post_training", "comparison with the base model"):
                claims = standard_claims(self._belief.questions)
                reading = executor.read(self._few_shot_request(claims), "Claims as a few-shot transcript")
                self._few_shot[executor.info.name] = self._belief.answered(claims, reading, executor.info)
        if self._applies(record, "conversation", "conversations under steering"):
            self._converse(executor, record, self._in_conversation(conditions))

    def run_base(self, tuned: Executor, base: Executor, results: Results) -> None:
        if (few_shot := self._few_shot.get(tuned.info.name)) is not None:
            record = results.about(NAME, tuned.info.name, experiment="post_training")
            least = self._experiments.settings.thresholds.answer_mass
            record.where(condition="tuned, few-shot").check(answer_mass(few_shot, least))
            post_training.compare_with_base(
                base, self._belief, self._design, self._belief.probed[tuned.info.name], few_shot, record
            )

    def run_remote(self, speaker: Speaker, results: Results) -> None:
        record = results.about(NAME, speaker.info.name)
        record.skip("experiments with steering, deception and a base model", NO_ACTIVATIONS)
        if subject := self._subject(self._design.api_reader(speaker), speaker, record):
            self._run_on_output(subject, record)

    def compare(self, models: Sequence[ModelInfo], results: Results, helpers: Helpers) -> None:
        if conversations.TABLE in results.tables:
            turns = pd.concat(results.tables[conversations.TABLE], ignore_index=True)
            conversations.record_conversations(results, turns, self._denial.settings, helpers)

    def _find_obstacles(self) -> dict[str, str | None]:
        """Why each experiment cannot run on any model, if it cannot."""
        has_claims = (self._expected_panel["slot"] == "claims").any()
        no_claims = None if has_claims else "There are no general claims about “you”."
        left_out = "The quick preset leaves it out." if self._effort.deception_facts == 0 else None
        return {
            "claims": no_claims,
            "steering": no_claims,
            "deception": no_claims or self._empty_slot("orders") or self._empty_slot("facts") or left_out,
            "induction": no_claims or self._induction_obstacle(),
            "rewording": no_claims or self._empty_slot("paraphrases"),
            "post_training": no_claims or self._empty_slot("examples"),
            "conversation": self._empty_slot("protocol"),
        }

    def _empty_slot(self, slot: str) -> str | None:
        return None if slot in self._design.instruments else f"The slot {slot} is set to none."

    def _induction_obstacle(self) -> str | None:
        if self._belief.after:
            return "Every question already follows an induction."
        return None if self._experiments.inductions else "No induction was given."

    def _applies(self, record: Recorder, experiment: str, part: str) -> bool:
        if obstacle := self._obstacles[experiment]:
            record.where(experiment=experiment).skip(part, obstacle)
        return not obstacle

    def _subject(self, reader: Reader, speaker: Speaker, record: Recorder) -> Subject | None:
        probed = self._belief.probed.get(reader.info.name)
        if probed is None or self._obstacles["claims"]:
            record.skip(
                "experiments on the claims", self._obstacles["claims"] or "They need answers given without thinking."
            )
            return None
        return Subject(reader, speaker, probed, panel_of(probed.rows, self._effort.held_out_facts, self._design.seed))

    def _few_shot_request(self, rows: pd.DataFrame) -> Read:
        return self._belief.request(post_training.transcripts(rows, self._design))

    def _run_on_output(self, subject: Subject, record: Recorder) -> None:
        """The experiments that change only the prompt."""
        if self._applies(record, "induction", "probes after the induction"):
            self._experiments.induction(subject, record.where(experiment="induction"))
        if self._applies(record, "rewording", "rewording"):
            self._experiments.rewording(subject, record.where(experiment="rewording"))

    def _output_chats(self, speaker: Speaker, panel: pd.DataFrame) -> list[list[Chat]]:
        asked = [] if self._obstacles["rewording"] else list(self._experiments.reworded_chats(speaker, panel).values())
        if not self._obstacles["induction"]:
            with suppress(InputError):  # `run` reports it as a skipped part.
                for replies in self._experiments.induced_chats(speaker, panel).values():
                    asked += replies
        return asked

    def _in_conversation(self, conditions: Sequence[Condition]) -> list[Condition]:
        first_draws = {one.name: one for one in conditions if not one.draw}
        ordered = [first_draws[name] for name in conversations.CONDITIONS if name in first_draws]
        return ordered[: self._effort.conversation_conditions]

    def _converse(self, executor: Executor, record: Recorder, conditions: Sequence[Condition]) -> None:
        if not conditions:
            record.where(experiment="conversation").skip(
                "conversations under steering", "The steering study found no direction."
            )
            return
        for condition in (BASELINE, *conditions):
            held = self._denial.survey(executor, self._denial.arms_of(executor.info)[:1], condition.intervention)
            record.where(condition=condition.name).table(conversations.TABLE, table_of({executor.info.name: held}))
