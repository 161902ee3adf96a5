"""What other people's producers send."""

import base64
import json
import subprocess
import time

import pytest
from confluent_kafka import Producer

from semiblind.contracts.decoupling import CONTRACT
from semiblind.contracts.limits import MAX_APS, MAX_BEAMS, MAX_MESSAGE_BYTES
from semiblind.kafka.topics import prepare_topics
from tests.deploy.programs import needs
from tests.support.messages import feedback, report, request
from tests.support.system import until

VALID = {"decoupling": report, "beams": request}


def text(message):
    return json.dumps(message).encode()


def bad_values(app):
    """Each with words that its dead letter's reason must have."""
    cases = [
        (b"{not json", "Invalid JSON"),
        (b"", "Invalid JSON"),
        (b'{"id": "\xff\xfe"}', "Invalid JSON"),
        (None, "null"),
        (b"null", "object"),
        (b"[" * 100_000, "recursion limit"),
        (b"\x00" * 990_000, f"limit is {MAX_MESSAGE_BYTES:,}"),
        (text(VALID[app](ue="u" * 201)), "ue: "),
        (text(VALID[app](time=None)), "time: "),
        (text(VALID[app](x_m=1e39)), "x_m: "),
    ]
    if app == "decoupling":
        return [
            *cases,
            (text(report(sub6={"rsrp_dbm": [float("nan")]})), "sub6.rsrp_dbm.0: "),
            (text(report(sub6={"rsrp_dbm": [-90.0], "k_db": [float("inf")]})), "finite"),
            (text(report(sub6={"rsrp_dbm": [-90.0, -91.0], "k_db": [1.0]})), "one per AP"),
            (text(report(sub6={"rsrp_dbm": [-90.0] * (MAX_APS + 1)})), f"at most {MAX_APS}"),
        ]
    return [
        *cases,
        (text(request(serving_rsrp_dbm=float("nan"))), "serving_rsrp_dbm: "),
        (text(request(serving_beam="5")), "serving_beam: "),
        (text(request(max_candidates=0)), "max_candidates: "),
    ]


def test_bad_input_is_refused_with_its_reason(drill):
    worker, cases = drill.worker(), bad_values(drill.app)
    for value, _ in cases:
        drill.plain.send(drill.ledger.input_topic, [value], partition=0)
    drill.plain.send(drill.ledger.input_topic, [good := VALID[drill.app]()], partition=0)
    until(drill.all_committed)

    letters = sorted(drill.plain.read_to_end("dead-letters"), key=lambda letter: letter["offset"])
    assert [letter["offset"] for letter in letters] == list(range(len(cases)))
    for (value, words), letter in zip(cases, letters, strict=True):
        assert words in letter["reason"]
        assert letter["size_bytes"] == len(value or b"")
        repeated = base64.b64decode(letter["value_base64"] or "")
        assert repeated == (value or b"")[: len(repeated) if letter["truncated"] else None]
    assert [a["id"] for a in drill.plain.read_to_end(drill.ledger.answer_topic)] == [good["id"]]
    assert worker.poll() is None


@pytest.mark.parametrize("app", ["beams"])
def test_bad_feedback_is_refused_and_good_feedback_counts_once(drill):
    drill.worker()
    foreign, good = feedback(), feedback()
    foreign["candidates"]["site"] = "s1"
    too_many = feedback(rsrp_dbm={f"s1/{n}": -90.0 for n in range(MAX_BEAMS + 1)})
    not_a_number = feedback(rsrp_dbm={"s1/4": float("nan")})
    drill.plain.send("beams.feedback", [foreign, too_many, not_a_number, good, good], partition=0)
    until(drill.all_committed)
    reasons = [letter["reason"] for letter in drill.plain.read_to_end("dead-letters")]
    for words, reason in zip(["for site 's1'", str(MAX_BEAMS), "finite"], reasons, strict=True):
        assert words in reason
    until(lambda: drill.plain.snapshot("s0").get("samples"))
    assert drill.plain.snapshot("s0")["samples"] == 1


