"""The page in a browser, while real brokers, workers and the dashboard itself are stopped."""

import json
import re
import signal
import time

import pytest
from confluent_kafka.admin import AdminClient

from semiblind.apps import APPS
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_topics
from tests.dashboard.records import dead_letter, event, snapshot
from tests.dashboard.test_command import write
from tests.support.brokers import require_local_kafka
from tests.support.secured import secured_kafka
from tests.support.system import System, http_get, until
from tools.local_kafka import LocalCluster, LocalKafka

pytestmark = pytest.mark.slow_fault

CONTRACT = APPS["decoupling"].contract


def score(accuracy, scope="centre"):
    return snapshot(time.time(), scope, accuracy=accuracy, next_within_s=600)


def test_the_page_waits_for_a_broker_and_is_unchanged_by_its_restart(browser, tmp_path):
    require_local_kafka()
    broker = LocalKafka(tmp_path / "kafka", properties={"auto.create.topics.enable": "true"})
    kafka = KafkaSettings(bootstrap_servers=broker.address)
    with System(kafka, tmp_path) as system:
        address = system.start("dashboard", "--port=0").url
        browser.open(address)
        browser.wait_for("#status", f"Waiting for Kafka at {broker.address}")
        assert http_get(f"{address}/readyz")[0] == 200
        with broker:
            browser.wait_for("#status", "no topic semiblind.metrics")
            admin = AdminClient({"bootstrap.servers": broker.address})
            assert kafka.topic("metrics") not in admin.list_topics(timeout=60).topics
            del admin
            prepare_topics(kafka, CONTRACT, patience_s=60)
            now = time.time()
            metrics = [snapshot(now, "gone"), event(now, "command_done", "gone", action="forget")]
            write(kafka, "metrics", [*metrics, b"junk"])
            browser.wait_for("#skipped", "1 record")
            write(kafka, "metrics", [score(0.5)])
            write(kafka, "dead-letters", [dead_letter(now, 0, "older")])
            browser.wait_for("#dead-letters", "older")

            broker.stop()
            browser.wait_for("#status", "Cannot read from Kafka")
            broker.start()
            write(kafka, "metrics", [score(0.75)])
            write(kafka, "dead-letters", [dead_letter(time.time(), 1, "newer")])
            browser.wait_for("#decoupling .main", "75.0%")
            browser.wait_for("#dead-letters", "2 records")
            browser.wait_for("#dead-letters .reason", "newer\nolder")
            browser.wait_for("#status", "Live")
            assert browser.lines(".over-time")["semiblind"] == [0.5, 0.75]
            assert browser.text(".scopes b") == "centre"
            assert "1 record" in browser.text("#skipped")


def send_reports(system, clusters, **more):
    """One for each cluster, of 2.6 GHz alone."""
    now = time.time()
    report = {"time": now, "ue": "ue", "sub6": {"rsrp_dbm": [-80]}} | more
    reports = [report | {"id": f"{now}-{n}", "cluster": f"c{n}"} for n in range(clusters)]
    system.plain.send("decoupling.reports", reports)


def test_a_killed_worker_and_a_suspended_dashboard_are_noticed(system, browser):
    # A scope is stale only if no worker takes it over before its next snapshot is overdue. So the
    # takeover is slow here, and the reports are large enough to earn a snapshot each second.
    dashboard = system.start("dashboard", "--port=0")
    workers = [system.worker("decoupling", "--session-timeout-s=20") for _ in range(2)]
    until(lambda: all(0 < len(each.health()["partitions"]) < 3 for each in workers))
    browser.open(f"{dashboard.url}?decoupling=c0")

    def with_traffic(selector, wanted):
        def seen():
            send_reports(system, 24, padding="x" * 8000)
            time.sleep(0.3)
            return wanted in browser.text(selector)

        until(seen, what=wanted)

    with_traffic("#decoupling .totals", "24 clusters")
    with_traffic("#status", "Live")
    dashboard.send_signal(signal.SIGSTOP)
    with_traffic("#status", "s old")
    dashboard.send_signal(signal.SIGCONT)
    with_traffic("#status", "Live")

    lost = workers[0].health()["scopes"]
    workers[0].kill()
    with_traffic("#status", f"{lost} of 24 clusters stale")
    assert browser.text("#decoupling h3") == "Cluster c0"
    assert browser.text(".scopes span").split("\n")[0] == "stale"
    with_traffic("#status", "Live")
    browser.wait_for("#status", "No decoupling traffic for")


