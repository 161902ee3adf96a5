"""Keeps a worker within --max-scopes."""

import time

from semiblind.stream_apps.runtime.ownership import Ownership
from semiblind.stream_apps.runtime.scopes import Partition, Scope

_IDLE_S = 2.0
_SEARCH_EVERY_S = 0.5


class Room:
    """A full worker drops an idle scope that has no model, the longest idle first."""

    def __init__(self, ownership: Ownership, limit: int) -> None:
        self.limit, self._ownership = limit, ownership
        self._spare: list[tuple[Partition, Scope]] = []
        self._searched_at = -_SEARCH_EVERY_S

    def make(self) -> bool:
        """Whether one more scope fits now."""
        now = time.monotonic()
        while self._ownership.count_scopes() >= self.limit:
            if not self._spare and now - self._searched_at >= _SEARCH_EVERY_S:
                self._searched_at = now
                held = ((p, s) for p in self._ownership.partitions() for s in p.scopes.values())
                self._spare = [pair for pair in held if _spare(pair[1], now)]
                self._spare.sort(key=lambda pair: -pair[1].pace.input_at)
            if not self._spare:
                return False
            partition, scope = self._spare.pop()
            if self._ownership.serves(partition, scope) and _spare(scope, now):
                partition.erase(scope.name)
                partition.note(scope.name, "scope_dropped")
        return True


def _spare(scope: Scope, now: float) -> bool:
    return now - scope.pace.input_at >= _IDLE_S and scope.is_whole and not scope.learner.version
