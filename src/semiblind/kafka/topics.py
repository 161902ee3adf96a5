"""The topics: their creation, and the partition where a scope lives."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, murmur2
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from semiblind.contracts.topics import DEAD_LETTERS, METRICS, Contract
from semiblind.errors import UserError
from semiblind.kafka.connection import connect
from semiblind.kafka.settings import KafkaSettings

_DEFAULT_PARTITIONS = 6
_COMPACTED = {
    "cleanup.policy": "compact",
    # The open segment is never compacted, so its size bounds the time that a restore takes.
    "segment.bytes": str(8 * 2**20),
    "min.cleanable.dirty.ratio": "0.3",
    "delete.retention.ms": str(3600 * 1000),
}


class Brokers(NamedTuple):
    """What a client must know about the brokers that it found."""

    partitions: int
    """Of each topic that is keyed by scope."""
    embedded: bool

    @property
    def fetch_wait_ms(self) -> int:
        """The embedded broker sleeps out an empty fetch, where Kafka returns when data comes."""
        return 5 if self.embedded else 500

    @property
    def linger_ms(self) -> float:
        """It also hands out one batch for each fetch, so a worker falls behind many small ones."""
        return 10 if self.embedded else 0.5


@lru_cache(maxsize=16_384)
def home_partition(scope: str, partitions: int) -> int:
    """Where Java's default partitioner puts this key."""
    return murmur2(scope.encode(), partitions)


def prepare_topics(kafka: KafkaSettings, app: Contract, patience_s: float) -> Brokers:
    """Wait for a broker, create the app's missing topics, and check those that exist."""
    admin, metadata = connect(kafka, patience_s)
    stores = [kafka.topic(app.state), kafka.topic(app.samples)]
    by_scope = [*map(kafka.topic, app.inputs), *stores]
    names = [*by_scope, *map(kafka.topic, (app.answers.topic, METRICS, DEAD_LETTERS))]
    embedded = str(metadata.cluster_id).startswith("mockCluster")
    try:
        if embedded:
            # It has no CreateTopics, but makes a topic when asked about it.
            for name in names:
                admin.list_topics(name, timeout=10)
        else:
            _check(kafka, metadata, by_scope)
            _create(admin, kafka, metadata, names, by_scope, stores)
        metadata = _when_visible(admin, names)
        _check(kafka, metadata, by_scope)
        if not embedded:
            _check_compaction(admin, stores)
    except KafkaException as error:
        raise UserError(f"cannot set up the topics of {app.name}: {error.args[0].str()}") from None
    return Brokers(len(metadata.topics[by_scope[0]].partitions), embedded)


def _partition_counts(metadata: ClusterMetadata, names: Sequence[str]) -> dict[str, int]:
    counts = {n: len(metadata.topics[n].partitions) for n in names if n in metadata.topics}
    return {name: count for name, count in counts.items() if count}


def _create(
    admin: AdminClient,
    kafka: KafkaSettings,
    metadata: ClusterMetadata,
    names: Sequence[str],
    by_scope: Sequence[str],
    stores: Sequence[str],
) -> None:
    existing = _partition_counts(metadata, by_scope).values()
    partitions = kafka.partitions or next(iter(existing), _DEFAULT_PARTITIONS)
    replicas = kafka.replication_factor or min(len(metadata.brokers), 3)
    missing = [
        NewTopic(name, partitions, replicas, config=_COMPACTED if name in stores else {})
        for name in names
        if name not in metadata.topics
    ]
    for creation in admin.create_topics(missing).values() if missing else ():
        try:
            creation.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise


def _when_visible(admin: AdminClient, names: Sequence[str]) -> ClusterMetadata:
    for _ in range(300):
        metadata = admin.list_topics(timeout=10)
        if len(_partition_counts(metadata, names)) == len(names):
            return metadata
        time.sleep(0.1)
    raise UserError(f"Kafka does not list all of these topics: {', '.join(names)}")


def _check(kafka: KafkaSettings, metadata: ClusterMetadata, by_scope: Sequence[str]) -> None:
    counts = _partition_counts(metadata, by_scope)
    for name, count in counts.items():
        if kafka.partitions not in (None, count):
            raise UserError(
                f"topic {name} has {count} partitions but --partitions is {kafka.partitions}; "
                "unset it, or start afresh under another --topic-prefix"
            )
        replicas = len(metadata.topics[name].partitions[0].replicas)
        if kafka.replication_factor not in (None, replicas):
            raise UserError(
                f"topic {name} has replication factor {replicas} but --replication-factor is "
                f"{kafka.replication_factor}; unset it, or reassign the topic's replicas"
            )
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise UserError(f"topics keyed by scope need the same number of partitions, but {listed}")


def _check_compaction(admin: AdminClient, stores: Sequence[str]) -> None:
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in stores]
    for resource, config in admin.describe_configs(resources).items():
        policy = config.result()["cleanup.policy"].value
        if policy != "compact":
            raise UserError(
                f"topic {resource.name} has cleanup.policy={policy}, so what was learned would "
                "expire; set it to compact"
            )
