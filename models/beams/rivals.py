"""The simple rules that the learner must beat. Each is scored on every audit."""

from collections.abc import Callable, Sequence
from itertools import chain

from semiblind.contracts.beams import Request
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.models.beams.baselines import BASELINES
from semiblind.models.beams.memory import Memory
from semiblind.models.beams.ranking import Ranked, Ranker
from semiblind.models.beams.samples import heard

_SCORES = [round(1 / place, 3) for place in range(1, MAX_CANDIDATES + 1)]


class LastHeard:
    """Offers what this UE last heard strongest, and then the site's commonest beams."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def rank(self, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        """For each request, up to its depth of beams. A score only tells the place."""
        common = self._memory.commonest(max(depths) + 1)
        rankings = []
        for request, depth in zip(requests, depths, strict=True):
            given = heard(request.get("rsrp_dbm") or {})
            latest = sorted(given, key=given.__getitem__, reverse=True)
            beams = dict.fromkeys(chain(latest, self._memory.last_heard(request["ue"]), common))
            beams.pop(request["serving_beam"], None)
            offered = list(beams)[:depth]
            rankings.append((offered, _SCORES[: len(offered)]))
        return rankings


UNFITTED: dict[str, Callable[[Memory], Ranker]] = {"last_heard": LastHeard}
"""Rivals that need no fit. A new one is a `Ranker` and an entry here."""
RIVALS = (*UNFITTED, *BASELINES)
