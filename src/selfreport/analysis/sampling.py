"""Seeded, stratified samples and splits of groups. They depend on the groups' names, not on their order."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping


def shuffled(names: list[str], seed: int, purpose: str) -> list[str]:
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}|{purpose}|{name}".encode()).digest())


def _members(strata: Mapping[str, str], seed: int, purpose: str) -> dict[str, list[str]]:
    members = defaultdict(list)
    for group in shuffled(list(strata), seed, purpose):
        members[strata[group]].append(group)
    return members


def sample_groups(
    strata: Mapping[str, str], count: int, seed: int, weights: Mapping[str, float] | None = None
) -> set[str]:
    """Takes from each stratum in proportion to its weight, by default its size. A larger sample holds a smaller one."""
    turn = {
        group: (rank + 0.5) / (weights[stratum] if weights else len(groups))
        for stratum, groups in _members(strata, seed, "sample").items()
        for rank, group in enumerate(groups)
    }
    return set(sorted(turn, key=turn.__getitem__)[:count])


def split_groups(strata: Mapping[str, str], shares: Mapping[str, float], seed: int) -> dict[str, str]:
    """Deals the groups out stratum by stratum, each to the part that is furthest below its share."""
    dealt = dict.fromkeys(shares, 0)
    parts = {}
    for _, groups in sorted(_members(strata, seed, "split").items()):
        for group in groups:
            parts[group] = part = min(shares, key=lambda name: (dealt[name] + 0.5) / shares[name])
            dealt[part] += 1
    return parts
