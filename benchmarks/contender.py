"""A contender as a running process with topics of its own."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Self

import psutil
from confluent_kafka import Consumer, TopicPartition

from benchmarks.seeding import seed_state
from benchmarks.workload import Traffic, Workload, copy_name
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_topics
from semiblind.kafka.writer import Writer

ROOT = Path(__file__).parents[1]
PEERS = {
    "plain_loop": (sys.executable, "plain_loop"),
    "faust": (sys.executable, "faust_agent"),
    # Quix Streams needs an older confluent-kafka, so `make bench` gives it an environment.
    "quix": (str(ROOT / ".venv/quix/bin/python"), "quix_app"),
    "passthrough": (sys.executable, "passthrough"),
}
ENVIRONMENT = {name: value for name, value in os.environ.items() if "SEMIBLIND_" not in name} | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "src")]),
}


class Contender:
    """A context manager. Peers find their models in `folder`, and semiblind on its state topic."""

    def __init__(
        self, key: str, workload: Workload, servers: str, folder: Path, scope_copies: int = 1
    ) -> None:
        self.key, self.workload, self._folder = key, workload, folder
        prefix = f"{key}-{uuid.uuid4().hex[:6]}."
        self.kafka = KafkaSettings(bootstrap_servers=servers, topic_prefix=prefix)
        topics = workload.app.contract
        self._partitions = prepare_topics(self.kafka, topics, 60).partitions
        self.source, self.sink = prefix + topics.questions.topic, prefix + topics.answers.topic
        self.feedback = prefix + (topics.feedback.topic if topics.feedback else "")
        with Reader(self.kafka) as reader:
            # This waits until the new partitions have leaders.
            reader.follow([self.source, self.sink])
        self.writer = Writer(self.kafka)
        self.processes: list[psutil.Popen] = []
        self._offsets = Consumer({"bootstrap.servers": servers, "group.id": prefix + topics.name})
        if key == "semiblind":
            self._save_learners(scope_copies)
        self.add_process()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._offsets.close()

    def stop(self) -> None:
        """End its processes."""
        while self.processes:
            process = self.processes.pop()
            if process.poll() is None:
                process.kill()
            process.wait()

    def add_process(self) -> None:
        """One more member of the consumer group."""
        app, servers, prefix = (
            self.workload.app.name,
            self.kafka.servers[0],
            self.kafka.topic_prefix,
        )
        if self.key == "semiblind":
            options = [
                f"--bootstrap-servers={servers}",
                f"--topic-prefix={prefix}",
                "--http-port=0",
            ]
            command = [sys.executable, "-m", "semiblind", "run", app, *options]
        else:
            python, module = PEERS[self.key]
            command = [python, "-m", f"benchmarks.peers.{module}", app, servers, prefix, "models"]
        with self._log.open("ab") as log:
            self.processes.append(
                psutil.Popen(
                    command, cwd=self._folder, env=ENVIRONMENT, stdout=log, stderr=subprocess.STDOUT
                )
            )

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """RuntimeError if the contender dies or takes minutes."""
        deadline = time.monotonic() + 240
        while not condition():
            if time.monotonic() > deadline or any(p.poll() is not None for p in self.processes):
                raise RuntimeError(f"{self.key} has stopped answering:\n{self.log()[-3000:]}")
            time.sleep(0.02)

    def log(self) -> str:
        """What its processes have printed."""
        return self._log.read_text()

    def answers(self) -> int:
        """Records on its answer topic."""
        return sum(self._offsets.get_watermark_offsets(at)[1] for at in self._all(self.sink))

    def has_committed(self) -> bool:
        """Whether its group's offsets have reached the end of its input."""
        topics = [self.source, self.feedback] if self.workload.feedback else [self.source]
        return all(
            max(at.offset, 0) == self._offsets.get_watermark_offsets(at)[1]
            for topic in topics
            for at in self._offsets.committed(self._all(topic))
        )

    def is_idle(self) -> bool:
        """Whether it uses next to no CPU for a moment."""
        before = self.cpu_s()
        time.sleep(0.2)
        return self.cpu_s() - before < 0.035

    def send(self, traffic: Traffic) -> None:
        """Returns once the broker has it all."""
        self.writer.send_all(self.source, traffic.questions)
        self.writer.send_all(self.feedback, traffic.feedback)
        self.writer.confirm()

    def cpu_s(self) -> float:
        """User and system time of all its threads, without the fitting process."""
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def fit_cpu_s(self) -> float:
        """The same for its fitting process."""
        return sum(sum(child.cpu_times()[:2]) for child in self.processes[0].children())

    @property
    def _log(self) -> Path:
        return self._folder / f"{self.kafka.topic_prefix}log"

    def _all(self, topic: str) -> list[TopicPartition]:
        return [TopicPartition(topic, number) for number in range(self._partitions)]

    def _save_learners(self, copies: int) -> None:
        learners = {
            copy_name(scope, copy): learner
            for scope, learner in self.workload.learners.items()
            for copy in range(copies)
        }
        seed_state(self.kafka, self.workload.app.contract, learners)
