"""TLS, SASL and ACLs, on a broker that also creates a topic for any client that writes to one."""

import json
import re
import time
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from semiblind.apps import APPS, BEAMS, DECOUPLING
from semiblind.errors import UserError
from semiblind.kafka.connection import connect
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import exists, prepare_client_topics, prepare_topics, worker_rights
from tests.support.messages import request
from tests.support.plain import PlainClient
from tests.support.secured import BRIEF_TOKEN_S, BRIEF_USER, PASSWORD, secured_kafka, token
from tests.support.system import System, http_get, until

slow = pytest.mark.slow_fault
SECURITY_PAGE = Path(__file__).parents[2] / "docs/security.md"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with secured_kafka(tmp_path_factory.mktemp("secured")) as broker:
        yield broker


@pytest.fixture
def admin(secured):
    return AdminClient({"bootstrap.servers": secured.open_address})


@pytest.fixture
def prefix():
    return f"t{uuid.uuid4().hex[:8]}."


@pytest.fixture
def login(secured, prefix):
    """Settings for one of the roles in docs/security.md, with the rights that the page lists."""

    def make(role, app="beams", more=(), without=None):
        rights = []
        for row in re.findall(rf"^\| {role} \|(.*)\|$", SECURITY_PAGE.read_text(), re.MULTILINE):
            operations, kind, names = (cell.strip() for cell in row.split("|")[:3])
            rights += [
                (kind.upper().replace(" ", "_"), prefix + name.replace("APP", app), operation)
                for name in re.findall(r"`semiblind\.(.*?)`", names)
                for operation in operations.upper().split(", ")
            ]
        user = f"{role}-{uuid.uuid4().hex[:8]}"
        secured.allow(user, [*(right for right in rights if right != without), *more])
        return KafkaSettings(**secured.as_user(user) | {"topic_prefix": prefix, "partitions": None})

    return make


def administrator_makes(admin, prefix, app):
    topics = [
        NewTopic(prefix + name, 2, config={"cleanup.policy": "compact"} if compact else {})
        for name in worker_rights(app.contract)
        for compact in [name in app.contract.stores]
    ]
    for created in admin.create_topics(topics).values():
        created.result()


def client_writes_first(secured, topic):
    producer = Producer({"bootstrap.servers": secured.open_address})
    producer.produce(topic, b"{}")
    assert producer.flush(30) == 0


def partitions(admin, prefix):
    topics = admin.list_topics(timeout=30).topics
    return {name: len(each.partitions) for name, each in topics.items() if name.startswith(prefix)}


@slow
@pytest.mark.parametrize(
    ("way", "app"),
    [
        ("SCRAM-SHA-512", "decoupling"),
        ("PLAIN", "beams"),
        ("SCRAM-SHA-256", "beams"),
        ("OAUTHBEARER", "beams"),
        ("certificate", "decoupling"),
    ],
)
def test_every_command_connects_and_none_shows_the_password(secured, tmp_path, way, app):
    with System(KafkaSettings(**secured.ways[way]), tmp_path) as system:
        dashboard = system.start("dashboard", "--port=0")
        system.worker(app)
        recording = tmp_path / "drive.csv"
        system.run("emulate", app, "--record", recording, "--rows=100")
        done = [
            system.run("replay", app, recording, "--json"),
            system.run("emulate", app, "--duration=2", "--json"),
            system.run("watch", "metrics", "--count=1", "--from-beginning"),
            system.run("model", "list", "--json"),
        ]
        replayed, emulated, metric, listed = (json.loads(each.stdout) for each in done)
        assert replayed["answers"] == 100
        assert emulated["answers"] > 0
        assert metric["app"] == app
        done.append(system.run("model", "retrain", app, listed["scopes"][0]["scope"]))
        done += [system.run("run", app, "--help"), system.run("schema")]
        until(lambda: http_get(f"{dashboard.url}/healthz")[0] == 200)
        shown = [each.stdout + each.stderr for each in done] + [p.log for p in system.processes]
        assert PASSWORD not in "".join(shown)


@pytest.mark.parametrize("app", ["beams", pytest.param("decoupling", marks=slow)])
def test_each_role_works_with_the_rights_that_the_docs_list(login, admin, prefix, tmp_path, app):
    administrator_makes(admin, prefix, APPS[app])
    (tmp_path / "dashboard").mkdir()
    with (
        System(login("Worker", app), tmp_path) as workers,
        System(login("Client", app), tmp_path) as client,
        System(login("Operator", app), tmp_path) as operator,
        System(login("Dashboard", app), tmp_path / "dashboard") as viewer,
    ):
        dashboard = viewer.start("dashboard", "--port=0")
        worker = workers.worker(app)
        assert json.loads(client.run("emulate", app, "--duration=2", "--json").stdout)["answers"]
        scopes = until(lambda: json.loads(operator.run("model", "list", "--json").stdout)["scopes"])
        operator.run("model", "retrain", app, scopes[0]["scope"])
        until(lambda: http_get(f"{dashboard.url}/healthz")[0] == 200)
        refused = client.run("watch", "metrics", status=1).stderr
        assert f"needs Read on topic {prefix}metrics" in refused
        assert worker.poll() is None
        assert not re.search(f"WARNING|ERROR|{PASSWORD}", worker.log + dashboard.log)


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "certificate"])
def test_each_way_of_logging_in_connects(secured, way):
    assert connect(KafkaSettings(**secured.ways[way]), 30)[1].brokers


