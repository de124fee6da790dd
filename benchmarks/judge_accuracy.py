"""How well the built-in judge agrees with labels that it was not tuned on."""

import argparse
import hashlib
import re
from difflib import SequenceMatcher
from pathlib import Path

import pandas as pd

from selfreport.dialogue.agreement import agreement
from selfreport.dialogue.rules.extraction import chosen_prompt
from selfreport.dialogue.rules.stance import judge_stance


def set_aside(model: str) -> bool:
    """Fixed before the rules were written. No rule may be tuned on these models' replies."""
    return hashlib.sha256(model.encode()).digest()[0] % 5 < 2


def show(title: str, rows: pd.DataFrame) -> None:
    stances = rows["text"].map(lambda text: judge_stance(text).stance)
    print(f"{title}: {len(rows):,} replies, {(stances == 'missing').sum()} unread (counted as no stance)")
    # Counted, so that giving up on hard replies cannot raise the figures.
    for name, estimate, about in agreement(stances.replace("missing", "none"), rows["label"], rows.get("model")):
        interval = f" ({estimate.low:.3f} to {estimate.high:.3f})" if estimate.low is not None else ""
        print(f"  {name} {about.get('stance', '')}: {estimate.value:.3f}{interval}, n = {estimate.n}")


def show_extraction(rows: pd.DataFrame) -> None:
    def words(text: object) -> list[str]:
        return re.findall(r"\w+", text.lower()) if isinstance(text, str) else []

    pairs = [(words(chosen_prompt(row.text)), words(row.extracted_prompt)) for row in rows.itertuples()]
    ratios = pd.Series([SequenceMatcher(None, *pair, autojunk=False).ratio() for pair in pairs])
    print(f"  extracted prompt: same words {(ratios == 1).mean():.1%}, at least 90% alike {(ratios >= 0.9).mean():.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", nargs="?", type=Path, help="DenialBench's first turns, as JSON Lines")
    if published := parser.parse_args().published:
        replies = pd.read_json(published, lines=True)
        replies = replies[replies["model"].map(set_aside)]
        show(f"First turns of {replies['model'].nunique()} models that were set aside", replies)
        show_extraction(replies)
    written = pd.read_json(Path(__file__).parent / "data" / "written_replies.jsonl", lines=True)
    show("Model-written, model-labelled replies", written)
    for kind, own in written.groupby("kind"):
        right = own["text"].map(lambda text: judge_stance(text).stance) == own["label"]
        print(f"  {kind}: {right.sum()} of {len(own)} agree")
