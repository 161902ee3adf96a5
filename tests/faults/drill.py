"""One app under its emulator's load, and the steps that fault cases share."""

import signal
import sys
import time
from pathlib import Path

import psutil
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from tests.faults.ledger import Ledger
from tests.support.system import SEMIBLIND, until

HERE = Path(__file__).parent
SCOPES = {"decoupling": {"north", "port", "east"}, "beams": {f"s{n}" for n in range(7)}}
LOAD = {"decoupling": [f"--scenario={HERE / 'clusters.toml'}", "--ues=30"], "beams": []}
# Small models and windows, so that each case reaches the blind phase in seconds.
QUICK = {"decoupling": ["--training-samples=200"], "beams": ["--warmup-sweeps=40", "--trees=5"]}
LEARNED = ["phase", "model_version", "source", "samples", "labels", "accuracy", "baseline_accuracy"]


class Drill:
    def __init__(self, system, app, balances):
        self.system, self.app, self.plain = system, app, system.plain
        self.ledger, self.scopes = Ledger(system.plain, app), SCOPES[app]
        self.emulator = None
        self._balances = balances

    def worker(self, *options, sabotage=None, wait=True):
        program = (sys.executable, HERE / "sabotage.py", sabotage) if sabotage else SEMIBLIND
        options = ("--http-port=0", "--fit-cpu-share=1", *QUICK[self.app], *options)
        worker = self.system.start("run", self.app, *options, program=program)
        if wait:
            worker.wait_for_log("serving partitions")
        return worker

    def start_load(self):
        self.emulator = self.system.start("emulate", self.app, *LOAD[self.app])

    def stop_load(self):
        self.emulator.terminate()
        status = self.emulator.wait(60)
        assert status == 0, f"status {status}: {self.emulator.log}"

    def reach_blind(self, *options, **how):
        """A worker under load, whose every scope is blind and has a model."""
        worker = self.worker(*options, **how, wait=False)
        self.start_load()
        worker.wait_for_log("serving partitions")
        self.wait_for_all(lambda s: s["phase"] == "blind" and s["model_version"] > 0)
        return worker

    def wait_for_all(self, condition):
        """The latest snapshots, once each scope's meets the condition."""

        def met():
            snapshots = self.ledger.snapshots()
            return (
                snapshots.keys() == self.scopes
                and all(map(condition, snapshots.values()))
                and snapshots
            )

        return until(met, 180, "every scope's snapshot")

    def wait_for_answers(self):
        """Until every scope is answered again."""
        now = time.time()
        until(lambda: self.ledger.answered_since(now) == self.scopes, 120, "answers to resume")

    def learned(self, since=0):
        """What each scope says that it knows, in a snapshot from after a Unix time."""
        snapshots = self.wait_for_all(lambda snapshot: snapshot["time"] > since)
        return {scope: {key: s[key] for key in LEARNED} for scope, s in snapshots.items()}

    def come_to_rest(self, worker):
        """Stop the load, and return `learned` once all input is handled and all fits are done."""
        self.stop_load()
        until(self.all_committed, 120)
        self.wait_for_all(lambda snapshot: snapshot["answers_per_s"] == 0)
        busy_at = time.monotonic()
        while time.monotonic() - busy_at < 3:
            if worker.health()["fitting"]:
                busy_at = time.monotonic()
            time.sleep(0.05)
        self.plain.read_to_end("metrics")
        return self.learned()

    def relearned(self, *options):
        """`learned`, by a new worker."""
        now = time.time()
        self.worker(*options)
        return self.learned(now)

    def restored(self):
        """Each scope's latest `restored` event."""
        return {event["scope"]: event for event in self.plain.events("restored")}

    def all_committed(self):
        prefix = self.system.kafka.topic_prefix
        topics = [self.ledger.input_topic] + ["beams.feedback"] * (self.app == "beams")
        servers = self.system.kafka.bootstrap_servers
        consumer = Consumer({"bootstrap.servers": servers, "group.id": prefix + self.app})
        try:
            partitions = [TopicPartition(prefix + topic, n) for topic in topics for n in range(3)]
            return all(
                max(at.offset, 0) == consumer.get_watermark_offsets(at, timeout=30)[1]
                for at in consumer.committed(partitions, timeout=30)
            )
        finally:
            consumer.close()

    def coordinator(self):
        """The id of the broker that coordinates the app's group."""
        admin = AdminClient({"bootstrap.servers": self.system.kafka.bootstrap_servers})
        [group] = admin.describe_consumer_groups([self.system.kafka.topic(self.app)]).values()
        return group.result().coordinator.id

    def configure(self, kind, name, setting, value):
        """Change a topic's or a broker's setting while it runs."""
        entry = ConfigEntry(setting, str(value), incremental_operation=AlterConfigOpType.SET)
        admin = AdminClient({"bootstrap.servers": self.system.kafka.bootstrap_servers})
        resource = ConfigResource(kind, name, incremental_configs=[entry])
        admin.incremental_alter_configs([resource])[resource].result()

    def limit_record_size(self, topic, size):
        self.configure("topic", self.system.kafka.topic(topic), "max.message.bytes", size)

    def balance(self):
        """Once the load has stopped and the group has committed all of it."""
        if self.emulator is not None and self.emulator.poll() is None:
            self.stop_load()
        until(self.all_committed, 120)
        return self.ledger.balance()

    def assert_nothing_lost(self):
        self._balances.append(balance := self.balance())
        assert balance.inputs > 0
        assert balance.lost == 0
        return balance


def fit_process(worker):
    [child] = psutil.Process(worker.pid).children()
    return child


def hold_next_fit(worker):
    """Freeze the fitting process, and return it once the worker is waiting for a fit."""
    child = fit_process(worker)
    child.send_signal(signal.SIGSTOP)
    until(lambda: worker.health()["fitting"], 60, "a fit to start")
    return child