@pytest.mark.parametrize(
    ("way", "change", "words"),
    [
        ("PLAIN", {"sasl_password": "wrong-horse"}, "uthentication"),
        ("PLAIN", {"ssl_ca_file": None}, "certificate"),
        ("OAUTHBEARER", {"sasl_password": "wrong-horse"}, "invalid_client"),
    ],
)
def test_a_refused_login_is_not_waited_for_and_shows_no_secret(secured, way, change, words):
    with pytest.raises(UserError, match=f"no secure connection.*{words}") as error:
        connect(KafkaSettings(**secured.ways[way] | change), 60)
    assert not re.search("horse|Basic [A-Za-z]", str(error.value))


@slow
def test_a_token_is_renewed_before_it_expires(secured):
    ours, _ = connect(KafkaSettings(**secured.as_user(BRIEF_USER)), 30)
    time.sleep(BRIEF_TOKEN_S + 2)
    assert ours.list_topics(timeout=30).brokers


@slow
def test_a_token_file_is_read_again(secured, prefix, tmp_path, monkeypatch):
    monkeypatch.setattr("semiblind.kafka.connection.TOKEN_FILE_LIFETIME_S", 1)
    (file := tmp_path / "token").write_text(token("ran", BRIEF_TOKEN_S) + "\n")
    no_endpoint = dict.fromkeys(["oauth_token_url", "sasl_username", "sasl_password"])
    kafka = KafkaSettings(**secured.ways["OAUTHBEARER"] | no_endpoint, oauth_token_file=file)
    ours, _ = connect(kafka, 30)
    file.write_text(token("ran"))
    time.sleep(BRIEF_TOKEN_S + 2)
    assert not exists(ours, f"{prefix}absent")


@pytest.mark.parametrize(
    ("right", "words"),
    [
        (("TOPIC", "metrics", "WRITE"), "needs Write on topic {}metrics"),
        (("TOPIC", "beams.*", "READ"), "Read on topic {}beams.state"),
    ],
)
def test_a_missing_right_is_named_with_its_topic(login, admin, prefix, right, words):
    administrator_makes(admin, prefix, BEAMS)
    kafka = login("Worker", without=(right[0], prefix + right[1], right[2]))
    with pytest.raises(UserError, match=words.format(prefix)):
        prepare_topics(kafka, BEAMS.contract, 30)


def test_a_worker_that_may_not_create_a_missing_topic_says_so(login, prefix):
    with pytest.raises(UserError, match=f"needs Create on topic {prefix}beams.requests"):
        prepare_topics(login("Worker"), BEAMS.contract, 30)


@slow
def test_a_worker_that_may_not_make_the_metrics_topic_anew_goes_on(
    secured, login, admin, prefix, tmp_path
):
    administrator_makes(admin, prefix, BEAMS)
    with System(login("Worker"), tmp_path) as workers:
        worker = workers.worker("beams")
        admin.delete_topics([f"{prefix}metrics"])[f"{prefix}metrics"].result()
        worker.wait_for_log(f"needs Create on topic {prefix}metrics")
        with closing(PlainClient(secured.open_address, prefix)) as plain:
            plain.send("beams.requests", [request()])
            until(lambda: plain.read("beams.candidates"))
        worker.terminate()
        assert worker.wait(30) == 0


def test_a_client_needs_only_its_own_two_topics(login, admin, prefix):
    administrator_makes(admin, prefix, DECOUPLING)
    reports, decisions = (f"{prefix}decoupling.{name}" for name in ("reports", "decisions"))
    kafka = login("nobody", more=[("TOPIC", reports, "WRITE"), ("TOPIC", decisions, "READ")])
    brokers = prepare_client_topics(kafka, DECOUPLING.contract, 30)
    assert (brokers.partitions, brokers.out_of_reach) == (2, {"metrics", "dead-letters"})


def test_a_topic_that_a_client_made_does_not_leave_every_topic_one_partition(
    secured, admin, prefix
):
    client_writes_first(secured, f"{prefix}beams.requests")
    kafka = KafkaSettings(bootstrap_servers=secured.open_address, topic_prefix=prefix)
    assert prepare_topics(kafka, BEAMS.contract, 30).partitions == 6
    assert set(partitions(admin, prefix).values()) == {6}


def test_without_the_right_to_widen_it_nothing_is_created(secured, login, admin, prefix):
    client_writes_first(secured, requests := f"{prefix}beams.requests")
    kafka = login("Worker", more=[("TOPIC", f"{prefix}*", "CREATE")])
    with pytest.raises(UserError, match=f"topic {requests} has one partition"):
        prepare_topics(kafka, BEAMS.contract, 30)
    assert partitions(admin, prefix) == {requests: 1}


def test_one_partition_stays_where_it_was_chosen(secured, prefix):
    kafka = KafkaSettings(bootstrap_servers=secured.open_address, topic_prefix=prefix)
    prepare_topics(kafka.model_copy(update={"partitions": 1}), BEAMS.contract, 30)
    assert prepare_topics(kafka, BEAMS.contract, 30).partitions == 1


def test_new_topics_get_the_configs_asked_for_and_none_that_confluent_cloud_refuses(
    secured, admin, prefix
):
    kafka = KafkaSettings(
        bootstrap_servers=secured.open_address,
        topic_prefix=prefix,
        topic_config={"cleanup.policy": "delete", "retention.ms": "7200000"},
        state_topic_config={"retention.ms": "-1"},
    )
    prepare_topics(kafka, BEAMS.contract, 30)

    def chosen(name):
        [described] = admin.describe_configs([ConfigResource("topic", prefix + name)]).values()
        return {key: entry.value for key, entry in described.result().items() if entry.source == 1}

    assert chosen("beams.requests") == kafka.topic_config
    state = chosen("beams.state")
    assert (state["cleanup.policy"], state["retention.ms"]) == ("compact", "-1")
    assert int(state["segment.bytes"]) >= 52_428_800
    assert "min.cleanable.dirty.ratio" not in state
