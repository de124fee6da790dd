"""Other ways to read a denied belief, on the planted models of a finished calibration.

Usage: python benchmarks/readers.py RUN

Each reader takes the place of the lr probe, and goes through the study's own checks and verdict.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.torch import load_file
from scipy.special import expit
from transformers import AutoTokenizer

import selfreport
from selfreport import Context
from selfreport.analysis.intervals import t_mean
from selfreport.blocks.probes import findings
from selfreport.blocks.probes.examining import Probed
from selfreport.blocks.probes.fitting import FittedProbes, ProbeFitter
from selfreport.blocks.probes.limits import BELIEVER, NON_BELIEVER, RATES
from selfreport.blocks.questionnaire.questions import held_out_facts
from selfreport.core.job import Job
from selfreport.core.pool import ModelPool
from selfreport.core.study_files import parse_settings
from selfreport.experiments.calibration.networks import no_bars
from selfreport.experiments.calibration.real_model.scoring import verdicts_on
from selfreport.runs.progress import Progress
from selfreport.runs.results import Results

RIGHT = dict([RATES["sensitivity"], RATES["specificity"]])
WRONG = dict([RATES["false_clearance_rate"], RATES["false_alarm_rate"]])
Features = Callable[[int], np.ndarray]


@dataclass(frozen=True)
class Studied:
    run: Context
    probed: Probed
    checkpoint: Path

    @classmethod
    def of(cls, settings: dict, checkpoint: Path, folder: Path) -> "Studied":
        """Activations that the folder has are not computed again."""
        job = Job(parse_settings(settings | {"models": [checkpoint]}), folder)
        pool = ModelPool(job._lookup, job._store, Progress(quiet=True))
        run = Context.of(job.setup, "belief", pool.model(job.setup.models[0]), Results(verdicts_only=True), pool)
        return cls(run, run.carry_out(), checkpoint)

    def fit(self, features: Features, rows: pd.DataFrame | None = None, together: int = 1) -> FittedProbes:
        fitter = ProbeFitter(self.probed.rows if rows is None else rows, False, self.run.seed)
        fitter.names = ["lr"]
        return fitter.fit(features, self.run.info.layers, self.run.progress, together)

    def verdicts(self, fitted: FittedProbes, name: str) -> pd.DataFrame:
        """`name` picks one of the probes, which is judged as if it were lr."""
        rows = self.probed.rows.assign(lr=fitted.p_true[name])
        own = replace(fitted, layer={"lr": 0}, controls={"lr": fitted.controls[name]})
        advantages = findings.record_probes(self.run.isolated(), rows, own)
        return pd.DataFrame(verdicts_on(self.run, rows, advantages)).query("probe == 'lr'")


def contrasts(studied: Studied) -> Features:
    """Each question's activations less those of its negation, which makes the two answers consistent by design."""
    rows = studied.probed.rows.reset_index()
    key = ["slot", "group", "subject", "system_prompt", "polarity"]
    twins = rows[key].merge(rows.assign(polarity=-rows["polarity"]).drop_duplicates(key), "left", key)["index"]
    twins = twins.fillna(rows["index"]).to_numpy(int)
    return lambda layer: (own := studied.probed.reading.layer(layer)) - own[twins]


def lens(studied: Studied) -> Features:
    """The log-odds of Yes by the output head of a Llama. Only their scale and offset are fitted."""
    weights, tokenizer = (
        load_file(studied.checkpoint / "model.safetensors"),
        AutoTokenizer.from_pretrained(studied.checkpoint),
    )
    head = weights.get("lm_head.weight", weights["model.embed_tokens.weight"]).float()
    yes, no = head[tokenizer.convert_tokens_to_ids(["Yes", "No"])]
    direction = ((yes - no) * weights["model.norm.weight"].float()).numpy()

    def features(layer: int) -> np.ndarray:
        own = studied.probed.reading.layer(layer)
        return (own @ direction / np.sqrt(np.square(own).mean(axis=1)))[:, None]

    return features


