"""A worker's life in its consumer group."""

import asyncio
import gc
import logging
import time
from collections.abc import Collection

from faust import Service

from semiblind.stream_apps.runtime.agent import add_agent
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.broker import Broker, Lot
from semiblind.stream_apps.runtime.cursor import Cursor
from semiblind.stream_apps.runtime.dispatch import Dispatcher
from semiblind.stream_apps.runtime.monitor import HEALTHY_WITHIN_S, Monitor, Verdict
from semiblind.stream_apps.runtime.outbox import Outbox
from semiblind.stream_apps.runtime.scopes import count_scopes
from semiblind.stream_apps.runtime.settings import WorkerSettings
from semiblind.stream_apps.runtime.tenure import Shared, Tenure
from semiblind.stream_apps.runtime.trainer import RunFit, Trainer
from semiblind.stream_apps.runtime.trust import Trust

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
        monitor: Monitor,
    ) -> None:
        super().__init__(loop=asyncio.get_running_loop())
        self._broker, self._monitor = broker, monitor
        self._outbox, self._trust = (
            Outbox(broker, app.contract),
            Trust(broker.kafka.session_timeout_s),
        )
        self._shared = Shared(app, broker, self._outbox, monitor, self._trust, self._on_change)
        self._dispatcher = Dispatcher(app, settings, broker, self._outbox, monitor)
        self._trainer = Trainer(run_fit, settings, monitor)
        self._share: set[int] | None = None
        """The partitions that the group has given it. None until it has joined."""
        self._assigned_at: float | None = None
        """While the log has yet to say that its share is restored."""
        self._tenures: dict[int, tuple[Tenure, asyncio.Future[None]]] = {}
        self._cursors: tuple[Cursor, ...] = ()
        self._stopping = self._has_garbage = False
        self._ended: asyncio.Future[None] = asyncio.Future()
        self._reconnected_at = self._unheard_at = time.monotonic()
        monitor.judge = self._judge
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
        for tenure, _ in self._tenures.values():
            tenure.give_up()
        if not self._ended.done():
            self._ended.set_exception(reason)

    @Service.task
    async def _belong(self) -> None:
        await self._broker.belong(self)
        self._ended.set_result(None)

    @Service.task
    async def _train(self) -> None:
        await self._trainer.run()

    async def assigned(self, partitions: Collection[int]) -> None:
        """See `Member`."""
        was_lost = self._trust.lost_at is not None
        if partitions or was_lost or self._share is None:
            self._assigned_at = time.monotonic()
        self._monitor.counts["rebalances"] += 1
        self._share = {*partitions, *(() if was_lost else self._share or ())}
        self._trust.note_assigned()
        for number in self._tenures.keys() - self._share:
            self._tenures[number][0].release()
        self._take_share()

    async def revoked(self, partitions: Collection[int]) -> None:
        """See `Member`."""
        self._share = (self._share or set()).difference(partitions)
        await self._release(partitions)
        log.info("handed over partitions %s", sorted(partitions))

    async def lost(self) -> None:
        """It goes on as long as its commits succeed, which shows that no heir has taken over."""
        log.warning("out of touch with the consumer group; joining it again")
        self._trust.note_lost()

    def _take_share(self) -> None:
        if self._trust.knows_its_share() and not self._stopping:
            for number in (self._share or set()) - self._tenures.keys():
                tenure = Tenure(number, self._shared)
                self._tenures[number] = tenure, self.add_future(self._hold(number, tenure))

    async def _hold(self, number: int, tenure: Tenure) -> None:
        await tenure.run()
        del self._tenures[number]
        self._has_garbage |= bool(tenure.partition.scopes)

    async def _release(self, partitions: Collection[int]) -> None:
        held = [self._tenures[number] for number in partitions if number in self._tenures]
        for tenure, _ in held:
            tenure.release()
        for _, task in held:
            await asyncio.shield(task)

    def _on_change(self) -> None:
        serving = {n: tenure for n, (tenure, _) in self._tenures.items() if tenure.cursors}
        self._cursors = tuple(cursor for tenure in serving.values() for cursor in tenure.cursors)
        self._monitor.partitions.clear()
        self._monitor.partitions.update({n: tenure.partition for n, tenure in serving.items()})

    async def _fetch(self) -> list[Lot]:
        least, most = _FETCH_RECORDS
        wanted = _RECORDS_PER_SCOPE * count_scopes(self._monitor.partitions)
        return await self._broker.fetch(self._cursors, min(max(wanted, least), most))

    async def _handle(self, lots: list[Lot]) -> None:
        for lot in lots:
            await self._outbox.room()
            if held := self._tenures.get(lot.cursor.partition):
                if await held[0].may_handle(lot.cursor):
                    self._dispatcher.dispatch(lot, held[0].partition)
                if len(lot.records) > _RECORDS_PER_SCOPE:
                    await asyncio.sleep(0)
        self._outbox.output.pending()
        lots.clear()

    @Service.timer(0.1)
    async def _keep_house(self) -> None:
        self._take_share()
        self._outbox.output.pending()
        self._outbox.publish()
        if self._has_garbage and not self._stopping:
            # Learners refer to themselves, and full collections are otherwise very rare.
            self._has_garbage = False
            gc.collect()
        if self._assigned_at is not None and not self._unrestored():
            took_s, self._assigned_at = time.monotonic() - self._assigned_at, None
            share, scopes = sorted(self._share or ()), count_scopes(self._monitor.partitions)
            log.info("serving partitions %s with %d scopes, after %.1f s", share, scopes, took_s)

    @Service.timer(_LOOK_EVERY_S, exec_first=True)
    async def _watch_input(self) -> None:
        """Another client than the one that fetches looks for waiting input."""
        ends, now = await self._broker.ends(self._cursors), time.monotonic()
        if ends is None:
            self._unheard_at = now
            return
        self._monitor.heard_at = now
        for cursor, end in ends.items():
            cursor.note_end(end)
        stuck = [cursor for cursor in ends if cursor.stuck_s() > HEALTHY_WITHIN_S]
        if stuck and now - self._reconnected_at > HEALTHY_WITHIN_S:
            log.warning("%s", self._judge()[1])
            self._reconnected_at = now
            if not all(map(Cursor.held_up, stuck)):
                self._broker.reconnect()
        # A client that has lost its way is replaced, at the price of repeated answers.
        for tenure, _ in self._tenures.values():
            if now - max(tenure.saving_since or now, self._unheard_at) > _HUNG_S:
                tenure.give_up()

    @Service.timer(_LOOK_EVERY_S)
    async def _watch_topics(self) -> None:
        tenures = [tenure for tenure, _ in self._tenures.values()]
        topic_ids = await self._broker.topic_ids()
        for tenure in tenures:
            tenure.check_topics(topic_ids)

    def _unrestored(self) -> list[int]:
        restored = {number for number, (tenure, _) in self._tenures.items() if tenure.is_restored}
        return sorted((self._share or set()) - restored)

    def _judge(self) -> Verdict:
        now, heard_at = time.monotonic(), self._monitor.heard_at
        if self._stopping:
            return "stopping", "it was told to stop"
        if self._share is None or heard_at is None:
            return "starting", "it has not joined its consumer group yet"
        saving = (now - (tenure.saving_since or now) for tenure, _ in self._tenures.values())
        waits = {
            "Kafka has not answered": now - heard_at,
            "it has been out of touch with its group": now - (self._trust.lost_at or now),
            "a checkpoint has been waiting": max(saving, default=0),
        }
        for cursor in sorted(self._cursors, key=Cursor.stuck_s):
            waits[cursor.held_up() or "input has been waiting unanswered"] = cursor.stuck_s()
        for what, waited_s in waits.items():
            if waited_s >= HEALTHY_WITHIN_S:
                return "stalled", f"{what} for {waited_s:.0f} s"
        if waiting := sorted(self._share - self._monitor.partitions.keys()):
            return "restoring", f"partitions {waiting} do not answer yet"
        return "ok", None

    async def _drain(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._stopping = True
        await self._release(list(self._tenures))
        await self._outbox.confirm()
        self._broker.leave()
