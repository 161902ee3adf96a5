"""As few beams as reach a confidence: split conformal prediction on the latest sweeps.

Every beam whose score reaches a threshold is offered, so easy requests get few and hard ones many.
The threshold is the highest that would have held the best beam in enough of the latest sweeps.
"""

from array import array
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import islice
from math import floor, inf

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from semiblind.models.beams.kpis import MISSED, place_of_best
from semiblind.models.beams.ranking import Ranked

CALIBRATION_SWEEPS = 300
"""The most that are used, which lets a confidence go up to 0.996."""
FEWEST_MISSES, MOST_MISSES = 2, 5
"""Old sweeps speak of an older forest, so only enough are used to expect this many misses. A
window's sweeps met UEs that had just measured everything, and serve only to reach the fewest."""
USUAL_MISS_RATE = 0.05
"""A confidence that allows more misses than this still uses as many sweeps."""

_TIE_BREAK = 1e-8
"""For each place, so that beams with equal scores are not all offered or all left out."""
_MAX_THRESHOLDS = 256


class Sighting(TypedDict):
    """Where the best beam of one sweep had been ranked."""

    is_audit: bool
    best: dict[str, tuple[int, float]]
    """By contender: its place, and its score there."""


SIGHTING = TypeAdapter(Sighting)


def sight_best(
    is_audit: bool, rankings: Mapping[str, Ranked], rsrp_dbm: Mapping[str, float]
) -> Sighting:
    """Where the rankings that an answer carried had put the beam that proved best."""
    best = {}
    for name, (ranking, scores) in rankings.items():
        if ranking and len(scores) == len(ranking):
            place = place_of_best(ranking, rsrp_dbm)
            best[name] = (place, 0.0 if place == MISSED else scores[place])
    return Sighting(is_audit=is_audit, best=best)


class Calibration:
    """Turns a confidence into a number of candidates."""

    def __init__(self) -> None:
        self._are_audits: deque[bool] = deque(maxlen=CALIBRATION_SWEEPS)
        self._found: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        """By contender: the place and the score of each sweep's best beam in turn, oldest first."""
        self._thresholds: dict[tuple[str, float, int], float] = {}

    def add(self, sighting: Sighting) -> None:
        """Replace the oldest sweep."""
        self._are_audits.append(sighting["is_audit"])
        for name, best in sighting["best"].items():
            found = self._found[name]
            found.extend(best)
            del found[: -2 * CALIBRATION_SWEEPS]
        self._thresholds.clear()

    def count(self, source: str, scores: list[float], confidence: float, limit: int) -> int:
        """How many of a ranking's beams to offer: `limit` if the sweeps vouch for no fewer."""
        threshold = self._thresholds.get(key := (source, confidence, limit))
        if threshold is None:
            if len(self._thresholds) == _MAX_THRESHOLDS:
                self._thresholds.clear()
            threshold = self._thresholds[key] = self._threshold(*key)
        places = range(min(limit, len(scores)))
        return max(bisect_right(places, -threshold, key=lambda at: _TIE_BREAK * at - scores[at]), 1)

    def _threshold(self, source: str, confidence: float, limit: int) -> float:
        # 1 - 0.9 is a little under 0.1 in binary, which would cost a whole miss.
        miss_rate = 1 - confidence + 1e-9
        most = MOST_MISSES / min(miss_rate, USUAL_MISS_RATE)
        sweeps = min(max(sum(self._are_audits), FEWEST_MISSES / miss_rate), most)
        found = zip(self._found[source][-2::-2], self._found[source][::-2], strict=True)
        # For each sweep, the highest threshold that would have been a hit.
        highest = sorted(
            inf if place == 0 else score - _TIE_BREAK * place if place < limit else -inf
            for place, score in islice(found, round(min(sweeps, CALIBRATION_SWEEPS)))
        )
        misses = min(floor(miss_rate * (len(highest) + 1)), len(highest))
        return highest[misses - 1] if misses else -inf
