"""Whether a worker may answer without asking the broker first."""

import time


class Trust:
    """After a freeze, it would otherwise answer again all that its heir has answered."""

    def __init__(self, session_timeout_s: float) -> None:
        # The last heartbeat may have been a twelfth of the timeout before the freeze.
        self.period_s = session_timeout_s * 5 / 6
        self.lost_at: float | None = None
        """Since when it has been out of touch with its group."""
        self._awake_at = self._doubted_at = time.monotonic()
        self._woke_at: float | None = None

    def note_awake(self) -> None:
        """Call several times in each period."""
        now = time.monotonic()
        if now - self._awake_at > self.period_s:
            self._doubted_at = self._woke_at = now
        self._awake_at = now

    def note_lost(self) -> None:
        """The group may have gone on without this worker."""
        self.lost_at = self.lost_at or time.monotonic()

    def note_assigned(self) -> None:
        """What it kept while it was lost may have had another owner meanwhile."""
        self.note_awake()
        if self.lost_at is not None:
            self._doubted_at = time.monotonic()
        self.lost_at = self._woke_at = None

    def covers(self, confirmed_at: float) -> bool:
        """Whether a partition whose last successful commit began then is still its own."""
        self.note_awake()
        is_recent = self._awake_at - confirmed_at < self.period_s
        return confirmed_at >= self._doubted_at and (self.lost_at is None or is_recent)

    def knows_its_share(self) -> bool:
        """False while the group's word on its partitions may be out of date."""
        self.note_awake()
        just_woke = self._woke_at is not None and self._awake_at - self._woke_at < self.period_s
        return self.lost_at is None and not just_woke
