import json
import os
import signal
import subprocess

import psutil
import pytest

from tests.support.system import SEMIBLIND, http_get, until

PLAIN_ENV = {key: value for key, value in os.environ.items() if not key.startswith("SEMIBLIND_")}


def test_the_demo_answers_everything_and_goes_blind():
    command = [*SEMIBLIND, "demo", "--duration=20", "--json", "--port=0"]
    done = subprocess.run(command, env=PLAIN_ENV, stdout=subprocess.PIPE, timeout=240, check=True)
    decoupling, beams = json.loads(done.stdout).values()
    assert decoupling["decisions"] == decoupling["reports"] > 0
    assert decoupling["phase"] == "blind"
    assert decoupling["accuracy"] > 0.7
    assert beams["answers"] == beams["requests"] > 0
    assert beams["model_version"] > 0


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["ctrl_c", "to_the_demo_alone"])
def test_an_interrupt_leaves_no_process_behind(send):
    command = [*SEMIBLIND, "demo", "--port=0"]
    demo = subprocess.Popen(command, env=PLAIN_ENV, stdout=subprocess.PIPE, process_group=0)
    try:
        address = demo.stdout.readline().split()[1].decode()
        assert http_get(address)[0] == 200
        assert b"window_closed" in demo.stdout.readline()
        family = psutil.Process(demo.pid).children(recursive=True)
        assert len(family) == 7
        send(demo.pid, signal.SIGINT)
        demo.communicate(timeout=60)
        assert demo.returncode == 0
        until(lambda: not any(process.is_running() for process in family), 10)
    finally:
        demo.terminate()
        demo.communicate()
