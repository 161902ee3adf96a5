"""A consumer that only asks the group which partition numbers are this worker's."""

import asyncio
import logging
import math
import threading
import time
import uuid
from collections.abc import Collection, Coroutine, Mapping
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from semiblind.errors import UserError
from semiblind.kafka.connection import (
    REQUEST_TIMEOUT_S,
    Patience,
    client_config,
    is_forbidden,
    refusal,
)
from semiblind.kafka.settings import KafkaSettings
from semiblind.stream_apps.runtime.ownership import Ownership

log = logging.getLogger(__name__)

_POLL_S = 0.1
_HAND_OVER_S = 60
_GOODBYE_S = 2


class Membership:
    """It subscribes to one topic and reads none of it.

    Only the cooperative assignor leaves unmoved partitions alone, and it would not keep the
    partitions of several topics together.
    """

    def __init__(self, kafka: KafkaSettings, group: str, topic: str) -> None:
        self._kafka, self._group, self._topic = kafka, group, topic
        self._leaving, self._awake = threading.Event(), threading.Event()
        self._current: Consumer | None = None
        self._unanswered = 0
        self._instance = uuid.uuid4().hex
        self.lost_at = -math.inf
        self.offsets: dict[int, Mapping[str, int]] = {}
        """By partition, those that the group should have. Any thread may set them."""
        self._sent: dict[int, Mapping[str, int]] = {}
        self._is_committing = False

    def run(self, ownership: Ownership, loop: asyncio.AbstractEventLoop) -> None:
        """Blocks until `leave`."""
        self._ownership, self._loop = ownership, loop
        while not self._leaving.is_set():
            consumer = Consumer(self._config())
            is_sound, self._current = self._stay(consumer), None
            if is_sound:
                self._say_goodbye(consumer)
            closing = threading.Thread(target=consumer.close)
            closing.start()
            if self._leaving.is_set():
                closing.join(_GOODBYE_S)
            else:
                self._note_lost()

    def leave(self) -> None:
        """From any thread."""
        self._leaving.set()

    def _config(self) -> dict[str, Any]:
        session_ms = round(self._kafka.session_timeout_s * 1000)
        return client_config(self._kafka) | {
            "group.id": self._group,
            # With it, a member that has lost its coordinator gets its partitions back unshuffled.
            "group.instance.id": self._instance,
            "partition.assignment.strategy": "cooperative-sticky",
            "enable.auto.commit": False,
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": min(session_ms // 12, 1000),
            "max.poll.interval.ms": max(session_ms, _HAND_OVER_S * 1000),
            "socket.timeout.ms": min(session_ms // 2, REQUEST_TIMEOUT_S * 1000),
            "on_commit": self._note_commit,
            "fetch.wait.max.ms": 0,
            "coordinator.query.interval.ms": 1000,
        }

    def _stay(self, consumer: Consumer) -> bool:
        """True when told to leave, or if the worker hangs. False if the client must be replaced."""
        consumer.subscribe(
            [self._topic], on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose
        )
        self._current, self._is_committing, patience = consumer, False, Patience(math.inf)
        self._awake.set()
        while not self._leaving.is_set() and not self._worker_hangs():
            message = consumer.poll(_POLL_S)
            if message is not None and (error := message.error()):
                self._raise_if_refused(error)
                # After a failover librdkafka may join twice, and so fence itself.
                if error.fatal() or error.code() == KafkaError._FATAL:
                    return False
                patience.bear(f"cannot join group {self._group}: {error.str()}", _advice(error))
            if not self._is_committing:
                self._commit(consumer, self._ownership.granted())
        return True

    def _commit(self, consumer: Consumer, partitions: Collection[int]) -> None:
        known = {n: self.offsets[n] for n in partitions if n in self.offsets}
        news = {n: offsets for n, offsets in known.items() if self._sent.get(n) != offsets}
        places = [TopicPartition(t, n, at) for n in news for t, at in news[n].items()]
        if places:
            self._sent, self._is_committing = known, True
            # A client that has failed says so at its next poll.
            with suppress(KafkaException):
                consumer.commit(offsets=places, asynchronous=True)

    def _note_commit(self, error: KafkaError | None, places: list[TopicPartition]) -> None:
        self._is_committing = False
        if error is not None or any(at.error for at in places):
            self._sent = {}

    def _note_lost(self) -> None:
        self._sent, self.lost_at = {}, time.monotonic()
        self._tell(self._ownership.lost())

    def _raise_if_refused(self, error: KafkaError) -> None:
        if is_forbidden(error):
            is_topic = error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            raise UserError(refusal(error, "read", self._topic if is_topic else self._group))
        if error.code() == KafkaError.INVALID_SESSION_TIMEOUT:
            raise UserError(
                f"group {self._group} refuses a session timeout of "
                f"{self._kafka.session_timeout_s:g} s. Set --session-timeout-s between the "
                "broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
            )
        if error.code() == KafkaError.GROUP_MAX_SIZE_REACHED:
            raise UserError(f"cannot join group {self._group}: {error.str()}")

    def _say_goodbye(self, consumer: Consumer) -> None:
        """A member with an instance id leaves when it unsubscribes, but not when it closes."""
        self._commit(consumer, self._ownership.granted())
        with suppress(KafkaException):
            consumer.unsubscribe()
            deadline = time.monotonic() + _GOODBYE_S
            while consumer.memberid() and time.monotonic() < deadline:
                consumer.poll(0.02)

    def _assign(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        numbers = {at.partition for at in places}
        with suppress(KafkaException):
            consumer.incremental_assign([])
        if consumer is self._current:
            self._tell(self._ownership.assigned(numbers))

    def _revoke(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        numbers = {at.partition for at in places}
        if consumer is self._current:
            self._tell(self._ownership.revoked(numbers))
            self._commit(consumer, numbers)
            for number in numbers:
                self.offsets.pop(number, None)
        with suppress(KafkaException):
            consumer.incremental_unassign([])

    def _lose(self, consumer: Consumer, _: list[TopicPartition]) -> None:
        with suppress(KafkaException):
            consumer.incremental_unassign([])
        if consumer is self._current:
            self._note_lost()

    def _tell(self, news: Coroutine[Any, Any, None]) -> None:
        told = asyncio.run_coroutine_threadsafe(news, self._loop)
        while not wait([told], _POLL_S).done:
            # A hung worker must not hold up a rebalance, nor join the group again.
            if self._current is not None and self._worker_hangs():
                return
        told.result()

    def _worker_hangs(self) -> bool:
        """Call after each poll. They are counted, not seconds, so that a freeze is no hang."""
        self._unanswered += 1
        if self._awake.is_set():
            self._unanswered = 0
            self._awake.clear()
            self._loop.call_soon_threadsafe(self._awake.set)
        return self._unanswered * _POLL_S >= self._kafka.session_timeout_s


def _advice(error: KafkaError) -> str:
    if error.code() == KafkaError.INCONSISTENT_GROUP_PROTOCOL:
        return "Stop the workers of an earlier release, and any other member of that group."
    return ""