def test_a_dead_worker_is_named_though_it_had_promised_no_snapshot(system, browser):
    worker = system.worker("decoupling")
    address = system.start("dashboard", "--port=0").url
    browser.open(address)
    for _ in range(5):
        send_reports(system, 1)

    def promises_nothing():
        view = json.loads(http_get(f"{address}/api/state")[1])["decoupling"]
        return view and view["chosen"]["latest"]["next_within_s"] is None

    until(promises_nothing)
    browser.wait_for("#status", "No decoupling traffic")
    worker.kill()
    send_reports(system, 1)
    browser.wait_for("#status", "The decoupling worker has stopped")
    assert "may have stopped" in browser.text("#decoupling .notices")
    system.worker("decoupling")
    until(lambda: "stopped" not in browser.text("#status"))


def test_stopped_and_then_malformed_traffic_to_slow_clusters_is_named(system, browser):
    system.worker("decoupling")
    browser.open(system.start("dashboard", "--port=0").url)
    # By then the worker's snapshots are so far apart that they cannot tell in time.
    for _ in range(70):
        send_reports(system, 30)
        time.sleep(0.5)
    assert browser.text("#status") == "Live"
    until(lambda: "No decoupling traffic" in browser.text("#status"), timeout_s=16)
    assert "· 0 decisions/s" in browser.text("#decoupling .totals")
    send_reports(system, 30, sub6="malformed")
    browser.wait_for("#status", "All decoupling input is refused")


def test_kafka_is_named_and_no_worker_is_blamed_when_the_broker_fails(browser, tmp_path):
    require_local_kafka()
    with LocalKafka(tmp_path / "kafka") as broker:
        kafka = KafkaSettings(bootstrap_servers=broker.address)
        prepare_topics(kafka, CONTRACT, patience_s=60)
        with System(kafka, tmp_path) as system:
            browser.open(system.start("dashboard", "--port=0").url)

            def is_live():
                write(kafka, "metrics", [snapshot(time.time(), next_within_s=4)])
                send_reports(system, 1)
                system.plain.send("decoupling.decisions", [{}])
                return browser.text("#status") == "Live"

            for fail in (broker.freeze, broker.kill):
                until(is_live)
                fail()
                overdue_at = time.monotonic() + 12
                while time.monotonic() < overdue_at:
                    assert not re.search("worker|[Ss]tale", browser.text("#status, #decoupling"))
                    time.sleep(0.2)
                assert "Kafka" in browser.text("#status")
                assert "Kafka" in browser.text("#decoupling .notices")
                broker.thaw()


def test_the_page_outlives_each_of_three_brokers(browser, tmp_path):
    require_local_kafka()
    with LocalCluster(tmp_path / "kafka") as cluster:
        kafka = KafkaSettings(bootstrap_servers=cluster.address)
        prepare_topics(kafka, CONTRACT, patience_s=60)
        with System(kafka, tmp_path) as system:
            write(kafka, "metrics", [b"junk", score(0.1)])
            browser.open(system.start("dashboard", "--port=0").url)
            browser.wait_for("#decoupling .main", "10.0%")
            for tenths, broker in enumerate(cluster.brokers, 2):
                broker.stop()
                write(kafka, "metrics", [score(tenths / 10)])
                browser.wait_for("#decoupling .main", f"{tenths}0.0%")
                browser.wait_for("#status", "Live")
                broker.start()
            assert browser.lines(".over-time")["semiblind"] == [0.1, 0.2, 0.3, 0.4]
            assert "1 record" in browser.text("#skipped")


def test_the_page_reads_a_secured_broker_and_never_shows_the_password(browser, tmp_path):
    with secured_kafka(tmp_path) as secured:
        kafka = KafkaSettings(**secured.ways["SCRAM-SHA-512"])
        plain = KafkaSettings(
            bootstrap_servers=secured.open_address, topic_prefix=kafka.topic_prefix
        )
        prepare_topics(plain, CONTRACT, patience_s=60)
        with System(kafka, tmp_path) as system:
            address = system.start("dashboard", "--port=0").url
            browser.open(address)
            write(plain, "metrics", [score(0.5)])
            write(plain, "dead-letters", [dead_letter(time.time(), 0, "a reason")])
            browser.wait_for("#decoupling .main", "50.0%")
            browser.wait_for("#dead-letters", "a reason")
            assert kafka.sasl_password.get_secret_value() not in http_get(f"{address}/api/state")[1]
