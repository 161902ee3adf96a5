"""All that a worker needs of Kafka: an app's topics and its consumer group."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, Message, TopicCollection
from confluent_kafka.admin import AdminClient

from semiblind.contracts.topics import METRICS, Contract
from semiblind.errors import UserError
from semiblind.kafka.connection import Patience, client_config
from semiblind.kafka.reader import Reader, ReadError
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topic_admin import EARLIEST, LOOK_TIMEOUT_S, list_offsets
from semiblind.kafka.topics import REPARTITIONING, prepare_topics, worker_rights
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.runtime.cursor import Cursor, End, Lot
from semiblind.stream_apps.runtime.kafka.claim import Claim
from semiblind.stream_apps.runtime.kafka.inputs import Inputs
from semiblind.stream_apps.runtime.kafka.membership import Membership
from semiblind.stream_apps.runtime.ownership import Ownership

log = logging.getLogger(__name__)

T = TypeVar("T")

_TROUBLE_LASTS_S = 20
_GRACE_S = 4
_LASTING = KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED


class Broker:
    """Making one prepares the topics. Methods take full names, and wait while Kafka is away."""

    def __init__(self, kafka: KafkaSettings, app: Contract) -> None:
        found = prepare_topics(kafka, app, math.inf)
        self.kafka, self.partitions = kafka, found.partitions
        self._app, self._group, self._embedded = app, kafka.topic(app.name), found.embedded
        self._admin = AdminClient(client_config(kafka))
        self._inputs = Inputs(kafka, self._group, found.fetch_wait_ms)
        self._membership = Membership(kafka, self._group, kafka.topic(app.questions.topic))
        self._fetching = ThreadPoolExecutor(1)
        # Every partition may be waiting for Kafka at once. Threads are made only as needed.
        self._threads = ThreadPoolExecutor(2 * found.partitions + 8)
        self._reading = asyncio.Semaphore(8)
        self._troubled_at, self._lagging_replicas = -math.inf, 0
        self._without_metrics = Patience(math.inf)

    def output(self) -> Writer:
        """A new one, outside transactions so that no reader waits for a commit."""
        return Writer(self.kafka)

    async def belong(self, ownership: Ownership) -> None:
        """Join the group, and stay in it until `leave`. UserError if the group refuses."""
        await self._run(self._membership.run, ownership, asyncio.get_running_loop())

    def leave(self) -> None:
        """Let the others take over now, not after the session times out."""
        self._membership.leave()

    async def claim(self, partition: int) -> Claim:
        """Fence the partition's earlier owners, and settle what they were committing."""
        if time.monotonic() - max(self._troubled_at, self._membership.lost_at) < _TROUBLE_LASTS_S:
            # The group may have moved the partition without asking its owner, who must save.
            await asyncio.sleep(_GRACE_S)
        return await self._run(Claim, self.kafka, self._app, partition)

    def tell_group(self, partition: int, offsets: Mapping[str, int]) -> None:
        """Commit these when the group will have them, for the tools that show its lag."""
        self._membership.offsets[partition] = offsets

    async def committed(self, partition: int) -> dict[str, int]:
        """The group's offsets, for the input topics that have one."""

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
        """The committed records that are there now, in batches."""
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
        """New input, or none after a moment. The last fetch must have been handled."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._fetching, self._inputs.fetch, cursors, most)

    def reconnect(self) -> None:
        """Make the next fetch start afresh from the cursors."""
        self._inputs.is_suspect = True

    async def topic_ids(self) -> dict[str, str]:
        """Of the inputs and stores. Makes missing topics; UserError if partitions were added."""
        names = list(map(self.kafka.topic, (*self._app.inputs, *self._app.stores)))
        if self._embedded:
            return dict.fromkeys(names, "")
        patience = Patience(math.inf, quiet_s=10)
        while (ids := await self._run(self._topic_ids, names)) is None:
            patience.bear(f"Kafka at {self.kafka.bootstrap_servers} does not describe its topics")
            await asyncio.sleep(0.2)
        return ids

    async def ends(self, cursors: Collection[Cursor]) -> dict[Cursor, End] | None:
        """An empty partition ends at 0. None, with no wait, if Kafka does not answer soon."""
        with suppress(KafkaException):
            return await self._run(self._ends, cursors)
        self._troubled_at = time.monotonic()
        return None

    def _topic_ids(self, names: list[str]) -> dict[str, str] | None:
        written = [*map(self.kafka.topic, worker_rights(self._app))]
        asked = self._admin.describe_topics(
            TopicCollection(written), request_timeout=LOOK_TIMEOUT_S
        )
        errors = {name: error.args[0] for name in asked if (error := asked[name].exception())}
        topics = {name: asked[name].result() for name in names if name not in errors}
        missing = {name for name, error in errors.items() if error.code() in _LASTING}
        if missing or any(len(each.partitions) != self.partitions for each in topics.values()):
            self._prepare_again(missing)
        if len(topics) < len(names):
            return None
        partitions = (each for topic in topics.values() for each in topic.partitions)
        lagging = sum(len(each.replicas) - len(each.isr) for each in partitions)
        if lagging > self._lagging_replicas:
            self._troubled_at = time.monotonic()
        self._lagging_replicas = lagging
        return {name: str(topic.topic_id) for name, topic in topics.items()}

    def _prepare_again(self, missing: set[str]) -> None:
        """It refuses what a new worker would refuse, except that answers need no metrics."""
        try:
            partitions = prepare_topics(self.kafka, self._app, math.inf).partitions
        except UserError as error:
            if missing != {self.kafka.topic(METRICS)}:
                raise
            self._without_metrics.bear(str(error), "No metrics are published meanwhile.")
        else:
            if partitions != self.partitions:
                raise UserError(
                    f"the topics of {self._app.name} had {self.partitions} partitions and now have "
                    f"{partitions}, so saved scopes would be forgotten. {REPARTITIONING}"
                )

    def _ends(self, cursors: Collection[Cursor]) -> dict[Cursor, End]:
        admin, places = self._admin, {(c.topic, c.partition): c for c in cursors}
        if not cursors:
            # A worker with no partitions yet should also know whether every leader answers.
            topic = self.kafka.topic(self._app.questions.topic)
            list_offsets(admin, [(topic, number) for number in range(self.partitions)])
            return {}
        asked_at, firsts = time.monotonic(), list_offsets(admin, places, EARLIEST)
        readable = list_offsets(admin, places, level=IsolationLevel.READ_COMMITTED)
        return {
            places[at]: End(asked_at, end if end > firsts[at] else 0, readable[at])
            for at, end in list_offsets(admin, places).items()
        }

    def _reader(self) -> Reader:
        return Reader(self.kafka, group=self._group)

    async def _run(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
