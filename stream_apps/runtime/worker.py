"""A worker's life in its consumer group: restore, answer, checkpoint, hand over."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import Brokers
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.checkpoint import Checkpointer
from semiblind.stream_apps.runtime.dispatch import Dispatcher
from semiblind.stream_apps.runtime.faust_internals import Fetch, Group
from semiblind.stream_apps.runtime.fit_process import FitProcess
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.scopes import Partitions, restore_partitions
from semiblind.stream_apps.runtime.settings import WorkerSettings
from semiblind.stream_apps.runtime.trainer import Trainer

log = logging.getLogger(__name__)

_TICK_S = 1.0
_TRUSTED_FOR_S = 5.0
"""After the broker last confirmed ownership: just under the group's session timeout."""


@dataclass
class _Tenure:
    """One assignment. Nothing is carried from one to the next except through Kafka."""

    generation: int
    partitions: Partitions = field(default_factory=dict)
    restored: asyncio.Event = field(default_factory=asyncio.Event)
    confirmed_at: float = field(default_factory=time.monotonic)
    lost: bool = False
    """The group has gone on without this worker, which must now write nothing."""


class Worker:
    """Any error ends it with nothing more committed, and the input is handled again."""

    def __init__(
        self,
        app: StreamApp,
        kafka: KafkaSettings,
        settings: WorkerSettings,
        brokers: Brokers,
        fits: FitProcess,
        monitor: Monitor,
    ) -> None:
        self._app, self._kafka, self._settings = app, kafka, settings
        self._brokers, self._monitor = brokers, monitor
        inputs = [kafka.topic(name) for name in app.contract.inputs]
        self._group = Group(kafka, kafka.topic(app.name), inputs, brokers.fetch_wait_ms)
        answers = Writer(kafka)
        self._dispatcher = Dispatcher(
            app, kafka, brokers.partitions, settings.max_scopes, answers, monitor
        )
        self._checkpointer = Checkpointer(app, kafka, self._group, answers, monitor)
        self._trainer = Trainer(fits, settings, monitor)
        self._tenure: _Tenure | None = None
        self._checkpointing = asyncio.Lock()
        self._news = asyncio.Event()
        self._stopping = False
        self._ended: asyncio.Future[None] = asyncio.Future()
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, then commit what was answered and leave the group."""
        self._spawn(self._group.run(self))
        self._spawn(self._trainer.run(self._owned, self._news.set))
        self._spawn(self._keep_checkpointing())
        self._spawn(self._drain(stop))
        await self._ended

    def assign(self, partitions: Sequence[int], generation: int) -> None:
        """Begin to restore the partitions. Their input waits until that is done."""
        if not self._stopping:
            self._monitor.rebalances += 1
            self._tenure = _Tenure(generation)
            self._spawn(self._restore(self._tenure, partitions))

    async def revoke(self) -> None:
        """Stop answering, and save and commit so that the next owner repeats nothing."""
        tenure, self._tenure = self._tenure, None
        if tenure is not None:
            tenure.restored.set()
        async with self._checkpointing:
            if tenure is not None:
                await self._checkpoint(tenure, everything=True)
        self._monitor.partitions = {}

    async def handle(self, fetch: Fetch) -> None:
        """Answer a fetch, unless its partitions have gone since it was read."""
        tenure = self._tenure
        if tenure is None or tenure.generation != fetch.generation:
            return
        await tenure.restored.wait()
        if time.monotonic() - tenure.confirmed_at > _TRUSTED_FOR_S:
            # Waking from a freeze, this worker would answer again what its heir has answered.
            async with self._checkpointing:
                if tenure is self._tenure:
                    await self._checkpoint(tenure, everything=True)
        async with self._checkpointer.answering:
            if tenure is self._tenure and not tenure.lost:
                self._dispatcher.dispatch(fetch, tenure.partitions)
                if any(partition.happenings for partition in tenure.partitions.values()):
                    self._news.set()

    def fail(self, error: BaseException) -> None:
        """End the worker."""
        if not self._ended.done():
            self._ended.set_exception(error)

    def _owned(self) -> Partitions:
        return {} if self._tenure is None or self._tenure.lost else self._tenure.partitions

    async def _restore(self, tenure: _Tenure, numbers: Sequence[int]) -> None:
        started, of = time.monotonic(), self._brokers.partitions
        partitions = await asyncio.to_thread(
            restore_partitions, self._kafka, self._app, numbers, of, tenure.generation
        )
        if tenure is self._tenure:
            tenure.partitions = self._monitor.partitions = partitions
            tenure.restored.set()
            scopes = sum(len(partition.scopes) for partition in partitions.values())
            took_s = time.monotonic() - started
            log.info("serving partitions %s; restored %d scopes in %.1f s", numbers, scopes, took_s)

    async def _keep_checkpointing(self) -> None:
        """Everything each second, and in between the partitions where something has happened."""
        next_tick, polls, idle_ticks = time.monotonic() + _TICK_S, 0, 0
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), next_tick - time.monotonic())
            self._news.clear()
            if tick := time.monotonic() >= next_tick:
                next_tick = max(next_tick + _TICK_S, time.monotonic() + _TICK_S / 2)
            async with self._checkpointing:
                tenure = self._tenure
                if tenure is None or not tenure.restored.is_set():
                    idle_ticks = 0
                    continue
                await self._checkpoint(tenure, everything=tick)
            if tick and self._group.polls > polls and not tenure.lost:
                polls, idle_ticks = self._group.polls, 0
                self._monitor.note_progress()
            elif tick and (idle_ticks := idle_ticks + 1) * _TICK_S > self._settings.stall_timeout_s:
                raise RuntimeError("the worker has stopped taking input")

    async def _checkpoint(self, tenure: _Tenure, everything: bool) -> None:
        due = [each for each in tenure.partitions.values() if everything or each.happenings]
        if tenure.lost or self._ended.done() or not due:
            return
        started = time.monotonic()
        if await self._checkpointer.run(due, snapshots=everything):
            tenure.confirmed_at = started
        else:
            tenure.lost = True
            log.warning("the group went on without this worker; dropping its unsaved state")

    async def _drain(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._stopping = True
        await self.revoke()
        await self._group.leave()
        if not self._ended.done():
            self._ended.set_result(None)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)
