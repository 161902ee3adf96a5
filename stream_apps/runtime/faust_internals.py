"""Faust, changed so that one event is one whole fetch and only the worker commits.

Faust as it comes costs 90 microseconds an event, and commits input whose handling failed. Every
private name of Faust and aiokafka that we rely on is in this module.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.errors import CommitFailedError, ConsumerStoppedError
from faust.transport.drivers.aiokafka import Consumer
from faust.types import TP, Message
from mode import Service

from semiblind.kafka.connection import aiokafka_config
from semiblind.kafka.settings import KafkaSettings

_MAX_FETCH_RECORDS = 4000


class Record(Protocol):
    """What the runtime reads of a consumed record."""

    offset: int
    timestamp: int
    """Unix milliseconds."""
    value: bytes | None


class Fetch(NamedTuple):
    """Records by topic and partition, and the group's generation in which they were read."""

    generation: int
    records: Mapping[tuple[str, int], Sequence[Record]]


class Handler(Protocol):
    """The worker, as its consumer group sees it."""

    def assign(self, partitions: Sequence[int], generation: int) -> None:
        """Must return at once: no heartbeat is sent until it has."""

    async def revoke(self) -> None:
        """All partitions are about to go. The rebalance waits for this."""

    async def handle(self, fetch: Fetch) -> None:
        """The next fetch comes only after this returns."""

    def fail(self, error: BaseException) -> None:
        """Something raised. Nothing more may be committed."""


class Group:
    """This worker's membership of its app's consumer group."""

    def __init__(
        self, kafka: KafkaSettings, name: str, topics: Sequence[str], fetch_wait_ms: int
    ) -> None:
        self.name = name
        self.topics = topics
        self.polls = 0
        """Grows at least each second while fetches are being handled."""
        self.generation: int | None = None
        self.client = AIOKafkaConsumer(
            **aiokafka_config(kafka),
            group_id=name,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            # Range gives partition n of every topic to the same worker.
            partition_assignment_strategy=[RangePartitionAssignor],
            # The least that brokers allow by default. It is how long a dead worker is waited for.
            session_timeout_ms=6000,
            heartbeat_interval_ms=1000,
            rebalance_timeout_ms=30_000,
            fetch_max_wait_ms=fetch_wait_ms,
            # This bounds the memory that a backlog takes.
            fetch_max_bytes=4 * 2**20,
        )

    async def run(self, handler: Handler) -> None:
        """Feed the handler through a Faust agent. Returns only by raising."""
        app = _App(self, handler)
        topic = app.topic(*self.topics, schema=_PassThrough(), acks=False)

        @app.agent(topic, name="answer")
        async def answer(fetches: faust.StreamT[Fetch]) -> None:
            async for fetch in fetches:
                try:
                    await handler.handle(fetch)
                except Exception as error:
                    # Faust would restart the agent, and go on after the fetch that failed.
                    handler.fail(error)
                else:
                    app.fetch_wanted.set()

        fetcher.PartitionRecords = _PlainRecords
        await self.client.start()
        await app.start()
        await app.wait_until_stopped()
        raise RuntimeError("Faust has stopped") from app.crash_reason

    async def commit(self, offsets: Mapping[tuple[str, int], int]) -> bool:
        """False if the group has gone on without this worker. Waits while Kafka is away."""
        # An expelled member commits as a stranger, which a broker accepts if the group is empty.
        if self.current_generation() != self.generation:
            return False
        try:
            await self.client.commit({TopicPartition(*at): n for at, n in offsets.items()})
        except CommitFailedError:
            return False
        return True

    async def still_owns(self, partition: int) -> bool:
        """Ask the broker, by committing again what is already committed."""
        at = TopicPartition(self.topics[0], partition)
        return await self.commit({at: await self.client.committed(at) or 0})

    async def leave(self) -> None:
        """Let the others take over now, not after the session times out."""
        await self.client.stop()

    def current_generation(self) -> int:
        """Rises with every rebalance."""
        return int(self.client._coordinator.generation)


