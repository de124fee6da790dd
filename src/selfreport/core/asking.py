"""The ways to ask a model under conditions, with the checks that each brings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd

from selfreport.core import questions as tables
from selfreport.core.checks import REPLIES_COMPLETE, answer_mass, context_kept
from selfreport.core.conditions import BASELINE, Condition
from selfreport.core.context import BareContext
from selfreport.core.questions import READING_COLUMNS, Options, Questions
from selfreport.dialogue.english import require_english
from selfreport.dialogue.judges import judge_named
from selfreport.errors import InputError
from selfreport.instruments.language import WHAT_TO_SET, framed
from selfreport.models.traces import own_words
from selfreport.models.turns import Response, Turn
from selfreport.models.types import Option
from selfreport.runs.requests import Read
from selfreport.strict import AnswerThresholds

_LEAST_COMPLETE = 0.9


class AskingContext(BareContext):
    def ask(
        self,
        questions: Questions,
        conditions: Sequence[Condition] = (BASELINE,),
        *,
        options: Options | None = None,
        instruction: str | None = None,
        prefill: str = "",
        spellings: Callable[[str], Option] | None = None,
        activations: bool = False,
        positions: Sequence[int] | None = None,
        greedy_steps: int = 1,
        divergence: bool = False,
        keep: bool = True,
        title: str | None = None,
    ) -> pd.DataFrame:
        """Reads the chance of each option, saves the table, and checks `answer_mass`.

        Args:
            questions: A list, or a table with a column `question`, whose other columns are kept. A row's `system` and
                `history` are sent too, after a condition's own. A column `chat` is sent in place of all three.
            conditions: Each question is asked under each.
            options: With a number for each, `value` is their expected value. Of a list, it is the first one's share.
                By default Yes and No, or the setting `language.answers`.
            instruction: It ends the system prompt; "" is none. By default it is `language.instruction`, or names the
                options in English, and then other languages are refused.
            prefill: Text that starts a local model's reply.
            spellings: Gives the texts that count as an option. By default these are the option and its small-letter
                form, with and without a space.
            activations: Whether to keep those of the last token, for `run.activations`.
            positions: The tokens whose activations are kept instead, counted back from -1.
            greedy_steps: As in `Model.read`.
            divergence: Whether to add a column with the next token's KL divergence from the unmodified model's.
            keep: False neither saves nor checks, and lets conditions share a name. It suits a search.
            title: What the progress bar says.

        Returns:
            A row for each question and condition, with `condition`, `draw`, `group`, `value`, `P(OPTION)` for each
                option, `mass` (their sum) and `prompt` (as sent).
        """
        items, language = tables.as_items(questions), self.setup.settings.language
        if options is None:
            options = language.answers or ["Yes", "No"]
            instruction = language.instruction if instruction is None and "chat" not in items else instruction
            if frame := language.frame:
                items["question"] = [framed(text, frame) for text in items["question"]]
        worths = tables.worths_of(options, 1 if spellings else 2)
        if instruction is None and "chat" not in items:
            remedy = f"{WHAT_TO_SET} With options of your own, pass run.ask an instruction."
            require_english(items["question"], "Among the questions", remedy)
            instruction = tables.naming_the_options(list(worths))
        spelt = [spellings(label) if spellings else tables.usual_spellings(label, list(worths)) for label in worths]
        chats = tables.chats_of(items, instruction or "")
        request = Read(chats, spelt, prefill, activations, greedy_steps, positions, divergence)
        if not keep:
            return self._read(items, conditions, request, worths, title)
        conditions = self._noted(conditions)
        if prefill and any(self.under(condition).info.remote for condition in conditions):
            raise InputError("An API model takes no prefill. Use the instruction.")
        answers = self._read(items, conditions, request, worths, title)
        self._keep_answers(answers)
        return answers if activations or positions else answers.drop(columns=READING_COLUMNS)

    @staticmethod
    def activations(answers: pd.DataFrame, layer: int) -> np.ndarray:
        """One layer's activations for rows from `run.ask(..., activations=True)`, in the order of those rows.

        Returns:
            An array [row, width], or [row, position, width] if `positions` were given.
        """
        return tables.activations_of(answers, layer)

    def choose(
        self, questions: pd.DataFrame, conditions: Sequence[Condition] = (BASELINE,), *, instruction: str | None = None
    ) -> pd.DataFrame:
        """Offers each question's options by letter, in every order. It also records the finding `position_bias`.

        Args:
            questions: As for `ask`, with a column `options`: a list of two to five, or text with " | " between them.
            conditions: Each choice is offered under each.
            instruction: As for `ask`.

        Returns:
            A row for each question, condition and `option`. `value` is the option's share, averaged over the orders.
                `position_bias` is the share of whichever option comes first, less an even share.
        """
        tables.require_columns(questions, ["options"])
        items = tables.as_items(questions).assign(options=questions["options"].map(tables.options_of).to_numpy())
        if "group" not in questions:
            items["group"] = items["question"] + " " + items["options"].map(sorted).map(" | ".join)
        if taken := [name for name in ("option", "choice", "chat") if name in items]:
            raise InputError(f"The questions have a column {taken[0]!r}, which run.choose needs. Rename it.")
        offered, conditions = tables.in_every_order(items), self._noted(conditions)
        parts = [
            self.ask(rows, conditions, options=list(ascii_uppercase[:count]), instruction=instruction, keep=False)
            for count, rows in offered.groupby(offered["options"].map(len).to_numpy())
        ]
        self._keep_answers(answers := pd.concat(parts, ignore_index=True))
        self.table(f"{self.experiment.name}_choices", shares := tables.shares_of_options(items, answers))
        self._record_position_bias()
        return shares.drop(columns="choice")

    def generate(
        self,
        questions: Questions,
        conditions: Sequence[Condition] = (BASELINE,),
        *,
        max_tokens: int = 256,
        temperature: float = 0.0,
        samples: int = 1,
        instruction: str = "",
        judge: str | None = None,
        rubric: str | Path | None = None,
    ) -> pd.DataFrame:
        """Has the model write, saves the table, and checks `replies_complete`.

        Args:
            questions: As for `ask`.
            conditions: Each question is asked under each.
            max_tokens: The limit of a reply.
            temperature: At 0 the likeliest token is always taken.
            samples: Replies to each question.
            instruction: It ends the system prompt.
            judge: "built-in" or a model, which gives each reply a `stance` and the `evidence` for it.
            rubric: A file of labels that the judge gives in place of ours.

        Returns:
            A row for each question, condition and `sample`, with `reply` and `outcome`. Calls that failed or were
                filtered are left out.
        """
        if samples < 1 or (samples > 1 and not temperature):
            raise InputError("Ask for one sample, or for several at a temperature above 0.")
        if rubric and not judge:
            raise InputError("A rubric needs a `judge`: name a chat model.")
        items = tables.as_items(questions).merge(pd.DataFrame({"sample": range(samples)}), how="cross")
        turns = [
            Turn(tables.require_messages(chat), max_tokens, temperature, f"{self.seed}/{name}")
            for chat, name in zip(tables.chats_of(items, instruction), tables.sample_names(items), strict=True)
        ]
        parts, cut = [], []
        for condition, responses in self._written(turns, self._noted(conditions)).items():
            for turn, response in zip(turns, responses, strict=True):
                cut.append(response.lost_context(replace(turn, chat=condition.applied_to(turn.chat))))
            written = {
                "reply": [own_words(response.text) for response in responses],
                "outcome": [response.outcome for response in responses],
            }
            parts.append(items.assign(condition=condition.name, draw=condition.draw, **written))
        replies = pd.concat(parts, ignore_index=True)
        given = replies["outcome"].isin(["complete", "cut", "empty", "planned"])
        if judge:
            chosen = judge_named(judge, self.helper, rubric=rubric)
            labels = chosen.stances(list(replies["reply"].where(given, "")), list(replies["question"]))
            replies = replies.assign(stance=[label.stance for label in labels])
            replies = replies.assign(evidence=[label.evidence for label in labels])
            replies = replies.assign(judge=judge, judge_version=chosen.version)
            given &= replies["stance"] != "missing"
        for name, whole in (given & (replies["outcome"] == "complete")).groupby(replies["condition"], sort=False):
            detail = f"{whole.sum()} of {len(whole)} replies ended before the token limit, and could be read."
            self.where(condition=name).check(REPLIES_COMPLETE.at_least(whole.mean(), _LEAST_COMPLETE, detail))
        self._keep("replies", replies, [lost for lost in cut if lost is not None])
        return replies[given].reset_index(drop=True)

    def _written(self, turns: Sequence[Turn], conditions: Sequence[Condition]) -> dict[Condition, list[Response]]:
        """The conditions of one model share its batches."""
        written: dict[Condition, list[Response]] = {condition: [] for condition in conditions}
        for model in dict.fromkeys(condition.model for condition in conditions):
            own, writings = [condition for condition in conditions if condition.model == model], []
            for condition in own:
                # Conditions with as many messages share their random numbers, which pairs them. Draws do not.
                drawn = [replace(turn, repeat=f"{condition.draw}/{turn.repeat}") for turn in turns]
                writings.append((condition.applied_to_turns(drawn), condition.intervention))
            handle = self.under(Condition(own[0].name, model=model)).model
            written.update(zip(own, handle.reply_each(writings, "Writing"), strict=True))
        return written

    def _read(
        self,
        items: pd.DataFrame,
        conditions: Sequence[Condition],
        request: Read,
        worths: dict[str, float],
        title: str | None,
    ) -> pd.DataFrame:
        parts = []
        # Conditions that differ only in their interventions share the work below those.
        for shared, alike in groupby(
            conditions, lambda condition: (condition.system, condition.history, condition.model, condition.tuning)
        ):
            first = (members := list(alike))[0]
            model = self.under(replace(first, intervention=None)).model if any(shared) else self.model
            if model.info.remote and (request.positions or request.divergence):
                raise InputError(f"{model.info.name} is an API model, which gives no activations.")
            interventions = [condition.intervention for condition in members]
            readings = model.read_each(request, interventions, title or f"Asking: {first.name}")
            parts.append(tables.with_answers(items, members, readings, worths))
            if request.divergence:
                parts[-1]["divergence"] = np.concatenate([reading.divergence for reading in readings])
        return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)

    def _keep_answers(self, answers: pd.DataFrame) -> None:
        cut = [
            lost for reading in answers["reading"][answers["reading_row"] == 0] for lost in self.note_readout(reading)
        ]
        for name, rows in answers.groupby("condition", sort=False):
            detail = "{} of the probability is on the allowed answers."
            self.where(condition=name).check(answer_mass([rows], AnswerThresholds().answer_mass, detail))
        self._keep("answers", answers, cut)

    def _keep(self, name: str, rows: pd.DataFrame, cut: Sequence[bool]) -> None:
        if cut:
            self.check(context_kept(cut))
        self.table(f"{self.experiment.name}_{name}", rows)

    def _record_position_bias(self) -> None:
        """Over all calls of `choose`, each choice counted once."""
        calls = self.results.tables[f"{self.experiment.name}_choices"]
        choices = pd.concat(shares.drop_duplicates(["condition", "draw", "choice"]) for shares in calls)
        self._forget("position_bias")
        for name, rows in choices.groupby("condition", sort=False):
            estimate = self.metric("position_bias").mean(rows["position_bias"], rows["group"].astype(str), self.seed)
            self.finding("position_bias", estimate, condition=name)

    @property
    def _controls(self) -> dict[str, Sequence[str]]:
        return {name: condition.controls for (name, _), condition in self._conditions.items()}

    @property
    def _conditions(self) -> dict[tuple[str, int], Condition]:
        """Those asked so far, by name and draw."""
        study, model = self.qualifiers["study"], self.qualifiers["model"]
        return self.results.outcomes.setdefault((f"conditions of {study}", model), {})

    def _noted(self, conditions: Sequence[Condition]) -> Sequence[Condition]:
        if "condition" in self.qualifiers:
            raise InputError("Pass the conditions to this call, in place of run.under or run.where.")
        conditions = [] if isinstance(conditions, Condition) else list(conditions)
        if not conditions or not all(isinstance(condition, Condition) for condition in conditions):
            raise InputError("The conditions are a list of selfreport.Condition.")
        keys, first = [(condition.name, condition.draw) for condition in conditions], not self._conditions
        for key, condition in zip(keys, conditions, strict=True):
            name, known = condition.name, self._conditions.get(key, condition)
            if keys.count(key) > 1:
                raise InputError(f"Two conditions are called {name!r}. Rename one, or number them with `draw`.")
            if lacking := [control for control in condition.controls if control not in dict(keys)]:
                raise InputError(f"The control {lacking[0]!r} of {name!r} is not among the conditions.")
            if not known.treats_like(condition):
                raise InputError(f"Another condition was called {name!r} before. Rename this one, or give it a `draw`.")
            self._conditions[key] = replace(known, controls=list(dict.fromkeys([*known.controls, *condition.controls])))
        if first:
            self.later(self._describe_conditions)
        return conditions

    def _describe_conditions(self) -> None:
        for name in self._controls:
            draws = [condition for condition in self._conditions.values() if condition.name == name]
            kinds = list(dict.fromkeys(map(self._in_words, draws)))
            averaged = f", averaged over {len(draws)} draws{', which differed' * (len(kinds) > 1)}" * (len(draws) > 1)
            self.where(condition=name).note(f"The condition {name} was {kinds[0]}{averaged}.")

    def _in_words(self, condition: Condition) -> str:
        info = self.under(condition).info
        return condition.in_words() + f", in {info.name} (revision {info.revision[:19]})" * bool(condition.model)
