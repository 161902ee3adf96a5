"""Puts learners on an app's topics, for the first worker to find."""

import time
from collections.abc import Mapping
from typing import Any

from semiblind.contracts.topics import Contract
from semiblind.kafka.connection import PATIENCE_S
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import home_partition, prepare_topics
from semiblind.kafka.writer import Writer
from semiblind.models.learner import Learner
from semiblind.stream_apps.state.saving import Footprint


def seed_state(
    kafka: KafkaSettings,
    app: Contract,
    learners: Mapping[str, Learner[Any, Any]],
    samples: bool = True,
) -> None:
    """Save each learner under a scope's name, which need not be its own. No worker may run."""
    partitions, writer = prepare_topics(kafka, app, PATIENCE_S).partitions, Writer(kafka)
    for name, learner in learners.items():
        change = Footprint(name).update(learner, learner.figures(), {}, time.time())
        for store, key, value in change.records():
            if samples or store != "samples":
                topic = kafka.topic(getattr(app, store))
                writer.send(topic, key, value, home_partition(name, partitions))
    writer.confirm()
