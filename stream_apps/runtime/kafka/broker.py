"""An app's topics and consumer group on a real or the embedded broker."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from semiblind.contracts.topics import Contract
from semiblind.kafka.connection import Patience
from semiblind.kafka.failover import failover_config
from semiblind.kafka.reader import Reader, ReadError
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_topics
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.runtime.broker import Claim, Lot, Member, Output
from semiblind.stream_apps.runtime.cursor import Cursor
from semiblind.stream_apps.runtime.kafka.claim import Transactions
from semiblind.stream_apps.runtime.kafka.inputs import Inputs
from semiblind.stream_apps.runtime.kafka.membership import Membership

log = logging.getLogger(__name__)

T = TypeVar("T")

_LOOK_TIMEOUT_S = 3
_TROUBLE_LASTS_S = 20
_GRACE_S = 4
_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]


class KafkaBroker:
    """See `Broker` for its methods. Making one waits for a broker, and prepares the topics."""

    def __init__(self, kafka: KafkaSettings, app: Contract) -> None:
        found = prepare_topics(kafka, app, math.inf)
        self.kafka, self.partitions = kafka, found.partitions
        self.output: Output = Writer(kafka)
        self._app, self._group, self._embedded = app, kafka.topic(app.name), found.embedded
        self._admin = AdminClient(failover_config(kafka))
        self._inputs = Inputs(kafka, self._group, found.fetch_wait_ms)
        self._membership = Membership(kafka, self._group, kafka.topic(app.questions.topic))
        self._fetching = ThreadPoolExecutor(1)
        # Every partition may be waiting for Kafka at once. Threads are made only as needed.
        self._threads = ThreadPoolExecutor(2 * found.partitions + 8)
        self._reading = asyncio.Semaphore(8)
        self._troubled_at, self._lagging_replicas = -math.inf, 0

    async def belong(self, member: Member) -> None:
        await self._run(self._membership.run, member, asyncio.get_running_loop())

    def leave(self) -> None:
        self._membership.leave()

    async def claim(self, partition: int) -> Claim:
        if time.monotonic() - max(self._troubled_at, self._membership.lost_at) < _TROUBLE_LASTS_S:
            # The group may have moved the partition without asking its owner, who must save.
            await asyncio.sleep(_GRACE_S)
        return await self._run(Transactions, self.kafka, self._app, partition)

    def tell_group(self, partition: int, offsets: Mapping[str, int]) -> None:
        self._membership.offsets[partition] = offsets

    async def committed(self, partition: int) -> dict[str, int]:
        def look() -> dict[str, int]:
            topics, patience = list(map(self.kafka.topic, self._app.inputs)), Patience(math.inf)
            while True:
                try:
                    with self._reader() as reader:
                        return reader.committed(topics, partition)
                except ReadError as trouble:
                    patience.bear(str(trouble))
                    time.sleep(0.1)

        async with self._reading:
            return await self._run(look)

    async def read(
        self, topic: str, partition: int, start: int = 0, end: int | None = None
    ) -> AsyncIterator[Sequence[Message]]:
        patience = Patience(math.inf)
        async with self._reading:
            while True:
                # A thread of its own, so that the reader is never closed while it reads.
                reader, thread = self._reader(), ThreadPoolExecutor(1)
                batches = reader.read_span(topic, partition, start, end)
                step = partial(next, batches, None)
                try:
                    while (batch := await asyncio.wrap_future(thread.submit(step))) is not None:
                        if batch:
                            start = (batch[-1].offset() or 0) + 1
                            yield batch
                except ReadError as trouble:
                    patience.bear(str(trouble))
                else:
                    return
                finally:
                    thread.submit(reader.__exit__)
                    thread.shutdown(wait=False)

    async def fetch(self, cursors: Collection[Cursor], most: int) -> list[Lot]:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._fetching, self._inputs.fetch, cursors, most)

    def reconnect(self) -> None:
        self._inputs.is_suspect = True

    async def topic_ids(self) -> dict[str, str]:
        names = list(map(self.kafka.topic, (*self._app.inputs, *self._app.stores)))
        if self._embedded:
            return dict.fromkeys(names, "")
        patience = Patience(math.inf, quiet_s=10)
        while (ids := await self._run(self._topic_ids, names)) is None:
            patience.bear(f"Kafka at {self.kafka.bootstrap_servers} does not describe its topics")
            await asyncio.sleep(0.2)
        return ids

    async def ends(self, cursors: Collection[Cursor]) -> dict[Cursor, int] | None:
        with suppress(KafkaException):
            return await self._run(self._ends, cursors)
        self._troubled_at = time.monotonic()
        return None

    def _topic_ids(self, names: list[str]) -> dict[str, str] | None:
        asked = self._admin.describe_topics(TopicCollection(names), request_timeout=_LOOK_TIMEOUT_S)
        try:
            topics = {name: answer.result() for name, answer in asked.items()}
        except KafkaException as error:
            lasting = KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED
            if error.args[0].code() in lasting:
                prepare_topics(self.kafka, self._app, math.inf)
            return None
        partitions = (each for topic in topics.values() for each in topic.partitions)
        lagging = sum(len(each.replicas) - len(each.isr) for each in partitions)
        if lagging > self._lagging_replicas:
            self._troubled_at = time.monotonic()
        self._lagging_replicas = lagging
        return {name: str(topic.topic_id) for name, topic in topics.items()}

    def _ends(self, cursors: Collection[Cursor]) -> dict[Cursor, int]:
        self._admin.poll(0)
        if not cursors:
            # A worker with no partitions yet should also know whether every leader answers.
            topic = self.kafka.topic(self._app.questions.topic)
            self._offsets([Cursor(topic, number, 0) for number in range(self.partitions)], _LATEST)
            return {}
        firsts, ends = self._offsets(cursors, _EARLIEST), self._offsets(cursors, _LATEST)
        return {cursor: end if end > firsts[cursor] else 0 for cursor, end in ends.items()}

    def _offsets(self, cursors: Collection[Cursor], which: OffsetSpec) -> dict[Cursor, int]:
        places = {cursor: TopicPartition(cursor.topic, cursor.partition) for cursor in cursors}
        asked = self._admin.list_offsets(
            dict.fromkeys(places.values(), which),
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=_LOOK_TIMEOUT_S,
        )
        return {cursor: asked[at].result().offset for cursor, at in places.items()}

    def _reader(self) -> Reader:
        return Reader(self.kafka, group=self._group)

    async def _run(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
