"""What `at_size` is made of: a full scope, steady traffic for its copies, and workers."""

import re
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Collection, Sequence
from functools import cache
from itertools import count, cycle, islice
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil
from pydantic_core import from_json, to_json

from semiblind.apps import APPS, App
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.writer import Writer
from semiblind.producers.loop import Learners, play, refit

_STEP_S = 0.02
_EMULATED_FEEDBACK = 1200
_EMULATED_REPORTS = 20_000


class FullScope(NamedTuple):
    """A learner, and the latest of the traffic that it has learned from."""

    learner: Any
    questions: list[Any]
    feedback: list[Any]


def full_scope(app: App) -> FullScope:
    """A scope of the paper's scenario under default settings, with every ring that it uses full."""
    return _full_scope(app.name)


@cache
def _full_scope(app_name: str) -> FullScope:
    app = APPS[app_name]
    learners = Learners(app.contract, lambda name: app.learner(name, app.settings()), inf)
    fleet, field = app.fleet(app.scenario("paper"), "run"), app.contract.scope
    questions: list[Any] = []
    feedback: list[Any] = []
    for asked, answers in play(fleet, learners):
        if learners:
            name, learner = next(iter(learners.items()))
            questions += [each for each in asked if each[field] == name]
            measured = [each for each in fleet.obey(answers) if each["request"]["site"] == name]
            learners.learn(measured)
            feedback += measured
        if len(feedback) >= _EMULATED_FEEDBACK or len(questions) >= _EMULATED_REPORTS:
            break
    # The emulator would take minutes to fill the rings, so its samples come again under new ids.
    for ring in learner.rings.values():
        samples = [ring.schema.validate_json(payload) for payload in ring.packed()]
        for sample in islice(cycle(samples), ring.capacity - len(ring)):
            ring.add(uuid.uuid4().hex, sample)
    refit(learner)
    feedback = feedback[len(feedback) // 4 :]
    return FullScope(learner, [each["request"] for each in feedback] or questions[-2000:], feedback)


class Load:
    """A context manager that sends a scope's traffic under many names, and times the answers."""

    def __init__(
        self, app: App, kafka: KafkaSettings, scope: FullScope, names: Sequence[str], rate_s: float
    ) -> None:
        self.names, self.repeats = names, 0
        self._contract, self._kafka, self._scope = app.contract, kafka, scope
        self._per_step = round(rate_s * len(names) * _STEP_S)
        self._sent: dict[str, tuple[str, float]] = {}
        self._arrived: dict[str, float] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Returns when all is answered, or after a minute."""
        self._stopping.set()
        self._thread.join()

    def longest_wait_s(self, names: Collection[str], since: float) -> float:
        """From a send to its answer's arrival. Infinite if one never came."""
        return max(
            self._arrived.get(id_, inf) - at
            for id_, (name, at) in self._sent.items()
            if at >= since and name in names
        )

    def _run(self) -> None:
        writer, numbers, due = Writer(self._kafka), count(), time.time()
        with Reader(self._kafka, fetch_wait_ms=100) as reader:
            reader.follow([self._kafka.topic(self._contract.answers.topic)])
            while not self._stopping.is_set():
                for _ in range(self._per_step):
                    self._send(writer, next(numbers))
                writer.check()
                due += _STEP_S
                time.sleep(max(due - time.time(), 0))
                self._listen(reader, 0)
            while len(self._arrived) < len(self._sent) and time.time() < due + 60:
                self._listen(reader, _STEP_S)

    def _send(self, writer: Writer, number: int) -> None:
        turn, place = divmod(number, len(self.names))
        row, name = (turn + 37 * place) % len(self._scope.questions), self.names[place]
        own: dict[str, Any] = {"id": f"load:{number}", "time": time.time()}
        own[self._contract.scope] = name
        self._sent[own["id"]] = name, own["time"]
        topic = self._kafka.topic(self._contract.questions.topic)
        writer.send(topic, name, to_json(self._scope.questions[row] | own))
        if self._contract.feedback:
            feedback = self._scope.feedback[row] | {"time": own["time"]}
            halves = {h: feedback[h] | own for h in ("request", "candidates") if h in feedback}
            topic = self._kafka.topic(self._contract.feedback.topic)
            writer.send(topic, name, to_json(feedback | halves))

    def _listen(self, reader: Reader, wait_s: float) -> None:
        for record in reader.poll(wait_s):
            id_ = from_json(record.value() or b"")["id"]
            self.repeats += id_ in self._arrived
            self._arrived.setdefault(id_, time.time())


class Workers:
    """A context manager for an app's worker processes, with default settings."""

    def __init__(self, app: App, kafka: KafkaSettings, folder: Path) -> None:
        self.logs: list[Path] = []
        self._folder = folder
        self._command = [sys.executable, "-m", "semiblind", "run", app.name, "--http-port=0"]
        self._command.append(f"--bootstrap-servers={kafka.bootstrap_servers}")
        self._processes: list[psutil.Popen] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            if process.poll() is None:
                process.kill()
            process.wait()

    def add(self) -> float:
        """Start one, and return the seconds from its assignment until it had all its samples."""
        self.logs.append(path := self._folder / f"{uuid.uuid4().hex}.log")
        with path.open("wb") as log:
            process = psutil.Popen(self._command, stdout=log, stderr=subprocess.STDOUT)
        self._processes.append(process)
        deadline = time.monotonic() + 240
        while not (found := re.search(r"serving partitions \[\d.* after (.*) s", path.read_text())):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the worker did not start:\n{path.read_text()[-3000:]}")
            time.sleep(0.1)
        return float(found[1])

    def cpu_s(self) -> float:
        """What the first worker has used."""
        return float(sum(self._processes[0].cpu_times()[:2]))

    def memory_mb(self) -> float:
        """The most that the first worker has had resident."""
        return _peak_mb(self._processes[0].pid)

    def fitting_mb(self) -> float:
        """The same for its fitting process."""
        return _peak_mb(self._processes[0].children()[0].pid)


def _peak_mb(pid: int) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) * 1024 / 1e6