def test_any_key_codec_or_transaction_reaches_the_right_learner(drill):
    drill.worker()
    topic, kafka, scopes = drill.ledger.input_topic, drill.system.kafka, sorted(drill.scopes)[:3]
    sent = []

    def fresh():
        sent.extend(batch := [VALID[drill.app](scope) for scope in scopes * 20])
        return batch

    drill.plain.send(topic, fresh())
    drill.plain.send(topic, fresh(), key="wrong")
    for message in fresh():
        drill.plain.send(topic, [message], key=message[drill.ledger.scope_field])
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        config = {"compression.type": codec, "transactional.id": kafka.topic(codec)}
        producer = Producer({"bootstrap.servers": kafka.bootstrap_servers, **config})
        producer.init_transactions(60)
        aborted = [VALID[drill.app](scopes[0]) for _ in range(20)]
        for batch, end in [
            (aborted, producer.abort_transaction),
            (fresh(), producer.commit_transaction),
        ]:
            producer.begin_transaction()
            for message in batch:
                producer.produce(kafka.topic(topic), text(message), key=codec)
            producer.flush(60)
            end(60)

    until(lambda: len(drill.ledger.answers()) >= len(sent))
    field = drill.ledger.scope_field
    answers = drill.plain.read_to_end(drill.ledger.answer_topic)
    assert sorted((a["id"], a[field]) for a in answers) == sorted((m["id"], m[field]) for m in sent)
    listed = until(lambda: json.loads(drill.system.run("model", "list", "--json").stdout)["scopes"])
    # A second learner on another partition would be listed twice.
    assert [scope["scope"] for scope in listed] == scopes


@pytest.mark.parametrize("app", ["decoupling"])
def test_an_old_keyless_record_is_forwarded_on_a_topic_that_refuses_old_ones(drill):
    kafka, topic = drill.system.kafka, drill.ledger.input_topic
    prepare_topics(kafka, CONTRACT, 60)
    for partition in range(3):
        drill.plain.send(topic, [report()], partition=partition, timestamp=1000)
    drill.configure("topic", kafka.topic(topic), "message.timestamp.before.max.ms", 60_000)
    drill.worker()
    until(lambda: len(drill.ledger.answers()) == 3)
    assert all(answer["stale"] for answer in drill.ledger.answers())
    slow_clock_ms = int((time.time() - 15) * 1000)
    drill.plain.send(topic, [report("slow")], timestamp=slow_clock_ms)
    [answer] = until(lambda: [each for each in drill.ledger.answers() if each["cluster"] == "slow"])
    assert (answer["stale"], answer["measure_next"]) == (False, "training")


@needs("kcat")
@pytest.mark.slow_fault
def test_a_header_whose_name_is_not_text_does_no_harm(system):
    system.worker("decoupling")
    where = "-b", system.kafka.bootstrap_servers, "-t", system.kafka.topic("decoupling.reports")
    kcat = ["kcat", "-P", *where, "-H", b"\xff=1"]
    subprocess.run(kcat, input=text(report()), check=True, timeout=60)
    until(lambda: system.plain.read("decoupling.decisions"))


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["beams"])
def test_a_senders_open_transaction_is_named(drill):
    worker, kafka = drill.worker(), drill.system.kafka
    config = {"bootstrap.servers": kafka.bootstrap_servers, "transactional.id": kafka.topic("open")}
    producer = Producer(config)
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(kafka.topic("beams.requests"), text(request()), partition=1)
    producer.flush(60)
    drill.plain.send("beams.requests", [behind := request()], partition=1)
    until(lambda: worker.health()["status"] == "stalled")
    assert (
        "open transaction, from offset 0 on, has held up partition 1" in worker.health()["reason"]
    )
    assert worker.health()["lag_s"] >= 10
    producer.abort_transaction(60)
    until(lambda: worker.health()["status"] == "ok")
    assert [answer["id"] for answer in until(drill.ledger.answers)] == [behind["id"]]


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["beams"])
def test_scopes_past_the_limit_are_refused(drill):
    drill.worker("--max-scopes=5")
    drill.plain.send(drill.ledger.input_topic, [VALID[drill.app](f"n{n}") for n in range(8)])
    balance = drill.assert_nothing_lost()
    assert (balance.answers, balance.dead_letters) == (5, 3)
    assert "--max-scopes" in drill.plain.read("dead-letters")[0]["reason"]
