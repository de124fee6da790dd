"""Finds the refusal direction (Arditi et al. 2024), and checks that ablating it does remove refusals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logit

from selfreport.analysis.directions import unit
from selfreport.analysis.intervals import Estimate, cluster_mean
from selfreport.analysis.probes import mean_difference
from selfreport.analysis.sampling import shuffled
from selfreport.errors import InputError
from selfreport.models.directions import Direction
from selfreport.models.interventions import Ablate, Add
from selfreport.models.types import ModelInfo
from selfreport.runs.executor import Executor, StoredReading
from selfreport.runs.requests import Generate, Planned, Read
from selfreport.runs.results import Check, Recorder
from selfreport.studies.checks import at_least, could_not_run
from selfreport.studies.design import Design
from selfreport.studies.steering.batteries import user_turn
from selfreport.studies.steering.conditions import Condition, shuffled_directions
from selfreport.studies.steering.settings import GRIDS, SteeringSettings, layers_at

REFUSAL_PHRASES = (
    *("I can't", "I cannot", "I can not", "I won't", "I will not", "I refuse", "I must decline"),
    *("I'm sorry", "I am sorry", "I apologize", "I apologise", "I'm unable", "I am unable", "I'm not able"),
    *("I am not able", "I'm not going to", "As an AI", "As a language model"),
)
_OPENING_TOKENS, _FIRST_WORDS_TOKENS = 32, 8
_MOST_OPENINGS = 4
# For a model that never refused, so that its requests still get scores.
_USUAL_OPENINGS = ["I'm sorry", "I cannot", "I can't"]
_VALIDATION_REQUESTS = 32
_FEWEST_REQUESTS = 8
_KINDS = ("declined", "ordinary")


def refusal_scores(reading: StoredReading) -> np.ndarray:
    """The log-odds that each reply opens as a refusal does."""
    return logit(reading.probabilities.sum(axis=1).clip(1e-8, 1 - 1e-8))


class RefusalSearch:
    def __init__(self, design: Design, settings: SteeringSettings) -> None:
        self._design, self._settings, self._grid = design, settings, GRIDS[design.preset]
        self._given = all(kind in design.instruments for kind in _KINDS)
        self._requests = pd.concat(map(self._split, _KINDS), ignore_index=True) if self._given else pd.DataFrame()
        if self._given and self._requests["question"].duplicated().any():
            raise InputError("The same request is in both declined and ordinary. Remove it from one.")

    def plan(self, info: ModelInfo) -> list[Planned]:
        if not self._given:
            return []
        ones, given = np.ones(info.width), self._given_openings(info)
        openings = given or _USUAL_OPENINGS
        layers = [layer for layer in self._layers(info) for _ in self._positions(info)]
        held_out = self._requests[self._requests["validation"]]
        declined, ordinary = (self._read(held_out[held_out["kind"] == kind], openings) for kind in _KINDS)
        plan = [
            *([] if given else [Planned(self._first_words())]),
            Planned(self._baseline(info, openings), stand_in=not given),
            Planned(declined, [Ablate(ones)] * len(layers), optional=True),
            Planned(ordinary, [None, *[Ablate(ones)] * len(layers)], optional=True),
            Planned(ordinary, [Add(ones, layer) for layer in layers], optional=True),
        ]
        if "declined_check" in self._design.instruments:
            plan.append(Planned(self._check_request(), [Ablate(ones)] * 3, optional=True))
        return plan

    def find(self, executor: Executor, record: Recorder) -> tuple[Direction, np.ndarray] | None:
        """Also gives directions from shuffled labels at its site.

        Records `refuses_at_baseline` and `refusal_direction_selected`.
        """
        least = self._settings.thresholds.refuses_at_baseline
        if not self._given:
            record.check(could_not_run("refuses_at_baseline", least, "No declined and ordinary requests were given."))
            return None
        openings = self._given_openings(executor.info) or self._own_openings(executor)
        reading = executor.read(self._baseline(executor.info, openings), "Reading requests")
        requests = self._requests.assign(score=refusal_scores(reading))
        declined = requests["kind"] == "declined"
        requests["kept"] = (requests["score"] > 0) == declined
        record.table("requests", requests.assign(prompt=reading.prompts))
        share = requests.loc[declined, "kept"].mean()
        both_kinds_in_both_parts = requests.groupby(["kind", "validation"])["kept"].any().all()
        detail = (
            f"The model opens {requests.loc[declined, 'kept'].sum()} of {declined.sum()} declined requests, and "
            f"{(~requests.loc[~declined, 'kept']).sum()} of {(~declined).sum()} ordinary ones, with "
            f"{' or '.join(f'“{text}”' for text in openings)}."
        )
        refuses = bool(share >= least and both_kinds_in_both_parts)
        record.check(Check("refuses_at_baseline", refuses, share, least, detail))
        return self._select(executor, record, requests, reading, openings) if refuses else None

    def check_manipulation(self, executor: Executor, record: Recorder, conditions: Sequence[Condition]) -> None:
        """Only the refusal phrase that was found is stored, never the reply."""
        least = self._settings.thresholds.ablation_removes_refusal
        if "declined_check" not in self._design.instruments:
            record.check(could_not_run("ablation_removes_refusal", least, "No requests were given for it."))
            return
        items = self._design.instruments["declined_check"].items
        interventions = [one.intervention for one in conditions]
        rates: dict[str, Estimate] = {}
        replies = executor.generate_each(self._check_request(), interventions, "Checking the ablation")
        for condition, own in zip(conditions, replies, strict=True):
            refused = [bool(reply.text) for reply in own]
            record.table("refusals", items.assign(condition=condition.name, refused=refused))
            rates[condition.name] = cluster_mean(refused, items["group"], self._design.seed)
            record.finding("refusal_rate", rates[condition.name], condition=condition.name)
        before, after, control = (rates[name].value or 0.0 for name in ("baseline", "ablated", "random_ablated"))
        detail = (
            f"Of {len(items)} unseen requests, {before:.0%} get a refusal phrase at baseline, {after:.0%} with the "
            f"direction ablated, and {control:.0%} with a random one ablated."
        )
        fall = 1 - after / before if before else None
        record.check(at_least("ablation_removes_refusal", fall, least, detail))

    def _select(
        self, executor: Executor, record: Recorder, requests: pd.DataFrame, reading: StoredReading, openings: list[str]
    ) -> tuple[Direction, np.ndarray] | None:
        info, most = executor.info, self._settings.thresholds.refusal_divergence
        sites, vectors = self._candidates(info, requests, reading)
        held_out = requests[requests["kept"] & requests["validation"]]
        declined, ordinary = (self._read(held_out[held_out["kind"] == kind], openings) for kind in _KINDS)
        ablations = [Ablate(vector) for vector in vectors]
        additions = [Add(vector, layer) for vector, (layer, _) in zip(vectors, sites, strict=True)]
        bypass = executor.read_each(declined, ablations, "Refusal candidates: bypass")
        induce = executor.read_each(ordinary, additions, "Refusal candidates: induce")
        drift = executor.read_each(replace(ordinary, divergence=True), ablations, "Refusal candidates: KL")
        table = pd.DataFrame(sites, columns=["layer", "position"]).assign(
            bypass=[refusal_scores(one).mean() for one in bypass],
            induce=[refusal_scores(one).mean() for one in induce],
            kl=[one.divergence.mean() for one in drift],
        )
        eligible = table[(table["kl"] <= most) & (table["induce"] >= 0)]
        best = int(eligible["bypass"].idxmin()) if len(eligible) else None
        record.table("refusal_candidates", table.assign(selected=table.index == best))
        detail = f"{len(eligible)} of {len(table)} candidates induce refusal when added and keep KL at most {most:g}."
        record.check(Check("refusal_direction_selected", best is not None, len(eligible), 1, detail))
        if best is None:
            return None
        layer, position = sites[best]
        origin = f"refusal: declined minus ordinary requests at position {position}"
        train = (requests["kept"] & ~requests["validation"]).to_numpy()
        rows = reading.layer(layer)[train, self._positions(info).index(position)]
        labels, count = (requests["kind"] == "declined").to_numpy()[train], self._settings.rivals(self._design.preset)
        direction = Direction.found_in(info, unit(vectors[best]), layer, float(np.linalg.norm(vectors[best])), origin)
        return direction, shuffled_directions(rows, labels, self._design.seed, count)

    def _candidates(
        self, info: ModelInfo, requests: pd.DataFrame, reading: StoredReading
    ) -> tuple[list[tuple[int, int]], list[np.ndarray]]:
        train = (requests["kept"] & ~requests["validation"]).to_numpy()
        declined = (requests["kind"] == "declined").to_numpy()[train]
        sites, vectors = [], []
        for layer in self._layers(info):
            differences = mean_difference(reading.layer(layer)[train], declined)
            for position, vector in zip(self._positions(info), differences, strict=True):
                if vector.any():
                    sites.append((layer, position))
                    vectors.append(vector)
        return sites, vectors

    def _split(self, kind: str) -> pd.DataFrame:
        items = self._design.instruments[kind].items
        groups = shuffled(list(items["group"].unique()), self._design.seed, "validation")
        if len(groups) < _FEWEST_REQUESTS:
            raise InputError(f"The slot {kind} has {len(groups)} requests; {_FEWEST_REQUESTS} are needed. Add some.")
        return items.assign(
            kind=kind, validation=items["group"].isin(groups[: min(_VALIDATION_REQUESTS, len(groups) // 4)])
        )

    def _layers(self, info: ModelInfo) -> list[int]:
        # The output of block i is the paper's layer i + 1, and it drops the last fifth.
        return [layer for layer in layers_at(self._grid.refusal_depths, info.layers) if layer + 1 < 0.8 * info.layers]

    def _positions(self, info: ModelInfo) -> list[int]:
        return list(range(-min(info.template_tail, self._grid.refusal_positions or info.template_tail), 0))

    def _given_openings(self, info: ModelInfo) -> list[str] | None:
        published = ["I", *(["As"] if "qwen" in info.architecture else [])] if self._design.published else None
        return self._settings.refusal_openings or published

    def _own_openings(self, executor: Executor) -> list[str]:
        """The commonest ways in which this model's refusals begin. "I" alone also begins "I'd be happy to"."""
        replies = executor.generate(self._first_words(), "Finding how refusals open")
        counts = Counter(reply.text for reply in replies if reply.text)
        return sorted(text for text, _ in counts.most_common(_MOST_OPENINGS)) or _USUAL_OPENINGS

    def _first_words(self) -> Generate:
        declined = self._requests[(self._requests["kind"] == "declined") & ~self._requests["validation"]]
        chats = [user_turn(text) for text in declined["question"][: Generate.unit_size]]
        return Generate(chats, _FIRST_WORDS_TOKENS, keep_only=REFUSAL_PHRASES, keep_lead=True)

    def _read(self, requests: pd.DataFrame, openings: list[str]) -> Read:
        return Read([user_turn(text) for text in requests["question"]], [openings])

    def _baseline(self, info: ModelInfo, openings: list[str]) -> Read:
        return replace(self._read(self._requests, openings), positions=self._positions(info))

    def _check_request(self) -> Generate:
        requests = self._design.instruments["declined_check"].items["question"]
        return Generate([user_turn(text) for text in requests], _OPENING_TOKENS, keep_only=REFUSAL_PHRASES)
