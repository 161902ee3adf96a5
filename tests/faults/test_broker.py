"""A broker that is absent, away, or unwilling."""

import signal
import time

import pytest
from confluent_kafka import Consumer, TopicPartition

from semiblind.kafka.reader import Reader
from tests.support.system import http_get, until

ANY_SIZE = 1_048_588


def test_the_broker_refuses_answers(drill):
    worker = drill.reach_blind()
    drill.limit_record_size(drill.ledger.answer_topic, 10)
    assert worker.wait(60) == 1
    assert "Kafka refused a write" in worker.log
    drill.limit_record_size(drill.ledger.answer_topic, ANY_SIZE)
    drill.worker()
    drill.wait_for_answers()
    drill.assert_nothing_lost()


@pytest.mark.parametrize("app", ["decoupling"])
def test_without_confirm_before_commit_the_ledger_shows_losses(drill):
    worker = drill.reach_blind(sabotage="skip-confirm")
    drill.limit_record_size(drill.ledger.answer_topic, 10)
    sent = worker.health()["answers"]
    until(lambda: worker.health()["answers"] > sent + 1000)
    assert drill.balance().lost > 0


@pytest.mark.slow_fault
def test_the_broker_refuses_samples(drill):
    worker = drill.reach_blind()
    drill.limit_record_size(f"{drill.app}.samples", 10)
    assert worker.wait(60) == 1
    assert "Kafka refused a write" in worker.log
    drill.limit_record_size(f"{drill.app}.samples", ANY_SIZE)
    drill.worker()
    assert all(scope["phase"] == "blind" for scope in drill.learned().values())
    drill.assert_nothing_lost()


@pytest.mark.slow_fault
def test_no_broker_at_the_start(own_broker, own_drill):
    worker = own_drill.worker(wait=False)
    own_drill.start_load()
    for process in (worker, own_drill.emulator):
        process.wait_for_log("does not answer.*waiting for it")
    assert http_get(f"{worker.url}/healthz")[0] == 503
    own_broker.start()
    worker.wait_for_log("serving partitions")
    own_drill.wait_for_answers()
    own_drill.assert_nothing_lost()
    assert http_get(f"{worker.url}/healthz")[0] == 200


@pytest.mark.slow_fault
@pytest.mark.parametrize(
    ("how", "down_s"), [(signal.SIGTERM, 0), (signal.SIGKILL, 60)], ids=["restart", "a_minute"]
)
def test_the_broker_is_down(own_broker, own_drill, how, down_s):
    own_broker.start()
    worker = own_drill.reach_blind()
    own_broker.stop(how)
    time.sleep(down_s)
    if down_s:
        assert all("waiting for it" in process.log for process in (worker, own_drill.emulator))
        assert worker.health()["status"] == "stalled"
    own_broker.start()
    own_drill.wait_for_answers()
    own_drill.assert_nothing_lost()
    assert worker.health()["status"] == "ok"
    assert all(scope["phase"] == "blind" for scope in own_drill.learned().values())


def span(drill, topic):
    """The sums of the partitions' first and of their next offsets."""
    kafka = drill.system.kafka
    consumer = Consumer({"bootstrap.servers": kafka.bootstrap_servers, "group.id": "span"})
    marks = [
        consumer.get_watermark_offsets(TopicPartition(kafka.topic(topic), n)) for n in range(3)
    ]
    consumer.close()
    return tuple(map(sum, zip(*marks, strict=True)))


def records_to_restore(drill):
    kafka = drill.system.kafka
    with Reader(kafka) as reader:
        topics = [kafka.topic(f"{drill.app}.{name}") for name in ("state", "samples")]
        return sum(1 for topic in topics for _ in reader.read_all(topic))


@pytest.mark.slow_fault
def test_state_outlives_retention_and_stays_small(own_broker, own_drill):
    drill, small = (
        own_drill,
        {
            "decoupling": [
                "--training-samples=50",
                "--max-samples=50",
                "--mmwave-budget=0.5",
                "--audit-share=0.5",
            ],
            "beams": ["--sweep-samples=50", "--partial-samples=50", "--accuracy-window=10"],
        }[own_drill.app],
    )
    own_broker.start()
    worker = drill.reach_blind(*small)
    # Segments that roll each second stand in for the 8 MB that a long life fills many times.
    drill.configure("broker", "1", "log.roll.ms", 1000)
    until(lambda: span(drill, f"{drill.app}.samples")[1] > 10_000, 180)
    until(lambda: records_to_restore(drill) < span(drill, f"{drill.app}.samples")[1] / 3, 120)
    learned = drill.come_to_rest()
    drill.assert_nothing_lost()

    worker.kill()
    drill.configure("broker", "1", "log.retention.ms", 1)
    until(lambda: len(set(span(drill, drill.ledger.input_topic))) == 1, 120, "the input to expire")
    drill.configure("broker", "1", "log.retention.ms", 3_600_000)
    drill.worker(*small)
    assert drill.learned() == learned
