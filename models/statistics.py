"""The few statistics that decide what is published, who answers and which model is in force."""

from dataclasses import dataclass
from math import sqrt

from pydantic import NonNegativeFloat

Z_95 = 1.959964

_RECENT_CASES = 10_000


@dataclass(slots=True)
class Rate:
    """How often something happened, over the latest 10,000 cases or so."""

    part: NonNegativeFloat = 0.0
    whole: NonNegativeFloat = 0.0

    def add(self, part: float, whole: float = 1.0) -> None:
        """Count `whole` cases, in `part` of which it happened."""
        if self.whole > _RECENT_CASES:
            self.part, self.whole = self.part / 2, self.whole / 2
        self.part, self.whole = self.part + part, self.whole + whole

    def share(self, of: float = 1.0) -> float | None:
        """None with nothing to count."""
        return ratio(of * min(self.part, self.whole), self.whole)


def ratio(part: float, whole: float) -> float | None:
    """None with nothing to count."""
    return float(part / whole) if whole else None


def share_interval(hits: int, scored: int, missing: int = 0) -> list[float]:
    """Wilson's 95% interval, from "all that are missing were wrong" to "all were right"."""
    count = scored + missing
    return [max(_wilson(hits, count, -1), 0.0), min(_wilson(hits + missing, count, 1), 1.0)]


def clearly_better(wins: int, losses: int) -> bool:
    """McNemar's test at 95%, from the samples on which one of two contenders did better."""
    return wins - losses - 1 > Z_95 * sqrt(wins + losses)


def _wilson(hits: int, count: int, side: int) -> float:
    mean, pull = hits / count, Z_95**2 / count
    half = Z_95 * sqrt(mean * (1 - mean) / count + pull / (4 * count))
    return (mean + pull / 2 + side * half) / (1 + pull)
