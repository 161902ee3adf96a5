"""The examples and the commands of docs/examples.md, against real Kafka and real workers."""

import ast
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from semiblind.apps import APPS
from semiblind.kafka.topics import prepare_topics
from tests.support.system import until

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


def start(system, script, *flags):
    broker = ["--bootstrap-servers", system.kafka.bootstrap_servers]
    prefix = ["--topic-prefix", system.kafka.topic_prefix]
    return system.start(*broker, *prefix, *flags, program=[sys.executable, EXAMPLES / script])


def report(number):
    sub6 = {"rsrp_dbm": [-80, -95]}
    return {"id": f"r{number}", "time": 1, "cluster": "lab", "ue": "phone", "sub6": sub6}


def acted_on(consumer):
    return [int(n) for n in re.findall(r"^r(\d+) phone: uplink", consumer.log, re.MULTILINE)]


@pytest.mark.parametrize("script", ["base_station.py", "consume_decisions.py"])
def test_a_plain_example_needs_only_confluent_kafka(script):
    nodes = list(ast.walk(ast.parse((EXAMPLES / script).read_text())))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"confluent_kafka"}


def test_in_handoverlab_the_learner_keeps_most_of_the_rate_for_a_part_of_the_measuring():
    small = ["--ues=12", "--seconds=40", "--warm-up=25"]
    command = [sys.executable, EXAMPLES / "handoverlab_cells.py", *small]
    _, *lines = subprocess.check_output(command, text=True, timeout=240).splitlines()
    rows = {
        rule: [float(figure.rstrip("%")) for figure in figures]
        for _, rule, *figures in map(str.split, lines)
    }
    assert list(rows) == ["every_cell", "last_heard", "semiblind"]
    full_mbps, _, all_neighbours, *_ = rows["every_cell"]
    mbps, rate_percent, neighbours, measuring_percent, _ = rows["semiblind"]
    assert all_neighbours == 34  # The scenario has 35 cells.
    assert 3 < neighbours < 9
    assert mbps > 0.85 * full_mbps
    assert rate_percent == pytest.approx(100 * mbps / full_mbps, abs=0.3)
    assert measuring_percent == pytest.approx(100 * neighbours / all_neighbours, abs=0.3)


def test_the_consumer_skips_repeats_within_its_memory_and_resumes_where_it_stopped(system):
    system.worker("decoupling")
    system.plain.send("decoupling.reports", map(report, [1, 2, 1, 3, 2, 4, 1, 5]), key="lab")
    consumer = start(system, "consume_decisions.py", "--remember=3")
    consumer.wait_for_log("r5 ")
    assert len(until(lambda: system.plain.read("decoupling.decisions")[7:])) == 1
    assert acted_on(consumer) == [1, 2, 3, 4, 1, 5]
    consumer.send_signal(signal.SIGINT)
    assert consumer.wait(60) == 0

    system.plain.send("decoupling.reports", [report(6)], key="lab")
    successor = start(system, "consume_decisions.py")
    successor.wait_for_log("r6 ")
    assert acted_on(successor) == [6]


def test_the_base_station_goes_from_sweeps_to_a_forest_that_finds_its_beams(system):
    system.worker("beams")
    station = start(system, "base_station.py", "--rounds=400")
    station.wait_for_log(r"forest: (4\d|50) of 50 hits, [3-9]\.\d beams", timeout_s=180)
    assert "none: 0 of 50 hits, 32.0 beams measured each" in station.log
    until(lambda: system.plain.snapshot("square").get("labels"))
    assert system.plain.read("dead-letters") == []


@pytest.mark.parametrize(
    ("app", "script", "first", "later"),
    [
        ("decoupling", "decoupling_station.py", "measured downlink", r"svm downlink: .*'pci-"),
        ("beams", "beam_station.py", "32 beams measured", "forest 8 beams measured"),
    ],
)
def test_a_short_base_station_goes_from_measuring_to_a_model(system, app, script, first, later):
    system.worker(app)
    station = system.start(program=[sys.executable, EXAMPLES / script])
    model_answers_at = station.wait_for_log(later).start()
    assert first in station.log[:model_answers_at]
    assert until(lambda: system.plain.snapshot("square").get("audits_received"))
    assert system.plain.read("dead-letters") == []


def test_the_tutorial_goes_from_a_dataframe_to_a_model_that_answers(system, tmp_path):
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    shell = "subprocess.run([sys.executable, '-m', *{}], check=True)\n"
    script = tmp_path / "tutorial.py"
    script.write_text(
        f"import os, subprocess, sys; os.chdir({str(tmp_path)!r})\n"
        + "".join(shell.format(text.split()) if kind == "sh" else text for kind, text in blocks)
    )
    system.worker("decoupling", "--mmwave-budget=0.03")
    tutorial = system.start(program=[sys.executable, script])
    assert tutorial.wait(240) == 0, tutorial.log
    assert "decided by svm" in tutorial.log
    [decision] = system.plain.read_to_end("decoupling.decisions")
    assert decision["model_version"] == 1
    assert decision["measure_next"] != "training"


def test_the_base_station_says_when_the_beams_app_has_never_run(system):
    prepare_topics(system.kafka, APPS["decoupling"].contract, patience_s=60)
    station = start(system, "base_station.py")
    assert station.wait(90) == 1
    assert "semiblind run beams" in station.log


def test_the_documented_kcat_commands_do_what_the_page_says(system):
    if shutil.which("kcat") is None:
        pytest.skip("kcat is not on the path")
    page = (ROOT / "docs" / "examples.md").read_text()
    commands = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    send_report, decisions, send_request, candidates, send_junk, letters, metrics = commands

    def run(command):
        ours = f"-b {system.kafka.bootstrap_servers} -t {system.kafka.topic_prefix}"
        before, after = command.split("-b 127.0.0.1:9092 -t semiblind.")
        printed = subprocess.check_output(["sh", "-c", before + ours + after], timeout=60)
        return [json.loads(line) for line in printed.splitlines()]

    for app in ("decoupling", "beams"):
        system.worker(app)
    for command in (send_report, send_request, send_junk):
        run(command)
    [decision] = until(lambda: run(decisions))
    assert (decision["id"], decision["measure_next"]) == ("lab-1", "training")
    [answer] = until(lambda: run(candidates))
    assert (answer["id"], answer["beams"], answer["sweep"]) == ("roof-1", [], "training")
    [letter] = until(lambda: run(letters))
    assert letter["reason"].startswith("time: ")
    assert {metric["scope"] for metric in until(lambda: run(metrics))} <= {"lab", "roof"}

    printed = start(system, "consume_decisions.py").wait_for_log(r"lab-1 .*\n")[0]
    assert printed in page
