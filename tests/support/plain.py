"""A user's service: it knows the topics and JSON, and imports nothing of ours."""

import json
from collections import defaultdict

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition


class PlainClient:
    """Topic names are given without the prefix."""

    def __init__(self, servers, prefix):
        self._prefix = prefix
        # The last two let it get away from a frozen broker.
        self._config = {"bootstrap.servers": servers, "log_level": 0, "socket.timeout.ms": 5000}
        self._config |= {"topic.metadata.refresh.interval.ms": 2000, "metadata.max.age.ms": 900_000}
        self._consumers, self._next, self._messages = {}, {}, defaultdict(list)
        self._producer = None

    def send(self, topic, values, key=None, **where):
        """Dicts go as JSON. Keys are hashed librdkafka's default way, as `kcat -P` does."""
        if self._producer is None:
            self._producer = Producer(self._config | {"enable.idempotence": True})
        errors = []
        for value in values:
            self._producer.produce(
                self._prefix + topic,
                json.dumps(value) if isinstance(value, dict) else value,
                key,
                on_delivery=lambda error, _: errors.append(error),
                **where,
            )
        assert self._producer.flush(60) == 0
        assert not any(errors), errors

    def read(self, topic):
        """All of the topic's messages that have arrived so far, from its beginning."""
        if topic not in self._consumers:
            name = self._prefix + topic
            config = {"group.id": "plain", "enable.auto.commit": False, "fetch.wait.max.ms": 50}
            config |= {"reconnect.backoff.max.ms": 1000}
            consumer = self._consumers[topic] = Consumer(self._config | config)
            partitions = consumer.list_topics(name, timeout=30).topics[name].partitions
            consumer.assign([TopicPartition(name, n, OFFSET_BEGINNING) for n in partitions])
        for message in self._consumers[topic].consume(100_000, 0.1):
            if message.error() is None:
                self._messages[topic].append(json.loads(message.value()))
                self._next[topic, message.partition()] = message.offset() + 1
        return self._messages[topic]

    def read_to_end(self, topic):
        """`read`, up to the last message that the broker holds now."""
        self.read(topic)
        consumer = self._consumers[topic]
        for at in consumer.assignment():
            low, high = consumer.get_watermark_offsets(at, timeout=30)
            while self._next.get((topic, at.partition), low) < high:
                self.read(topic)
        return self._messages[topic]

    def snapshot(self, scope):
        """The latest, or an empty dict."""
        own = [m for m in self.read("metrics") if m["kind"] == "snapshot" and m["scope"] == scope]
        return own[-1] if own else {}

    def events(self, name):
        return [m for m in self.read("metrics") if m.get("event") == name]

    def close(self):
        for consumer in self._consumers.values():
            consumer.close()
