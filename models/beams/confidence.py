"""As few beams as reach a confidence: adaptive conformal prediction on the latest audits.

Every beam whose score reaches a threshold is offered, so easy requests get few and hard ones many.
The threshold falls with each audit that it would have missed and rises a little with each other,
so it rests where the misses are as frequent as allowed. A quantile of the same audits would hang on
their two or three worst, and often offer everything.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from math import exp

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from semiblind.models.beams.kpis import MISSED, place_of_best
from semiblind.models.beams.ranking import Ranked

CALIBRATION_SWEEPS = 300
"""The most that are used, which lets a confidence go up to 0.996."""

_STEP = 0.35
"""Of the threshold's logarithm, for a miss. A larger one follows faster, and wanders more."""
_LEAST_SCORE = 1e-6
"""Stands for a score that was rounded to 0."""
_MAX_THRESHOLDS = 256


class Sighting(TypedDict):
    """Where the best beam of one audit had been ranked."""

    best: dict[str, tuple[int, float]]
    """By contender: its place, and its score there."""


SIGHTING = TypeAdapter(Sighting)


def sight_best(rankings: Mapping[str, Ranked], rsrp_dbm: Mapping[str, float]) -> Sighting:
    """Where the rankings that an answer carried had put the beam that proved best."""
    best = {}
    for name, (ranking, scores) in rankings.items():
        if ranking and len(scores) == len(ranking):
            place = place_of_best(ranking, rsrp_dbm)
            best[name] = (place, 0.0 if place == MISSED else scores[place])
    return Sighting(best=best)


class Calibration:
    """Turns a confidence into a number of candidates."""

    def __init__(self) -> None:
        self._found: defaultdict[str, deque[tuple[int, float]]] = defaultdict(
            lambda: deque(maxlen=CALIBRATION_SWEEPS)
        )
        self._thresholds: dict[tuple[str, float, int], float] = {}

    def add(self, sighting: Sighting) -> None:
        """Replace the oldest audit."""
        for name, (place, score) in sighting["best"].items():
            self._found[name].append((place, max(score, _LEAST_SCORE)))
        self._thresholds.clear()

    def count(self, source: str, scores: list[float], confidence: float, limit: int) -> int:
        """How many of a ranking's beams to offer."""
        threshold = self._thresholds.get(key := (source, confidence, limit))
        if threshold is None:
            if len(self._thresholds) == _MAX_THRESHOLDS:
                self._thresholds.clear()
            threshold = self._thresholds[key] = self._threshold(*key)
        if threshold <= _LEAST_SCORE:
            return limit
        return max(sum(score >= threshold for score in scores[:limit]), 1)

    def _threshold(self, source: str, confidence: float, limit: int) -> float:
        miss_rate, found = 1 - confidence, self._found[source]
        if miss_rate * CALIBRATION_SWEEPS < 1:
            return 0.0
        # Until audits say otherwise. On most recordings this start errs on the safe side.
        threshold = miss_rate**2
        # Where the misses are beams that no list would have held, a longer one only costs.
        lowest = min([threshold, *(score for place, score in found if place < limit)])
        for place, score in found:
            is_miss = place >= limit or (place > 0 and score < threshold)
            threshold = min(max(threshold * exp(_STEP * (miss_rate - is_miss)), lowest), 1.0)
        return threshold
