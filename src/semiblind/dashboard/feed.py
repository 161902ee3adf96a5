"""Reads `metrics` and `dead-letters` into the board. It joins no group and writes nothing."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NoReturn

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from semiblind.apps import APPS
from semiblind.contracts.topics import DEAD_LETTERS, METRICS
from semiblind.dashboard.board import Board
from semiblind.kafka.connection import connect, is_forbidden, lacking
from semiblind.kafka.reader import Reader, consumer_config
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

BACKLOG = 36_000
"""Records. Ten minutes' metrics of about 50 scopes, and a few seconds' work."""

_BATCH = 1000
_ROUND_S = 1.0
_RELIST_S = 10.0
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
        self._sinks: dict[str, Callable[[bytes | None, float, float], None]] = {
            self._metrics: board.add_metric,
            self._letters: board.add_dead_letter,
        }
        self._watched = {
            name: [
                kafka.topic(each.topic) for each in (app.contract.questions, app.contract.answers)
            ]
            for name, app in APPS.items()
        }
        """Topics whose ends are looked up, and whose records are not read."""
        self._cursors: dict[tuple[str | None, int | None], Cursor] = {}

    def follow(self, admin: AdminClient, consumer: Consumer) -> NoReturn:
        counts: dict[str, int] = {}
        relist_at, unassigned = 0.0, True
        while True:
            if time.monotonic() >= relist_at or not all(counts[topic] for topic in self._sinks):
                before, counts = counts, self._partition_counts(admin)
                relist_at, unassigned = time.monotonic() + _RELIST_S, counts != before
            places = [(topic, number) for topic in self._sinks for number in range(counts[topic])]
            asked_at, ends = time.time(), _ends(admin, counts)
            self._note_flows(ends, asked_at)
            self._board.read_at = time.time()
            if places and (self._move_cursors(ends, asked_at) or unassigned):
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
        topics = chain(self._sinks, *self._watched.values())
        return {topic: len(listed[topic].partitions) if topic in listed else 0 for topic in topics}

    def _note_flows(self, ends: dict[str, list[int]], asked_at: float) -> None:
        for app, (questions, answers) in self._watched.items():
            if ends[questions] and ends[answers]:
                self._board.add_ends(app, sum(ends[questions]), sum(ends[answers]), asked_at)

    def _move_cursors(self, ends: dict[str, list[int]], asked_at: float) -> bool:
        """True if one has moved."""
        moved = False
        for topic in self._sinks:
            for number, end in enumerate(ends[topic]):
                # Metrics are spread over the partitions, but a flood of letters may all go to one.
                backlog = BACKLOG // len(ends[topic]) if topic == self._metrics else BACKLOG
                cursor = self._cursors.setdefault((topic, number), Cursor())
                moved |= cursor.note_end(end, asked_at, backlog)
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
                if error or topic is None or offset is None:
                    raise KafkaException(error)
                after = self._cursors[topic, message.partition()].take(offset)
                self._sinks[topic](message.value(), now, after)
        return flowing


def _ends(admin: AdminClient, counts: dict[str, int]) -> dict[str, list[int]]:
    """The end offset of each partition, by topic."""
    places = {topic: [TopicPartition(topic, n) for n in range(counts[topic])] for topic in counts}
    latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
    asked = dict.fromkeys(chain(*places.values()), latest)
    found = admin.list_offsets(asked, request_timeout=_TIMEOUT_S) if asked else {}
    ends = {topic: [found[place].result().offset for place in places[topic]] for topic in places}
    # A request that a frozen broker lets time out raises nothing, and gives a negative offset.
    if any(end < 0 for end in chain(*ends.values())):
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "a broker does not answer"))
    return ends


def _all_letters(kafka: KafkaSettings) -> Iterator[bytes | None]:
    with Reader(kafka) as reader:
        for message in reader.read_all(kafka.topic(DEAD_LETTERS)):
            yield message.value()


def feed(kafka: KafkaSettings, board: Board) -> NoReturn:
    """Keep the board current, through every outage. UserError if Kafka refuses the login."""
    board.problem = f"Waiting for Kafka at {kafka.bootstrap_servers}."
    board.letters.read_topic = partial(_all_letters, kafka)
    reading = _Feed(kafka, board)
    config = consumer_config(kafka, kafka.topic("dashboard"), fetch_wait_ms=100)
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
