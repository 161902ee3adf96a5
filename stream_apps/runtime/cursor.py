"""A worker's place in its input, and how far behind that is."""

import time
from collections import deque
from dataclasses import dataclass, field


@dataclass(eq=False)
class Cursor:
    """One owner's place in one partition of an input topic."""

    topic: str
    partition: int
    offset: int
    """Of the next record to handle."""
    passed: int = 0
    """The same, but past any transaction markers that follow the last record."""
    _moved_at: float = 0.0
    _waited_s: float = 0.0
    _ends: deque[tuple[float, int]] = field(default_factory=deque)
    """When the partition was seen to end where, for the ends that are still ahead."""

    def advance(self, offset: int, waited_s: float) -> None:
        """Records have been handled, the last of them `waited_s` after its timestamp."""
        self.offset, self._moved_at, self._waited_s = offset, time.monotonic(), waited_s

    def note_end(self, end: int) -> None:
        """The broker says that the partition ends here."""
        if not self.records_behind() and time.monotonic() - self._moved_at > 1:
            self._waited_s = 0.0
        if not self._ends or end > self._ends[-1][1]:
            self._ends.append((time.monotonic(), end))

    def records_behind(self) -> int:
        """As of the latest look at the broker."""
        reached = max(self.offset, self.passed)
        while self._ends and self._ends[0][1] <= reached:
            self._ends.popleft()
        return self._ends[-1][1] - reached if self._ends else 0

    def lag_s(self) -> float:
        """How long the oldest record that is not handled yet has waited."""
        if not self.records_behind():
            return 0.0
        return max(time.monotonic() - self._ends[0][0], self._waited_s)

    def stuck_s(self) -> float:
        """For how long records have waited while none was handled."""
        if not self.records_behind():
            return 0.0
        return time.monotonic() - max(self._ends[0][0], self._moved_at)