class _PlainRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    """Hands on each record as it was decoded. aiokafka would copy it into a dataclass."""

    def _consumer_record(self, tp: TopicPartition, record: Record) -> Record:
        return record


class _PassThrough(faust.Schema):  # type: ignore[type-arg]
    def loads_key(self, app: Any, message: Message, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _App(faust.App):
    logger = logging.getLogger("faust")

    def __init__(self, group: Group, handler: Handler) -> None:
        super().__init__(
            group.name,
            broker="kafka://",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0.001,
        )
        self.boot_strategy = self.BootStrategy(self, enable_kafka_producer=False)
        self.group, self.handler = group, handler
        self.fetch_wanted = asyncio.Event()

    def _create_directories(self) -> None:
        """There are no tables to keep on disk."""

    async def _producer_flush(self, logger: Any) -> None:
        """Faust's producer is never started."""

    def _new_consumer(self) -> Consumer:
        return _FetchConsumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            loop=self.loop,
            beacon=self.beacon,
        )


class _FetchConsumer(Consumer):
    """Runs on the worker's own event loop, so a worker that is stuck also stops its heartbeat."""

    logger = logging.getLogger("faust")
    app: _App

    def _new_consumer_thread(self) -> Any:
        return Service(loop=self.loop, beacon=self.beacon)

    async def subscribe(self, topics: Iterable[str]) -> None:
        self.app.group.client.subscribe(list(topics), listener=_Listener(self))

    def assignment(self) -> set[TP]:
        return {TP(*at) for at in self.app.group.client.assignment()}

    async def perform_seek(self) -> None:
        """aiokafka has already gone back to the committed offsets."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """The worker watches its own progress."""

    def close(self) -> None:
        """`Group.leave` closes the client."""

    async def _drain_messages(self, _: Any) -> None:
        # Faust's version drops what it fetched during a rebalance. This one holds it back.
        app, group = self.app, self.app.group
        while True:
            await app.fetch_wanted.wait()
            try:
                records = await group.client.getmany(
                    timeout_ms=1000, max_records=_MAX_FETCH_RECORDS
                )
            except ConsumerStoppedError:
                return
            group.polls += 1
            if not records:
                continue
            if group.generation is None:
                raise RuntimeError("aiokafka returned records during a rebalance")
            fetch: Any = Fetch(group.generation, records)
            await self.can_resume_flow.wait()
            if fetch.generation == group.generation:
                app.fetch_wanted.clear()
                topic, partition = next(iter(records))
                event = Message(topic, partition, 0, 0.0, 0, None, None, value=fetch, checksum=None)
                event.generation_id = fetch.generation
                await self.callback(event)


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """aiokafka only logs what a listener raises, so errors go to the handler instead."""

    def __init__(self, consumer: _FetchConsumer) -> None:
        self._consumer, self._app = consumer, consumer.app

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        await self._guarded(self._revoke, {TP(*at) for at in revoked})

    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        await self._guarded(self._assign, {TP(*at) for at in assigned})

    async def _revoke(self, revoked: set[TP]) -> None:
        self._app.on_rebalance_start()
        self._consumer.stop_flow()
        await self._app.handler.revoke()
        self._app.group.generation = None
        await self._consumer.on_partitions_revoked(revoked)

    async def _assign(self, assigned: set[TP]) -> None:
        app = self._app
        app.consumer_generation_id = app.group.generation = app.group.current_generation()
        app.handler.assign(sorted({at.partition for at in assigned}), app.group.generation)
        app.fetch_wanted.set()
        await self._consumer.on_partitions_assigned(assigned, app.group.generation)

    async def _guarded(self, step: Callable[[set[TP]], Awaitable[None]], tps: set[TP]) -> None:
        try:
            await step(tps)
        except Exception as error:
            self._app.handler.fail(error)
