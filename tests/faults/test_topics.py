"""The group and the topics change under the workers."""

import asyncio
import json
import re
import time

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions

from semiblind.contracts.decoupling import CONTRACT
from semiblind.errors import UserError
from semiblind.kafka.topics import TUNING, home_partition, prepare_topics
from semiblind.stream_apps.runtime.kafka.broker import Broker
from semiblind.stream_apps.runtime.kafka.claim import FencedError
from semiblind.stream_apps.state.records import Record
from tests.state.topics import example_of
from tests.support.messages import dual_band_reports, report
from tests.support.system import until


def admin_of(system):
    return AdminClient({"bootstrap.servers": system.kafka.bootstrap_servers})


def teach(system, samples):
    """200 more, to make that many in all."""
    system.plain.send("decoupling.reports", dual_band_reports(200, seed=samples))
    until(lambda: system.plain.snapshot("centre").get("samples") == samples)
    until(lambda: system.plain.snapshot("centre")["model_version"])


def stop(worker):
    worker.terminate()
    assert worker.wait(30) == 0, worker.log


def test_kafka_refuses_the_saves_of_an_earlier_owner(kafka):
    async def contest():
        broker = Broker(kafka, CONTRACT)
        zombie = await broker.claim(0)
        await zombie.commit([Record("state", b"key", b"early")])
        heir = await broker.claim(0)
        await heir.commit([Record("state", b"key", b"heir")])
        with pytest.raises(FencedError):
            await zombie.commit([Record("state", b"key", b"late")])
        batches = broker.read(kafka.topic("decoupling.state"), 0)
        return [record.value() async for batch in batches for record in batch]

    assert asyncio.run(contest()) == [b"early", b"heir"]


@pytest.mark.slow_fault
def test_deleting_the_group_replays_no_input_and_no_command(system):
    worker = system.worker("decoupling", "--training-samples=100")
    teach(system, 200)
    system.run("model", "forget", "decoupling", "centre", "--yes")
    system.plain.send("decoupling.reports", [report()])
    until(lambda: system.plain.snapshot("centre")["samples"] == 0)
    teach(system, 200)
    stop(worker)
    admin = admin_of(system)
    [deletion] = admin.delete_consumer_groups([system.kafka.topic("decoupling")]).values()
    deletion.result()
    system.worker("decoupling", "--training-samples=100")
    teach(system, 400)
    assert len(system.plain.read_to_end("decoupling.decisions")) == 601
    assert len(system.plain.events("command_done")) == 1


@pytest.mark.slow_fault
def test_state_topics_that_are_deleted_under_a_worker_are_filled_again(system):
    worker, admin = system.worker("decoupling", "--training-samples=100"), admin_of(system)
    teach(system, 200)
    for deletion in admin.delete_topics(list(map(system.kafka.topic, CONTRACT.stores))).values():
        deletion.result()
    teach(system, 400)
    until(lambda: system.plain.events("state_rewritten"))
    stop(worker)
    system.worker("decoupling", "--training-samples=100")
    [event] = until(lambda: system.plain.events("restored"))
    assert event["detail"]["samples"] == 400
    assert event["model_version"] > 0
    assert len(system.plain.read_to_end("decoupling.decisions")) == 400


@pytest.mark.slow_fault
@pytest.mark.parametrize("topic", ["metrics", "dead-letters", "decoupling.decisions"])
def test_an_output_topic_that_is_deleted_under_a_worker_is_made_anew(system, topic):
    worker, admin = system.worker("decoupling"), admin_of(system)
    system.plain.send("decoupling.reports", [report(), b"junk"])
    until(lambda: worker.health()["dead_letters"] and worker.health()["answers"])
    [deletion] = admin.delete_topics([system.kafka.topic(topic)]).values()
    deletion.result()
    system.plain.send("decoupling.reports", [b"more junk", sent := report("north")])
    until(lambda: system.kafka.topic(topic) in admin.list_topics(timeout=30).topics)
    until(lambda: sent["id"] in {each["id"] for each in system.plain.read("decoupling.decisions")})
    until(lambda: "more junk" in {each["value"] for each in system.plain.read("dead-letters")})
    system.plain.send("decoupling.reports", [report("port")])
    until(lambda: system.plain.snapshot("port"))
    stop(worker)


@pytest.mark.slow_fault
@pytest.mark.parametrize(
    ("topics", "words"),
    [
        (["decoupling.reports"], "need the same number of partitions"),
        ([*CONTRACT.inputs, *CONTRACT.stores], "would be forgotten"),
    ],
)
def test_partitions_added_under_a_worker_stop_it_with_the_reason(system, topics, words):
    prepare_topics(system.kafka, CONTRACT, 60)
    del system.env["SEMIBLIND_PARTITIONS"]
    worker, admin = system.worker("decoupling"), admin_of(system)
    more = [NewPartitions(system.kafka.topic(name), 4) for name in topics]
    for growth in admin.create_partitions(more).values():
        growth.result()
    assert worker.wait(60) == 1
    assert words in worker.log.splitlines()[-1]
    assert not re.search("Traceback|does not answer", worker.log)


def test_a_broker_that_refuses_the_tuning_still_gets_compacted_topics(kafka, monkeypatch):
    # Apache Kafka refuses this value, as MSK Serverless refuses any.
    monkeypatch.setitem(TUNING, "segment.bytes", "1")
    assert prepare_topics(kafka, CONTRACT, 60).partitions == 3
    own = {
        "topic_prefix": f"{kafka.topic_prefix}own.",
        "state_topic_config": {"segment.bytes": "1"},
    }
    with pytest.raises(UserError, match=r"cannot create topic .*segment\.bytes"):
        prepare_topics(kafka.model_copy(update=own), CONTRACT, 60)


def test_format_1_opens_with_its_input_position(system):
    (example, topics), kafka = example_of("decoupling"), system.kafka
    prepare_topics(kafka, CONTRACT, 60)
    home = home_partition("s0", 3)
    for store, key, value in topics.log:
        system.plain.send(f"decoupling.{store}", [value], key, partition=home)
    sent = [report("s0") for _ in range(5)]
    system.plain.send("decoupling.reports", sent, partition=home)
    forget = json.dumps({"id": "old", "scope": "s0", "action": "forget"})
    system.plain.send("decoupling.commands", [forget], partition=home, timestamp=1)
    group = {"bootstrap.servers": kafka.bootstrap_servers, "group.id": kafka.topic("decoupling")}
    old_worker = Consumer(group)
    handled = [TopicPartition(kafka.topic("decoupling.reports"), home, 3)]
    old_worker.commit(offsets=handled, asynchronous=False)
    old_worker.close()

    system.worker("decoupling")
    snapshot = until(lambda: system.plain.snapshot("s0"))
    for figure in ("samples", "model_version"):
        assert snapshot[figure] >= example["figures"][figure]
    answers = until(lambda: system.plain.read("decoupling.decisions"))
    assert [answer["id"] for answer in answers] == [each["id"] for each in sent[3:]]
    [listed] = json.loads(system.run("model", "list", "--json").stdout)["scopes"]
    assert time.time() - listed["saved_at"] < 600
