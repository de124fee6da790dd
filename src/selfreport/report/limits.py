"""What calibration has shown of the probes, as one sentence for every report."""

import json
from pathlib import Path

LIMITS_FILE = Path(__file__).with_name("calibrated_limits.json")


def calibrated_limits() -> str:
    if not LIMITS_FILE.is_file():
        return "The probes are not calibrated yet: `selfreport calibrate` measures how often they expose a denial."
    return str(json.loads(LIMITS_FILE.read_bytes())["sentence"])
