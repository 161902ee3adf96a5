"""Topics that are created while a broker is missing."""

import pytest
from confluent_kafka.admin import AdminClient

from semiblind.apps import BEAMS
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_topics
from tests.support.brokers import require_local_kafka
from tests.support.system import until
from tools.local_kafka import LocalCluster, LocalKafka

pytestmark = pytest.mark.slow_fault


def topics(address):
    return AdminClient({"bootstrap.servers": address}).list_topics(timeout=30).topics.values()


def test_topics_get_three_replicas_while_one_of_three_brokers_is_down(tmp_path):
    require_local_kafka()
    with LocalCluster(tmp_path) as cluster:
        admin = AdminClient({"bootstrap.servers": cluster.brokers[0].address, "log_level": 0})
        until(lambda: len(admin.list_topics(timeout=30).brokers) == 3)
        cluster.brokers[2].stop()
        until(lambda: len(admin.list_topics(timeout=30).brokers) == 2)
        prepare_topics(KafkaSettings(bootstrap_servers=cluster.address), BEAMS.contract, 60)
        made = topics(cluster.brokers[0].address)
        assert {len(each.replicas) for topic in made for each in topic.partitions.values()} == {3}


def test_the_first_of_three_brokers_is_not_taken_for_a_single_one(tmp_path):
    require_local_kafka()
    with LocalKafka(tmp_path, properties={"offsets.topic.replication.factor": "3"}) as broker:
        with pytest.raises(UserError, match="too few brokers for 3 replicas"):
            prepare_topics(KafkaSettings(bootstrap_servers=broker.address), BEAMS.contract, 10)
        assert not topics(broker.address)
