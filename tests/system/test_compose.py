"""docker-compose.yml, as far as it can be checked without a Docker engine."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from semiblind.kafka.settings import KafkaSettings
from tests.support.brokers import require_local_kafka
from tests.support.system import System, until
from tools.local_kafka import LocalKafka, free_port

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    """As Compose itself reads the file."""
    for compose in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(compose[0]) and subprocess.run([*compose, "version"]).returncode == 0:
            config = subprocess.check_output([*compose, "config", "--format=json"], cwd=ROOT)
            return json.loads(config)["services"]
    return pytest.skip("Docker Compose is not installed")


def test_services_restart_run_as_non_root_and_publish_on_loopback_alone(services):
    for service in services.values():
        assert service["restart"] == "unless-stopped"
        assert service["user"] not in ("0", "root")
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
    [volume] = services["kafka"]["volumes"]
    assert volume["target"] == services["kafka"]["environment"]["KAFKA_LOG_DIRS"]


@pytest.mark.slow_fault
def test_each_service_runs_from_its_own_command_and_environment(services, tmp_path):
    require_local_kafka()
    broker_ports = {port: free_port() for port in ("19092", "9092", "9093")}

    def local(text, own_port=None):
        """Container addresses become free loopback ports."""
        text = re.sub(r"(?<=://)(?=:)|\bkafka(?=:)|0\.0\.0\.0", "127.0.0.1", text)
        ports = broker_ports | dict.fromkeys(("8050", "8060"), own_port)
        return re.sub(r"\b\d{4,5}\b", lambda port: str(ports.get(port[0], port[0])), text)

    broker = LocalKafka(tmp_path / "kafka", port=broker_ports["9092"])
    broker.properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): local(value)
        for name, value in services["kafka"]["environment"].items()
    } | {"log.dirs": broker.properties["log.dirs"]}
    on_the_host = KafkaSettings(bootstrap_servers=broker.address)
    with broker, System(on_the_host, tmp_path) as system:
        outside = {k: v for k, v in system.env.items() if not k.startswith("SEMIBLIND_")}
        apps = [service for name, service in services.items() if name != "kafka"]
        for service in sorted(apps, key=lambda each: "kafka" not in each["depends_on"]):
            port = free_port()
            system.env = outside | {k: local(v, port) for k, v in service["environment"].items()}
            program, *arguments = service["command"]
            system.start(*arguments, program=[Path(sys.executable).with_name(program)])
            if "healthcheck" in service:
                check = [
                    sys.executable,
                    *(local(x, port) for x in service["healthcheck"]["test"][2:]),
                ]
                until(lambda check=check: not subprocess.run(check, capture_output=True).returncode)

        until(lambda: system.plain.read("decoupling.decisions"))
        until(lambda: system.plain.read("beams.candidates"))
        assert [process.poll() for process in system.processes] == [None] * 5
