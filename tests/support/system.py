"""`semiblind` commands as real processes."""

import json
import os
import re
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from semiblind.cli.options import as_variables
from tests.support.plain import PlainClient

SEMIBLIND = (sys.executable, "-m", "semiblind")


def until(condition, timeout_s=90, what=None):
    """The condition's first true value. The timeout only ends a test that would hang."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.05)
    return value


def http_get(url):
    """Status and text."""
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


class Process(subprocess.Popen):
    """Standard output and error both go to a file."""

    def __init__(self, command, path, env):
        self.path = path
        with path.open("wb") as log:
            super().__init__(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)

    @property
    def log(self):
        return self.path.read_text(errors="replace")

    def wait_for_log(self, pattern, timeout_s=90):
        def found():
            ended = self.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not ended, f"ended without {pattern!r}:\n{self.log}"
            return match

        return until(found, timeout_s, f"{pattern!r} in {self.path}")

    @property
    def url(self):
        """Where it serves HTTP, with no path."""
        return self.wait_for_log(r"http://[\d.]+:\d+")[0]

    def health(self):
        return json.loads(http_get(f"{self.url}/healthz")[1])


class System:
    """Commands that share a broker and a topic prefix, and a plain client to watch them."""

    def __init__(self, kafka, folder):
        self.kafka, self.folder, self.processes = kafka, folder, []
        self.plain = PlainClient(kafka.bootstrap_servers, kafka.topic_prefix)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SEMIBLIND_")}
        self.env |= as_variables(kafka)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
            print(f"--- {' '.join(map(str, process.args[1:]))}\n{process.log[-3000:]}")
        self.plain.close()

    def start(self, *args, program=SEMIBLIND):
        """In the background."""
        path = self.folder / f"{len(self.processes)}.log"
        self.processes.append(Process([*program, *map(str, args)], path, self.env))
        return self.processes[-1]

    def worker(self, app, *options, program=SEMIBLIND):
        """Returns once it serves its partitions."""
        worker = self.start("run", app, "--http-port=0", *options, program=program)
        worker.wait_for_log("serving partitions")
        return worker

    def run(self, *args, status=0, timeout_s=240):
        """To its end, which must come with this exit status."""
        command = [*SEMIBLIND, *map(str, args)]
        done = subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=timeout_s
        )
        assert done.returncode == status, done.stderr
        return done
