"""Compares the candidates for a refusal direction: many on a few requests, then the best on all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logit

from selfreport import Ablate, Add, Answers, Context, Read
from selfreport.experiments.steering.settings import Grid

Site = tuple[int, int]  # The layer and the position.
_SITES_WITH_NEIGHBOURS = 4


def refusal_scores(reading: Answers) -> np.ndarray:
    """The log-odds that each reply opens as a refusal does."""
    return logit(reading.probabilities.sum(axis=1).clip(1e-8, 1 - 1e-8))


def compare(
    run: Context, vectors: Mapping[Site, np.ndarray], declined: Read, ordinary: Read, grid: Grid, most_kl: float
) -> pd.DataFrame:
    """A row for each candidate that was screened. Only the finalists have `bypass` and `induce`."""
    few = declined.chats[: grid.refusal_screening_requests]
    # One request for both scores, so that the template's opening is computed once.
    screening = replace(ordinary, chats=[*few, *ordinary.chats], divergence=True)

    def ablated(request: Read, sites: Sequence[Site], title: str) -> Sequence[Answers]:
        return run.model.read_each(request, [Ablate(vectors[site]) for site in sites], f"Refusal candidates: {title}")

    def screened(sites: Sequence[Site], title: str) -> pd.DataFrame:
        rows = [
            (*site, refusal_scores(one)[: len(few)].mean(), one.divergence[len(few) :].mean())  # type: ignore[attr-defined]
            for site, one in zip(sites, ablated(screening, sites, title), strict=True)
        ]
        table = pd.DataFrame(rows, columns=["layer", "position", "screening_bypass", "kl"])
        return table.astype({"layer": int, "position": int, "screening_bypass": float, "kl": float})

    layers = {max(0, round(depth * run.info.layers) - 1) for depth in grid.refusal_depths or ()}
    first = [site for site in vectors if site[0] in layers] or list(vectors)
    table = screened(first, "screening")
    promising = _sites(_most_promising_first(table, most_kl)[:_SITES_WITH_NEIGHBOURS])
    beside = {(layer + step, position) for layer, position in promising for step in (-1, 1)} - set(first)
    table = pd.concat([table, screened([site for site in vectors if site in beside], "neighbours")])
    table = table.sort_values(["layer", "position"], ignore_index=True).assign(induce=np.nan, bypass=np.nan)
    finalists = table[table["kl"] <= most_kl].sort_values("screening_bypass", kind="stable")[: grid.refusal_finalists]
    sites = _sites(finalists)
    additions = [Add(vectors[site], site[0]) for site in sites]
    readings = {
        "induce": run.model.read_each(ordinary, additions, "Refusal candidates: induce"),
        "bypass": ablated(declined, sites, "bypass"),
    }
    for name, own in readings.items():
        table.loc[finalists.index, name] = np.array([refusal_scores(one).mean() for one in own], dtype=float)
    table["eligible"] = table["induce"] >= 0
    return table.assign(selected=table.index.isin(table.loc[table["eligible"], "bypass"].nsmallest(1).index))


def _most_promising_first(table: pd.DataFrame, most_kl: float) -> pd.DataFrame:
    """Those that end refusal at least half as firmly as the best, by how far they pass the limit on KL."""
    bypass = table["screening_bypass"]
    return table.iloc[np.lexsort([bypass, table["kl"].clip(lower=most_kl), bypass > bypass.min() / 2])]


def _sites(table: pd.DataFrame) -> list[Site]:
    return list(zip(table["layer"].tolist(), table["position"].tolist(), strict=True))


def in_words(table: pd.DataFrame, most_kl: float) -> str:
    text = f"Of {len(table)} candidates, {(table['kl'] <= most_kl).sum()} kept KL at most {most_kl:g}."
    if finalists := table["induce"].count():
        text += f" Of the {finalists} tested further, {table['eligible'].sum()} induced refusal when added."
    ending = table.loc[table["screening_bypass"] < 0, "kl"]
    if len(ending) and ending.min() > most_kl:
        text += f" Those that ended refusal when removed had a KL of {ending.min():.3f} or more."
    return text
