"""Simulated time, and the changes that fall due as it passes."""

from collections import deque
from collections.abc import Sequence
from typing import Generic, TypeVar

from semiblind.producers.scenario_parts import Change

C = TypeVar("C", bound=Change)


class Timeline(Generic[C]):
    """Counts steps from zero."""

    def __init__(self, step_s: float, changes: Sequence[C]) -> None:
        self.steps = 0
        self._step_s = step_s
        self._coming = deque(sorted(changes, key=lambda change: change.at_s))
        self._untold: list[C] = []

    @property
    def time_s(self) -> float:
        """Simulated seconds since the start."""
        return self.steps * self._step_s

    def advance(self) -> list[C]:
        """Take one step, and return the changes that it reached."""
        self.steps += 1
        due = []
        while self._coming and self._coming[0].at_s <= self.time_s:
            due.append(self._coming.popleft())
        self._untold += due
        return due

    def take_changes(self) -> list[C]:
        """The changes reached since the last call."""
        changes, self._untold = self._untold, []
        return changes
