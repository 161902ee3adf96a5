import json

import psutil
import pytest
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from semiblind.apps import APPS, METRIC
from semiblind.contracts.decoupling import DECISION
from semiblind.errors import UserError
from semiblind.kafka.topics import prepare_topics
from tests.support.messages import report
from tests.support.system import http_get, until


def scrape(worker):
    families = text_string_to_metric_families(http_get(f"{worker.url}/metrics")[1])
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_prometheus_counts_what_happened_in_series_that_traffic_cannot_add_to(system):
    worker = system.worker("decoupling")
    system.plain.send("decoupling.reports", [report(), b"junk"])
    until(lambda: scrape(worker)["semiblind_answer_latency_seconds_count", "decoupling"] == 1)
    series = scrape(worker).keys()

    system.plain.send("decoupling.reports", [report(f"c{n}", ue=f"u{n}") for n in range(50)])
    until(lambda: scrape(worker)["semiblind_answers_total", "decoupling"] == 51)
    assert scrape(worker)["semiblind_dead_letters_total", "decoupling"] == 1
    assert scrape(worker)["semiblind_scopes", "decoupling", "training"] == 51
    assert scrape(worker).keys() == series


def test_a_worker_listens_on_loopback_alone_and_loads_no_study_library(system):
    process = psutil.Process(system.worker("beams").pid)
    listening = [each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    loaded = " ".join(each.path for each in process.memory_maps())
    assert "numpy" in loaded
    assert not any(library in loaded for library in ("pandas", "matplotlib", "sklearn"))


def test_what_a_worker_publishes_follows_the_schemas(system):
    system.worker("decoupling")
    system.plain.send("decoupling.reports", [report(x_m=1.0, y_m=2.0)])
    with_ues = until(lambda: [m for m in system.plain.read("metrics") if m.get("ues")])
    snapshot = METRIC.validate_json(json.dumps(with_ues[0]))
    assert snapshot == with_ues[0]
    assert snapshot["accuracy"] is None
    assert snapshot["ues"] == [{"ue": "ue-7", "x_m": 1.0, "y_m": 2.0, "decision": "3"}]
    watched = system.run("watch", "decisions", "--from-beginning", "--count=1").stdout
    assert DECISION.validate_json(watched) == system.plain.read_to_end("decoupling.decisions")[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [({"partitions": 5}, "has 3 partitions"), ({"replication_factor": 2}, "replication factor 1")],
)
def test_settings_that_differ_from_the_topics_are_refused(kafka, change, words):
    prepare_topics(kafka, APPS["beams"].contract, 60)
    with pytest.raises(UserError, match=words):
        prepare_topics(kafka.model_copy(update=change), APPS["beams"].contract, 60)


def test_a_state_topic_that_would_expire_is_refused(kafka):
    admin = AdminClient({"bootstrap.servers": kafka.bootstrap_servers})
    [creation] = admin.create_topics([NewTopic(kafka.topic("beams.state"), 3)]).values()
    creation.result()
    with pytest.raises(UserError, match=r"cleanup\.policy=delete"):
        prepare_topics(kafka, APPS["beams"].contract, 60)


def test_added_partitions_do_not_silently_start_scopes_afresh(system):
    worker = system.worker("decoupling")
    system.plain.send("decoupling.reports", [report(f"c{n}") for n in range(10)])
    until(lambda: len(system.plain.read("decoupling.decisions")) == 10)
    worker.terminate()
    worker.wait()
    admin = AdminClient({"bootstrap.servers": system.kafka.bootstrap_servers})
    contract = APPS["decoupling"].contract
    more = [
        NewPartitions(system.kafka.topic(name), 4) for name in (*contract.inputs, *contract.stores)
    ]
    for growth in admin.create_partitions(more).values():
        growth.result()
    done = system.run("run", "decoupling", "--http-port=0", "--partitions=4", status=1)
    assert "would be forgotten" in done.stderr
