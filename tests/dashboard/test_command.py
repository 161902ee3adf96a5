"""`semiblind dashboard` as a process, between a broker and an HTTP client."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
from confluent_kafka import Producer

from semiblind.apps import APPS
from semiblind.kafka.embedded import embedded_broker
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_topics
from tests.dashboard.records import dead_letter, snapshot
from tests.support.system import SEMIBLIND

COMMAND = [*SEMIBLIND, "dashboard"]


@pytest.fixture
def embedded():
    with embedded_broker() as address:
        yield KafkaSettings(bootstrap_servers=address)


@contextmanager
def dashboard(kafka, *flags):
    """Gives the port. At the end, SIGTERM must stop the process cleanly."""
    broker = ["--bootstrap-servers", kafka.bootstrap_servers, "--topic-prefix", kafka.topic_prefix]
    variables = os.environ | {"SEMIBLIND_DASHBOARD_PORT": "0"}
    with subprocess.Popen(
        [*COMMAND, *broker, *flags], stdout=subprocess.PIPE, text=True, env=variables
    ) as process:
        try:
            line = process.stdout.readline()
            yield int(re.fullmatch(r"Dashboard: http://127\.0\.0\.1:(\d+)/\n", line)[1])
            process.terminate()
            assert process.communicate(timeout=60) == ("", None)
            assert process.returncode == 0
        finally:
            process.kill()


def get(port, path, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def state_when(port, condition):
    deadline = time.monotonic() + 90
    while not condition(state := json.loads(get(port, "/api/state")[1])):
        assert time.monotonic() < deadline, state
        time.sleep(0.1)
    return state


def accuracies(state):
    return state["decoupling"] and state["decoupling"]["chosen"]["history"]["accuracy"]


def write(kafka, topic, values):
    producer = Producer({"bootstrap.servers": kafka.bootstrap_servers, "enable.idempotence": True})
    for value in values:
        producer.produce(kafka.topic(topic), value, "key")
    assert producer.flush(60) == 0


def test_it_shows_history_then_follows_both_topics_past_junk_and_floods(embedded):
    kafka, now = embedded, time.time()
    prepare_topics(kafka, APPS["decoupling"].contract, patience_s=60)
    write(kafka, "metrics", [snapshot(now - 90, accuracy=0.5), snapshot(now - 80, accuracy=0.6)])
    with dashboard(kafka) as port:
        state = state_when(port, lambda s: accuracies(s) == [0.5, 0.6] and s["problem"] is None)
        assert state["decoupling"]["chosen"]["state"] == "stale"
        assert state["beams"] is None

        flood = [dead_letter(now, n) for n in range(1, 10_000)]
        write(kafka, "dead-letters", [dead_letter(now, 0, "mine"), *flood, b"junk"])
        write(kafka, "metrics", [None, b"junk", snapshot(now - 70, accuracy=0.7, next_within_s=60)])
        state = state_when(port, lambda state: accuracies(state) == [0.5, 0.6, 0.7])
        assert state["decoupling"]["chosen"]["state"] == "scored"
        assert state["skipped"] == 2
        state = state_when(port, lambda state: state["dead_letters"]["read"] == 10_000)
        assert [each["count"] for each in state["dead_letters"]["latest"]] == [9999, 1]
        state_when(port, lambda state: state["dead_letters"]["total"] == 10_001)


def test_a_letter_is_found_under_a_flood_of_the_same_reason_and_key(embedded, browser):
    now = time.time()
    prepare_topics(embedded, APPS["decoupling"].contract, patience_s=60)
    flood = [dead_letter(now, n, value=f'{{"id": "theirs-{n}"', key="c") for n in range(1, 3000)]
    write(embedded, "dead-letters", [dead_letter(now, 0, value='{"id": "mine"', key="c"), *flood])
    with dashboard(embedded) as port:
        browser.open(f"http://127.0.0.1:{port}/")
        browser.wait_for("#dead-letters code", "theirs-2999")
        browser.type("#dead-letters input", "mine")
        browser.wait_for("#dead-letters code", '{"id": "mine"')
        assert browser.text("#dead-letters .count") == "1 letter"


def test_only_known_host_names_are_served(embedded):
    with dashboard(embedded, "--allow-host", "Lab.example") as port:
        hosts = [
            f"localhost:{port}",
            "[::1]:80",
            "lab.example",
            "other.example",
            "localhost.example",
        ]
        assert [get(port, "/api/state", Host=host)[0] for host in hosts] == [200] * 3 + [403] * 2
        for probe in ("/healthz", "/livez", "/readyz"):
            assert get(port, probe, Host="other.example")[0] == 200


def test_a_busy_port_is_one_clear_line(embedded):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        flags = [f"--port={port}", f"--bootstrap-servers={embedded.bootstrap_servers}"]
        result = subprocess.run([*COMMAND, *flags], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert f"port {port}: address already in use" in line


@pytest.mark.slow_fault
def test_the_page_follows_real_workers_and_emulators(system, browser):
    address = system.start("dashboard", "--port=0").url
    for app in APPS:
        system.worker(app)
        system.start("emulate", app)
    system.plain.send("decoupling.reports", [{"id": "half a report"}])
    browser.open(address)
    browser.wait_for("#decoupling .tiles", "Blind")
    browser.wait_for("#decoupling .map text", "ap-0")
    browser.wait_for("#decoupling .over-time .legend", "Last measured class")
    browser.wait_for("#decoupling .confusion table", "Both")
    browser.wait_for("#beams .map text", "s0")
    browser.wait_for("#beams .over-time .legend", "Last heard")
    browser.wait_for("#dead-letters", "time: Field required")
    assert browser.value("document.querySelectorAll('#decoupling .map .point').length") > 20
    assert browser.text("#skipped") == ""
    assert browser.problems == []
