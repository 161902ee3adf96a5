"""An app's topics: checked against the login's rights, created if missing, and kept in step."""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from confluent_kafka import KafkaException, murmur2
from confluent_kafka.admin import AdminClient, ClusterMetadata

from semiblind.contracts.topics import DEAD_LETTERS, METRICS, Contract
from semiblind.errors import UserError
from semiblind.kafka.connection import PATIENCE_S, Patience, client_config, connect, lacking
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topic_admin import NotYet, Topic, TopicAdmin

log = logging.getLogger(__name__)

DEFAULT_PARTITIONS = 6
REPARTITIONING = "Export the models, and import them under a new --topic-prefix"
TUNING = {
    # The open segment is never compacted, so its size bounds the time that a restore takes.
    # Confluent Cloud takes nothing smaller.
    "segment.bytes": str(50 * 2**20),
    "delete.retention.ms": str(3600 * 1000),
}
"""For the compacted topics, where the broker allows it."""

Rights = Mapping[str, Collection[str]]
"""The operations needed on each topic."""


class Brokers(NamedTuple):
    """What a client must know about the brokers that it found."""

    partitions: int
    """Of each topic that is keyed by scope."""
    embedded: bool
    out_of_reach: frozenset[str] = frozenset()
    """Which of `metrics` and `dead-letters` a client must do without, for lack of rights."""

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


def worker_rights(app: Contract) -> Rights:
    """A worker writes to its inputs to forward a record that came with the wrong key."""
    read = [*app.inputs, app.state, app.samples]
    written = [*read, app.history, app.answers.topic, METRICS, DEAD_LETTERS]
    return {name: ["Read", "Write"] if name in read else ["Write"] for name in written}


def client_rights(app: Contract) -> Rights:
    """The last two are optional."""
    sent = {channel.topic: ["Write"] for channel in (app.questions, app.feedback) if channel}
    return sent | {app.answers.topic: ["Read"], DEAD_LETTERS: ["Read"], METRICS: ["Write"]}


def prepare_topics(kafka: KafkaSettings, app: Contract, patience_s: float) -> Brokers:
    """For a worker: wait for a broker, create the missing topics, and check those that exist."""
    return _prepare(kafka, app, patience_s, _for_a_worker)


def prepare_client_topics(kafka: KafkaSettings, app: Contract, patience_s: float) -> Brokers:
    """For a sender of questions, who may start first and has rights on the public topics alone."""
    return _prepare(kafka, app, patience_s, _for_a_client)


def is_embedded(metadata: ClusterMetadata) -> bool:
    """Whether this is the demo's broker, which has no admin calls and no index by time."""
    return str(metadata.cluster_id).startswith("mockCluster")


def exists(admin: AdminClient, name: str) -> bool:
    """UserError if the login may not read it: Kafka's list of topics would just leave it out."""
    try:
        if is_embedded(metadata := admin.list_topics(timeout=PATIENCE_S)):
            return name in metadata.topics
        topic = TopicAdmin(admin).describe([name])[name]
    except (NotYet, KafkaException) as problem:
        raise UserError(f"cannot look up topic {name}: {problem.args[0]}") from None
    _require({name: topic}, {name: ["Read"]})
    return topic.partitions > 0


def _prepare(
    kafka: KafkaSettings,
    app: Contract,
    patience_s: float,
    attempt: Callable[[TopicAdmin, KafkaSettings, Contract], Brokers],
) -> Brokers:
    admin, metadata = connect(kafka, patience_s)
    if is_embedded(metadata):
        # It has no CreateTopics, but makes a topic when asked about it.
        admin = AdminClient(client_config(kafka) | {"allow.auto.create.topics": True})
        names = map(kafka.topic, worker_rights(app))
        made = [admin.list_topics(name, timeout=10).topics[name] for name in names]
        return Brokers(len(made[0].partitions), embedded=True)
    # A new topic takes a moment to reach every broker, which is no news.
    patience = Patience(max(patience_s, 10), quiet_s=3)
    while True:
        try:
            return attempt(TopicAdmin(admin), kafka, app)
        except NotYet as problem:
            patience.bear(*problem.args)
            time.sleep(0.1)
        except KafkaException as error:
            cause = error.args[0].str()
            raise UserError(f"cannot set up the topics of {app.name}: {cause}") from None


