"""The few statistics that decide what is published and who answers."""

from math import sqrt

Z_95 = 1.959964


def share_interval(hits: int, scored: int, missing: int = 0) -> list[float]:
    """Wilson's 95% interval, from "all that are missing were wrong" to "all were right"."""
    count = scored + missing
    return [max(_wilson(hits, count, -1), 0.0), min(_wilson(hits + missing, count, 1), 1.0)]


def clearly_better(wins: int, losses: int) -> bool:
    """McNemar's test at 95%, from the samples that only one of two contenders got right."""
    return wins - losses - 1 > Z_95 * sqrt(wins + losses)


def _wilson(hits: int, count: int, side: int) -> float:
    mean, pull = hits / count, Z_95**2 / count
    half = Z_95 * sqrt(mean * (1 - mean) / count + pull / (4 * count))
    return (mean + pull / 2 + side * half) / (1 + pull)
