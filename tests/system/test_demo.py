import json
import os
import re
import signal
import subprocess
from contextlib import closing

import psutil
import pytest

from tests.support.plain import PlainClient
from tests.support.system import SEMIBLIND, http_get, until

PLAIN_ENV = {key: value for key, value in os.environ.items() if not key.startswith("SEMIBLIND_")}


@pytest.fixture
def demo(tmp_path):
    """A running demo in a process group of its own, and the file that it talks to."""
    command, said = [*SEMIBLIND, "demo", "--json", "--port=0"], tmp_path / "said"
    with said.open("wb") as errors:
        process = subprocess.Popen(
            command, env=PLAIN_ENV, stdout=subprocess.PIPE, stderr=errors, process_group=0
        )
    try:
        until(lambda: "Kafka: " in said.read_text() or process.poll() is not None, 240)
        assert process.poll() is None, said.read_text()
        yield process, said
    finally:
        process.terminate()
        process.communicate()


def interrupt(process, send):
    """The demo's summary, once nothing that it started is left."""
    family = psutil.Process(process.pid).children(recursive=True)
    assert family
    send(process.pid, signal.SIGINT)
    summary, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    until(lambda: not any(each.is_running() for each in family), 30)
    return json.loads(summary)


def test_the_demo_learns_and_ctrl_c_leaves_no_process_behind(demo):
    process, said = demo
    addresses = dict(re.findall(r"^(Dashboard|Kafka): (\S+)", said.read_text(), re.MULTILINE))
    assert http_get(addresses["Dashboard"])[0] == 200
    assert addresses["Kafka"].startswith("127.0.0.1:")

    with closing(PlainClient(addresses["Kafka"], "semiblind.")) as outsider:

        def times_seen_with_a_model(app):
            snapshots = [each for each in outsider.read("metrics") if each["kind"] == "snapshot"]
            learned = [s for s in snapshots if s["app"] == app and s["model_version"]]
            return len({int(each["time"]) for each in learned if each["accuracy"] is not None})

        # By the second time, the demo has seen the first.
        until(lambda: min(map(times_seen_with_a_model, ("decoupling", "beams"))) > 1, 240)

    def joining_in(*words):
        command = [*SEMIBLIND, *words, "--bootstrap-servers", addresses["Kafka"]]
        return json.loads(subprocess.check_output(command, env=PLAIN_ENV, timeout=120))

    assert joining_in("watch", "candidates", "--scope=s1", "--count=1")["site"] == "s1"
    assert "version" in joining_in("model", "explain", "beams", "s1", "--json")["summary"]

    decoupling, beams = interrupt(process, os.killpg).values()
    assert decoupling["reports"] >= decoupling["decisions"] > 0
    assert decoupling["phase"] in ("training", "blind")
    assert decoupling["accuracy"] > 0.5
    assert beams["requests"] >= beams["answers"] > 0
    assert beams["model_version"] > 0
    assert "window_closed" in said.read_text()


@pytest.mark.slow_fault
def test_an_interrupt_to_the_demo_alone_leaves_no_process_behind(demo):
    assert interrupt(demo[0], os.kill).keys() == {"decoupling", "beams"}


@pytest.mark.slow_fault
def test_with_a_duration_it_ends_by_itself_with_everything_answered(tmp_path):
    (config := tmp_path / "demo.toml").write_text("[decoupling]\ntraining_samples = 2000\n")
    command = [*SEMIBLIND, "demo", "--duration=2", "--json", "--port=0", "--config", config]
    done = subprocess.run(command, env=PLAIN_ENV, stdout=subprocess.PIPE, timeout=240, check=True)
    decoupling, beams = json.loads(done.stdout).values()
    assert decoupling["decisions"] == decoupling["reports"] > 0
    assert decoupling["phase"] == "training"
    assert beams["answers"] == beams["requests"] > 0
