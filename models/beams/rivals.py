"""The simple rules that the learner must beat. Each is scored on every audit.

They get the learner's own feedback. `evaluate` adds `periodic`, which has a loop of its own.
"""

from collections.abc import Sequence
from itertools import chain

from semiblind.contracts.beams import Request
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.models.beams.baselines import BASELINES
from semiblind.models.beams.features import Levels
from semiblind.models.beams.memory import Memory
from semiblind.models.beams.ranking import Ranked
from semiblind.models.beams.samples import heard

RIVALS = ("last_heard", *BASELINES)

_SCORES = [round(1 / place, 3) for place in range(1, MAX_CANDIDATES + 1)]


class LastHeard:
    """Offers what this UE last heard strongest, and then the site's commonest beams."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def rank(self, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        """For each request, up to its depth of beams. A score only tells the place."""
        memory, rankings = self._memory, []
        common = memory.commonest(max(depths) + 1)
        for request, depth in zip(requests, depths, strict=True):
            ue, last = memory.ues.get(request["ue"]), memory.last_levels(request)[0]
            swept = _by_level(ue.last_sweep) if ue else []
            beams = dict.fromkeys(chain(_by_level(last), swept, common))
            beams.pop(request["serving_beam"], None)
            offered = list(beams)[: min(depth, MAX_CANDIDATES)]
            rankings.append((offered, _SCORES[: len(offered)]))
        return rankings


def _by_level(rsrp_dbm: Levels) -> list[str]:
    levels = heard(rsrp_dbm)
    return sorted(levels, key=levels.__getitem__, reverse=True)
