"""Steady traffic for one app, and the reckoning afterwards. It imports nothing of semiblind."""

import json
import threading
import time
from collections import Counter, defaultdict
from itertools import count, pairwise
from typing import NamedTuple

from confluent_kafka import Producer

from tests.faults.ledger import APPS
from tests.support.messages import dual_band_reports, sweeps

SCOPES = [f"s{number}" for number in range(12)]
ROUND_S = 0.4
LESSON_EVERY = 2


class Outage(NamedTuple):
    """A worker was killed or frozen while it had these partitions."""

    partitions: list[int]
    start: float
    end: float

    def excuses(self, partition, decided_at):
        """A healthy worker has at most 10 s uncommitted, and soon learns that it was replaced."""
        is_near = self.start - 10 <= decided_at <= self.end + 3
        return is_near and partition in self.partitions


class Customer(threading.Thread):
    def __init__(self, app, servers, plain):
        super().__init__(daemon=True)
        self.app, self._plain = app, plain
        self.outages, self.lessons, self.partition_of, self.failures = [], Counter(), {}, []
        self._questions, self._answers, self._scope_field, _ = APPS[app]
        self._stopping = threading.Event()
        config = {"enable.idempotence": True, "partitioner": "murmur2_random", "log_level": 0}
        config |= {"socket.timeout.ms": 5000, "topic.metadata.refresh.interval.ms": 2000}
        config |= {"metadata.max.age.ms": 900_000, "reconnect.backoff.max.ms": 1000}
        self._producer = Producer({"bootstrap.servers": servers, **config})

    def run(self):
        for number in count():
            if self._stopping.wait(ROUND_S):
                return
            for scope in SCOPES:
                self._send_one(scope, number, is_lesson=number % LESSON_EVERY == 0)
            self._producer.poll(0)

    def finish(self):
        self._stopping.set()
        self.join()
        assert self._producer.flush(120) == 0
        assert not self.failures

    def unanswered(self):
        return self.partition_of.keys() - {a["id"] for a in self._plain.read(self._answers)}

    def repeats(self):
        """How many there were, and those that no kill or freeze of a worker explains."""
        times = defaultdict(list)
        for answer in self._plain.read_to_end(self._answers):
            times[answer["id"]].append(answer["decided_at"])
        unexplained = {
            id_: moments
            for id_, moments in times.items()
            if len(moments) - 1 > sum(self._is_excused(id_, moment) for moment in moments)
        }
        return sum(map(len, times.values())) - len(times), unexplained

    def learning(self):
        """By scope, the samples and model version in each snapshot and `restored` event."""
        steps = defaultdict(list)
        for each in self._plain.read("metrics"):
            if each["app"] == self.app and each.get("event", "restored") == "restored":
                samples = each.get("detail", each)["samples"]
                steps[each["scope"]].append((samples, each["model_version"], each["time"]))
        return steps

    def forgotten(self):
        return [
            (scope, before, after)
            for scope, steps in self.learning().items()
            for before, after in pairwise(steps)
            if after[0] < before[0] or after[1] < before[1]
        ]

    def _is_excused(self, id_, moment):
        return any(outage.excuses(self.partition_of[id_], moment) for outage in self.outages)

    def _send_one(self, scope, number, is_lesson):
        self.lessons[scope] += is_lesson
        if self.app == "beams":
            [feedback] = sweeps(1, scope, seed=number)
            question = feedback["request"]
            question["time"] = feedback["candidates"]["time"] = time.time()
            if is_lesson:
                self._produce("beams.feedback", scope, feedback)
        else:
            [question] = dual_band_reports(1, scope, seed=number, measured_for="training")
            if not is_lesson:
                del question["mmwave"], question["measured_for"]
            question["time"] = time.time()
        self._produce(self._questions, scope, question)

    def _produce(self, topic, scope, message):
        def note(error, record):
            if error:
                self.failures.append(error)
            elif "id" in message:
                self.partition_of[message["id"]] = record.partition()

        self._producer.produce(f"semiblind.{topic}", json.dumps(message), scope, on_delivery=note)
