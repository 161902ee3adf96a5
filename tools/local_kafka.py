"""Apache Kafka from its Maven artifacts, on 127.0.0.1. `make kafka` runs this module."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

POM = Path(__file__).with_name("kafka-pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "semiblind"
# The optimising compiler costs more CPU than it saves in a process that lives for minutes.
_QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]


def missing_tools() -> list[str]:
    """Which of Java and Maven are not on the path."""
    return [tool for tool in ("java", "mvn") if shutil.which(tool) is None]


def free_port() -> int:
    """A loopback port that nothing listens on now."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    """Whether something accepts connections on a loopback port."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _jars() -> Path:
    """The broker's jars, which Maven fetches once."""
    jars = CACHE / "kafka-4.1.1"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            partial = CACHE / "partial"
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "-q", "-B", "-f", POM, *goal], check=True, cwd=CACHE)
            partial.rename(jars)
    return jars


def _new_cluster_id() -> str:
    return "A" + urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]


class LocalKafka:
    """One KRaft node. It can be stopped and started again with its data and its port."""

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        properties: Mapping[str, str] | None = None,
        format_options: Sequence[str] = (),
    ) -> None:
        """`properties` override the broker's, and `format_options` go to its storage tool."""
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = folder / "kafka.log"
        self.cluster_id = _new_cluster_id()
        self.java_options = ["-Xmx768m"]
        self._folder = folder
        self._format_options = format_options
        self._process: subprocess.Popen[bytes] | None = None
        controller = f"127.0.0.1:{free_port()}"
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": str(folder / "data"),
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": "0",
            "offsets.topic.num.partitions": "4",
            "offsets.topic.replication.factor": "1",
            "transaction.state.log.num.partitions": "4",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
            **(properties or {}),
        }

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    @property
    def running(self) -> bool:
        """Whether its process exists, frozen or not."""
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Return once the node accepts connections."""
        self.launch()
        self.wait_until_up()

    def launch(self) -> None:
        """Start the node's process, without waiting for it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        config = self._folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        java = ["java", "-XX:+UseSerialGC", "-Xmn32m", "-cp", f"{_jars()}/*"]
        java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        with self.log.open("ab") as log:
            if not (self._folder / "data" / "meta.properties").exists():
                tool = ["kafka.tools.StorageTool", "format", f"-t{self.cluster_id}", f"-c{config}"]
                command = [*java, *_QUICK_START, *tool, *self._format_options]
                subprocess.run(command, stdout=log, stderr=log)
            command = [*java, *self.java_options, "kafka.Kafka", str(config)]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait_until_up(self) -> None:
        """RuntimeError, with the end of its log, if a launched node does not come up."""
        deadline = time.monotonic() + 180
        while not listens(self.port):
            if not self.running or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.1)

    def wait(self) -> None:
        """Block while the broker runs."""
        if self._process is not None:
            self._process.wait()

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Signal the broker and wait for its end."""
        if self._process is not None:
            self._process.send_signal(how)
            self.thaw()
            self._process.wait()
            self._process = None

    def kill(self) -> None:
        """End the broker with no warning to the others."""
        self.stop(signal.SIGKILL)

    def freeze(self) -> None:
        """Suspend the broker: its connections stay open, and answer nothing."""
        if self._process is not None:
            self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        """Let a frozen broker go on."""
        if self._process is not None:
            self._process.send_signal(signal.SIGCONT)


class LocalCluster:
    """Three brokers, and a controller of their own so that each of them can stop.

    Topics get three replicas, of which two must be in sync.
    """

    def __init__(self, folder: Path, properties: Mapping[str, str] | None = None) -> None:
        """`properties` override each broker's."""
        self.controller = LocalKafka(folder / "controller")
        self.brokers = [LocalKafka(folder / f"broker-{number}") for number in (1, 2, 3)]
        """With the node ids 1, 2 and 3."""
        self.address = ",".join(broker.address for broker in self.brokers)
        for number, node in enumerate([self.controller, *self.brokers]):
            listener = "PLAINTEXT" if number else "CONTROLLER"
            node.cluster_id = self.controller.cluster_id
            node.java_options = ["-Xmx512m", *_QUICK_START]
            node.properties |= {
                "process.roles": "broker" if number else "controller",
                "node.id": str(number),
                "controller.quorum.voters": f"0@{self.controller.address}",
                "listeners": f"{listener}://{node.address}",
                "default.replication.factor": "3",
                "min.insync.replicas": "2",
                "offsets.topic.replication.factor": "3",
                "transaction.state.log.replication.factor": "3",
                "transaction.state.log.min.isr": "2",
                "num.network.threads": "2",
                "num.io.threads": "4",
                **(properties or {} if number else {}),
            }

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in (*self.brokers, self.controller):
            node.kill()

    def start(self) -> None:
        """Start every node that is not running, and return once all accept connections."""
        stopped = [node for node in (self.controller, *self.brokers) if not node.running]
        for node in stopped:
            node.launch()
        for node in stopped:
            node.wait_until_up()


def main() -> None:
    """Serve on 127.0.0.1:9092, with the data in .kafka/, until interrupted."""
    if missing := missing_tools():
        sys.exit(f"Running Kafka needs Java 17 and Maven; not found: {', '.join(missing)}")
    if listens(9092):
        sys.exit("Something already listens on 127.0.0.1:9092.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    broker = LocalKafka(Path(".kafka").resolve(), port=9092)
    try:
        broker.start()
        print(f"Kafka is up on {broker.address}, with its data in .kafka/. Ctrl-C stops it.")
        sys.stdout.flush()
        broker.wait()
        sys.exit(f"Kafka ended; see {broker.log}")
    except KeyboardInterrupt:
        broker.stop()


if __name__ == "__main__":
    main()
