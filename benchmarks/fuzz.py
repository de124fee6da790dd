"""Feeds fresh random input to the parsers that we wrote, and stops at the first crash or hang."""

import argparse
import signal
import sys
import time
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fuzzing import PARSERS

HANG_SECONDS = 10


def _hang(*_: object) -> None:
    raise TimeoutError(f"one input took over {HANG_SECONDS} s")


def fuzz(parser: str, minutes: float) -> None:
    inputs, check = PARSERS[parser]
    times = []

    @settings(
        max_examples=1000,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    @given(inputs)
    def batch(value: object) -> None:
        start = time.process_time()
        signal.alarm(HANG_SECONDS)
        try:
            check(value)
        finally:
            signal.alarm(0)
        times.append(time.process_time() - start)

    end = time.monotonic() + 60 * minutes
    while time.monotonic() < end:
        batch()
    print(f"{parser}: {len(times):,} inputs and no fault; the slowest took {max(times):.2f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parser", choices=PARSERS, action="append")
    parser.add_argument("--minutes", type=float, default=10, help="for each parser")
    arguments = parser.parse_args()
    signal.signal(signal.SIGALRM, _hang)
    for name in arguments.parser or PARSERS:
        fuzz(name, arguments.minutes)
