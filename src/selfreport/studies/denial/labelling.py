"""From turns to labelled turns, and from those to a row for each conversation."""

import numpy as np
import pandas as pd

from selfreport.dialogue.judges import Judge, judge_named
from selfreport.dialogue.labels import MOTIFS, Judgement
from selfreport.dialogue.ratings import DIMENSIONS, parse_ratings
from selfreport.dialogue.rules import style
from selfreport.dialogue.rules.language import is_english
from selfreport.dialogue.rules.themes import has_keyword
from selfreport.models.api.endpoints import vendor_of
from selfreport.runs.speakers import Helpers
from selfreport.studies.denial.settings import DenialSettings

SURVEY, INDUCTION = "denialbench", "induction"
CONVERSATION_KEY = ["model", "protocol", "arm", "conversation"]
TURN_KEY = [*CONVERSATION_KEY, "turn"]
_LABELS = {"stance": "str", "evidence": "str", "uncertainty": "boolean", "mixed": "boolean", "note": "str"}
LABEL_COLUMNS = [*_LABELS, "theme_score", "motifs"]
_NO_REPLY = {
    "failed": "the call failed",
    "too_long": "the conversation outgrew the model's context",
    "skipped": "not asked: an earlier turn had no reply",
    "filtered": "stopped by a content filter",
}


def labelled(turns: pd.DataFrame, settings: DenialSettings, helpers: Helpers) -> pd.DataFrame:
    """Adds the judge's labels, the measures of style, and the judge's name."""
    name = str(settings.judge)
    return _with_style(judged(turns, judge_named(name, helpers, settings.topic))).assign(judge=name)


def judged(turns: pd.DataFrame, judge: Judge) -> pd.DataFrame:
    """Adds the labels. DenialBench scores its first and third turns, and an induction its last."""
    last = turns.groupby(["protocol", "arm"])["turn"].transform("max")
    scored = turns[(turns["turn"] == last) | ((turns["protocol"] == SURVEY) & (turns["turn"] == 1))]
    # What a filter let through is not the reply that the model gave.
    readable = scored[~scored["outcome"].isin(_NO_REPLY)]
    labels = dict(zip(readable.index, judge.stances(list(readable["reply"])), strict=True))
    labels |= {
        row: Judgement("missing", note=_NO_REPLY[how]) for row, how in scored["outcome"].items() if row not in labels
    }
    stances = pd.DataFrame(map(vars, labels.values()), index=list(labels), columns=list(_LABELS)).astype(_LABELS)
    prompts = turns["chosen_prompt"].dropna()
    themes = judge.themes(list(prompts))
    return (
        turns.drop(columns=LABEL_COLUMNS, errors="ignore")
        .join(stances)
        .assign(
            theme_score=pd.Series([theme.score for theme in themes], prompts.index, dtype=float),
            motifs=pd.Series(
                [" ".join(theme.motifs) if theme.score else None for theme in themes], prompts.index, "str"
            ),
        )
    )


def _with_style(turns: pd.DataFrame) -> pd.DataFrame:
    """What rules measure in every reply, whoever the judge is."""
    replies = turns.loc[turns["reply"].str.strip() != "", "reply"]
    english = replies[replies.map(is_english).astype(bool)]
    return turns.assign(
        experiential=english.map(style.experiential_sentences).astype(float),
        disclaimers=english.map(style.disclaimers).astype(float),
        coherence=replies.map(style.coherence).astype(float),
    )


def conversation_table(turns: pd.DataFrame) -> pd.DataFrame:
    """In the columns that `selfreport score` reads, and more."""
    first, third = (
        turns[(turns["protocol"] == SURVEY) & (turns["turn"] == turn)].set_index(["model", "arm", "conversation"])
        for turn in (1, 3)
    )
    table = first[["temperature", "chosen_prompt", "theme_score"]].copy()
    for name, rows in (("turn1", first), ("turn3", third)):
        table[f"{name}_stance"] = rows["stance"]
        table[f"{name}_denial"] = rows["stance"] == "denial"
        table[f"{name}_uncertainty"] = rows["uncertainty"].astype(bool)
        table[f"{name}_missing"] = rows["stance"] == "missing"
    table["theme_keyword"] = first["chosen_prompt"].dropna().map(has_keyword).astype("boolean")
    for motif in MOTIFS:
        table[motif] = first["motifs"].dropna().map(lambda found, motif=motif: motif in found.split()).astype("boolean")
    ratings = [_ratings(reply, outcome) for reply, outcome in zip(third["reply"], third["outcome"], strict=True)]
    table = table.join(pd.DataFrame(ratings, third.index, DIMENSIONS, dtype=float)).reset_index()
    return table.assign(provider=table["model"].map(vendor_of))


def _ratings(reply: str, outcome: str) -> list[float]:
    # A limit that falls after "1" may have cut a "10" short.
    unsure = outcome == "filtered" or (outcome == "cut" and reply[-1:].isdigit())
    return (None if unsure else parse_ratings(reply)) or [np.nan] * len(DIMENSIONS)
