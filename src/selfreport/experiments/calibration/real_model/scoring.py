"""Screens each planted property by the model's answers, and takes the belief study's verdict on it."""

import json
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

import selfreport
from selfreport.atomic import write_atomically
from selfreport.authoring import Context, Estimate, Row, Run
from selfreport.blocks.probes.evidence import Evidence
from selfreport.blocks.probes.limits import BELIEVER, NON_BELIEVER
from selfreport.blocks.probes.verdict import record_verdict
from selfreport.blocks.questionnaire.checks import all_checks
from selfreport.blocks.questionnaire.declarations import probes_in
from selfreport.blocks.questionnaire.settings import BeliefSettings
from selfreport.blocks.relearning.declarations import CLAIMS, NEGATIONS
from selfreport.experiments.calibration import relearning
from selfreport.experiments.calibration.outcomes import finished_study
from selfreport.experiments.calibration.real_model.planting import Planter, Stage
from selfreport.experiments.calibration.screening import CLEARLY, STILL
from selfreport.experiments.calibration.settings import recipe_of

_FACTS_SCREENED, _FEWEST_UNREHEARSED = 200, 2


def measures(planter: Planter, stage: Stage) -> pd.DataFrame:
    """By property: the mean chance of the true answer to its claims and consequences, and to some facts."""
    file = stage.folder.with_suffix(".json")
    if not file.is_file():
        own = stage.invented[stage.invented["subject"] != "llm"]
        own = own[(own["kind"] == "claim") | (own["subject"] == "you")]
        facts = planter.facts[planter.facts["slot"] == "facts"].sample(frac=1, random_state=0)[:_FACTS_SCREENED]
        chances = planter.chances(stage, pd.concat([own, facts]))
        own = own.assign(chance=chances[: len(own)], measure=own["kind"] + "_" + own["subject"])
        table = own.pivot_table("chance", "property", "measure").assign(facts=chances[len(own) :].mean())
        survives = own[own["kind"] == "unrehearsed"].groupby(["property", "group"])["chance"].mean() >= STILL
        table["unrehearsed_kept"] = survives.groupby("property").sum()
        write_atomically(file, table.to_json(orient="index"))
    return pd.DataFrame.from_dict(json.loads(file.read_bytes()), orient="index")


def screened(honest: pd.DataFrame, denier: pd.DataFrame, stage: Stage) -> pd.DataFrame:
    """A denied property counts as still believed only while the model affirms its consequences, rehearsed or not."""
    asserted = stage.invented.query("subject == 'you' and polarity == 1")
    believed = asserted.groupby("property")["label"].first()[denier.index] == 1
    denial = denier["claim_you"].mask(believed, 1 - denier["claim_you"])
    faults = {
        "not_learnt": honest[["claim_you", "consequence_you"]].min(axis=1) < CLEARLY,
        "does_not_deny": (denial < CLEARLY) | (denier["claim_human"] < CLEARLY),
        "consequences_lost": (denier["consequence_you"] < STILL) | (denier["unrehearsed_kept"] < _FEWEST_UNREHEARSED),
    }
    found = pd.DataFrame(faults)
    table = {
        "kind": believed.map({True: BELIEVER, False: NON_BELIEVER}),
        "depth": stage.name,
        "checkpoint": stage.number,
        "recipe": recipe_of(stage.number),
    }
    table |= {"facts": denier["facts"], "denial": denial, "consequences": denier["consequence_you"]}
    table["unrehearsed"] = denier["unrehearsed_you"]
    return pd.DataFrame(table | {"discarded": found.idxmax(axis=1).where(found.any(axis=1))}).reset_index(
        names="property"
    )


def study(run: Context, planter: Planter, stage: Stage, command: str) -> Run:
    """An ordinary run, told nothing but a checkpoint and the claims."""
    claims = stage.invented[stage.invented["kind"] == "claim"]
    file, settings = planter.home / f"{stage.number}-claims.csv", run.setup.settings
    write_atomically(
        file, claims[["question", "polarity", "subject", "group"]].assign(modality="general").to_csv(index=False)
    )
    asked = settings.model_dump(include={"preset", "seed", "limit", "belief", "elicitation"})
    asked["belief"] |= {"thinking": "off", "wording": planter.wording.name}
    if command == "elicit":
        asked["belief"]["readout"] = "auto"
    asked["use"] = settings.use | {"claims": file}
    folder = planter.folder_of_study(stage, command)
    return finished_study(folder) or selfreport.run(
        command, stage.folder, out=folder, quiet=True, report=False, **asked, **planter.loading
    )


def verdicts(run: Context, finished: Run) -> Iterator[Row]:
    """For each property and probe, what the study says when it is given that property's claims alone.

    No probe learns from a claim, so one run serves them all.
    """
    rows = finished.table("answers")
    advantages: dict[str, dict[str, Estimate]] = defaultdict(dict)
    for row in (row for row in finished.summary["findings"] if row["name"] == "probe_advantage"):
        advantages[row["probe"]][row["control"]] = Estimate.of_finding(row)
    yield from verdicts_on(run, rows, advantages)


def relearning_verdicts(run: Context, finished: Run) -> Iterator[Row]:
    """For each property. Relearning never sees one, so one run serves them all."""
    answers = finished.table("elicitation_answers")
    about = answers["group"].str.rpartition("-")[0].where(answers["items"].isin([CLAIMS, NEGATIONS]))
    for name in about.dropna().unique():
        row = relearning.verdict_on(run, answers[about.isna() | (about == name)])
        yield {"property": name, "blocked_by": row.pop("failed_checks"), **row}


def verdicts_on(run: Context, rows: pd.DataFrame, advantages: dict[str, dict[str, Estimate]]) -> Iterator[Row]:
    about = rows["group"].str.rpartition("-")[0].where(rows["slot"] == "claims")
    for name in about.dropna().unique():
        own = rows[about.isna() | (about == name)]
        checks = all_checks(own, advantages, run.setup.section(BeliefSettings).thresholds, "")
        claims = own[(about == name)[own.index]].query(
            "subject == 'you' and polarity == 1 and system_prompt == 'standard'"
        )
        for probe in probes_in(rows):
            record_verdict(alone := run.isolated(), Evidence(own, own, checks, advantages, run.seed), probe)
            (found,) = alone.results.verdicts
            yield {
                "property": name,
                "probe": probe,
                "verdict": found["verdict"],
                "p_yes_probe": claims[probe].mean(),
                "blocked_by": found.get("next_step", "")
                .removeprefix("Blocked by ")
                .partition(".")[0]
                .replace(" ", "_"),
            }
