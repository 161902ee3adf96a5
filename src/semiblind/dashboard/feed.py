"""Reads `metrics` and `dead-letters` into the board. It joins no group and writes nothing."""

import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from functools import partial
from typing import NoReturn

from confluent_kafka import KafkaException, Message
from confluent_kafka.admin import AdminClient

from semiblind.apps import CONTRACTS
from semiblind.contracts.topics import DEAD_LETTERS, METRICS, Contract
from semiblind.dashboard.board import Board
from semiblind.errors import UserError
from semiblind.kafka.connection import REQUEST_TIMEOUT_S, Patience, connect
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topic_admin import list_offsets

Place = tuple[str, int]
"""A topic and a partition."""

BACKLOG = 36_000
"""Records. Ten minutes' metrics of about 50 scopes, and a few seconds' work."""

_NOTABLE_RECORDS = 1000
_ROUND_S = 1.0
_RELIST_S = 10.0
_REMEMBERED_ENDS = 600


class Cursor:
    """Our place in a partition. It outlives a connection, so that nothing is read twice."""

    def __init__(self) -> None:
        self.next = 0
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
        moved, self.next = place != self.next, place
        return moved

    def take(self, offset: int) -> float:
        """Pass a record. Gives the latest time at which it was known not to exist yet."""
        self.next = offset + 1
        while self._ends and self._ends[0][0] <= offset:
            self._written_after = self._ends.popleft()[1]
        return self._written_after


class _Feed:
    def __init__(self, kafka: KafkaSettings, board: Board) -> None:
        self._kafka, self._board = kafka, board
        self._metrics, self._letters = kafka.topic(METRICS), kafka.topic(DEAD_LETTERS)
        self._sinks = {self._metrics: board.add_metric, self._letters: board.add_dead_letter}
        self._cursors: dict[Place, Cursor] = defaultdict(Cursor)

    def follow(self, admin: AdminClient, reader: Reader) -> NoReturn:
        board, places, relist_at = self._board, list[Place](), 0.0
        while True:
            before = places
            if time.monotonic() >= relist_at or self._sinks.keys() - dict(places):
                places, relist_at = self._places(admin), time.monotonic() + _RELIST_S
            asked_at, ends = time.time(), list_offsets(admin, places)
            board.read_at, partitions = time.time(), Counter(topic for topic, _ in places)
            self._note_totals(ends, asked_at)
            cursors = {at: self._cursors[at] for at in places if at[0] in self._sinks}
            moved = places != before
            for at, cursor in cursors.items():
                # Metrics are spread over the partitions, but a flood of letters may all go to one.
                backlog = BACKLOG // partitions[at[0]] if at[0] == self._metrics else BACKLOG
                moved |= cursor.note_end(ends[at], asked_at, backlog)
            if moved:
                reader.seek({at: cursor.next for at, cursor in cursors.items()})
            count = self._read(reader)
            unread = sum(ends[at] - c.next for at, c in cursors.items() if at[0] == self._metrics)
            if not partitions[self._metrics]:
                board.problem = f"There is no topic {self._metrics} yet, or none that we may read."
            # Expired records stay unread, and never come.
            elif min(unread, count) > _NOTABLE_RECORDS:
                board.problem = "Catching up with the metrics topic."
            else:
                board.problem = None

    def _places(self, admin: AdminClient) -> list[Place]:
        """Of the topics that are read, and of those whose length tells of an app's traffic."""
        # Asking for one topic by name could create it.
        listed = admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics
        topics = [*self._sinks, *(topic for app in CONTRACTS for topic in self._public(app))]
        return [(t, n) for t in topics if t in listed for n in range(len(listed[t].partitions))]

    def _public(self, app: Contract) -> tuple[str, str]:
        return self._kafka.topic(app.questions.topic), self._kafka.topic(app.answers.topic)

    def _note_totals(self, ends: dict[Place, int], asked_at: float) -> None:
        totals = Counter[str]()
        for (topic, _), end in ends.items():
            totals[topic] += end
        self._board.letters.written = totals[self._letters]
        for app in CONTRACTS:
            questions, answers = self._public(app)
            if questions in totals and answers in totals:
                self._board.add_ends(app.name, totals[questions], totals[answers], asked_at)

    def _read(self, reader: Reader) -> int:
        """For one round. Counts the records."""
        round_end, count = time.monotonic() + _ROUND_S, 0
        while time.monotonic() < round_end:
            for message in reader.poll(_ROUND_S / 4):
                topic, count = message.topic() or "", count + 1
                after = self._cursors[topic, message.partition() or 0].take(message.offset() or 0)
                self._sinks[topic](message.value(), time.time(), after)
        return count


def _all_letters(kafka: KafkaSettings) -> Iterator[bytes | None]:
    with Reader(kafka) as reader:
        yield from map(Message.value, reader.read_all(kafka.topic(DEAD_LETTERS)))


def feed(kafka: KafkaSettings, board: Board) -> NoReturn:
    """Keep the board current, through every outage. UserError if Kafka refuses the login."""
    board.problem = f"Waiting for Kafka at {kafka.bootstrap_servers}."
    board.letters.read_topic = partial(_all_letters, kafka)
    reading, patience = _Feed(kafka, board), Patience(math.inf)
    while True:
        admin, _ = connect(kafka, patience_s=math.inf)
        try:
            with Reader(kafka, fetch_wait_ms=100) as reader:
                reading.follow(admin, reader)
        except (KafkaException, UserError) as error:
            why = error if isinstance(error, UserError) else error.args[0].str()
            problem = f"Cannot read from Kafka at {kafka.bootstrap_servers}: {why}"
            # A partition that is new, or changes its leader, fails once.
            if board.problem == f"{problem}.":
                patience.bear(problem)
            board.problem = f"{problem}."
            time.sleep(_ROUND_S)
