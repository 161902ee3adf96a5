"""Fetches input at the offsets that the worker's own state gives."""

import threading
import time
from collections.abc import Collection
from itertools import groupby

from confluent_kafka import Consumer, Message, TopicPartition

from semiblind.kafka.reader import consumer_config, usable
from semiblind.kafka.settings import KafkaSettings
from semiblind.stream_apps.runtime.cursor import Cursor, Lot

_WAIT_S = 0.1
_BACKLOG_RECORDS = 1000
"""So many at once mean that more are waiting, and that a larger batch will delay nobody."""
_GATHER_S = 0.02
_GATHER_BYTES = 48 * 2**20


class Inputs:
    """A consumer outside the group, so that a rebalance does not touch it. For one thread."""

    def __init__(self, kafka: KafkaSettings, group: str, fetch_wait_ms: int) -> None:
        self.is_suspect = False
        """Any thread may set this, to have the consumer replaced."""
        self._config = consumer_config(kafka, group, fetch_wait_ms)
        self._consumer = Consumer(self._config)
        self._wanted: Collection[Cursor] = ()
        self._cursors: dict[tuple[str | None, int | None], Cursor] = {}
        self._looked_at = 0.0

    def fetch(self, cursors: Collection[Cursor], most: int) -> list[Lot]:
        """See `Broker.fetch`."""
        if self.is_suspect:
            threading.Thread(target=self._consumer.close).start()
            self._consumer, self._wanted, self._cursors = Consumer(self._config), (), {}
            self.is_suspect = False
        if cursors is not self._wanted:
            self._assign(cursors)
        elif time.monotonic() - self._looked_at > 0.5:
            self._note_positions()
        lots: dict[Cursor, list[Message]] = {}
        for topic, of_topic in groupby(usable(self._gather(most)), Message.topic):
            for partition, records in groupby(of_topic, Message.partition):
                if cursor := self._cursors.get((topic, partition)):
                    lots.setdefault(cursor, []).extend(records)
        return list(map(Lot._make, lots.items()))

    def _gather(self, most: int) -> list[Message]:
        first = self._consumer.poll(_WAIT_S)
        if first is None:
            return []
        messages = [first, *self._consumer.consume(_BACKLOG_RECORDS, 0)]
        if len(messages) > _BACKLOG_RECORDS:
            size = 0
            while len(messages) < most and size < _GATHER_BYTES:
                if not (more := self._consumer.consume(_BACKLOG_RECORDS, _GATHER_S)):
                    break
                messages += more
                size += sum(map(len, more))
                if len(more) < _BACKLOG_RECORDS:
                    break
        return messages

    def _assign(self, cursors: Collection[Cursor]) -> None:
        held, wanted = set(self._cursors.values()), set(cursors)
        if gone := held - wanted:
            self._consumer.incremental_unassign(
                [TopicPartition(c.topic, c.partition) for c in gone]
            )
        if new := wanted - held:
            starts = [TopicPartition(c.topic, c.partition, c.offset) for c in new]
            self._consumer.incremental_assign(starts)
        self._wanted, self._cursors = cursors, {(c.topic, c.partition): c for c in cursors}

    def _note_positions(self) -> None:
        self._looked_at = time.monotonic()
        places = [TopicPartition(c.topic, c.partition) for c in self._cursors.values()]
        for at in self._consumer.position(places):
            self._cursors[at.topic, at.partition].passed = at.offset
