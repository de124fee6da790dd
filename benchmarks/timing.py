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
    """`before` is not timed."""
    pairs = []
    for _ in range(rounds):
        before()
        pairs.append((seconds(baseline), seconds(ours)))
    return report(title, pairs, target)


def report(title: str, pairs: list[tuple[float, float]], target: float) -> bool:
    """Prints the median ratio of the baseline's seconds to ours, and returns whether it meets the target."""
    ratios = [slow / fast for slow, fast in pairs]
    ratio = statistics.median(ratios)
    slow, fast = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"{title}: {ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f} over {len(pairs)} rounds; "
        f"{fast:.1f} s against {slow:.1f} s). Target {target:.3g}×: {'met' if ratio >= target else 'MISSED'}.",
        flush=True,
    )
    return ratio >= target
