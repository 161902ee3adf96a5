"""A worker's place in its input, and how long that input has waited."""

import math
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import Message


class End(NamedTuple):
    """Where a partition ended when the broker was asked."""

    asked_at: float
    """A monotonic time."""
    offset: int
    readable: int
    """Less than `offset` while a sender's transaction is open: no reader gets past its start."""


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
    _ends: deque[End] = field(default_factory=deque)
    """Those that are still ahead."""
    _arrived_after: float = -math.inf
    """No record that is not handled yet was in Kafka then."""

    def advance(self, offset: int, stamp_ms: int) -> None:
        """Records have been handled, the last of which had this timestamp."""
        self._waited_s = self.waited_s(stamp_ms)
        self.offset, self._moved_at = offset, time.monotonic()

    def note_end(self, end: End) -> None:
        """Call every few seconds."""
        if not self.records_behind() and time.monotonic() - self._moved_at > 1:
            self._waited_s = 0.0
        self._ends.append(end)

    def waited_s(self, stamp_ms: int) -> float:
        """Of a record that is not handled yet. Its timestamp is the sender's, and may be wrong."""
        self.records_behind()
        age_s = time.time() - stamp_ms / 1000 if stamp_ms > 0 else 0.0
        return min(age_s, time.monotonic() - self._arrived_after)

    def records_behind(self) -> int:
        """As of the latest look at the broker."""
        reached = max(self.offset, self.passed)
        while self._ends and self._ends[0].offset <= reached:
            self._arrived_after = self._ends.popleft().asked_at
        return self._ends[-1].offset - reached if self._ends else 0

    def lag_s(self) -> float:
        """How long the oldest record that is not handled yet has waited."""
        if not self.records_behind():
            return 0.0
        return max(time.monotonic() - self._ends[0].asked_at, self._waited_s)

    def stuck_s(self) -> float:
        """For how long records have waited while none was handled."""
        if not self.records_behind():
            return 0.0
        return time.monotonic() - max(self._ends[0].asked_at, self._moved_at)

    def held_up(self) -> str | None:
        """In words, if more than one look has found a transaction in the way."""
        if not self.records_behind() or len(self._ends) < 2:
            return None
        if (start := self._ends[-1].readable) > max(self.offset, self.passed):
            return None
        return (
            f"a sender's open transaction, from offset {start} on, "
            f"has held up partition {self.partition} of {self.topic}"
        )


class Lot(NamedTuple):
    """Consecutive records of one partition of one topic."""

    cursor: Cursor
    records: Sequence[Message]
