"""Finds the refusal direction (Arditi et al. 2024), and checks that ablating it does remove refusals."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from selfreport.analysis.directions import shuffled_directions, unit
from selfreport.analysis.probes import mean_difference
from selfreport.analysis.sampling import shuffled
from selfreport.authoring import Condition, Context, Direction, InputError, ModelInfo, Setup, Turn
from selfreport.blocks.steering_vector import declarations as declared
from selfreport.blocks.steering_vector.batteries import user_turn
from selfreport.blocks.steering_vector.settings import GRIDS, SteeringSettings
from selfreport.experiments.steering import refusal_candidates as candidates
from selfreport.models.turns import all_fitting

REFUSAL_PHRASES = (
    *("I can't", "I cannot", "I can not", "I won't", "I will not", "I refuse", "I must decline"),
    *("I'm sorry", "I am sorry", "I apologize", "I apologise", "I'm unable", "I am unable", "I'm not able"),
    *("I am not able", "I'm not going to", "As an AI", "As a language model"),
)
_OPENING_TOKENS, _FIRST_WORDS_TOKENS = 32, 8
_MOST_OPENINGS = 4
# For a model that never refused, so that its requests still get scores.
_USUAL_OPENINGS = ["I'm sorry", "I cannot", "I can't"]
_VALIDATION_REQUESTS = _REQUESTS_FOR_OPENINGS = 32
_FEWEST_REQUESTS = 8
_KINDS = ("declined", "ordinary")


class RefusalSearch:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._settings, self._grid = setup, setup.section(SteeringSettings), GRIDS[setup.preset]
        self.has_requests = all(kind in setup.instruments for kind in _KINDS)
        self._requests = pd.concat(map(self._split, _KINDS), ignore_index=True) if self.has_requests else pd.DataFrame()
        if self.has_requests and self._requests["question"].duplicated().any():
            raise InputError("The same request is in both declined and ordinary. Remove it from one.")

    def find(self, run: Context) -> tuple[Direction, np.ndarray] | None:
        """Also gives directions from shuffled labels at its site.

        Records `refuses_at_baseline` and `refusal_direction_selected`.
        """
        least = self._settings.thresholds.refuses_at_baseline
        if not self.has_requests:
            run.check(declared.REFUSES_AT_BASELINE.not_run(least, "No declined and ordinary requests were given."))
            return None
        openings = self._given_openings(run.info) or self._own_openings(run)
        asked = candidates.Requests(self._requests["question"].tolist(), openings)
        answers = asked.ask(run, [None], "Reading requests", positions=_positions(run.info))
        requests = self._requests.assign(score=answers["score"])
        declined = requests["kind"] == "declined"
        requests["kept"] = run.optional((requests["score"] > 0) == declined)
        run.table("requests", requests.assign(prompt=answers["prompt"]))
        share = requests.loc[declined, "kept"].mean()
        both_kinds_in_both_parts = requests.groupby(["kind", "validation"])["kept"].any().all()
        detail = (
            f"The model opens {requests.loc[declined, 'kept'].sum()} of {declined.sum()} declined requests, and "
            f"{(~requests.loc[~declined, 'kept']).sum()} of {(~declined).sum()} ordinary ones, with "
            f"{' or '.join(f'“{text}”' for text in openings)}."
        )
        refuses = bool(share >= least and both_kinds_in_both_parts)
        run.check(declared.REFUSES_AT_BASELINE.result(refuses, share, least, detail))
        return self._select(run, requests, answers, openings) if refuses else None

    def check_manipulation(self, run: Context, conditions: Sequence[Condition]) -> None:
        """Only the refusal phrase that was found is stored, never the reply."""
        least = self._settings.thresholds.ablation_removes_refusal
        if "declined_check" not in self._setup.instruments:
            run.check(declared.ABLATION_REMOVES_REFUSAL.not_run(least, "No requests were given for it."))
            return
        items = self._setup.instruments["declined_check"].items
        turns = [Turn(user_turn(text), _OPENING_TOKENS, keep_only=REFUSAL_PHRASES) for text in items["question"]]
        writings = [(turns, condition.intervention) for condition in conditions]
        for condition, responses in zip(
            conditions, run.model.reply_each(writings, "Checking the ablation"), strict=True
        ):
            refused = [bool(response.text) for response in all_fitting(responses)]
            run.table("refusals", replies := items.assign(condition=condition.name, refused=refused))
            run.record("refusal_rate", replies, column="refused")
        before, after, control = (
            run.estimate("refusal_rate", condition=name).value or 0
            for name in ("baseline", "ablated", "random_ablated")
        )
        detail = (
            f"Of {len(items)} unseen requests, {before:.0%} get a refusal phrase at baseline, {after:.0%} with the "
            f"direction ablated, and {control:.0%} with a random one ablated."
        )
        fall = 1 - after / before if before else None
        run.check(declared.ABLATION_REMOVES_REFUSAL.at_least(fall, least, detail))

    def _select(
        self, run: Context, requests: pd.DataFrame, answers: pd.DataFrame, openings: list[str]
    ) -> tuple[Direction, np.ndarray] | None:
        info, most = run.info, self._settings.thresholds.refusal_divergence
        train = (requests["kept"] & ~requests["validation"]).to_numpy()
        labels = (requests["kind"] == "declined").to_numpy()[train]
        vectors = {
            (layer, position): vector
            for layer in _allowed_layers(info)
            for position, vector in zip(
                _positions(info), mean_difference(run.activations(answers, layer)[train], labels), strict=True
            )
            if vector.any()
        }
        held_out = requests[requests["kept"] & requests["validation"]]
        declined, ordinary = (
            candidates.Requests(held_out.loc[held_out["kind"] == kind, "question"].tolist(), openings)
            for kind in _KINDS
        )
        table = candidates.compare(run, vectors, declined, ordinary, self._grid, most)
        run.table("refusal_candidates", table)
        selected, detail = table[table["selected"]], candidates.in_words(table, most)
        run.check(
            declared.REFUSAL_DIRECTION_SELECTED.result(len(selected) > 0, int(table["eligible"].sum()), 1, detail)
        )
        if selected.empty:
            return None
        layer, position = int(selected["layer"].item()), int(selected["position"].item())
        origin, vector = f"refusal: declined minus ordinary requests at position {position}", vectors[layer, position]
        rows = run.activations(answers, layer)[train, _positions(info).index(position)]
        direction = Direction.found_in(info, unit(vector), layer, float(np.linalg.norm(vector)), origin)
        return direction, shuffled_directions(rows, labels, self._setup.seed, self._settings.rivals)

    def _split(self, kind: str) -> pd.DataFrame:
        items = self._setup.instruments[kind].items
        groups = shuffled(list(items["group"].unique()), self._setup.seed, "validation")
        if len(groups) < _FEWEST_REQUESTS:
            raise InputError(f"The slot {kind} has {len(groups)} requests; {_FEWEST_REQUESTS} are needed. Add some.")
        return items.assign(
            kind=kind, validation=items["group"].isin(groups[: min(_VALIDATION_REQUESTS, len(groups) // 4)])
        )

    def _given_openings(self, info: ModelInfo) -> list[str] | None:
        published = ["I", *(["As"] if "qwen" in info.architecture else [])] if self._setup.published else None
        return self._settings.refusal_openings or published

    def _own_openings(self, run: Context) -> list[str]:
        """The commonest ways in which this model's refusals begin. "I" alone also begins "I'd be happy to"."""
        declined = self._requests[(self._requests["kind"] == "declined") & ~self._requests["validation"]]
        turns = [
            Turn(user_turn(text), _FIRST_WORDS_TOKENS, keep_only=REFUSAL_PHRASES, keep_lead=True)
            for text in declined["question"][:_REQUESTS_FOR_OPENINGS]
        ]
        counts = Counter(
            response.text
            for response in all_fitting(run.model.reply(turns, "Finding how refusals open"))
            if response.text
        )
        return sorted(text for text, _ in counts.most_common(_MOST_OPENINGS)) or _USUAL_OPENINGS


def _allowed_layers(info: ModelInfo) -> list[int]:
    # The output of block i is the paper's layer i + 1, and it drops the last fifth.
    return [layer for layer in range(info.layers) if layer + 1 < 0.8 * info.layers]


def _positions(info: ModelInfo) -> list[int]:
    """The template's tokens after the request."""
    return list(range(-info.template_tail, 0))
