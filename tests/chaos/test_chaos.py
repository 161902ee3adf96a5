"""`make chaos`. CHAOS_FAULTS and CHAOS_SEED choose how many faults there are, and which."""

import os
import random
import time
from collections import Counter

import pytest

from semiblind.kafka.settings import KafkaSettings
from tests.chaos.customer import SCOPES, Customer
from tests.chaos.mischief import OPTIONS, PARTITIONS, Mischief
from tests.support.brokers import require_local_kafka, wait_until_in_sync
from tests.support.system import System, until
from tools.local_kafka import LocalCluster

# As before Kafka 4.
ANY_TIMESTAMP = {"log.message.timestamp.after.max.ms": str(2**63 - 1)}


@pytest.mark.slow_fault
def test_random_faults_lose_nothing(tmp_path, capsys):
    def say(text):
        with capsys.disabled():
            print(text, flush=True)

    require_local_kafka()
    faults, seed = int(os.environ.get("CHAOS_FAULTS", 100)), int(os.environ.get("CHAOS_SEED", 1))
    with (
        LocalCluster(tmp_path, ANY_TIMESTAMP) as cluster,
        System(
            KafkaSettings(bootstrap_servers=cluster.address, partitions=PARTITIONS), tmp_path
        ) as system,
    ):
        customers = {app: Customer(app, cluster.address, system.plain) for app in OPTIONS}
        mischief, struck = Mischief(cluster, system, customers, random.Random(seed)), Counter()
        for app in [*customers] * 2:
            mischief.join(app)
        for app, customer in customers.items():
            mischief.settle(app)
            customer.start()
        say(f"\n{faults} faults from seed {seed}; the logs are in {tmp_path}")
        for number in range(1, faults + 1):
            name, app = mischief.strike()
            struck[name] += 1
            say(f"{time.strftime('%T')} {number:3} {name} ({app})")
        say(", ".join(f"{count} {name}" for name, count in struck.most_common()))

        wait_until_in_sync(cluster)
        for app, customer in customers.items():
            mischief.settle(app)
            customer.finish()
        for app, customer in customers.items():
            reckon(app, customer, mischief, say)
        system.plain.read_to_end("dead-letters")
        assert all(customer.refused() == customer.junk for customer in customers.values())
        assert not [*system.plain.events("learner_failed"), *system.plain.events("state_unusable")]


def reckon(app, customer, mischief, say):
    until(lambda: not customer.unanswered(), 120, f"every input of {app} to be answered")
    # The last word is from a worker that has nothing but the topics.
    for worker in mischief.workers[app]:
        worker.terminate()
    while mischief.workers[app]:
        assert mischief.workers[app].pop().wait(30) == 0
    restarted_at = time.time()
    mischief.join(app)

    def latest():
        steps = {scope: each[-1] for scope, each in customer.learning().items()}
        return all(at > restarted_at for *_, at in steps.values()) and steps

    held = Counter({scope: samples for scope, (samples, *_) in until(latest).items()})
    repeats, copies, unexplained = customer.repeats()
    say(
        f"{app}: {len(customer.partition_of):,} inputs, {len(customer.unanswered())} lost, "
        f"{repeats} repeats of which {copies} copies and {len(unexplained)} unexplained, "
        f"{len(customer.forgotten())} times something forgotten, "
        f"{held.total():,} of {customer.lessons.total():,} samples held"
    )
    assert not unexplained
    assert not customer.forgotten()
    assert held == customer.lessons
    assert all(latest()[scope][1] > 0 for scope in SCOPES)