def _for_a_worker(admin: TopicAdmin, kafka: KafkaSettings, app: Contract) -> Brokers:
    rights = {kafka.topic(name): needed for name, needed in worker_rights(app).items()}
    topics = admin.describe(rights)
    _require(topics, rights)
    stores, inputs = [*map(kafka.topic, app.stores)], [*map(kafka.topic, app.inputs)]
    by_scope = {name: topics[name] for name in (*stores, *inputs) if topics[name].partitions}
    partitions = _partitions(kafka, by_scope, stores)
    # What a client's first write creates has one partition, and would allow one worker for good.
    narrow = [name for name in inputs if topics[name].partitions == 1 < partitions]
    _check(kafka, {name: topic for name, topic in by_scope.items() if name not in narrow})
    for name in narrow:
        admin.widen(name, partitions)
    missing = [name for name, topic in topics.items() if not topic.partitions]
    configs = {name: _config(kafka, stores, name) for name in missing}
    try:
        tuned = {name: TUNING | configs[name] for name in missing if name in stores}
        admin.create(configs | tuned, partitions, kafka.replication_factor)
    except UserError as error:
        # Services such as MSK Serverless refuse the tuning. Any other refusal comes again.
        admin.create(configs, partitions, kafka.replication_factor)
        log.info("%s; created without %s", error, " and ".join(TUNING))
    if missing or narrow:
        raise NotYet(f"Kafka does not show its changes to {', '.join([*missing, *narrow])}")
    for name in stores:
        _check_compaction(admin, name)
    _warn_of_single_copies(by_scope)
    return Brokers(partitions, embedded=False)


def _for_a_client(admin: TopicAdmin, kafka: KafkaSettings, app: Contract) -> Brokers:
    rights = {kafka.topic(name): needed for name, needed in client_rights(app).items()}
    topics, optional = admin.describe(rights), {kafka.topic(n): n for n in (METRICS, DEAD_LETTERS)}
    barred = {name for name in optional if topics[name].lacks(rights[name])}
    topics = {name: topic for name, topic in topics.items() if name not in barred}
    _require(topics, rights)
    inputs = {name: topics[name] for name in map(kafka.topic, app.inputs) if name in topics}
    if missing := [name for name, topic in topics.items() if not topic.partitions]:
        configs = {name: _config(kafka, (), name) for name in missing}
        try:
            admin.create(configs, _partitions(kafka, inputs, ()), kafka.replication_factor)
        except UserError as error:
            raise NotYet(str(error), f"A worker of {app.name} would create it.") from None
        raise NotYet(f"Kafka does not show the new topics {', '.join(missing)}")
    partitions = topics[kafka.topic(app.questions.topic)].partitions
    return Brokers(partitions, False, frozenset(optional[name] for name in barred))


def _config(kafka: KafkaSettings, stores: Collection[str], name: str) -> dict[str, str]:
    common = kafka.topic_config or {}
    if name not in stores:
        return common
    return common | {"cleanup.policy": "compact"} | (kafka.state_topic_config or {})


def _partitions(
    kafka: KafkaSettings, by_scope: Mapping[str, Topic], stores: Collection[str]
) -> int:
    """One partition counts as a choice only where a worker or an administrator made it."""
    chosen = (t.partitions for name, t in by_scope.items() if name in stores or t.partitions > 1)
    return kafka.partitions or next(chosen, DEFAULT_PARTITIONS)


def _require(topics: Mapping[str, Topic], rights: Rights) -> None:
    lacked = {name: topic.lacks(rights[name]) for name, topic in topics.items()}
    if listed := [f"{' and '.join(each)} on topic {name}" for name, each in lacked.items() if each]:
        raise UserError(lacking(", ".join(listed)))


def _check(kafka: KafkaSettings, by_scope: Mapping[str, Topic]) -> None:
    for name, topic in by_scope.items():
        if kafka.partitions not in (None, topic.partitions):
            raise UserError(
                f"topic {name} has {topic.partitions} partitions but --partitions is "
                f"{kafka.partitions}; unset it, or start afresh under another --topic-prefix"
            )
        if kafka.replication_factor not in (None, topic.replicas):
            raise UserError(
                f"topic {name} has replication factor {topic.replicas} but --replication-factor is "
                f"{kafka.replication_factor}; unset it, or reassign the topic's replicas"
            )
    if len({topic.partitions for topic in by_scope.values()}) > 1:
        listed = ", ".join(f"{name} has {topic.partitions}" for name, topic in by_scope.items())
        raise UserError(f"topics keyed by scope need the same number of partitions, but {listed}")


def _check_compaction(admin: TopicAdmin, name: str) -> None:
    policy = admin.cleanup_policy(name)
    if policy is None:
        log.info("no right to see whether %s is compacted; what it holds expires if not", name)
    elif policy != "compact":
        raise UserError(
            f"topic {name} has cleanup.policy={policy}, so what was learned would expire; "
            "set it to compact"
        )


def _warn_of_single_copies(by_scope: Mapping[str, Topic]) -> None:
    if any(topic.replicas > 1 for topic in by_scope.values()):
        for name in [name for name, topic in by_scope.items() if topic.replicas == 1]:
            log.warning("topic %s has one replica, where the others have more; reassign it", name)
