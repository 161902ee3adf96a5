"""Client settings with which a frozen broker costs no more than Kafka's own failover."""

from typing import Any

from semiblind.kafka.connection import client_config
from semiblind.kafka.settings import KafkaSettings

REQUEST_TIMEOUT_S = 5
"""Kafka gives a silent broker 9 s. By then a client should have given up on it too."""


def failover_config(kafka: KafkaSettings) -> dict[str, Any]:
    """A frozen broker keeps its connections open, so only timeouts and new metadata reveal it."""
    return client_config(kafka) | {
        "socket.timeout.ms": REQUEST_TIMEOUT_S * 1000,
        "topic.metadata.refresh.interval.ms": 2000,
        # Left alone it follows the line above, and topics would be forgotten in a short outage.
        "metadata.max.age.ms": 900_000,
        # A deleted topic would come back with one partition and no compaction.
        "allow.auto.create.topics": False,
    }
