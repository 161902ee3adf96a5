"""Three brokers, of which one at a time is in trouble."""

import time

import pytest

from semiblind.kafka.settings import KafkaSettings
from tests.faults.drill import Drill
from tests.support.brokers import elect_preferred_leaders, require_local_kafka, wait_until_in_sync
from tests.support.system import System
from tools.local_kafka import LocalCluster

pytestmark = [pytest.mark.slow_fault, pytest.mark.parametrize("app", ["decoupling"])]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require_local_kafka()
    with LocalCluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def drill(cluster, tmp_path, app, balances):
    prefix = f"{tmp_path.name}."
    kafka = KafkaSettings(bootstrap_servers=cluster.address, topic_prefix=prefix, partitions=3)
    with System(kafka, tmp_path) as system:
        yield Drill(system, app, balances)


def test_a_rolling_restart_repeats_nothing(cluster, drill):
    drill.reach_blind()
    for broker in cluster.brokers * 2:
        broker.stop()
        broker.start()
        wait_until_in_sync(cluster)
        elect_preferred_leaders(cluster)
    drill.wait_for_answers()
    assert drill.assert_nothing_lost().duplicates == 0


def test_answers_go_on_while_the_groups_coordinator_is_frozen(cluster, drill):
    drill.reach_blind()
    drill.worker()
    broker = cluster.brokers[drill.coordinator() - 1]
    broker.freeze()
    time.sleep(10)
    try:
        drill.wait_for_answers()
    finally:
        broker.thaw()
    wait_until_in_sync(cluster)
    drill.wait_for_answers()
    assert drill.assert_nothing_lost().duplicates == 0
