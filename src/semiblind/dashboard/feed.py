"""Reads `metrics` and `dead-letters` into the board. It joins no group and writes nothing."""

import logging
import math
import time
from contextlib import closing
from typing import NoReturn

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from semiblind.contracts.topics import DEAD_LETTERS, METRICS
from semiblind.dashboard.board import SHOWN_DEAD_LETTERS, Board
from semiblind.kafka.connection import client_config, connect
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_METRICS_BACKLOG = 36_000
"""Ten minutes of about 50 scopes, and a few seconds' work."""
_BATCH = 1000
_ROUND_S = 1.0
_RELIST_S = 30.0
_TIMEOUT_S = 5


class _Tail:
    """The end of a topic. Where it has fallen too far behind, it skips ahead."""

    def __init__(self, kafka: KafkaSettings, name: str, backlog: int) -> None:
        self.topic = kafka.topic(name)
        self.ends: dict[int, int] = {}
        """By partition, as last looked up."""
        self._backlog = backlog
        self._next: dict[int, int] = {}
        self._history_ends: dict[int, int] = {}
        self._consumer = Consumer(
            client_config(kafka)
            | {
                "group.id": kafka.topic("dashboard"),
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 100,
                "queued.max.messages.kbytes": 8192,
            }
        )

    def close(self) -> None:
        self._consumer.close()

    def catch_up(self, admin: AdminClient, partitions: int) -> None:
        """Look up the partitions' ends, and leave at most the backlog to be read."""
        if not partitions:
            return
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        asked = {TopicPartition(self.topic, n): latest for n in range(partitions)}
        found = admin.list_offsets(asked, request_timeout=_TIMEOUT_S)
        self.ends = {place.partition: end.result().offset for place, end in found.items()}
        behind = max(self._backlog // partitions, SHOWN_DEAD_LETTERS)
        moved = False
        for partition, end in self.ends.items():
            # A position past the end means that the topic was made anew.
            if not end - behind <= self._next.get(partition, math.inf) <= end:
                self._next[partition] = max(end - behind, 0)
                self._history_ends[partition] = end
                moved = True
        if moved:
            self._consumer.assign([TopicPartition(self.topic, *at) for at in self._next.items()])

    def read(self, timeout_s: float) -> list[tuple[Message, bool]]:
        """Records, each with whether it was written while we watched."""
        records = []
        for message in self._consumer.consume(_BATCH, timeout_s):
            partition, offset = message.partition(), message.offset()
            if (error := message.error()) or partition is None or offset is None:
                raise KafkaException(error)
            self._next[partition] = offset + 1
            records.append((message, offset >= self._history_ends[partition]))
        return records


def feed(kafka: KafkaSettings, board: Board) -> NoReturn:
    """Keep the board current, through every outage. UserError if Kafka refuses the login."""
    board.problem = f"Waiting for Kafka at {kafka.bootstrap_servers}."
    while True:
        admin, _ = connect(kafka, patience_s=math.inf)
        try:
            with (
                closing(_Tail(kafka, METRICS, _METRICS_BACKLOG)) as metrics,
                closing(_Tail(kafka, DEAD_LETTERS, SHOWN_DEAD_LETTERS)) as letters,
            ):
                _follow(admin, metrics, letters, board)
        except KafkaException as error:
            problem = f"Cannot read from Kafka at {kafka.bootstrap_servers}: {error.args[0].str()}."
            if problem != board.problem:
                log.warning("%s Trying again.", problem)
            board.problem = problem
            time.sleep(_ROUND_S)


def _follow(admin: AdminClient, metrics: _Tail, letters: _Tail, board: Board) -> NoReturn:
    partitions: dict[_Tail, int] = {}
    relist_at = 0.0
    while True:
        if time.monotonic() >= relist_at or not all(partitions.values()):
            # Asking for one topic by name could create it.
            listed = admin.list_topics(timeout=_TIMEOUT_S).topics
            partitions = {
                tail: len(listed[tail.topic].partitions) if tail.topic in listed else 0
                for tail in (metrics, letters)
            }
            relist_at = time.monotonic() + _RELIST_S
        for tail, count in partitions.items():
            tail.catch_up(admin, count)
        admin.poll(0)
        board.problem = None if partitions[metrics] else f"There is no topic {metrics.topic} yet."

        round_end = time.monotonic() + _ROUND_S
        while time.monotonic() < round_end:
            for message, live in metrics.read(_ROUND_S / 4):
                board.add_metric(message.value(), time.time(), live)
        latest = sorted((message for message, _ in letters.read(0)), key=Message.timestamp)
        values = [message.value() for message in latest[-10 * SHOWN_DEAD_LETTERS :]]
        board.add_dead_letters(values, written=sum(letters.ends.values()))
