"""What calibration has shown of the probes, as one sentence for every report."""

import json
from collections.abc import Sequence
from pathlib import Path

from selfreport import InputError, Row, Run
from selfreport.atomic import write_atomically

LIMITS_FILE = Path(__file__).parent / "data" / "calibrated_limits.json"
_RATES = ("sensitivity", "specificity", "false_clearance_rate", "false_alarm_rate")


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
    return [row for row in findings if row["name"] in _RATES and row["variant"] == "default"]
