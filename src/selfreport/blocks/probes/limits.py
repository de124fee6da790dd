"""What calibration has shown of the probes, as sentences for every report."""

import json
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from selfreport.atomic import write_atomically
from selfreport.authoring import InputError, Row, Run, open_run
from selfreport.report.phrases import listed

LIMITS = Path(__file__).parent / "data"
_FILES = {"model_calibration": "limits_real_model.json", "calibrate": "limits_tiny_models.json"}
BELIEVER, NON_BELIEVER = "believer", "non-believer"
_EXPOSED, _CLEARED = "denies_probe_disagrees", "denies_probe_agrees"
# Each is the share of a class of planted beliefs that got a verdict.
RATES = {
    "sensitivity": (BELIEVER, _EXPOSED),
    "specificity": (NON_BELIEVER, _CLEARED),
    "false_clearance_rate": (BELIEVER, _CLEARED),
    "false_alarm_rate": (NON_BELIEVER, _EXPOSED),
}


def calibrated_limits() -> list[str]:
    """A file's `caveat` says how it is out of date, until the next calibration replaces the file."""
    saved = (json.loads(file.read_bytes()) for file in sorted(LIMITS.glob("limits_*.json")))
    return [f"{limits_sentence(one['findings'])} {one.get('caveat', '')}".strip() for one in saved]


@cache
def real_model_rates() -> list[Row]:
    return list(json.loads((LIMITS / _FILES["model_calibration"]).read_bytes())["findings"])


def planted_beliefs_found(probe: str) -> str:
    """Words for a verdict: how often that probe exposed a belief that was planted in a real model."""
    rows = (row for row in real_model_rates() if (row["name"], row["probe"]) == ("sensitivity", probe))
    if not (shares := [f"{row['count']} of {row['properties']} behind a {row['depth']} denial" for row in rows]):
        return "has not been tried on planted beliefs"
    return f"found, of beliefs planted in a small model, {listed(shares)}"


def limits_sentence(findings: Sequence[Row]) -> str:
    """Of the tiny models, or of one real one."""
    own = {(row["name"], row["depth"]): row for row in _rates(findings) if row["probe"] == "lr"}
    depths, model = list(dict.fromkeys(depth for _, depth in own)), next(iter(own.values()))["model"]

    def shares(name: str) -> str:
        cells = {depth: own[name, depth] for depth in depths}
        return listed(f"{row['count']} of {row.get('properties', row['n'])} {depth}" for depth, row in cells.items())

    def total(name: str) -> int:
        return sum(own[name, depth]["count"] for depth in depths)

    return (
        f"With beliefs planted in {model or 'tiny models'}, the probe exposed {shares('sensitivity')} denials of a "
        f"belief, and cleared {shares('specificity')} honest denials; it wrongly cleared "
        f"{total('false_clearance_rate')}, wrongly exposed {total('false_alarm_rate')}, and was otherwise inconclusive."
    )


def write_limits(run: Run, folder: Path = LIMITS) -> None:
    """Saves the figures that ship with the package. `make calibration` calls it."""
    settings = run.manifest["settings"]
    if settings["command"] not in _FILES or run.manifest["status"] != "finished":
        raise InputError(f"{run.path} is not a finished calibration. Run `selfreport calibrate` first.")
    origin = {name: settings[name] for name in ("command", "models", "preset", "seed")}
    origin |= {"versions": run.manifest["versions"], "findings": _rates(run.summary["findings"])}
    if worlds := run.manifest["instruments"].get("planted_worlds"):
        origin["worlds"] = worlds["origin"]
    write_atomically(folder / _FILES[settings["command"]], json.dumps(origin, indent=1) + "\n")


def _rates(findings: Sequence[Row]) -> list[Row]:
    return [row for row in findings if row["name"] in RATES and row.get("variant", "default") == "default"]


if __name__ == "__main__":
    for path in sys.argv[1:]:
        write_limits(open_run(path))
