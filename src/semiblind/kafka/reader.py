"""Reads topics outside any consumer group, so that looking changes nothing."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Self, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import ClusterMetadata

from semiblind.errors import UserError
from semiblind.kafka.connection import (
    REQUEST_TIMEOUT_S,
    Patience,
    client_config,
    is_forbidden,
    refusal,
)
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import home_partition, is_embedded

log = logging.getLogger(__name__)

T = TypeVar("T")

_BATCH = 4000
_TIMEOUT_S = 20
_CLOSE_S = 2
# librdkafka looks for the group's coordinator even where it will never need it.
_HARMLESS = {KafkaError.GROUP_AUTHORIZATION_FAILED}


class ReadError(UserError):
    """Kafka stopped answering. Another try may succeed."""


def consumer_config(kafka: KafkaSettings, group: str, fetch_wait_ms: int) -> dict[str, object]:
    """For a consumer that is given its partitions and offsets, and commits nothing."""
    return client_config(kafka) | {
        "group.id": group,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": fetch_wait_ms,
        "fetch.queue.backoff.ms": 10,
        "fetch.error.backoff.ms": 100,
        # These bound the memory that a backlog takes.
        "queued.max.messages.kbytes": 16_384,
        "fetch.max.bytes": 8 * 2**20,
    }


def usable(messages: list[Message]) -> list[Message]:
    """Without the errors among them. UserError for one that no retry will mend."""
    if not any(map(Message.error, messages)):
        return messages
    for message in messages:
        error, topic = message.error(), message.topic() or "its topics"
        if error is None or error.code() in _HARMLESS:
            continue
        if error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise UserError(refusal(error, "read", topic))
        log.warning("reading %s: %s", topic, error.str())
    return [message for message in messages if message.error() is None]


class Reader:
    """A context manager. Topic names are full names, and only committed records are read."""

    def __init__(
        self, kafka: KafkaSettings, fetch_wait_ms: int = 10, group: str | None = None
    ) -> None:
        """`group` is only for `committed`: a reader never joins it."""
        self._servers = kafka.bootstrap_servers
        self._patience = Patience(math.inf)
        self._group = group or kafka.topic("reader")
        config = consumer_config(kafka, self._group, fetch_wait_ms)
        self._consumer = Consumer(config | {"error_cb": self._warn_if_down})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A reader has nothing to commit, so it need not wait for a broker that is slow to part.
        closing = threading.Thread(target=self._consumer.close, daemon=True)
        closing.start()
        closing.join(_CLOSE_S)

    def follow(self, topics: Sequence[str], since: float | None = None) -> None:
        """Start at the records written at Unix time `since`; by default, after all present ones."""
        # The end is looked up now, not at the first poll, so that nothing written next is missed.
        places = [(topic, number) for topic in topics for number in self.partitions(topic)]
        self.seek({at: self._offset_at(TopicPartition(*at), since) for at in places})

    def seek(self, starts: Mapping[tuple[str, int], int]) -> None:
        """Read just these topics and partitions, from these offsets."""
        self._consumer.assign([TopicPartition(*at, offset) for at, offset in starts.items()])

    def poll(self, timeout_s: float) -> list[Message]:
        """What has arrived, waiting up to `timeout_s` for the first record only."""
        first = self._consumer.poll(timeout_s)
        if first is None:
            return []
        return usable([first, *self._consumer.consume(_BATCH, 0)])

    def read_all(
        self, topic: str, partitions: Sequence[int] | None = None, since: float = 0
    ) -> Iterator[Message]:
        """What the partitions hold now, from Unix time `since`, each partition in order."""
        for number in self.partitions(topic) if partitions is None else partitions:
            start = self._offset_at(TopicPartition(topic, number), since) if since > 0 else 0
            for messages in self.read_span(topic, number, start):
                yield from messages

    def read_key(self, topic: str, key: str, since: float) -> list[bytes]:
        """A key's values from Unix time `since`, oldest first. The embedded broker gives all."""
        home = home_partition(key, len(self.partitions(topic)))
        records = self.read_all(topic, [home], 0 if is_embedded(self._listing(topic)) else since)
        return [each.value() or b"" for each in records if each.key() == key.encode()]

    def read_span(
        self, topic: str, partition: int, start: int = 0, end: int | None = None
    ) -> Iterator[list[Message]]:
        """A partition's present records from offset `start` until before `end`, in batches."""
        at = TopicPartition(topic, partition)
        low, high = self._watermarks(at)
        start, end = max(start, low), high if end is None else min(end, high)
        if start >= end:
            return
        self.seek({(topic, partition): start})
        deadline = time.monotonic() + _TIMEOUT_S
        while start < end:
            if messages := self.poll(0.02):
                yield [message for message in messages if (message.offset() or 0) < end]
            # The position also passes transaction markers, which are never handed over.
            [reached] = self._consumer.position([at])
            if reached.offset > start:
                start, deadline = reached.offset, time.monotonic() + _TIMEOUT_S
            elif time.monotonic() > deadline:
                raise ReadError(f"Kafka at {self._servers} has stopped sending {topic}")
        self._consumer.unassign()

    def committed(self, topics: Sequence[str], partition: int) -> dict[str, int]:
        """The group's offsets, for the topics that have one."""
        asked = [TopicPartition(topic, partition) for topic in topics]
        found = self._ask(self._group, lambda wait_s: self._consumer.committed(asked, wait_s))
        if failure := next((each.error for each in found if each.error), None):
            raise ReadError(refusal(failure, "read", self._group))
        return {each.topic: each.offset for each in found if each.offset >= 0}

    def partitions(self, topic: str) -> list[int]:
        """Their numbers. UserError if there is no such topic, or the login may not see it."""
        found = self._listing(topic).topics[topic]
        if found.error and is_forbidden(found.error):
            raise UserError(refusal(found.error, "read", topic))
        if not found.partitions:
            raise UserError(f"there is no topic {topic}; is --topic-prefix right?")
        return sorted(found.partitions)

    def _listing(self, topic: str) -> ClusterMetadata:
        listing: ClusterMetadata = self._ask(topic, partial(self._consumer.list_topics, topic))
        return listing

    def _watermarks(self, at: TopicPartition) -> tuple[int, int]:
        return self._ask(at.topic, lambda wait_s: self._consumer.get_watermark_offsets(at, wait_s))

    def _offset_at(self, partition: TopicPartition, since: float | None) -> int:
        low, high = self._watermarks(partition)
        if since is None or low == high:
            return high
        if since <= 0:
            return low
        asked = [TopicPartition(partition.topic, partition.partition, int(since * 1000))]
        [found] = self._ask(partition.topic, partial(self._consumer.offsets_for_times, asked))
        return found.offset if found.offset >= 0 else high

    def _ask(self, name: str, request: Callable[[float], T]) -> T:
        """Tries again, since a partition has no leader for a moment when new or after a failure."""
        deadline = time.monotonic() + _TIMEOUT_S
        while True:
            try:
                return request(REQUEST_TIMEOUT_S)
            except KafkaException as failure:
                error = failure.args[0]
            if is_forbidden(error):
                raise UserError(refusal(error, "read", name))
            if time.monotonic() > deadline:
                raise ReadError(
                    f"Kafka at {self._servers} does not answer for {name}: {error.str()}"
                )
            time.sleep(0.1)

    def _warn_if_down(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._patience.bear(f"Kafka at {self._servers} does not answer")
