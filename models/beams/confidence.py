"""As few beams as reach a confidence: split conformal prediction on the latest sweeps.

Every beam whose score reaches a threshold is offered, so easy requests get few and hard ones many.
The threshold is the highest that would have held the best beam in enough of the latest sweeps.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Mapping
from math import floor, inf
from operator import neg

from pydantic import TypeAdapter

from semiblind.messages.beams import Candidates
from semiblind.models.beams.baselines import BASELINES
from semiblind.models.beams.kpis import MISSED, place_of_best

CALIBRATION_SWEEPS = 300

Sighting = dict[str, tuple[int, float]]
"""By contender: the best beam's place in its ranking of one sweep, and its score there."""
SIGHTING = TypeAdapter(Sighting)


def sight_best(answer: Candidates, rsrp_dbm: Mapping[str, float]) -> Sighting:
    """Where the rankings that an answer carried had put the beam that proved best."""
    sighting = {}
    for name in ("forest", *BASELINES):
        ranking = answer.get("rankings", {}).get(name, [])
        scores = answer.get("ranking_scores", {}).get(name, [])
        if ranking and len(scores) == len(ranking):
            place = place_of_best(ranking, rsrp_dbm)
            sighting[name] = (place, 0.0 if place == MISSED else scores[place])
    return sighting


class Calibration:
    """Turns a confidence into a number of candidates."""

    def __init__(self) -> None:
        self._sightings: deque[Sighting] = deque(maxlen=CALIBRATION_SWEEPS)
        self._thresholds: dict[tuple[str, int], list[float]] = {}

    def add(self, sighting: Sighting) -> None:
        """Replace the oldest sweep."""
        self._sightings.append(sighting)
        self._thresholds.clear()

    def count(self, source: str, scores: list[float], confidence: float, limit: int) -> int:
        """How many of a ranking's beams to offer: `limit` if the sweeps vouch for no fewer."""
        thresholds = self._highest_thresholds(source, limit)
        misses = min(floor((1 - confidence) * (len(thresholds) + 1)), len(thresholds))
        if misses == 0:
            return limit
        threshold = thresholds[misses - 1]
        return max(bisect_right(scores, -threshold, hi=min(limit, len(scores)), key=neg), 1)

    def _highest_thresholds(self, source: str, limit: int) -> list[float]:
        """For each sweep, the highest threshold that would have been a hit; lowest first."""
        if (source, limit) not in self._thresholds:
            found = (sighting[source] for sighting in self._sightings if source in sighting)
            self._thresholds[source, limit] = sorted(
                inf if place == 0 else score if place < limit else -inf for place, score in found
            )
        return self._thresholds[source, limit]
