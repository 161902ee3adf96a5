"""The runtime with many full scopes: memory, restore, a rebalance, writes and a frozen broker.

Run it as `python -m benchmarks.at_size`. It takes about four minutes.
"""

import json
import re
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka.admin import AdminClient

from benchmarks.at_size_parts import Load, Workers, full_scope
from benchmarks.seeding import seed_state
from semiblind.apps import BEAMS, DECOUPLING
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import home_partition
from tools.local_kafka import LocalCluster, LocalKafka

SITES = 500
CLUSTERS = 50
RATE_PER_SCOPE_S = 2
WRITING_S = 60
FROZEN_S = 45
_PARTITIONS = 6

Figures = dict[str, float]


def on_one_broker(folder: Path) -> Figures:
    """Restore both apps, load them, and have a second beam worker join."""
    figures: Figures = {}
    with LocalKafka(folder / "kafka") as broker, ExitStack() as stack:
        kafka = KafkaSettings(bootstrap_servers=broker.address, partitions=_PARTITIONS)
        workers, loads = {}, {}
        for app, count in ((BEAMS, SITES), (DECOUPLING, CLUSTERS)):
            scope, names = full_scope(app), [f"scope-{number}" for number in range(count)]
            seed_state(kafka, app.contract, dict.fromkeys(names, scope.learner))
            own = workers[app.name] = stack.enter_context(Workers(app, kafka, folder))
            figures[f"{app.name}_restore_s"] = own.add()
            figures[f"{app.name}_start_cpu_s"] = own.cpu_s()
            figures[f"{app.name}_restored_mb"] = own.memory_mb()
            loads[app.name] = Load(app, kafka, scope, names, RATE_PER_SCOPE_S)
        for load in loads.values():
            stack.enter_context(load)
        time.sleep(5)
        since = time.time()
        time.sleep(WRITING_S)
        until = time.time()
        figures["beams_peak_mb"] = workers["beams"].memory_mb()
        figures["beams_fitting_process_mb"] = workers["beams"].fitting_mb()
        loads["decoupling"].stop()
        workers["decoupling"].__exit__()
        figures |= _join(workers["beams"], loads["beams"])
        stack.close()
        for app in (BEAMS, DECOUPLING):
            written = _size_bytes(kafka, [*app.contract.stores, "metrics"], app.name, since, until)
            sent = _size_bytes(kafka, app.contract.inputs, app.name, since, until)
            figures[f"{app.name}_written_per_input"] = written / sent
    return figures


def with_a_frozen_broker(folder: Path) -> Figures:
    """The broker that is frozen is the group's coordinator, which is the worst case."""
    with LocalCluster(folder / "cluster") as cluster:
        kafka = KafkaSettings(bootstrap_servers=cluster.address, partitions=_PARTITIONS)
        scope, names = full_scope(DECOUPLING), [f"scope-{number}" for number in range(CLUSTERS)]
        seed_state(kafka, DECOUPLING.contract, dict.fromkeys(names, scope.learner))
        with Workers(DECOUPLING, kafka, folder) as workers:
            workers.add()
            workers.add()
            with Load(DECOUPLING, kafka, scope, names, RATE_PER_SCOPE_S) as load:
                time.sleep(5)
                admin = AdminClient({"bootstrap.servers": cluster.address, "log_level": 0})
                [group] = admin.describe_consumer_groups([kafka.topic("decoupling")]).values()
                number = group.result().coordinator.id
                frozen_at = time.time()
                cluster.brokers[number - 1].freeze()
                _wait_until_fenced(number, cluster.brokers[number % 3].address)
                failover_s = time.time() - frozen_at
                time.sleep(FROZEN_S - failover_s)
                cluster.brokers[number - 1].thaw()
                time.sleep(5)
    return {
        "kafka_failover_s": failover_s,
        "frozen_broker_pause_s": load.longest_wait_s(names, frozen_at),
        "frozen_broker_repeats": load.repeats,
    }


def _join(workers: Workers, load: Load) -> Figures:
    since = time.time()
    workers.add()
    time.sleep(5)
    load.stop()
    [*_, listed] = re.findall(r"serving partitions (\[.*\])", workers.logs[-1].read_text())
    moved = {n for n in load.names if home_partition(n, _PARTITIONS) in json.loads(listed)}
    return {
        "moved_sites": len(moved),
        "moved_pause_s": load.longest_wait_s(moved, since),
        "unmoved_pause_s": load.longest_wait_s(set(load.names) - moved, since),
        "join_repeats": load.repeats,
    }


def _wait_until_fenced(number: int, other_broker: str) -> None:
    """A new client each time, which knows no broker but the one that is awake."""
    while True:
        admin = AdminClient({"bootstrap.servers": other_broker, "log_level": 0})
        if number not in admin.list_topics(timeout=30).brokers:
            return
        time.sleep(0.2)


def _size_bytes(
    kafka: KafkaSettings, topics: Sequence[str], app: str, since: float, until: float
) -> int:
    """Keys and values. On `metrics`, only the app's own."""
    with Reader(kafka) as reader:
        return sum(
            len(key) + len(record)
            for topic in topics
            for record in reader.read_all(kafka.topic(topic), since=since)
            if (key := record.key()) and record.timestamp()[1] < until * 1000
            if topic != "metrics" or key.startswith(app.encode())
        )


def main(parts: Sequence[str] = ()) -> Figures:
    """Print and return the figures. `parts` may name `size` or `frozen` alone."""
    figures: Figures = {}
    for part, measure in {"size": on_one_broker, "frozen": with_a_frozen_broker}.items():
        if part in parts or not parts:
            with tempfile.TemporaryDirectory() as folder:
                for name, value in measure(Path(folder)).items():
                    figures[name] = round(value, 2)
                    print(f"{name:32}{figures[name]:10,}", flush=True)
    return figures


if __name__ == "__main__":
    main(sys.argv[1:])
