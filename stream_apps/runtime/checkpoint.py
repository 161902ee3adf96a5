"""The one place where offsets are committed: after answers and state are confirmed."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic_core import to_json

from semiblind.contracts.metrics import event_record, metric_key
from semiblind.contracts.topics import METRICS
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.faust_internals import Group
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.scopes import Partition
from semiblind.stream_apps.state.saving import Change, save

log = logging.getLogger(__name__)

T = TypeVar("T")

_CONFIRM_UNPAUSED_S = 0.05
_QUIET_EVENTS = {"model_promoted", "model_rejected", "restored", "fit_failed", "state_unusable"}


@dataclass
class _Captured:
    offsets: dict[tuple[str, int], int] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    metrics: list[tuple[str, bytes]] = field(default_factory=list)


class Checkpointer:
    """Answering goes on during a checkpoint, unless the broker is slow to confirm."""

    def __init__(
        self, app: StreamApp, kafka: KafkaSettings, group: Group, answers: Writer, monitor: Monitor
    ) -> None:
        self.answering = asyncio.Lock()
        """Whoever queues answers holds this."""
        self._app, self._kafka, self._group, self._monitor = app, kafka, group, monitor
        self._answers = answers
        # Its own producer, so that an answer never queues behind a model.
        self._state = Writer(kafka, linger_ms=20)

    async def run(self, partitions: Sequence[Partition], snapshots: bool) -> bool:
        """False if they now belong to another worker, which will handle their input again."""
        captured = _Captured()
        for partition in partitions:
            self._capture(partition, captured, snapshots)
            await asyncio.sleep(0)
        await self._confirm_answers()
        if not await self._patiently(self._group.still_owns(partitions[0].number)):
            return False
        await asyncio.to_thread(self._write, captured)
        return not captured.offsets or await self._patiently(self._group.commit(captured.offsets))

    def _capture(self, partition: Partition, captured: _Captured, snapshots: bool) -> None:
        """Takes offsets and state in one step, so that they agree."""
        now = time.time()
        captured.offsets |= partition.offsets
        partition.offsets = {}
        captured.changes += partition.take_changes(now)
        captured.metrics += self._events(partition, now)
        if snapshots:
            captured.metrics += self._snapshots(partition, now)

    def _events(self, partition: Partition, now: float) -> Iterator[tuple[str, bytes]]:
        happenings, partition.happenings = partition.happenings, []
        for scope, (name, version, detail) in happenings:
            if name not in _QUIET_EVENTS:
                log.info("%r: %s %s", scope, name, detail)
            yield event_record(self._app.name, scope, name, detail, now, version)

    def _snapshots(self, partition: Partition, now: float) -> Iterator[tuple[str, bytes]]:
        latencies_ms: list[float] = []
        for name, scope in partition.scopes.items():
            latencies_ms += scope.traffic.latencies_ms
            traffic = scope.traffic.take(name, self._app.label, now)
            snapshot = {"kind": "snapshot", "app": self._app.name, **scope.figures, **traffic}
            yield metric_key(self._app.name, name), to_json(snapshot)
        self._monitor.observe(latencies_ms)

    async def _confirm_answers(self) -> None:
        confirmed = asyncio.ensure_future(asyncio.to_thread(self._answers.confirm))
        await asyncio.wait([confirmed], timeout=_CONFIRM_UNPAUSED_S)
        if confirmed.done():
            return confirmed.result()
        # The queue has to run empty, which under a backlog it never does by itself.
        async with self.answering:
            return await confirmed

    def _write(self, captured: _Captured) -> None:
        """State goes first, so that nothing is announced that a restart could take back."""
        topic, topics = self._kafka.topic, self._app.contract
        save(self._state, topic(topics.state), topic(topics.samples), captured.changes)
        self._state.send_all(topic(METRICS), captured.metrics)
        self._state.confirm()

    async def _patiently(self, request: Awaitable[T]) -> T:
        task, patience_s = asyncio.ensure_future(request), 3
        while not (await asyncio.wait([task], timeout=patience_s))[0]:
            servers, patience_s = self._kafka.bootstrap_servers, 10
            log.warning("Kafka at %s does not answer; waiting for it", servers)
        return task.result()
