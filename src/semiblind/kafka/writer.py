"""A producer that never lets a refused write pass unnoticed."""

import math
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from semiblind.errors import UserError
from semiblind.kafka.connection import Patience, client_config, is_forbidden, refusal
from semiblind.kafka.settings import KafkaSettings

_ANY_PARTITION = -1


class WriteError(UserError):
    """The broker refused a record, or did not confirm it within five minutes."""


def refused_write(error: KafkaError, topic: str) -> str:
    """In words."""
    if is_forbidden(error):
        return refusal(error, "write", topic)
    return f"Kafka refused a write to {topic}: {error.str()}"


class Writer:
    """Writes idempotently, and hashes keys as Java and Faust do. Topic names are full names."""

    def __init__(self, kafka: KafkaSettings, linger_ms: float = 0.5) -> None:
        self._silence = f"Kafka at {kafka.bootstrap_servers} is not confirming writes"
        self._failure: str | None = None
        self._producer = Producer(
            client_config(kafka)
            | {
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "linger.ms": linger_ms,
                "queue.buffering.max.kbytes": 65_536,
                "queue.buffering.max.messages": 500_000,
                "delivery.report.only.error": True,
                "on_delivery": self._note_failure,
            }
        )

    def send(
        self, topic: str, key: str | bytes, value: bytes | None, partition: int = _ANY_PARTITION
    ) -> None:
        """Queue a record, waiting for room if need be."""
        patience = Patience(math.inf, quiet_s=3)
        while True:
            try:
                return self._producer.produce(topic, value, key, partition)
            except BufferError:
                self._producer.poll(0.05)
                self.check()
                patience.bear(self._silence)
            except KafkaException as error:
                self.check()
                raise WriteError(refused_write(error.args[0], topic)) from None

    def send_all(self, topic: str, records: Iterable[tuple[str, bytes]]) -> None:
        """`send` for many keys and values, at less cost for each."""
        produce = self._producer.produce
        for key, value in records:
            try:
                produce(topic, value, key)
            except (BufferError, KafkaException):
                self.send(topic, key, value)

    def check(self) -> None:
        """Serve delivery reports. WriteError if any record so far has failed."""
        try:
            self._producer.poll(0)
        except KafkaException as error:
            self._failure = self._failure or f"cannot write to Kafka: {error.args[0].str()}"
        if self._failure:
            raise WriteError(self._failure)

    def pending(self) -> int:
        """`check`, and count the records that the broker has yet to confirm."""
        self.check()
        return len(self._producer)

    def confirm(self, timeout_s: float = math.inf) -> None:
        """Return once the broker has confirmed every record so far, else raise UserError."""
        patience = Patience(timeout_s, quiet_s=3)
        while self._producer.flush(min(timeout_s, 0.5)):
            self.check()
            patience.bear(self._silence)
        self.check()

    def _note_failure(self, error: KafkaError | None, message: Message) -> None:
        if error is not None and self._failure is None:
            self._failure = refused_write(error, message.topic() or "")
