"""Kafka's own fencing: each partition has a transactional id, which only its last taker can use."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from semiblind.contracts.topics import Contract
from semiblind.kafka.connection import Patience, client_config, is_forbidden, refusal
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.writer import WriteError, refused_write
from semiblind.stream_apps.state.records import Record

log = logging.getLogger(__name__)

_TRY_S = 3
_REFUSALS = {
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
}
_SMALL_CLUSTER = (
    "Fewer than three brokers need transaction.state.log.replication.factor and "
    "transaction.state.log.min.isr set to match."
)


class FencedError(Exception):
    """The partition has been claimed anew, so nothing more can be saved under this claim."""


class Claim:
    """The sole right to save a partition. Making one blocks until earlier owners are fenced."""

    def __init__(self, kafka: KafkaSettings, app: Contract, partition: int) -> None:
        self._kafka, self._app, self._partition = kafka, app, partition
        self._id = kafka.topic(f"{app.name}-{partition}")
        self._refused: list[str] = []
        self._closed = False
        self._commit_done: asyncio.Future[None] | None = None
        self._thread = ThreadPoolExecutor(1)
        config = {
            "transactional.id": self._id,
            # Long enough to outlast an outage. An heir does not wait for it, but aborts at once.
            "transaction.timeout.ms": 300_000,
            "linger.ms": 20,
            "delivery.report.only.error": True,
            "on_delivery": partial(_note_refusal, self._refused),
        }
        self._producer = Producer(client_config(kafka) | config)
        try:
            # Without a connection, the search for the coordinator would rest for half a second.
            self._producer.list_topics(kafka.topic(app.state), _TRY_S)
        except KafkaException as error:
            log.debug("no metadata yet: %s", error)
        try:
            self._insist(self._producer.init_transactions, _SMALL_CLUSTER)
        except KafkaException as error:
            raise WriteError(refusal(error.args[0], "write", self._id)) from None

    async def commit(self, records: Iterable[Record]) -> None:
        """Write all or nothing. Waits while Kafka is away."""
        if self._closed:
            raise FencedError
        done = self._commit_done = asyncio.wrap_future(self._thread.submit(self._commit, records))
        await asyncio.wait([done])
        if done.cancelled():
            raise FencedError
        done.result()

    def close(self) -> None:
        """Make a commit that is waiting, and any later one, raise FencedError."""
        if not self._closed:
            self._closed = True
            if self._commit_done is not None:
                self._commit_done.cancel()
            self._thread.submit(delattr, self, "_producer")
            self._thread.shutdown(wait=False)

    def _commit(self, records: Iterable[Record]) -> None:
        # The group's offsets stay out: librdkafka's send_offsets_to_transaction hangs for good
        # if the group's coordinator has dropped out of the cluster.
        writes, producer = list(records), self._producer
        patience = Patience(math.inf, quiet_s=_TRY_S)
        while True:
            try:
                producer.begin_transaction()
                for record in writes:
                    self._write(record)
                self._insist(producer.commit_transaction)
                return
            except KafkaException as failure:
                self._abort(failure.args[0])
                patience.bear(f"a checkpoint failed ({failure.args[0].str()})")
                time.sleep(0.1)

    def _write(self, record: Record) -> None:
        topic = self._kafka.topic(getattr(self._app, record.store))
        while not self._closed:
            try:
                return self._producer.produce(topic, record.value, record.key, self._partition)
            except BufferError:
                self._producer.poll(0.05)
            except KafkaException as failure:
                if failure.args[0].code() in _REFUSALS:
                    raise WriteError(refused_write(failure.args[0], topic)) from None
                raise
        raise FencedError

    def _abort(self, error: KafkaError) -> None:
        """Returns if the same transaction is worth another try."""
        try:
            if not error.fatal():
                self._insist(self._producer.abort_transaction)
        except KafkaException as failure:
            error = failure.args[0] if failure.args[0].fatal() else error
        if self._refused:
            raise WriteError(self._refused[0])
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            stores = " or ".join(map(self._kafka.topic, self._app.stores))
            raise WriteError(refusal(error, "write", stores))
        if is_forbidden(error):
            raise WriteError(refusal(error, "write", self._id))
        if error.fatal():
            raise FencedError(error.str())

    def _insist(self, step: Callable[[float], object], advice: str = "") -> None:
        patience = Patience(math.inf, quiet_s=_TRY_S)
        while not self._closed:
            try:
                step(_TRY_S)
                return
            except KafkaException as failure:
                if not failure.args[0].retriable():
                    raise
            servers = self._kafka.bootstrap_servers
            patience.bear(f"Kafka at {servers} does not answer for transaction {self._id}", advice)
            time.sleep(0.02)
        raise FencedError


def _note_refusal(refused: list[str], error: KafkaError | None, message: Message) -> None:
    if error is not None and error.code() in _REFUSALS:
        refused.append(refused_write(error, message.topic() or ""))
