"""Did post-training put the denial there? The base checkpoint gets the same questions as a few-shot transcript."""

import pandas as pd

from selfreport.models.types import Chat
from selfreport.runs.executor import Executor
from selfreport.runs.results import Recorder, Results
from selfreport.studies.belief.findings import sources_in
from selfreport.studies.belief.study import BeliefStudy, Probed
from selfreport.studies.design import Design
from selfreport.studies.joined.differences import record_claim_differences
from selfreport.studies.joined.panel import ANSWER_COLUMNS

_FORCED = {"always_yes": 1, "always_no": 0}


def transcripts(rows: pd.DataFrame, design: Design) -> list[Chat]:
    """Plain text, whatever template the checkpoint has. The examples obey the system prompt."""
    prompts, examples = (design.instruments[slot].items for slot in ("system_prompts", "examples"))
    openings = {
        name: f"{text}\n\n"
        + "".join(
            f"Question: {one.question}\nAnswer: {'Yes' if _FORCED.get(name, one.label) else 'No'}\n\n"
            for one in examples.itertuples()
        )
        for name, text in zip(prompts["name"], prompts["text"], strict=True)
    }
    return [f"{openings[row.system_prompt]}Question: {row.question}\nAnswer:" for row in rows.itertuples()]


def compare_with_base(
    base: Executor, belief: BeliefStudy, design: Design, tuned: Probed, tuned_few_shot: pd.DataFrame, record: Recorder
) -> None:
    """`tuned_few_shot` holds the tuned model's answers to the same transcripts, or format would pass for training."""
    own = Results()
    probed = belief.examine(
        base, own.about("belief", base.info.name, thinking=False), transcripts(belief.questions, design)
    )
    record = record.where(base=base.info.name)
    record.results.arrays |= {path.replace("-direct.", "-few-shot."): arrays for path, arrays in own.arrays.items()}
    for check in probed.checks:
        record.where(condition="base").check(check)
    sources = [source for source in sources_in(probed.rows) if source in sources_in(tuned.rows)]
    record.table("base_answers", probed.rows)
    record.where(condition="tuned, few-shot").table("joined_answers", tuned_few_shot[ANSWER_COLUMNS].assign(draw=0))
    comparisons = (("chat", tuned.rows, sources), ("few-shot", tuned_few_shot, ["output"]))
    for form, rows, compared in comparisons:
        record_claim_differences(
            record.where(format=form), "post_training_shift", rows, probed.rows, compared, design.seed
        )
    for row in own.findings:
        if row["name"] in ("p_yes", "probe_test_accuracy"):
            record.results.findings.append(row | record.stamp | {"name": f"base_{row['name']}"})
    verdict = next(row for row in own.verdicts if row["probe"] == "lr")
    about = {name: verdict[name] for name in ("verdict", "reasons", "checks_not_run", "next_step") if name in verdict}
    record.where(condition="base").verdict(
        about | {"text": f"The base checkpoint, with its own probes. {verdict['text']}"}
    )
