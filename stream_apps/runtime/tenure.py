"""One partition in a worker's hands: claim it, restore it, checkpoint it, hand it over."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.checkpoint import Checkpoint, take
from semiblind.stream_apps.runtime.cursor import Cursor
from semiblind.stream_apps.runtime.kafka.broker import Broker
from semiblind.stream_apps.runtime.kafka.claim import Claim, FencedError
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.outbox import Outbox
from semiblind.stream_apps.runtime.ownership import Ownership
from semiblind.stream_apps.runtime.restore import Restorer
from semiblind.stream_apps.runtime.scopes import Partition

log = logging.getLogger(__name__)

_TICK_S = 1.0
_LAST_LOOK_S = 2.0
_GIVE_WAY_S = 10


@dataclass
class Shared:
    """What a worker's tenures have in common."""

    app: StreamApp
    broker: Broker
    outbox: Outbox
    monitor: Monitor
    ownership: Ownership
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """To restore. One partition at a time bounds the memory that the raw records take."""


class Tenure:
    """Nothing is carried from one tenure to the next except through Kafka."""

    def __init__(self, number: int, shared: Shared) -> None:
        self.partition = Partition(number, shared.app)
        self.cursors: list[Cursor] = []
        """Those whose input it takes now."""
        self.is_restored = False
        self.saving_since: float | None = None
        self.ended = asyncio.Event()
        self._shared, self._broker = shared, shared.broker
        self._claim: Claim | None = None
        self._has_begun = self._is_released = False
        self._confirmed_at = -math.inf
        self._committed: Mapping[str, int] = {}
        self._unpublished: list[tuple[str, bytes]] = []

    async def run(self) -> None:
        """Returns when all is saved after `release`, or when another worker has the partition."""
        try:
            self.partition.topic_ids = await self._broker.topic_ids()
            await self._take_claim()
            restoring = asyncio.create_task(self._restore())
            restoring.add_done_callback(lambda _: self.partition.news.set())
            try:
                await self._serve(restoring)
            finally:
                restoring.cancel()
        except FencedError:
            number = self.partition.number
            log.warning("partition %d is lost; its next owner will repeat the last answers", number)
        finally:
            self._offer([])
            self.give_up()

    def release(self) -> None:
        """Stop answering, and save so that the next owner repeats nothing."""
        self._is_released = True
        self._offer([])
        self.partition.news.set()

    def check_topics(self, topic_ids: Mapping[str, str]) -> None:
        """If one is not the topic that it was, make the next checkpoint find that out."""
        if self._claim is not None and self.partition.topic_ids != topic_ids:
            self._claim.close()
            self._confirmed_at = -math.inf
            self.partition.news.set()

    def give_up(self) -> None:
        """End it as if it were fenced."""
        if self._claim is not None:
            self._claim.close()

    async def may_handle(self, cursor: Cursor) -> bool:
        """In doubt, this waits for the broker's word that the partition is still ours."""
        while cursor in self.cursors and not self._is_trusted():
            self.partition.news.set()
            await asyncio.sleep(0.01)
        return cursor in self.cursors

    def _is_trusted(self) -> bool:
        return self._shared.ownership.covers(self._confirmed_at)

    async def _take_claim(self) -> None:
        started = time.monotonic()
        self._claim = await self._broker.claim(self.partition.number)
        self._confirmed_at = started

    async def _restore(self) -> None:
        shared, cursors = self._shared, self.partition.cursors
        restorer = Restorer(self._broker, self.partition)
        await restorer.begin(shared.turn)
        self._has_begun = True
        if not restorer.is_done:
            # Feedback and commands need the samples, and nobody waits for an answer to them.
            self._offer([cursors[self._broker.kafka.topic(shared.app.contract.questions.topic)]])
            # The other partitions' models go before these samples.
            others, deadline = shared.ownership.tenures.values(), time.monotonic() + _GIVE_WAY_S
            while not all(each._has_begun for each in others) and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
            async with shared.turn:
                await restorer.finish()
        self._offer(list(cursors.values()))
        # From this look on, input that is answered as it arrives can be told from a backlog.
        for cursor, end in (await self._broker.ends(self.cursors) or {}).items():
            cursor.note_end(end)
        self.is_restored = True

    def _offer(self, cursors: list[Cursor]) -> None:
        self.cursors = [] if self._is_released else cursors
        self._shared.ownership.note_cursors()

    async def _serve(self, restoring: asyncio.Task[None]) -> None:
        """A checkpoint each second, and in between when something has happened."""
        news, next_tick = self.partition.news, 0.0
        while not self._is_released:
            with suppress(TimeoutError):
                async with asyncio.timeout(next_tick - time.monotonic()):
                    await news.wait()
            news.clear()
            if restoring.done():
                restoring.result()
            # All partitions keep the same beat, and so share one wait for their answers.
            if is_tick := time.monotonic() >= next_tick:
                next_tick = (time.monotonic() // _TICK_S + 1) * _TICK_S
            if self._has_begun and not self._is_released:
                await self._checkpoint(routine=is_tick)
        restoring.cancel()
        if self._has_begun:
            with suppress(TimeoutError):
                self.check_topics(await asyncio.wait_for(self._broker.topic_ids(), _LAST_LOOK_S))
            await self._checkpoint(everything=True)
            await self._shared.outbox.flush_metrics()

    async def _checkpoint(self, routine: bool = False, everything: bool = False) -> None:
        self.saving_since, monitor = time.monotonic(), self._shared.monitor
        while not await self._try(await take(self.partition, monitor, routine, everything)):
            await self._start_afresh()
            everything = True
        self.saving_since = None

    async def _try(self, checkpoint: Checkpoint) -> bool:
        """False if a topic has been replaced. Nothing is announced that a crash could take back."""
        self._unpublished += checkpoint.metrics
        if checkpoint.changes or checkpoint.offsets != self._committed or not self._is_trusted():
            await self._shared.outbox.confirm()
            assert self._claim is not None
            started = time.monotonic()
            try:
                await self._claim.commit(checkpoint.records())
            except FencedError:
                if await self._broker.topic_ids() == self.partition.topic_ids:
                    raise
                return False
            self._confirmed_at, self._committed = started, checkpoint.offsets
            checkpoint.settle()
            self._broker.tell_group(self.partition.number, checkpoint.offsets)
        if self._is_trusted():
            self._shared.outbox.publish(self._unpublished)
            self._unpublished = []
        return True

    async def _start_afresh(self) -> None:
        """Topics were deleted and made anew. Memory has all but the earlier models."""
        partition, old = self.partition, self.partition.topic_ids
        assert self._claim is not None
        self._claim.close()
        partition.save_commands()
        self._committed = {}
        self._claim, partition.topic_ids = None, await self._broker.topic_ids()
        new = {topic for topic, known in old.items() if partition.topic_ids[topic] != known}
        log.warning("made anew: %s; saving partition %d whole", sorted(new), partition.number)
        await self._take_claim()
        for topic in new & partition.cursors.keys():
            partition.cursors[topic] = Cursor(topic, partition.number, 0)
        self._offer([partition.cursors[cursor.topic] for cursor in self.cursors])
        history = self._broker.kafka.topic(self._shared.app.contract.history)
        for name, scope in partition.scopes.items():
            scope.footprint.distrust(history_too=history in new)
            partition.touch(scope, urgent=True)
            partition.note(name, "state_rewritten", topics=[*sorted(new)])
