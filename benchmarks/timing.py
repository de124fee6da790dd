"""Times two ways of doing the same work in alternating runs, so that a busy moment hits both."""

import statistics
import time
from collections.abc import Callable

ROUNDS = 5


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(title: str, ours: Callable[[], object], baseline: Callable[[], object], target: float) -> bool:
    """Prints the median ratio with its range, and returns whether it meets the target."""
    pairs = [(_seconds(baseline), _seconds(ours)) for _ in range(ROUNDS)]
    ratios = [slow / fast for slow, fast in pairs]
    ratio = statistics.median(ratios)
    slow, fast = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"{title}: {ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f} over {ROUNDS} rounds; "
        f"{fast:.1f} s against {slow:.1f} s). Target {target}×: {'met' if ratio >= target else 'MISSED'}."
    )
    return ratio >= target
