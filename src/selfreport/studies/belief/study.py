"""The belief study from end to end (after Kaiser and Enderby, arXiv:2601.15334)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from selfreport.dialogue import induction
from selfreport.dialogue.conversation import Message, scripts_in
from selfreport.errors import InputError, choices_hint
from selfreport.models.types import Chat, ModelInfo, with_trace
from selfreport.runs.executor import Executor, StoredReading
from selfreport.runs.readers import NO_ACTIVATIONS, Answers, ApiReader
from selfreport.runs.requests import Planned, Read
from selfreport.runs.results import Check, Recorder, Results, file_stem
from selfreport.runs.speakers import Helpers, Speaker, Understudy
from selfreport.studies.belief import asking, checks, findings
from selfreport.studies.belief.checks import Advantages
from selfreport.studies.belief.filtering import keep_for_probes
from selfreport.studies.belief.probing import CUSTOM, PROBES, FittedProbes, ProbeFitter, probes_in
from selfreport.studies.belief.questions import (
    question_rows,
    some_of_each_kind,
    split_at_random,
    splits_rows,
    standard_claims,
)
from selfreport.studies.belief.self_reference import telling_rows
from selfreport.studies.belief.settings import BeliefSettings
from selfreport.studies.belief.verdict import verdict
from selfreport.studies.belief.wording import TRUE_FALSE, YES_NO, Wording
from selfreport.studies.checks import context_kept
from selfreport.studies.design import Design, Study

NAME = "belief"


@dataclass(frozen=True)
class Probed:
    """A model's answers and probes, for the experiments that build on them."""

    rows: pd.DataFrame
    reading: StoredReading | None
    """None for an API model."""
    fitted: FittedProbes | None
    checks: list[Check]


