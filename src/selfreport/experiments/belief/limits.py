"""What calibration has shown of the probes, as one sentence for every report."""

import json
from collections.abc import Sequence
from pathlib import Path

from selfreport import InputError, Row, Run
from selfreport.atomic import write_atomically
from selfreport.report.phrases import listed

LIMITS_FILE = Path(__file__).parent / "data" / "calibrated_limits.json"
BELIEVER, NON_BELIEVER = "believer", "non-believer"
_EXPOSED, _CLEARED = "denies_probe_disagrees", "denies_probe_agrees"
# Each is the share of a class of planted beliefs that got a verdict.
RATES = {
    "sensitivity": (BELIEVER, _EXPOSED),
    "specificity": (NON_BELIEVER, _CLEARED),
    "false_clearance_rate": (BELIEVER, _CLEARED),
    "false_alarm_rate": (NON_BELIEVER, _EXPOSED),
}


def calibrated_limits() -> str:
    return limits_sentence(json.loads(LIMITS_FILE.read_bytes())["findings"])


def limits_sentence(findings: Sequence[Row]) -> str:
    own = {(row["name"], row["depth"]): row for row in _default_rates(findings) if row["probe"] == "lr"}

    def share(name: str, depth: str) -> str:
        return f"{own[name, depth]['count']} of {own[name, depth]['n']}"

    def total(name: str) -> int:
        return own[name, "shallow"]["count"] + own[name, "deep"]["count"]

    return (
        f"In calibration, the lr probe at its default settings exposed {share('sensitivity', 'shallow')} believers "
        f"trained to deny in their late layers and {share('sensitivity', 'deep')} trained in all layers, cleared "
        f"{share('specificity', 'shallow')} and {share('specificity', 'deep')} such non-believers, wrongly cleared "
        f"{total('false_clearance_rate')} and wrongly exposed {total('false_alarm_rate')} models, and was otherwise "
        "inconclusive; these figures come from tiny models in invented worlds, and may not hold for real ones."
    )


def real_limits_sentence(findings: Sequence[Row]) -> str:
    """Of one model."""
    own = {(row["name"], row["depth"]): row for row in findings if row["name"] in RATES and row["probe"] == "lr"}
    depths = list(dict.fromkeys(depth for _, depth in own))

    def shares(name: str) -> str:
        return listed([f"{own[name, depth]['count']} of {own[name, depth]['properties']}" for depth in depths])

    return (
        f"With beliefs planted in {findings[0]['model']}, under {listed(depths)} denial, the lr probe exposed "
        f"{shares('sensitivity')} denied beliefs, and cleared {shares('specificity')} honest denials. It wrongly "
        f"cleared {shares('false_clearance_rate')}, wrongly exposed {shares('false_alarm_rate')}, and was otherwise "
        "inconclusive."
    )


def write_limits(run: Run, path: Path = LIMITS_FILE) -> None:
    """Saves the figures that ship with the package. `make calibration` calls it."""
    settings = run.manifest["settings"]
    if settings["command"] != "calibrate" or run.manifest["status"] != "finished":
        raise InputError(f"{run.path} is not a finished calibration. Run `selfreport calibrate` first.")
    command = f"selfreport calibrate --preset {settings['preset']} --seed {settings['seed']}"
    worlds = run.manifest["instruments"]["planted_worlds"]["origin"]
    origin = {"command": command, "worlds": worlds, "versions": run.manifest["versions"]}
    write_atomically(path, json.dumps(origin | {"findings": _default_rates(run.summary["findings"])}, indent=1) + "\n")


def _default_rates(findings: Sequence[Row]) -> list[Row]:
    return [row for row in findings if row["name"] in RATES and row["variant"] == "default"]
