"""Whether an app is asked, and whether its workers respond.

Snapshots cannot tell: a quiet scope's next one may be 30 s away, and a scope that has learned
nothing promises none. The ends of the app's topics can, and no record on them need be read.
"""

import math
from typing import Literal, NamedTuple

from semiblind.dashboard.scope import IDLE_S


class Trouble(NamedTuple):
    """Why an app gives no answers."""

    kind: Literal["unanswered", "refused", "silent"]
    since: float


class Flow:
    """Times are on the dashboard's clock. If the login may not see the topics, no ends come."""

    def __init__(self) -> None:
        self._ends: tuple[int, int] | None = None
        self._looked_at = self._answered_at = self._refused_at = -math.inf
        self._asked_at = self._waiting_since = math.inf

    def note_ends(self, questions: int, answers: int, at: float) -> None:
        """Take in how many records the two topics have had."""
        if self._ends is None:
            self._ends, self._asked_at = (questions, answers), at
        if answers != self._ends[1]:
            self._answered_at, self._waiting_since = at, math.inf
        if questions != self._ends[0]:
            self._asked_at = at
            # The response may have been seen before its question.
            if max(self._answered_at, self._refused_at) < self._looked_at:
                self._waiting_since = min(self._waiting_since, at)
        self._ends, self._looked_at = (questions, answers), at

    def note_refusal(self, at: float) -> None:
        """A worker has made a dead letter of a question."""
        self._refused_at, self._waiting_since = max(self._refused_at, at), math.inf

    def trouble(self, now: float, answered_at: float) -> Trouble | None:
        """`answered_at` is the latest answer that a snapshot has told of."""
        answered_at = max(answered_at, self._answered_at)
        if now - self._waiting_since > IDLE_S:
            return Trouble("unanswered", self._waiting_since)
        if now - answered_at <= IDLE_S:
            return None
        if now - self._refused_at <= IDLE_S:
            return Trouble("refused", answered_at)
        if now - self._asked_at > IDLE_S:
            return Trouble("silent", answered_at)
        return None