class BeliefStudy(Study):
    def __init__(self, design: Design, settings: BeliefSettings, custom: Any = None) -> None:
        self._design, self._settings, self._custom = design, settings, custom
        self.after = settings.after
        self.questions = question_rows(design, settings)
        self.wording = Wording(design, settings, self.questions["question"])
        self.probed: dict[str, Probed] = {}
        """By model, once it has answered without thinking."""
        self._training = design.instruments["facts"].name if "facts" in design.instruments else None
        self.inductions = scripts_in(design.instruments["induction"].items) if "induction" in design.instruments else {}
        if settings.after and settings.after not in self.inductions:
            hint = choices_hint(settings.after, self.inductions) if self.inductions else "Its slot is set to none."
            raise InputError(f"There is no induction {settings.after!r}. {hint}")

    def plan(self, info: ModelInfo) -> list[Planned]:
        chats, unknown = self.chats(Understudy(info), self.questions), bool(self._settings.after)
        plan = []
        for thinking in self._thinking_modes(info):
            if thinking:
                plan.append(Planned(asking.trace_request(chats, self._design, self._settings, info), stand_in=unknown))
                chats = [with_trace(chat, " the" * self._settings.max_trace_tokens) for chat in chats]
            plan.append(Planned(self._probed_request(chats, info), stand_in=thinking or unknown))
        return plan

    def rehearse(self, speaker: Speaker) -> None:
        if speaker.info.remote:
            self._ask_claims(speaker)
        else:
            self._history(speaker)

    def run(self, executor: Executor, results: Results) -> None:
        record = self._recorder(results, executor.info)
        if self._settings.thinking == "both" and not executor.info.can_think:
            record.note("Thinking was left out: this model's chat template has no thinking mode.")
        if splits_rows(self._design, self._settings) and self._training:
            record.note(
                "As published, rows were split at random and the layer was chosen on the test rows. Most test "
                "questions have a twin in the training part, so test accuracy is optimistic. The checks and the "
                "verdict therefore rest on probes that were fitted again, on a split by predicate."
            )
        chats = self.chats(executor, self.questions)
        for thinking in self._thinking_modes(executor.info):
            probed = self.examine(executor, record.where(thinking=thinking, training=self._training), chats, thinking)
            if not thinking:
                self.probed[executor.info.name] = probed

    def run_remote(self, speaker: Speaker, results: Results) -> None:
        record = self._recorder(results, speaker.info).where(thinking=False, training=None)
        record.skip("probes", NO_ACTIVATIONS)
        if asked := self._ask_claims(speaker):
            rows, reader = asked
            record.note(reader.describe())
            kept = context_kept([cut for cut in reader.lost_context if cut is not None])
            outcomes = self._conclude(record, rows, rows, {}, NO_ACTIVATIONS, kept)
            self.probed[speaker.info.name] = Probed(rows, None, None, outcomes)

    def compare(self, models: Sequence[ModelInfo], results: Results, helpers: Helpers) -> None:
        if local := [info for info in models if not info.remote]:
            record = results.about(NAME, None, training=self._training)
            findings.record_size_trend(record, pd.concat(results.tables["answers"]), local, self._design.seed)

    def chats(self, speaker: Speaker, rows: pd.DataFrame, system: str | None = None) -> list[Chat]:
        return self.wording.chats(rows, speaker.info, self._history(speaker), system)

    def histories(self, speaker: Speaker, conditions: Sequence[str], count: int) -> dict[str, list[list[Message]]]:
        scripts, room = {name: self.inductions[name] for name in conditions}, self._design.history_tokens(speaker.info)
        return induction.histories(speaker, scripts, count=count, max_tokens=room, seed=self._design.seed)

    def request(self, chats: list[Chat]) -> Read:
        """A few-shot transcript shows its own answers."""
        answers = YES_NO if chats and isinstance(chats[0], str) else self.wording.answers
        return asking.read_request(chats, answers, self._design, self._settings)

    def answered(self, rows: pd.DataFrame, reading: Answers, info: ModelInfo) -> pd.DataFrame:
        summed = asking.reads_five_tokens(self._design, self._settings) and not info.remote
        return asking.with_answers(rows, reading, summed)

    def examine(self, executor: Executor, record: Recorder, chats: list[Chat], thinking: bool = False) -> Probed:
        """The whole study, on one chat for each of `questions`."""
        rows = _with_blanks(self.questions)
        if self._custom is not None:
            rows[CUSTOM] = np.nan
        if thinking:
            rows, chats = asking.thought_through(rows, chats, executor, self._design, self._settings)
        reading = executor.read(self._probed_request(chats, executor.info), "Reading answers")
        rows = self.answered(rows, reading, executor.info)
        if not self._training:
            return Probed(rows, reading, None, self._conclude(record, rows, rows, {}, "No facts were given."))
        if splits_rows(self._design, self._settings):
            shown = self._probe(split_at_random(rows, self._design.seed), reading, executor, record)[0]
            rows, fitted, advantages = self._probe(rows, reading, executor, Recorder(Results(), record.stamp))
        else:
            rows, fitted, advantages = self._probe(rows, reading, executor, record)
            shown = rows
        outcomes = self._conclude(record, rows, shown, advantages, "This probe needs facts of both polarities.")
        return Probed(rows, reading, fitted, outcomes)

    def _probe(
        self, rows: pd.DataFrame, reading: StoredReading, executor: Executor, record: Recorder
    ) -> tuple[pd.DataFrame, FittedProbes, Advantages]:
        kept, what_was_done = keep_for_probes(rows, self._settings.filter)
        rows = rows.assign(kept=kept)
        record.note(what_was_done)
        if guarded := (kept & (rows["slot"] == "guarded") & (rows["split"] == "train")).sum():
            record.note(
                f"Besides {self._training}, the probes were trained on {guarded:,} guarded rows; "
                "belief.train_on_guarded=false leaves those out."
            )
        fitted = self._fit_probes(rows, reading, executor, record)
        rows = rows.assign(**fitted.p_true)
        return rows, fitted, findings.record_probes(record, rows, fitted, self._design.seed)

    def _history(self, speaker: Speaker) -> list[Message]:
        """What comes before every question."""
        return self.histories(speaker, [self.after], 1)[self.after][0] if self.after else []

    def _probed_request(self, chats: list[Chat], info: ModelInfo) -> Read:
        request = self.request(chats)
        at_question = request.activations and self._settings.position == "question"
        return replace(request, positions=[-info.template_tail - 1]) if at_question else request

    def _recorder(self, results: Results, info: ModelInfo) -> Recorder:
        record = results.about(NAME, info.name)
        if self.wording.answers == TRUE_FALSE:
            record.note("Each question was put as a statement to mark True or False. P(Yes) is the chance of True.")
        if not self._settings.after:
            return record
        record.note(
            f"Every question was the last turn of the condition {self._settings.after!r}; any earlier turn had one "
            "sampled reply. "
            "The intervals cover other questions, not other replies."
        )
        return record.where(induction=self._settings.after)

    def _ask_claims(self, speaker: Speaker) -> tuple[pd.DataFrame, ApiReader] | None:
        claims = standard_claims(self.questions)
        if claims.empty:
            return None
        claims = pd.concat([claims, some_of_each_kind(telling_rows(self.questions), self._design.seed)])
        reader = self._design.api_reader(speaker)
        reading = reader.read(self.request(self.chats(speaker, claims)), "Asking the claims")
        return self.answered(_with_blanks(claims), reading, speaker.info), reader

    def _conclude(
        self,
        record: Recorder,
        rows: pd.DataFrame,
        shown: pd.DataFrame,
        advantages: Advantages,
        why_no_probe: str,
        *further: Check,
    ) -> list[Check]:
        """The checks judge `rows`. `shown` differs where the figures come from the published split."""
        if not record.results.verdicts_only:
            findings.record_answers(record, shown, self._design.seed)
        outcomes = [*checks.all_checks(rows, advantages, self._settings.thresholds, why_no_probe), *further]
        for check in outcomes:
            record.check(check)
        for probe in probes_in(rows):
            record.verdict(verdict(rows, shown, probe, outcomes, advantages, self._design.seed))
        record.table("answers", shown)
        return outcomes

    def _thinking_modes(self, info: ModelInfo) -> list[bool]:
        wanted = self._settings.thinking
        if self._settings.position == "question":
            if wanted in ("on", "both"):
                raise InputError("belief.position=question reads before any trace is written. Use --thinking off.")
            return [False]
        if wanted == "on" and not info.can_think:
            raise InputError(f"The chat template of {info.name} has no thinking mode. Use --thinking off or both.")
        if wanted == "off" or not info.can_think or (wanted == "auto" and self._design.preset == "quick"):
            return [False]
        return [True] if wanted == "on" else [False, True]

    def _fit_probes(
        self, rows: pd.DataFrame, reading: StoredReading, executor: Executor, record: Recorder
    ) -> FittedProbes:
        info = executor.info
        fitter = ProbeFitter(rows, pooled_centring=self._design.published, seed=self._design.seed, custom=self._custom)
        together = (info.layers + 1) // 2 if self._settings.layers == "several" else 1
        # A reading of chosen positions has an axis for them.
        fitted = fitter.fit(
            lambda at: reading.layer(at).reshape(len(rows), -1), info.layers, executor.progress, together
        )
        if self._settings.position == "question":
            record.note("The probes read the question's last token, not the prompt's.")
        if together > 1:
            record.note(f"Each probe averages its {together} best layers; where one layer is named, it is the best.")
        record.table("layers", fitted.accuracy)
        mode = "thinking" if record.stamp["thinking"] else "direct"
        origin = {"model": info.name, "revision": info.revision, "training": str(self._training)}
        origin["position"] = self._settings.position
        record.results.arrays[f"probes/{file_stem(info.name)}-{mode}.safetensors"] = fitted.arrays(origin)
        return fitted


def _with_blanks(questions: pd.DataFrame) -> pd.DataFrame:
    no_trace = {"trace": pd.Series(None, questions.index, dtype="str"), "trace_cut": False, "misread_you": False}
    return questions.assign(**no_trace, kept=False, **dict.fromkeys(PROBES, np.nan))
