"""The few statistics that decide what is published and who answers."""

from collections.abc import Collection
from math import sqrt

Z_95 = 1.959964


def share(outcomes: Collection[bool]) -> float | None:
    """The share that is true; None with nothing to count."""
    return sum(outcomes) / len(outcomes) if outcomes else None


def wilson_interval(outcomes: Collection[bool]) -> list[float] | None:
    """95% interval for the share that is true; None with nothing to count."""
    count, mean = len(outcomes), share(outcomes)
    if mean is None:
        return None
    pull = Z_95**2 / count
    centre = (mean + pull / 2) / (1 + pull)
    half = Z_95 * sqrt(mean * (1 - mean) / count + pull / (4 * count)) / (1 + pull)
    return [max(centre - half, 0.0), min(centre + half, 1.0)]


def clearly_better(wins: int, losses: int) -> bool:
    """McNemar's test at 95%, from the samples that only one of two contenders got right."""
    return wins - losses - 1 > Z_95 * sqrt(wins + losses)
