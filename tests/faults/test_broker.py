"""A broker that is absent, away, or unwilling."""

import signal
import time

import pytest
from confluent_kafka import Consumer, TopicPartition

from semiblind.kafka.reader import Reader
from tests.support.system import http_get, until

ANY_SIZE = 1_048_588


def probes(worker):
    return [http_get(f"{worker.url}/{path}")[0] for path in ("livez", "readyz", "healthz")]


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["beams"])
def test_the_broker_refuses_answers(drill):
    worker = drill.reach_blind()
    drill.limit_record_size(drill.ledger.answer_topic, 10)
    assert worker.wait(60) == 1
    assert "Kafka refused a write" in worker.log
    drill.limit_record_size(drill.ledger.answer_topic, ANY_SIZE)
    drill.worker()
    drill.wait_for_answers()
    drill.assert_nothing_lost()


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["decoupling"])
def test_without_confirm_before_commit_the_ledger_shows_losses(drill):
    worker = drill.reach_blind(sabotage="skip-confirm")
    drill.limit_record_size(drill.ledger.answer_topic, 10)
    sent = worker.health()["answers"]
    until(lambda: worker.health()["answers"] > sent + 1000)
    assert drill.balance().lost > 0


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["decoupling"])
def test_the_broker_refuses_samples(drill):
    worker = drill.reach_blind()
    # Room for a transaction's marker, without which the broker could never end it.
    drill.limit_record_size(f"{drill.app}.samples", 150)
    assert worker.wait(60) == 1
    assert "Kafka refused a write" in worker.log
    drill.limit_record_size(f"{drill.app}.samples", ANY_SIZE)
    assert all(scope["phase"] == "blind" for scope in drill.relearned().values())
    drill.assert_nothing_lost()


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["decoupling"])
def test_no_broker_at_the_start(own_broker, own_drill):
    worker = own_drill.worker(wait=False)
    own_drill.start_load()
    for process in (worker, own_drill.emulator):
        process.wait_for_log("does not answer.*waiting")
    assert probes(worker) == [200, 503, 503]
    own_broker.start()
    worker.wait_for_log("serving partitions")
    own_drill.wait_for_answers()
    own_drill.assert_nothing_lost()
    assert probes(worker) == [200, 200, 200]


@pytest.mark.slow_fault
@pytest.mark.parametrize(
    ("app", "how", "down_s"),
    [("beams", signal.SIGTERM, 0), ("decoupling", signal.SIGKILL, 60)],
    ids=["restart", "a_minute"],
)
def test_the_broker_is_down(own_broker, own_drill, how, down_s):
    own_broker.start()
    worker = own_drill.reach_blind()
    own_broker.stop(how)
    time.sleep(down_s)
    if down_s:
        assert all("waiting" in process.log for process in (worker, own_drill.emulator))
        assert (worker.health()["status"], probes(worker)) == ("stalled", [200, 503, 503])
    own_broker.start()
    own_drill.wait_for_answers()
    assert own_drill.assert_nothing_lost().duplicates == 0
    until(lambda: worker.health()["status"] == "ok")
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
@pytest.mark.parametrize("app", ["beams"])
def test_state_outlives_retention_and_stays_small(own_broker, own_drill):
    drill, small = own_drill, ["--sweep-samples=50", "--partial-samples=50"]
    own_broker.start()
    worker = drill.reach_blind(*small)
    # Segments that roll each second stand in for the 50 MB that a long life fills many times.
    drill.configure("broker", "1", "log.roll.ms", 1000)
    until(lambda: span(drill, "beams.samples")[1] > 500, 180)
    until(lambda: records_to_restore(drill) < span(drill, "beams.samples")[1] / 2, 120)
    learned = drill.come_to_rest(worker)
    drill.assert_nothing_lost()

    worker.kill()
    drill.configure("broker", "1", "log.retention.ms", 1)
    until(lambda: len(set(span(drill, drill.ledger.input_topic))) == 1, 120, "the input to expire")
    drill.configure("broker", "1", "log.retention.ms", 3_600_000)
    assert drill.relearned(*small) == learned


def test_a_session_timeout_that_the_group_refuses_is_named(system):
    done = system.run("run", "beams", "--http-port=0", "--session-timeout-s=2", status=1)
    assert "Set --session-timeout-s" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["decoupling"])
def test_the_broker_goes_away_during_a_restore(own_broker, own_drill):
    own_broker.start()
    first = own_drill.reach_blind()
    first.terminate()
    first.wait()
    worker = own_drill.worker(sabotage="pause-restore", wait=False)
    worker.wait_for_log("about to read")
    own_broker.kill()
    worker.send_signal(signal.SIGUSR1)
    worker.wait_for_log("does not answer for semiblind.decoupling.state")
    own_broker.start()
    own_drill.wait_for_answers()
    assert own_drill.assert_nothing_lost().duplicates == 0
    assert "Traceback" not in worker.log
