import pytest

from semiblind.kafka.settings import KafkaSettings
from tests.faults.drill import Drill
from tests.support.brokers import require_local_kafka
from tests.support.system import System
from tools.local_kafka import LocalKafka

BALANCES = {}


@pytest.fixture(params=["decoupling", pytest.param("beams", marks=pytest.mark.slow_fault)])
def app(request):
    return request.param


@pytest.fixture
def balances(request):
    return BALANCES.setdefault(request.node.name.removeprefix("test_"), [])


@pytest.fixture
def drill(system, app, balances):
    return Drill(system, app, balances)


@pytest.fixture
def own_broker(tmp_path):
    """Not yet started. A test may stop and restart it, and it cleans its logs each second."""
    require_local_kafka()
    hurried = {
        "log.retention.check.interval.ms": "1000",
        "log.initial.task.delay.ms": "1000",
        "log.cleaner.backoff.ms": "500",
    }
    broker = LocalKafka(tmp_path / "kafka", properties=hurried)
    yield broker
    broker.__exit__()


@pytest.fixture
def own_drill(own_broker, tmp_path, app, balances):
    kafka = KafkaSettings(bootstrap_servers=own_broker.address, partitions=3)
    with System(kafka, tmp_path) as system:
        yield Drill(system, app, balances)


def pytest_terminal_summary(terminalreporter):
    rows = [(case, balance) for case, each in BALANCES.items() for balance in each]
    if rows:
        width = max(len(case) for case, _ in rows)
        terminalreporter.section("fault cases")
        terminalreporter.line(f"{'':{width}}  inputs answers  dead duplicates lost recovery_s")
        for case, b in rows:
            terminalreporter.line(
                f"{case:{width}} {b.inputs:7} {b.answers:7} {b.dead_letters:5} "
                f"{b.duplicates:10} {b.lost:4} {b.recovery_s:10.1f}"
            )
