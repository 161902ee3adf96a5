"""When a scope is saved, refitted and reported on.

Each of these writes waits until the scope's input has been some multiple of its size. So together
they write less than the input, and cost by the message and not by the scope.
"""

import math
from dataclasses import dataclass

_INPUT_PER_SNAPSHOT = 5
_INPUT_PER_SAVE = 12
_INPUT_PER_MODEL = 3
_SNAPSHOTS_PER_S = 50
_SAVES_PER_S = 20
"""In a whole worker, like the snapshots, as far as the limits below allow."""

SNAPSHOT_WITHIN_S = 30.0
SAVE_WITHIN_S = 60.0
REFIT_WITHIN_S = 1800.0
_HALF_TICK_S = 0.5


@dataclass
class Expense:
    """The last write of one kind."""

    at: float = -math.inf
    size_bytes: int = 0
    input_bytes: int = 0
    """All the scope's input until then."""


class Pace:
    """Times are monotonic, and `crowd` is the number of scopes in the worker."""

    def __init__(self, now: float) -> None:
        self.snapshot, self.save, self.model = Expense(), Expense(), Expense(now)
        """The last of each. `model` counts all the models written since the last fit."""
        self.promise_s: float | None = 0.0
        """What the last snapshot said about the next."""
        self.input_bytes = 0
        self.input_at = now
        self._gap_s = 0.0

    def note_input(self, size_bytes: int, now: float) -> None:
        """A batch has come."""
        if self.input_bytes:
            gap_s = now - self.input_at
            self._gap_s = min(max(gap_s, self._gap_s - gap_s / 10), SAVE_WITHIN_S)
        self.input_bytes += size_bytes
        self.input_at = now

    def is_quiet(self, now: float) -> bool:
        """Whether its input has stopped, and is not just between two of its usual messages."""
        return now - self.input_at > max(1, 3 * self._gap_s)

    def spent(self, size_bytes: int, now: float) -> Expense:
        """A write that is made now."""
        return Expense(now, size_bytes, self.input_bytes)

    def snapshot_is_due(self, now: float, crowd: int) -> bool:
        """As promised, or earlier if there is news and the input has paid for it."""
        age_s = now - self.snapshot.at + _HALF_TICK_S
        if self.promise_s is not None and age_s >= self.promise_s:
            return True
        if self.input_bytes == self.snapshot.input_bytes:
            return False
        return age_s >= SNAPSHOT_WITHIN_S or (
            age_s >= crowd / _SNAPSHOTS_PER_S
            and self._is_earned(self.snapshot, _INPUT_PER_SNAPSHOT, now)
        )

    def promise(self, has_learned: bool, now: float, crowd: int) -> float | None:
        """For a snapshot that is taken now: when the next comes at the latest."""
        if self.input_bytes == self.snapshot.input_bytes:
            self.promise_s = SNAPSHOT_WITHIN_S if has_learned else None
        else:
            age_s = now - self.snapshot.at if self.snapshot.size_bytes else 0
            self.promise_s = round(
                min(max(2, 2 * age_s, crowd / _SNAPSHOTS_PER_S), SNAPSHOT_WITHIN_S)
            )
        return self.promise_s

    def save_is_due(self, now: float, crowd: int) -> bool:
        """For a scope with unsaved changes."""
        age_s = now - self.save.at + _HALF_TICK_S
        return age_s >= SAVE_WITHIN_S or (
            age_s >= crowd / _SAVES_PER_S and self._is_earned(self.save, _INPUT_PER_SAVE, now)
        )

    def may_refit(self, now: float) -> bool:
        """Every new model is saved at once, so it is the routine fits that have to wait."""
        is_old = now - self.model.at >= REFIT_WITHIN_S
        return is_old or self._is_earned(self.model, _INPUT_PER_MODEL, now)

    def _is_earned(self, last: Expense, times: float, now: float) -> bool:
        return self.input_bytes - last.input_bytes >= times * last.size_bytes or self.is_quiet(now)
