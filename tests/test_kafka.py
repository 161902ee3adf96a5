"""Kafka's answers that need care, from a stand-in for its admin client."""

from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaException

from semiblind.kafka.topic_admin import list_offsets


def admin_with(offsets):
    def answer(asked, **_):
        futures = {at: Future() for at in asked}
        for at, future in futures.items():
            future.set_result(SimpleNamespace(offset=offsets[at.partition]))
        return futures

    return SimpleNamespace(poll=lambda _: 0, list_offsets=answer)


def test_a_frozen_leader_is_a_failure_and_not_an_empty_partition():
    places = [("reports", 0), ("reports", 1)]
    assert list_offsets(admin_with([7, 0]), places) == {("reports", 0): 7, ("reports", 1): 0}
    with pytest.raises(KafkaException, match="does not answer"):
        list_offsets(admin_with([7, -1]), places)
