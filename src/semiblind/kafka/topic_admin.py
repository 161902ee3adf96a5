"""Kafka's admin calls on topics. Each refusal becomes words, or a reason to try again."""

import logging
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from semiblind.errors import UserError
from semiblind.kafka.connection import is_forbidden, lacking

log = logging.getLogger(__name__)

REPLICAS = 3
LOOK_TIMEOUT_S = 3
"""For a question that is asked again every few seconds."""
EARLIEST, LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]

_TIMEOUT_S = 10
_PASSING = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._DESTROY_BROKER,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_CONTROLLER,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
}


class NotYet(Exception):  # noqa: N818
    """Worth another try. The arguments are the problem, and perhaps some advice."""


class Topic(NamedTuple):
    """One that does not exist, or that the login may not see, has no partitions."""

    partitions: int = 0
    replicas: int = 0
    allowed: frozenset[str] | None = None
    """The login's operations on it, such as READ. None if the broker does not say."""

    def lacks(self, operations: Collection[str]) -> list[str]:
        """Those that are known to be forbidden."""
        allowed = self.allowed
        return [] if allowed is None else [op for op in operations if op.upper() not in allowed]


class TopicAdmin:
    """Topic names are full names."""

    def __init__(self, admin: AdminClient) -> None:
        self._admin = admin

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        """Asking this way creates no topic, whatever the broker's auto.create.topics.enable."""
        futures = self._admin.describe_topics(
            TopicCollection(list(names)),
            include_authorized_operations=True,
            request_timeout=_TIMEOUT_S,
        )
        return {name: _topic(futures[name], name) for name in names}

    def create(
        self, configs: Mapping[str, dict[str, str]], partitions: int, replicas: int | None
    ) -> None:
        """With three replicas by default, even while a broker is down."""
        if not configs:
            return
        # The controller counts the brokers that are down, which no client can see.
        too_few = self._create(configs, partitions, replicas or REPLICAS)
        if too_few and not replicas and (fewer := self._replicas_of_a_small_cluster()):
            too_few = self._create(configs, partitions, fewer)
        if too_few:
            raise NotYet(
                f"too few brokers for {replicas or REPLICAS} replicas",
                "Start the others, or set --replication-factor.",
            )

    def widen(self, name: str, partitions: int) -> None:
        """Add partitions to a topic that has one."""
        futures = self._admin.create_partitions(
            [NewPartitions(name, partitions)], request_timeout=_TIMEOUT_S
        )
        error = _failure(futures[name], name)
        if error is None:
            log.warning("topic %s had one partition, and now has %d", name, partitions)
        elif is_forbidden(error):
            raise UserError(
                f"topic {name} has one partition, as if a client's first write had made it. Give "
                f"it {partitions}, or allow this login Alter on it, or set --partitions 1"
            )
        elif error.code() != KafkaError.INVALID_PARTITIONS:  # Another worker was first.
            raise UserError(f"cannot add partitions to topic {name}: {error.str()}")

    def cleanup_policy(self, name: str) -> str | None:
        """None if the login may not know."""
        return self._config(ResourceType.TOPIC, name, "cleanup.policy")

    def _create(
        self, configs: Mapping[str, dict[str, str]], partitions: int, replicas: int
    ) -> bool:
        """Whether there were too few brokers."""
        topics = [NewTopic(name, partitions, replicas, config=c) for name, c in configs.items()]
        too_few = False
        for name, future in self._admin.create_topics(topics, request_timeout=_TIMEOUT_S).items():
            error = _failure(future, name)
            if error is None or error.code() == KafkaError.TOPIC_ALREADY_EXISTS:
                continue
            if is_forbidden(error):
                raise UserError(lacking(f"Create on topic {name}, which does not exist"))
            if error.code() != KafkaError.INVALID_REPLICATION_FACTOR:
                raise UserError(f"cannot create topic {name}: {error.str()}")
            too_few = True
        return too_few

    def _replicas_of_a_small_cluster(self) -> int | None:
        """1 or 2 if it was set up for that many brokers; None if more may be on their way."""
        try:
            brokers = self._admin.list_topics(timeout=_TIMEOUT_S).brokers
        except KafkaException as error:
            raise NotYet(f"Kafka does not list its brokers: {error.args[0].str()}") from None
        if not brokers:
            return None
        first = str(min(brokers))
        meant = self._config(ResourceType.BROKER, first, "offsets.topic.replication.factor")
        return len(brokers) if int(meant or 1) == len(brokers) < REPLICAS else None

    def _config(self, kind: ResourceType, name: str, key: str) -> str | None:
        resource = ConfigResource(kind, name)
        future = self._admin.describe_configs([resource], request_timeout=_TIMEOUT_S)[resource]
        error = _failure(future, name)
        if error is not None and is_forbidden(error):
            return None
        entry = future.result().get(key)
        return entry.value if entry else None


def list_offsets(
    admin: AdminClient,
    places: Collection[tuple[str, int]],
    which: OffsetSpec = LATEST,
    level: IsolationLevel = IsolationLevel.READ_UNCOMMITTED,
) -> dict[tuple[str, int], int]:
    """By topic and partition. KafkaException unless every leader answers soon."""
    admin.poll(0)
    if not places:
        return {}
    asked = {TopicPartition(*at): which for at in places}
    futures = admin.list_offsets(asked, isolation_level=level, request_timeout=LOOK_TIMEOUT_S)
    found = {at: futures[TopicPartition(*at)].result().offset for at in places}
    # A request that a frozen broker lets time out raises nothing, and gives a negative offset.
    if min(found.values()) < 0:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "a broker does not answer"))
    return found


def _topic(future: Future[Any], name: str) -> Topic:
    try:
        found = future.result()
    except KafkaException as failure:
        if failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return Topic()
        if (error := _failure(future, name)) and is_forbidden(error):
            return Topic(allowed=frozenset())
        raise
    allowed = frozenset(operation.name for operation in found.authorized_operations or ())
    replicas = len(found.partitions[0].replicas) if found.partitions else 0
    return Topic(len(found.partitions), replicas, allowed or None)


def _failure(future: Future[Any], name: str) -> KafkaError | None:
    """The call's error, once it has ended. NotYet if that may pass."""
    try:
        future.result()
    except KafkaException as failure:
        error: KafkaError = failure.args[0]
        if error.code() in _PASSING:
            raise NotYet(f"Kafka gives no answer about {name}: {error.str()}") from None
        return error
    return None
