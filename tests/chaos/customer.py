"""Good and bad traffic for one app, and the reckoning. It imports nothing of semiblind."""

import json
import threading
import time
from collections import Counter, defaultdict
from itertools import count, pairwise
from random import Random
from typing import NamedTuple

from confluent_kafka import Producer

from tests.faults.ledger import APPS
from tests.support.messages import dual_band_reports, feedback, report, sweeps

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
        self.broker_troubles = []
        """When each began and ended."""
        self.junk, self._keyless = set(), set()
        self._questions, self._answers, self._scope_field, _ = APPS[app]
        self._stopping = threading.Event()
        config = {"enable.idempotence": True, "partitioner": "murmur2_random", "log_level": 0}
        config |= {"socket.timeout.ms": 5000, "topic.metadata.refresh.interval.ms": 2000}
        config |= {"metadata.max.age.ms": 900_000, "reconnect.backoff.max.ms": 1000}
        self._config = {"bootstrap.servers": servers, **config}
        self._producer = Producer(self._config)

    def run(self):
        for number in range(70):
            self._send_large(Random(number))
        for number in count():
            if self._stopping.wait(ROUND_S):
                return
            for scope in SCOPES:
                self._send_one(scope, number, is_lesson=number % LESSON_EVERY == 0)
            self._misbehave(number)
            self._producer.poll(0)

    def finish(self):
        self._stopping.set()
        self.join()
        assert self._producer.flush(120) == 0
        assert not self.failures

    def open_transaction(self, seconds):
        """It holds up a partition of good traffic, and is then aborted."""
        producer = Producer(self._config | {"transactional.id": f"dawdler-{self.app}"})
        producer.init_transactions(60)
        producer.begin_transaction()
        producer.produce(f"semiblind.{self._questions}", b'{"id": "aborted"}', SCOPES[0])
        producer.flush(60)
        time.sleep(seconds)
        producer.abort_transaction(60)

    def unanswered(self):
        answered = {answer["id"] for answer in self._plain.read(self._answers)}
        return self.partition_of.keys() - answered - self.refused()

    def refused(self):
        letters = [each for each in self._plain.read("dead-letters") if self.app in each["topic"]]
        return {letter["value"].split('"')[3] for letter in letters}

    def repeats(self):
        """How many there were, how many of them were copies, and those that nothing explains."""
        # This client's own producer may have stored an input twice.
        sent = Counter(message["id"] for message in self._plain.read(self._questions))
        times, copies, unexplained = defaultdict(list), 0, {}
        for answer in self._plain.read_to_end(self._answers):
            times[answer["id"]].append(answer["decided_at"])
        for id_, moments in times.items():
            own = sum(map(self._is_near_broker_trouble, Counter(moments) - Counter(set(moments))))
            excused = sum(self._is_excused(id_, moment) for moment in moments)
            copies += own
            if len(moments) - max(sent[id_], 1) > own + excused:
                unexplained[id_] = moments
        return sum(map(len, times.values())) - len(times), copies, unexplained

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
        # A keyless record passes two partitions, of which this client knows one.
        known = self.partition_of[id_]
        return any(
            outage.excuses(outage.partitions[0] if id_ in self._keyless else known, moment)
            for outage in self.outages
        )

    def _is_near_broker_trouble(self, moment):
        """Only then does librdkafka start a new epoch, in which Kafka cannot tell a resend."""
        return any(start - 5 <= moment <= end + 30 for start, end in self.broker_troubles)

    def _misbehave(self, number):
        now = time.time()
        match number % 8:
            case 0:
                self.junk.add(junk := f"junk{number}")
                self._produce(self._questions, SCOPES[0], {"id": junk, "time": "noon"})
            case 1:
                self._send_one(f"once{number}", number, is_lesson=True)
            case 2 | 3:
                self._send_one("microseconds", number, is_lesson=True, timestamp=int(now * 1e6))
            case 4 | 5:
                self._send_one("slow", number, is_lesson=True, timestamp=int((now - 15) * 1000))
            case _:
                self._send_one("keyless", number, False, key=None, timestamp=int((now - 60) * 1000))

    def _send_large(self, rng):
        levels = {f"n/{rng.randbytes(99).hex()}": rng.uniform(-120, -60) for _ in range(256)}
        self.lessons["large"] += 1
        if self.app == "beams":
            self._produce("beams.feedback", "large", feedback("large", levels))
        else:
            band = {"rsrp_dbm": levels}
            self._produce(self._questions, "large", report("large", sub6=band, mmwave=band))

    def _send_one(self, scope, number, is_lesson, **how):
        self.lessons[scope] += is_lesson
        if self.app == "beams":
            [sweep] = sweeps(1, scope, seed=number)
            question = sweep["request"]
            question["time"] = sweep["candidates"]["time"] = time.time()
            if is_lesson:
                self._produce("beams.feedback", scope, sweep, **how)
        else:
            [question] = dual_band_reports(1, scope, seed=number, measured_for="training")
            if not is_lesson:
                del question["mmwave"], question["measured_for"]
            question["time"] = time.time()
        if "key" in how:
            self._keyless.add(question["id"])
        self._produce(self._questions, how.pop("key", scope), question, **how)

    def _produce(self, topic, key, message, **how):
        def note(error, record):
            if error:
                self.failures.append(error)
            elif "id" in message:
                self.partition_of[message["id"]] = record.partition()

        self._producer.produce(
            f"semiblind.{topic}", json.dumps(message), key, on_delivery=note, **how
        )
