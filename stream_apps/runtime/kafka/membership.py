"""A consumer that only asks the group which partition numbers are this worker's."""

import asyncio
import logging
import math
import threading
import time
import uuid
from collections.abc import Coroutine
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from semiblind.errors import UserError
from semiblind.kafka.connection import Patience, is_forbidden, refusal
from semiblind.kafka.failover import REQUEST_TIMEOUT_S, failover_config
from semiblind.kafka.settings import KafkaSettings
from semiblind.stream_apps.runtime.broker import Member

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
        self._is_member = False

    def run(self, member: Member, loop: asyncio.AbstractEventLoop) -> None:
        """Blocks until `leave`."""
        self._member, self._loop = member, loop
        while not self._leaving.is_set():
            consumer = Consumer(self._config())
            try:
                self._stay(consumer)
            finally:
                self._is_member = False
                self._part(consumer)
            if not self._leaving.is_set():
                self._tell(member.lost())

    def leave(self) -> None:
        """From any thread."""
        self._leaving.set()

    def _config(self) -> dict[str, Any]:
        session_ms = round(self._kafka.session_timeout_s * 1000)
        return failover_config(self._kafka) | {
            "group.id": self._group,
            # With it, a member that has lost its coordinator gets its partitions back unshuffled.
            "group.instance.id": uuid.uuid4().hex,
            "partition.assignment.strategy": "cooperative-sticky",
            "enable.auto.commit": False,
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": min(session_ms // 12, 1000),
            "max.poll.interval.ms": max(session_ms, _HAND_OVER_S * 1000),
            "socket.timeout.ms": min(session_ms // 2, REQUEST_TIMEOUT_S * 1000),
            "fetch.wait.max.ms": 0,
            "coordinator.query.interval.ms": 1000,
        }

    def _stay(self, consumer: Consumer) -> None:
        """Until told to leave, or until the client fails or the worker hangs."""
        consumer.subscribe(
            [self._topic], on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose
        )
        self._is_member, unanswered, patience = True, 0, Patience(math.inf)
        # Polls are counted, not seconds, so that a freeze of the whole process is no hang.
        while not self._leaving.is_set() and unanswered * _POLL_S < self._kafka.session_timeout_s:
            self._awake.clear()
            self._loop.call_soon_threadsafe(self._awake.set)
            message = consumer.poll(_POLL_S)
            unanswered = 0 if self._awake.is_set() or message is not None else unanswered + 1
            if message is not None and (error := message.error()):
                self._raise_if_refused(error)
                patience.bear(f"cannot join group {self._group}: {error.str()}", _advice(error))
                if error.fatal():
                    return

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

    def _part(self, consumer: Consumer) -> None:
        """A member with an instance id leaves when it unsubscribes, but not when it closes."""
        consumer.unsubscribe()
        deadline = time.monotonic() + _GOODBYE_S
        while consumer.memberid() and time.monotonic() < deadline:
            consumer.poll(0.02)
        closing = threading.Thread(target=consumer.close)
        closing.start()
        closing.join(_GOODBYE_S)

    def _assign(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        consumer.incremental_assign([])
        if self._is_member:
            self._tell(self._member.assigned({at.partition for at in places}))

    def _revoke(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        if self._is_member:
            self._tell(self._member.revoked({at.partition for at in places}))
        consumer.incremental_unassign([])

    def _lose(self, consumer: Consumer, _: list[TopicPartition]) -> None:
        consumer.incremental_unassign([])
        if self._is_member:
            self._tell(self._member.lost())

    def _tell(self, news: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(news, self._loop).result()


def _advice(error: KafkaError) -> str:
    if error.code() == KafkaError.INCONSISTENT_GROUP_PROTOCOL:
        return "Stop the workers of an earlier release, and any other member of that group."
    return ""
