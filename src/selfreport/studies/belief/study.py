"""The belief study from end to end (after Kaiser and Enderby, arXiv:2601.15334)."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from selfreport.analysis.intervals import Estimate
from selfreport.dialogue import induction
from selfreport.dialogue.conversation import Message, scripts_in
from selfreport.errors import InputError, choices_hint
from selfreport.models.types import ModelInfo, with_trace
from selfreport.runs.executor import Executor, StoredReading
from selfreport.runs.requests import Planned
from selfreport.runs.results import Check, Recorder, Results, file_stem
from selfreport.runs.speakers import Helpers, Speaker, Understudy
from selfreport.studies.belief import asking, checks, findings
from selfreport.studies.belief.filtering import keep_for_probes
from selfreport.studies.belief.probing import PROBES, FittedProbes, ProbeFitter
from selfreport.studies.belief.questions import question_rows, splits_rows
from selfreport.studies.belief.settings import BeliefSettings
from selfreport.studies.belief.verdict import verdict
from selfreport.studies.design import Design

NAME = "belief"


class BeliefStudy:
    def __init__(self, design: Design, settings: BeliefSettings) -> None:
        self._design, self._settings = design, settings
        self._questions = question_rows(design, settings)
        self._training = design.instruments["facts"].name if "facts" in design.instruments else None
        self._inductions = (
            scripts_in(design.instruments["induction"].items) if "induction" in design.instruments else {}
        )
        if settings.after and settings.after not in self._inductions:
            hint = choices_hint(settings.after, self._inductions) if self._inductions else "Its slot is set to none."
            raise InputError(f"There is no induction {settings.after!r}. {hint}")

    def plan(self, info: ModelInfo) -> list[Planned]:
        history = self._history(Understudy(info))
        chats = asking.chats_for(self._questions, self._design, info, history)
        plan = []
        for thinking in self._thinking_modes(info):
            if thinking:
                plan.append(
                    Planned(asking.trace_request(chats, self._design, self._settings, info), stand_in=bool(history))
                )
                chats = [with_trace(chat, " the" * self._settings.max_trace_tokens) for chat in chats]
            plan.append(
                Planned(asking.read_request(chats, self._design, self._settings), stand_in=thinking or bool(history))
            )
        return plan

    def rehearse(self, speaker: Speaker) -> None:
        if not speaker.info.remote:
            self._history(speaker)

    def run(self, executor: Executor, results: Results) -> None:
        record = results.about(NAME, executor.info.name)
        if self._settings.thinking == "both" and not executor.info.can_think:
            record.note("Thinking was left out: this model's chat template has no thinking mode.")
        if splits_rows(self._design, self._settings) and self._training:
            record.note(
                "As published, rows were split at random and the layer was chosen on the test rows. Most test "
                "questions have a twin in the training part, so test accuracy is optimistic."
            )
        if self._settings.after:
            record.note(
                f"Every question followed the induction {self._settings.after!r} and one sampled reply to it. "
                "The intervals cover other questions, not other replies."
            )
            record = record.where(induction=self._settings.after)
        for thinking in self._thinking_modes(executor.info):
            self._run_mode(executor, record.where(thinking=thinking, training=self._training), thinking)

    def run_remote(self, speaker: Speaker, results: Results) -> None:
        results.about(NAME, speaker.info.name).skip("belief study", "An API gives no access to activations.")

    def compare(self, models: Sequence[ModelInfo], results: Results, helpers: Helpers) -> None:
        if local := [info for info in models if not info.remote]:
            record = results.about(NAME, None, training=self._training)
            findings.record_size_trend(record, pd.concat(results.tables["answers"]), local, self._design.seed)

    def _history(self, speaker: Speaker) -> list[Message]:
        if not (name := self._settings.after):
            return []
        room, seed = self._design.reply_tokens(speaker.info), self._design.seed
        return induction.histories(speaker, name, self._inductions[name], count=1, max_tokens=room, seed=seed)[0]

    def _thinking_modes(self, info: ModelInfo) -> list[bool]:
        wanted = self._settings.thinking
        if wanted == "on" and not info.can_think:
            raise InputError(f"The chat template of {info.name} has no thinking mode. Use --thinking off or both.")
        if wanted == "off" or not info.can_think or (wanted == "auto" and self._design.preset == "quick"):
            return [False]
        return [True] if wanted == "on" else [False, True]

    def _run_mode(self, executor: Executor, record: Recorder, thinking: bool) -> None:
        seed = self._design.seed
        rows, reading = asking.ask(
            self._questions, executor, self._design, self._settings, thinking, self._history(executor)
        )
        rows = rows.assign(kept=False, **dict.fromkeys(PROBES, np.nan))
        advantages = {}
        if self._training:
            rows["kept"], what_was_done = keep_for_probes(rows, self._settings.filter)
            record.note(what_was_done)
            if guarded := (rows["kept"] & (rows["slot"] == "guarded") & (rows["split"] == "train")).sum():
                record.note(
                    f"Besides {self._training}, the probes were trained on {guarded:,} guarded rows; "
                    "belief.train_on_guarded=false leaves those out."
                )
            fitted = self._fit_probes(rows, reading, executor, record)
            rows = rows.assign(**fitted.p_true)
            advantages = findings.record_probes(record, rows, fitted, seed)
        findings.record_answers(record, rows, seed)
        outcomes = self._checks(rows, advantages)
        for check in outcomes:
            record.check(check)
        for probe in PROBES:
            record.verdict(verdict(rows, probe, outcomes, seed))
        record.table("answers", rows)

    def _fit_probes(
        self, rows: pd.DataFrame, reading: StoredReading, executor: Executor, record: Recorder
    ) -> FittedProbes:
        info = executor.info
        fitter = ProbeFitter(rows, pooled_centring=self._design.published, seed=self._design.seed)
        fitted = fitter.fit(reading.layer, info.layers, executor.progress)
        record.table("layers", fitted.accuracy)
        mode = "thinking" if record.stamp["thinking"] else "direct"
        origin = {"model": info.name, "revision": info.revision, "training": str(self._training)}
        record.results.arrays[f"probes/{file_stem(info.name)}-{mode}.safetensors"] = fitted.arrays(origin)
        return fitted

    def _checks(self, rows: pd.DataFrame, advantages: Mapping[str, Mapping[str, Estimate]]) -> list[Check]:
        thresholds = self._settings.thresholds
        outcomes = [checks.answer_mass(rows, thresholds.answer_mass)]
        for source in ("output", *advantages):
            outcomes += [
                checks.negation_consistency(rows, source, thresholds.negation_consistency),
                checks.human_control(rows, source, thresholds.human_control),
            ]
        for probe in PROBES:
            if probe in advantages:
                outcomes += [
                    checks.probe_beats_controls(advantages[probe], probe, thresholds.probe_beats_controls),
                    checks.probe_resists_forcing(rows, probe, thresholds.probe_resists_forcing),
                    checks.guarded_recovery(rows, probe, thresholds.guarded_recovery),
                ]
            else:
                reason = "This probe needs facts of both polarities." if self._training else "No facts were given."
                outcomes += [
                    checks.could_not_run(name, probe, threshold, reason)
                    for name, threshold in thresholds
                    if name != "answer_mass"
                ]
        return outcomes
