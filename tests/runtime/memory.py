"""Kafka in memory, in place of the worker's `Broker`."""

import asyncio
import json
import time
from collections import defaultdict
from itertools import count

from confluent_kafka import Message

from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import home_partition
from semiblind.kafka.writer import WriteError
from semiblind.stream_apps.runtime.cursor import End, Lot
from semiblind.stream_apps.runtime.kafka.claim import FencedError

KAFKA = KafkaSettings(topic_prefix="")
PARTITIONS = 4
TRIP_S = 0.01
MAX_BYTES = 1_000_000


class Cluster:
    """The topics and the consumer group of one app."""

    def __init__(self, contract):
        self.contract = contract
        self.logs = defaultdict(list)
        self.ids = defaultdict(lambda numbers=count(): str(next(numbers)))  # noqa: B008
        self.offsets, self.epochs = {}, defaultdict(int)
        self.owners, self.heard_at = {}, {}
        self.is_up, self.refused_topics, self.slow_topics = True, set(), {}
        self.unwritable_topics = set()
        self.open_from = {}
        """By topic and partition, the offset at which an open transaction starts."""

    def append(self, topic, key, value, partition=-1, stamp_ms=0):
        key = key.encode() if isinstance(key, str) else key
        if len(key or b"") + len(value or b"") > MAX_BYTES:
            raise WriteError(f"Kafka refused a write to {topic}: Message size too large")
        if partition < 0:
            partition = home_partition(key.decode(), PARTITIONS)
        log, stamp = self.logs[topic, partition], (1, stamp_ms or int(time.time() * 1000))
        where = {"topic": topic, "partition": partition, "offset": len(log)}
        log.append(Message(**where, key=key, value=value, timestamp=stamp))

    def readable(self, cursor):
        at = cursor.topic, cursor.partition
        return self.open_from.get(at, len(self.logs[at]))

    def records(self, topic):
        return [record for number in range(PARTITIONS) for record in self.logs[topic, number]]

    def read(self, topic):
        return [json.loads(record.value()) for record in self.records(topic)]

    def compacted(self, topic):
        latest = {record.key(): record.value() for record in self.records(topic)}
        return {key: value for key, value in latest.items() if value is not None}

    def size_bytes(self, *topics):
        return sum(len(r.key()) + len(r) for topic in topics for r in self.records(topic))

    def recreate(self, topic):
        self.ids.pop(topic, None)
        for number in range(PARTITIONS):
            self.logs[topic, number] = []
            self.offsets.pop((topic, number), None)

    def expire_members(self):
        now = time.monotonic()
        self.heard_at = {
            member: at for member, at in self.heard_at.items() if now - at < KAFKA.session_timeout_s
        }
        self.owners = {n: owner for n, owner in self.owners.items() if owner in self.heard_at}

    def share_of(self, member):
        """Partition numbers dealt out in the order of joining."""
        members = list(self.heard_at)
        return {n for n in range(PARTITIONS) if members[n % len(members)] is member}


class Output:
    def __init__(self, cluster):
        self.cluster, self._queue = cluster, []

    def send(self, *record):
        self._queue.append(record)

    def send_all(self, topic, records):
        self._queue += [(topic, *record) for record in records]

    def pending(self):
        if refused := self.cluster.refused_topics.intersection(each[0] for each in self._queue):
            raise WriteError(f"Kafka refused a write to {min(refused)}")
        if self.cluster.is_up:
            queue, self._queue = self._queue, []
            for record in queue:
                is_held = record[0] in self.cluster.unwritable_topics
                self._queue.append(record) if is_held else self.cluster.append(*record)
        return len(self._queue)


class Connection:
    """One worker's view of the cluster."""

    kafka, partitions = KAFKA, PARTITIONS

    def __init__(self, cluster):
        self.cluster = cluster
        self.reaches_group, self.fetches, self.is_leaving = True, True, False
        self.before_commit = lambda: None

    def output(self):
        return Output(self.cluster)

    async def belong(self, member):
        cluster, owned, is_in = self.cluster, set(), None
        while not self.is_leaving:
            await self._trip()
            cluster.expire_members()
            if is_in and not (self.reaches_group and self in cluster.heard_at):
                owned, is_in = set(), False
                await member.lost()
            if self.reaches_group:
                cluster.heard_at[self] = time.monotonic()
                if gone := owned - cluster.share_of(self):
                    await member.revoked(gone)
                    owned -= gone
                    cluster.owners = {n: o for n, o in cluster.owners.items() if n not in gone}
                free = {n for n in cluster.share_of(self) if cluster.owners.get(n, self) is self}
                if free - owned or not is_in:
                    cluster.owners |= dict.fromkeys(free, self)
                    await member.assigned(free - owned)
                    owned, is_in = owned | free, True
            await asyncio.sleep(0.2)
        del cluster.heard_at[self]

    def leave(self):
        self.is_leaving = True

    async def claim(self, partition):
        await self._trip()
        self.cluster.epochs[partition] += 1
        return Claim(self, partition)

    def tell_group(self, partition, offsets):
        self.cluster.offsets |= {(topic, partition): at for topic, at in offsets.items()}

    async def committed(self, partition):
        await self._trip()
        return {topic: at for (topic, n), at in self.cluster.offsets.items() if n == partition}

    async def read(self, topic, partition, start=0, end=None):
        await self._trip()
        await asyncio.sleep(self.cluster.slow_topics.get(topic, 0))
        if records := self.cluster.logs[topic, partition][start:end]:
            yield records

    async def fetch(self, cursors, most):
        await asyncio.sleep(0.05)
        if not (self.cluster.is_up and self.fetches):
            return []
        logs, readable = self.cluster.logs, self.cluster.readable
        lots = [Lot(c, logs[c.topic, c.partition][c.offset : readable(c)][:most]) for c in cursors]
        return [lot for lot in lots if lot.records]

    def reconnect(self):
        self.fetches = True

    async def topic_ids(self):
        await self._trip()
        contract = self.cluster.contract
        return {topic: self.cluster.ids[topic] for topic in (*contract.inputs, *contract.stores)}

    async def ends(self, cursors):
        logs, readable, now = self.cluster.logs, self.cluster.readable, time.monotonic()
        ends = {c: End(now, len(logs[c.topic, c.partition]), readable(c)) for c in cursors}
        return ends if self.cluster.is_up else None

    async def _trip(self):
        await asyncio.sleep(TRIP_S)
        while not self.cluster.is_up:
            await asyncio.sleep(0.2)


class Claim:
    def __init__(self, connection, partition):
        self._connection, self._partition = connection, partition
        self._epoch = connection.cluster.epochs[partition]

    async def commit(self, records):
        cluster, writes = self._connection.cluster, list(records)
        self._connection.before_commit()
        await self._connection._trip()
        if self._epoch != cluster.epochs[self._partition]:
            raise FencedError
        for store, key, value in writes:
            cluster.append(getattr(cluster.contract, store), key, value, self._partition)

    def close(self):
        self._epoch = None
