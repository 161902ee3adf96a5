"""A contender as a running process with topics of its own."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Self

import psutil
from confluent_kafka import Consumer, TopicPartition

from benchmarks.workload import Workload, copy_name
from semiblind.apps import APPS
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import home_partition, prepare_topics
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.state.saving import Footprint, save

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
        self._partitions = prepare_topics(self.kafka, APPS[workload.app].contract, 60).partitions
        topics = APPS[workload.app].contract
        self.source, self.sink = prefix + topics.questions.topic, prefix + topics.answers.topic
        self.feedback = prefix + (topics.feedback.topic if topics.feedback else "")
        with Reader(self.kafka) as reader:
            # This waits until the new partitions have leaders.
            reader.follow([self.source, self.sink])
        self.writer = Writer(self.kafka)
        self.processes: list[psutil.Popen] = []
        self._offsets = Consumer({"bootstrap.servers": servers, "group.id": prefix + workload.app})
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
        app, servers, prefix = self.workload.app, self.kafka.servers[0], self.kafka.topic_prefix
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

    def feedback_is_committed(self) -> bool:
        """Whether all feedback has been learned and saved."""
        return all(
            max(at.offset, 0) == self._offsets.get_watermark_offsets(at)[1]
            for at in self._offsets.committed(self._all(self.feedback))
        )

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
        topics, changes = APPS[self.workload.app].contract, []
        for scope, learner in self.workload.learners.items():
            figures = learner.figures()
            for name in (copy_name(scope, copy) for copy in range(copies)):
                footprint = Footprint(name, home_partition(name, self._partitions))
                change = footprint.update(learner, figures, epoch=0, now=time.time())
                # A copied site gets no feedback, so it never refits and needs only its models.
                is_copied_site = name != scope and self.workload.app == "beams"
                changes.append(replace(change, samples=[]) if is_copied_site else change)
        save(self.writer, self.kafka.topic(topics.state), self.kafka.topic(topics.samples), changes)
