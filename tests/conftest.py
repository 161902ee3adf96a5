import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from semiblind.kafka.settings import KafkaSettings
from tests.support.brokers import real_kafka
from tests.support.system import System

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The public measurements, which are read in place because their licences are not ours."""
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is absent; docs/results.md says where the data can be had")
    return SHARED_DATA


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The address of a real Kafka broker that all tests share."""
    with real_kafka(tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture
def kafka(broker):
    """Settings for that broker, with topics of the test's own."""
    prefix = f"test-{uuid.uuid4().hex[:8]}."
    return KafkaSettings(bootstrap_servers=broker, topic_prefix=prefix, partitions=3)


@pytest.fixture
def system(kafka, tmp_path):
    """Runs `semiblind` commands against that broker, and kills what is left after the test."""
    with System(kafka, tmp_path) as started:
        yield started


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure here: {report.longrepr}"
    return report
