"""How real UEs fall short of the ideal: what they leave out, and when they do not obey."""

import math
from collections import deque
from typing import Generic, TypeVar

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.producers.scenario import Habits

T = TypeVar("T")


def strongest_only(rsrp_dbm: FloatArray, count: int | None) -> FloatArray:
    """Levels (rows, cells or beams), with NaN for all but each row's `count` strongest."""
    if count is None:
        return rsrp_dbm
    kept = rsrp_dbm.copy()
    weaker = np.argsort(-rsrp_dbm, axis=1, kind="stable")[:, count:]
    np.put_along_axis(kept, weaker, np.nan, axis=1)
    return kept


class Obedience(Generic[T]):
    """Decides which requests for a measurement are ignored, and holds back the late ones."""

    def __init__(self, habits: Habits, step_s: float, rng: np.random.Generator) -> None:
        self.may_ignore = habits.ignored_share > 0 or habits.ignored_below_dbm is not None
        self._habits = habits
        self._rng = rng
        self._late_steps = math.ceil(round(habits.late_s / step_s, 6))
        self._held: deque[tuple[int, T]] = deque()

    def ignores(self, level_dbm: float) -> bool:
        """Whether a UE that is served at this level lets one request pass."""
        habits = self._habits
        at_edge = habits.ignored_below_dbm is not None and level_dbm < habits.ignored_below_dbm
        return at_edge or self._chance(habits.ignored_share)

    def puts_off(self, request: T, step: int) -> bool:
        """Whether the UE will be late. If so, `due` hands the request back in time."""
        late = self._late_steps > 0 and self._chance(self._habits.late_share)
        if late:
            self._held.append((step + self._late_steps, request))
        return late

    def due(self, step: int) -> list[T]:
        """The requests that have been put off for long enough."""
        due = []
        while self._held and self._held[0][0] <= step:
            due.append(self._held.popleft()[1])
        return due

    def _chance(self, share: float) -> bool:
        return share > 0 and self._rng.random() < share
