"""Times two ways of doing the same work in alternating runs, so that a busy moment hits both."""

import statistics
import time
from collections.abc import Callable


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(
    title: str,
    ours: Callable[[], object],
    baseline: Callable[[], object],
    target: float,
    rounds: int = 3,
    before: Callable[[], object] = lambda: None,
) -> bool:
    """Prints the median ratio with its range, and returns whether it meets the target. `before` is not timed."""
    pairs = []
    for _ in range(rounds):
        before()
        pairs.append((seconds(baseline), seconds(ours)))
    ratios = [slow / fast for slow, fast in pairs]
    ratio = statistics.median(ratios)
    slow, fast = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"{title}: {ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f} over {rounds} rounds; "
        f"{fast:.1f} s against {slow:.1f} s). Target {target}×: {'met' if ratio >= target else 'MISSED'}.",
        flush=True,
    )
    return ratio >= target
