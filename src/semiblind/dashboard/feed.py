"""Reads `metrics` and `dead-letters` into the board. It joins no group and writes nothing."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import NoReturn

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from semiblind.contracts.topics import DEAD_LETTERS, METRICS
from semiblind.dashboard.board import Board
from semiblind.kafka.connection import client_config, connect, is_forbidden, lacking
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

BACKLOG = 36_000
"""Records. Ten minutes' metrics of about 50 scopes, and a few seconds' work."""

_BATCH = 1000
_ROUND_S = 1.0
_RELIST_S = 30.0
_TIMEOUT_S = 5
_REMEMBERED_ENDS = 600


class Cursor:
    """Our place in a partition. It outlives a connection, so that nothing is read twice."""

    def __init__(self) -> None:
        self.next = self.end = 0
        self._written_after = 0.0
        self._ends: deque[tuple[int, float]] = deque(maxlen=_REMEMBERED_ENDS)

    def note_end(self, end: int, asked_at: float, backlog: int) -> bool:
        """Take in the partition's end. True if the place has moved, to leave only the backlog."""
        place = self.next
        if end < self.next:
            # The topic was made anew.
            self._ends.clear()
            place, self._written_after = 0, 0.0
        place = max(place, end - backlog)
        self._ends.append((end, asked_at))
        moved, self.next, self.end = place != self.next, place, end
        return moved

    def take(self, offset: int) -> float:
        """Pass a record. Gives the latest time at which it was known not to exist yet."""
        self.next = offset + 1
        while self._ends and self._ends[0][0] <= offset:
            self._written_after = self._ends.popleft()[1]
        return self._written_after


class _Feed:
    def __init__(self, kafka: KafkaSettings, board: Board) -> None:
        self._board = board
        self._metrics, self._letters = kafka.topic(METRICS), kafka.topic(DEAD_LETTERS)
        self._sinks: dict[str | None, Callable[[bytes | None, float, float], None]] = {
            self._metrics: board.add_metric,
            self._letters: board.add_dead_letter,
        }
        self._cursors: dict[tuple[str | None, int | None], Cursor] = {}

    def follow(self, admin: AdminClient, consumer: Consumer) -> NoReturn:
        counts: dict[str, int] = {}
        relist_at, unassigned = 0.0, True
        while True:
            if time.monotonic() >= relist_at or not all(counts.values()):
                before, counts = counts, self._partition_counts(admin)
                relist_at, unassigned = time.monotonic() + _RELIST_S, counts != before
            places = [(topic, number) for topic in counts for number in range(counts[topic])]
            if places and (self._look_up_ends(admin, places, counts) or unassigned):
                consumer.assign([TopicPartition(*at, self._cursors[at].next) for at in places])
                unassigned = False
            admin.poll(0)
            flowing = self._read(consumer)
            board, cursors = self._board, self._cursors
            board.letters.written = sum(cursors[p].end for p in places if p[0] == self._letters)
            unread = sum(cursors[p].end - cursors[p].next for p in places if p[0] == self._metrics)
            if not counts[self._metrics]:
                board.problem = f"There is no topic {self._metrics} yet, or none that we may read."
            # Expired records stay unread, and never come.
            elif unread > _BATCH and flowing:
                board.problem = "Catching up with the metrics topic."
            else:
                board.problem = None

    def _partition_counts(self, admin: AdminClient) -> dict[str, int]:
        # Asking for one topic by name could create it.
        listed = admin.list_topics(timeout=_TIMEOUT_S).topics
        topics = self._metrics, self._letters
        return {topic: len(listed[topic].partitions) if topic in listed else 0 for topic in topics}

    def _look_up_ends(
        self, admin: AdminClient, places: list[tuple[str, int]], counts: dict[str, int]
    ) -> bool:
        """True if a cursor has moved."""
        asked_at, latest = time.time(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
        asked = {TopicPartition(*place): latest for place in places}
        found = admin.list_offsets(asked, request_timeout=_TIMEOUT_S)
        ends = {(place.topic, place.partition): end.result().offset for place, end in found.items()}
        moved = False
        for place, end in ends.items():
            # Metrics are spread over the partitions, but a flood of letters may all go to one.
            backlog = BACKLOG // counts[place[0]] if place[0] == self._metrics else BACKLOG
            moved |= self._cursors.setdefault(place, Cursor()).note_end(end, asked_at, backlog)
        return moved

    def _read(self, consumer: Consumer) -> bool:
        """For one round. True if records came as fast as they were read."""
        round_end, flowing = time.monotonic() + _ROUND_S, False
        while time.monotonic() < round_end:
            messages = consumer.consume(_BATCH, _ROUND_S / 4)
            flowing |= len(messages) == _BATCH
            now = time.time()
            for message in messages:
                topic, offset = message.topic(), message.offset()
                error = message.error()
                # The client looks for its group's coordinator, which it never uses.
                if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    continue
                if error or offset is None:
                    raise KafkaException(error)
                after = self._cursors[topic, message.partition()].take(offset)
                self._sinks[topic](message.value(), now, after)
        return flowing


def feed(kafka: KafkaSettings, board: Board) -> NoReturn:
    """Keep the board current, through every outage. UserError if Kafka refuses the login."""
    board.problem = f"Waiting for Kafka at {kafka.bootstrap_servers}."
    reading = _Feed(kafka, board)
    config = client_config(kafka) | {
        "group.id": kafka.topic("dashboard"),
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 100,
        "queued.max.messages.kbytes": 8192,
    }
    rights = f"Read on topics {kafka.topic(METRICS)} and {kafka.topic(DEAD_LETTERS)}"
    failures = 0
    while True:
        admin, _ = connect(kafka, patience_s=math.inf)
        try:
            with closing(Consumer(config)) as consumer:
                reading.follow(admin, consumer)
        except KafkaException as error:
            cause = error.args[0]
            why = lacking(rights) if is_forbidden(cause) else cause.str()
            problem = f"Cannot read from Kafka at {kafka.bootstrap_servers}: {why}."
            failures = failures + 1 if problem == board.problem else 1
            # A partition that is new, or changes its leader, fails once.
            if failures == 2:
                log.warning("%s Trying again.", problem)
            board.problem = problem
            time.sleep(_ROUND_S)
