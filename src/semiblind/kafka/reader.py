"""Reads topics outside any consumer group, so that looking changes nothing."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from semiblind.errors import UserError
from semiblind.kafka.connection import client_config
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_BATCH = 4000
_TIMEOUT_S = 20


class Reader:
    """A context manager. Topic names are full names, and the topics must exist."""

    def __init__(self, kafka: KafkaSettings, fetch_wait_ms: int = 10) -> None:
        self._servers = kafka.bootstrap_servers
        self._last_warning = 0.0
        self._consumer = Consumer(
            client_config(kafka)
            | {
                "group.id": kafka.topic("reader"),
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": fetch_wait_ms,
                "fetch.queue.backoff.ms": 10,
                "queued.max.messages.kbytes": 16_384,
                "error_cb": self._warn_if_down,
            }
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()

    def follow(self, topics: Sequence[str], since: float | None = None) -> None:
        """Start at the records written at Unix time `since`; by default, after all present ones."""
        # The end is looked up now, not at the first poll, so that nothing written next is missed.
        starts = []
        for partition in self._partitions(topics):
            low, high = self._watermarks(partition)
            partition.offset = (
                high if since is None else self._offset_at(partition, since, low, high)
            )
            starts.append(partition)
        self._consumer.assign(starts)

    def poll(self, timeout_s: float) -> list[Message]:
        """What has arrived, waiting up to `timeout_s` for the first record only."""
        first = self._consumer.poll(timeout_s)
        if first is None:
            return []
        messages = [first, *self._consumer.consume(_BATCH, 0)]
        return [m for m in messages if (error := m.error()) is None or self._refuse(m, error)]

    def read_all(self, topic: str, partitions: Sequence[int] | None = None) -> Iterator[Message]:
        """Every record that the partitions hold now, each partition in order."""
        wanted = [
            partition
            for partition in self._partitions([topic])
            if partitions is None or partition.partition in partitions
        ]
        marks = {partition.partition: self._watermarks(partition) for partition in wanted}
        ends = {number: high for number, (low, high) in marks.items() if high > low}
        self._consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in ends])
        while ends:
            yield from self.poll(0.1)
            for reached in self._consumer.position([TopicPartition(topic, n) for n in ends]):
                if reached.offset >= ends[reached.partition]:
                    del ends[reached.partition]
        self._consumer.unassign()

    def _partitions(self, topics: Sequence[str]) -> list[TopicPartition]:
        listed = self._consumer.list_topics(timeout=_TIMEOUT_S).topics
        if missing := [topic for topic in topics if topic not in listed]:
            raise UserError(f"there is no topic {missing[0]}; is --topic-prefix right?")
        return [TopicPartition(topic, n) for topic in topics for n in listed[topic].partitions]

    def _watermarks(self, partition: TopicPartition) -> tuple[int, int]:
        # A new partition has no leader for a moment.
        deadline = time.monotonic() + _TIMEOUT_S
        while True:
            try:
                return self._consumer.get_watermark_offsets(partition, timeout=_TIMEOUT_S)
            except KafkaException:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def _offset_at(self, partition: TopicPartition, since: float, low: int, high: int) -> int:
        if since <= 0 or low == high:
            return low
        asked = TopicPartition(partition.topic, partition.partition, int(since * 1000))
        [found] = self._consumer.offsets_for_times([asked], timeout=_TIMEOUT_S)
        return found.offset if found.offset >= 0 else high

    def _refuse(self, message: Message, error: KafkaError) -> bool:
        if error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise UserError(f"cannot read {message.topic()}: {error.str()}")
        log.warning("reading %s: %s", message.topic(), error.str())
        return False

    def _warn_if_down(self, error: KafkaError) -> None:
        now = time.monotonic()
        if error.code() == KafkaError._ALL_BROKERS_DOWN and now - self._last_warning > 10:
            self._last_warning = now
            log.warning("Kafka at %s does not answer; waiting for it", self._servers)
