"""Which partitions are a worker's: by its group's word, and as far as Kafka has confirmed it."""

import logging
import time
from collections.abc import Collection
from typing import TYPE_CHECKING

from semiblind.stream_apps.runtime.cursor import Cursor
from semiblind.stream_apps.runtime.scopes import Partition, Scope

if TYPE_CHECKING:
    from semiblind.stream_apps.runtime.tenure import Tenure

log = logging.getLogger(__name__)


class Ownership:
    """The group tells it. Every other part of the worker asks it, and keeps no copy."""

    def __init__(self, session_timeout_s: float) -> None:
        self.share: frozenset[int] | None = None
        """What the group has given it. None until it has joined."""
        self.tenures: dict[int, Tenure] = {}
        """What it has begun to claim, and has not let go of yet."""
        self.cursors: tuple[Cursor, ...] = ()
        """The input that those take now."""
        self.is_leaving = False
        self.assignments = 0
        self.assigned_at: float | None = None
        """While the log has yet to say that its share is restored."""
        self.lost_at: float | None = None
        """Since when it has been out of touch with its group."""
        # The last heartbeat may have been a twelfth of the timeout before a freeze.
        self._period_s = session_timeout_s * 5 / 6
        self._awake_at = self._doubted_at = time.monotonic()
        self._woke_at: float | None = None

    async def assigned(self, partitions: Collection[int]) -> None:
        """It now has these too. After `lost`, they are all that it has."""
        now, was_lost = self._note_awake(), self.lost_at is not None
        if partitions or was_lost or self.share is None:
            self.assigned_at = now
        if was_lost:
            # What it kept meanwhile may have had another owner.
            self._doubted_at = now
        self.share, self.assignments = self.granted().union(partitions), self.assignments + 1
        self.lost_at = self._woke_at = None
        for number in self.tenures.keys() - self.share:
            self.tenures[number].release()

    async def revoked(self, partitions: Collection[int]) -> None:
        """Their next owner gets them when this returns."""
        self.share = (self.share or frozenset()).difference(partitions)
        await self.release(partitions)
        log.info("handed over partitions %s", sorted(partitions))

    async def lost(self) -> None:
        """Out of touch with the group, it goes on while its commits show that it has no heir."""
        log.warning("out of touch with the consumer group; joining it again")
        self.lost_at = self.lost_at or time.monotonic()

    def granted(self) -> frozenset[int]:
        """Its share, or none while it is out of touch. Any thread may ask."""
        return self.share if self.share and self.lost_at is None else frozenset()

    async def release(self, partitions: Collection[int]) -> None:
        """Returns once they are saved."""
        held = [self.tenures[number] for number in partitions if number in self.tenures]
        for tenure in held:
            tenure.release()
        for tenure in held:
            await tenure.ended.wait()

    def vacant(self) -> frozenset[int]:
        """Those to claim now. Call several times in each session timeout, to notice a freeze."""
        now = self._note_awake()
        just_woke = self._woke_at is not None and now - self._woke_at < self._period_s
        return frozenset() if just_woke or self.is_leaving else self.granted() - set(self.tenures)

    def covers(self, confirmed_at: float) -> bool:
        """Whether a partition whose last successful commit began then is still its own.

        After a freeze, it would otherwise answer again all that its heir has answered.
        """
        is_recent = self._note_awake() - confirmed_at < self._period_s
        return confirmed_at >= self._doubted_at and (self.lost_at is None or is_recent)

    def note_cursors(self) -> None:
        """A tenure's have changed."""
        self.cursors = tuple(cursor for each in self.tenures.values() for cursor in each.cursors)

    def partitions(self) -> list[Partition]:
        """Those that answer now."""
        return [tenure.partition for tenure in self.tenures.values() if tenure.cursors]

    def scopes(self) -> list[Scope]:
        """Of those partitions, without the quarantined ones."""
        return [scope for each in self.partitions() for scope in each.scopes.values()]

    def count_scopes(self) -> int:
        """The same as `len(scopes())`, at a cost that does not grow with them."""
        return sum(len(each.scopes) for each in self.partitions())

    def serves(self, partition: Partition, scope: Scope) -> bool:
        """False once the scope has moved, or has been erased or quarantined."""
        return partition in self.partitions() and partition.holds(scope)

    def _note_awake(self) -> float:
        now = time.monotonic()
        if now - self._awake_at > self._period_s:
            self._doubted_at = self._woke_at = now
        self._awake_at = now
        return now