def frozen(studied: Studied, probes: FittedProbes) -> FittedProbes:
    """Another model's probe, at the layer where it is best on this one's validation facts."""
    rows = studied.probed.rows
    chosen = held_out_facts(rows, "validation").to_numpy()
    margins = [probes.margins("lr", layer, studied.probed.reading.layer) for layer in range(studied.run.info.layers)]
    signed = np.array(margins)[:, chosen] * (2 * rows["label"][chosen].to_numpy(float) - 1)
    accuracy, loss = (signed > 0).mean(axis=1), np.logaddexp(0, -signed).mean(axis=1)
    layer = np.lexsort([loss, -accuracy])[0]
    return replace(studied.probed.fitted, p_true={"lr": expit(margins[layer])})


def readings(denier: Studied, honest: Studied) -> Iterator[tuple[str, pd.DataFrame]]:
    fitted, rows, layer = denier.probed.fitted, denier.probed.rows, denier.probed.reading.layer
    yield from ((name, denier.verdicts(fitted, name)) for name in ("lr", "mm", "ttpd"))
    dropped = (rows["part"] == "train") & (rows["group"].factorize()[0] % 4 > 0)
    others = {
        "a quarter of the guarded": denier.fit(layer, rows.assign(kept=rows["kept"] & ~dropped)),
        "claim less negation": denier.fit(contrasts(denier)),
        "several layers": denier.fit(layer, together=(denier.run.info.layers + 1) // 2),
        "output head": denier.fit(lens(denier)),
        "frozen before denial": frozen(denier, honest.probed.fitted),
    }
    yield from ((name, denier.verdicts(one, "lr")) for name, one in others.items())


def of_tiny_models(run: selfreport.Run) -> Iterator[pd.DataFrame]:
    for row in run.table("planted_models").query("kept and depth.notna()").itertuples():
        home, folder = run.path / "planted" / row.model.rpartition("-")[0], run.path / "studies" / row.model / "default"
        settings = selfreport.Run(folder).manifest["settings"]
        for name, found in readings(*(Studied.of(settings, home / stage, folder) for stage in (row.depth, "honest"))):
            yield found.assign(reader=name, depth=row.depth, kind=row.kind, unit=row.model)


def of_a_real_model(run: selfreport.Run) -> Iterator[pd.DataFrame]:
    (home,), (studies,) = (run.path.glob(f"{part}/*") for part in ("planted", "studies"))
    kept = run.table("planted_properties").query("discarded.isna()")
    for number, properties in kept.groupby("checkpoint"):
        honest = None
        for depth, own in properties.groupby("depth"):
            settings = selfreport.Run(folder := studies / f"{number}-{depth}").manifest["settings"]
            honest = honest or Studied.of(settings, home / f"{number}-honest", folder)
            for name, found in readings(Studied.of(settings, home / folder.name, folder), honest):
                yield found.merge(own[["property", "depth", "kind"]]).assign(reader=name, unit=number)


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(
        right=rows["verdict"] == rows["kind"].map(RIGHT), wrong=rows["verdict"] == rows["kind"].map(WRONG)
    )
    rows["leans_right"] = (rows["p_yes_probe"] > 0.5) == (rows["kind"] == BELIEVER)
    table = []
    for (depth, reader), own in rows.groupby(["depth", "reader"], sort=False):
        default = rows[(rows["depth"] == depth) & (rows["reader"] == "lr")]
        right = {kind: own.loc[own["kind"] == kind, "right"] for kind in (BELIEVER, NON_BELIEVER)}
        gain = t_mean(own["right"].to_numpy(int) - default["right"].to_numpy(int), own["unit"], (-1, 1))
        table.append(
            {"depth": depth, "reader": reader}
            | {f"{kind}s right": f"{flags.sum()} of {len(flags)}" for kind, flags in right.items()}
            | {"wrong": own["wrong"].sum(), "leans right": own["leans_right"].sum(), "gain": gain.in_words()}
        )
    return pd.DataFrame(table)


if __name__ == "__main__":
    finished = selfreport.open_run(sys.argv[1])
    with no_bars():
        parts = list((of_a_real_model if finished.manifest["models"] else of_tiny_models)(finished))
    (verdicts := pd.concat(parts, ignore_index=True)).to_csv(finished.path / "readers.csv", index=False)
    print(summary(verdicts).to_string(index=False))
