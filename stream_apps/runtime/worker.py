"""A worker's life in its consumer group."""

import asyncio
import gc
import logging
import time

from faust import Service

from semiblind.stream_apps.runtime.agent import add_agent
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.cursor import Cursor, Lot
from semiblind.stream_apps.runtime.dispatch import Dispatcher
from semiblind.stream_apps.runtime.kafka.broker import Broker
from semiblind.stream_apps.runtime.monitor import HEALTHY_WITHIN_S, Monitor
from semiblind.stream_apps.runtime.outbox import Outbox
from semiblind.stream_apps.runtime.ownership import Ownership
from semiblind.stream_apps.runtime.settings import WorkerSettings
from semiblind.stream_apps.runtime.tenure import Shared, Tenure
from semiblind.stream_apps.runtime.trainer import RunFit, Trainer

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 2.0
_HUNG_S = 60.0
_RECORDS_PER_SCOPE = 128
_FETCH_RECORDS = 4000, 100_000
"""The least and the most that a fetch may gather under a backlog."""


class Worker(Service):
    """Faust runs its tasks and timers. An error in any ends it with nothing more committed."""

    mundane_level = "debug"

    def __init__(
        self,
        app: StreamApp,
        settings: WorkerSettings,
        broker: Broker,
        run_fit: RunFit,
        ownership: Ownership,
        monitor: Monitor,
    ) -> None:
        super().__init__(loop=asyncio.get_running_loop())
        self._broker, self._ownership, self._monitor = broker, ownership, monitor
        self._outbox = Outbox(broker, app.contract)
        self._shared = Shared(app, broker, self._outbox, monitor, ownership)
        self._dispatcher = Dispatcher(settings, self._shared)
        self._trainer = Trainer(run_fit, settings, ownership, monitor)
        self._has_garbage = False
        self._ended: asyncio.Future[None] = asyncio.Future()
        self._reconnected_at = self._unheard_at = time.monotonic()
        add_agent(self, self._fetch, self._handle)

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, then save what was answered and leave the group."""
        await self.start()
        self.add_future(self._drain(stop))
        try:
            await self._ended
        finally:
            await self.stop()

    async def crash(self, reason: BaseException) -> None:
        """At once, so that no checkpoint saves what a failed step has left half done."""
        for tenure in self._ownership.tenures.values():
            tenure.give_up()
        if not self._ended.done():
            self._ended.set_exception(reason)

    @Service.task
    async def _belong(self) -> None:
        await self._broker.belong(self._ownership)
        self._ended.set_result(None)

    @Service.task
    async def _train(self) -> None:
        await self._trainer.run()

    async def _hold(self, tenure: Tenure) -> None:
        await tenure.run()
        del self._ownership.tenures[tenure.partition.number]
        self._has_garbage |= bool(tenure.partition.scopes)
        tenure.ended.set()

    async def _fetch(self) -> list[Lot]:
        least, most = _FETCH_RECORDS
        wanted = _RECORDS_PER_SCOPE * self._ownership.count_scopes()
        return await self._broker.fetch(self._ownership.cursors, min(max(wanted, least), most))

    async def _handle(self, lots: list[Lot]) -> None:
        for lot in lots:
            await self._outbox.room()
            if tenure := self._ownership.tenures.get(lot.cursor.partition):
                if await tenure.may_handle(lot.cursor):
                    self._dispatcher.dispatch(lot, tenure.partition)
                if len(lot.records) > _RECORDS_PER_SCOPE:
                    await asyncio.sleep(0)
        self._outbox.output.pending()
        lots.clear()

    @Service.timer(0.1)
    async def _keep_house(self) -> None:
        ownership = self._ownership
        for number in ownership.vacant():
            tenure = ownership.tenures[number] = Tenure(number, self._shared)
            self.add_future(self._hold(tenure))
        self._outbox.output.pending()
        self._outbox.publish()
        if self._has_garbage and not ownership.is_leaving:
            # Learners refer to themselves, and full collections are otherwise very rare.
            self._has_garbage = False
            gc.collect()
        restored = {number for number, tenure in ownership.tenures.items() if tenure.is_restored}
        if ownership.assigned_at is not None and restored.issuperset(ownership.share or ()):
            took_s, ownership.assigned_at = time.monotonic() - ownership.assigned_at, None
            share, scopes = sorted(ownership.share or ()), ownership.count_scopes()
            log.info("serving partitions %s with %d scopes, after %.1f s", share, scopes, took_s)

    @Service.timer(_LOOK_EVERY_S, exec_first=True)
    async def _watch_input(self) -> None:
        """Another client than the one that fetches looks for waiting input."""
        ends, now = await self._broker.ends(self._ownership.cursors), time.monotonic()
        if ends is None:
            self._unheard_at = now
            return
        self._monitor.heard_at = now
        for cursor, end in ends.items():
            cursor.note_end(end)
        stuck = [cursor for cursor in ends if cursor.stuck_s() > HEALTHY_WITHIN_S]
        if stuck and now - self._reconnected_at > HEALTHY_WITHIN_S:
            log.warning("%s", self._monitor.verdict()[1])
            self._reconnected_at = now
            if not all(map(Cursor.held_up, stuck)):
                self._broker.reconnect()
        # A client that has lost its way is replaced, at the price of repeated answers.
        for tenure in self._ownership.tenures.values():
            if now - max(tenure.saving_since or now, self._unheard_at) > _HUNG_S:
                tenure.give_up()

    @Service.timer(_LOOK_EVERY_S)
    async def _watch_topics(self) -> None:
        tenures = list(self._ownership.tenures.values())
        topic_ids = await self._broker.topic_ids()
        for tenure in tenures:
            tenure.check_topics(topic_ids)

    async def _drain(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._ownership.is_leaving = True
        await self._ownership.release(self._ownership.tenures)
        await self._outbox.confirm()
        self._broker.leave()
