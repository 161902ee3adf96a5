"""Real Kafka for tests: in a container where Docker answers, else from its Maven artifacts."""

import os
from contextlib import contextmanager

import docker
import pytest
from confluent_kafka import ElectionType, KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.system import until
from tools.local_kafka import LocalKafka, missing_tools

# testcontainers drives only Confluent's images. This one holds Kafka 3.9.
IMAGE = "confluentinc/cp-kafka:7.9.2"


def docker_answers():
    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


def require_local_kafka(other_way=""):
    """Skip without Java and Maven, or under CI=true fail."""
    if missing := missing_tools():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"this test needs {other_way}Java 17 and Maven; not found: {', '.join(missing)}")


@contextmanager
def real_kafka(folder):
    if docker_answers():
        from testcontainers.kafka import KafkaContainer

        container = KafkaContainer(IMAGE).with_kraft()
        container.with_env("KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS", "0")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        with container:
            yield container.get_bootstrap_server()
    else:
        require_local_kafka(other_way="a Docker engine, or ")
        with LocalKafka(folder) as broker:
            yield broker.address


def wait_until_in_sync(cluster):
    """Until every broker says that every partition has its three replicas."""

    def in_sync(broker):
        admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
        try:
            topics = admin.list_topics(timeout=3).topics.values()
        except KafkaException:
            return False
        return all(len(each.isrs) == 3 for topic in topics for each in topic.partitions.values())

    until(lambda: all(map(in_sync, cluster.brokers)), 180, "the replicas to catch up")


def elect_preferred_leaders(cluster):
    admin = AdminClient({"bootstrap.servers": cluster.address, "log_level": 0})
    admin.elect_leaders(ElectionType.PREFERRED).result(60)
