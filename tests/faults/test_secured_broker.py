"""TLS and SASL, against a broker that accepts nothing else from clients."""

import json
import subprocess

import pytest

from semiblind.kafka.settings import KafkaSettings
from tests.support.brokers import require_local_kafka
from tests.support.system import System, http_get, until
from tools.local_kafka import LocalKafka, free_port

PASSWORD = "correct-horse-battery"
LOGIN = "org.apache.kafka.common.security"


def certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    options = "req -x509 -newkey rsa:2048 -nodes -days 2 -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *options.split(), "-subj", f"/CN={name}", "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """Settings that work, by way of logging in."""
    require_local_kafka()
    folder = tmp_path_factory.mktemp("secured")
    (cert, key), (client_cert, client_key) = (
        certificate(folder, "broker"),
        certificate(folder, "ue"),
    )
    (folder / "keystore.pem").write_text(key.read_text() + cert.read_text())
    sasl, mutual = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=ran,password={PASSWORD}]" for n in (256, 512)]
    broker = LocalKafka(folder, format_options=users)
    broker.properties["listeners"] += f",SASL_SSL://{sasl},SSL://{mutual}"
    broker.properties |= {
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
        ),
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{LOGIN}.plain.PlainLoginModule required user_ran="{PASSWORD}";'
        ),
        **{
            f"listener.name.sasl_ssl.scram-sha-{n}.sasl.jaas.config": (
                f"{LOGIN}.scram.ScramLoginModule required;"
            )
            for n in (256, 512)
        },
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "keystore.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(client_cert),
    }
    login = {"security_protocol": "SASL_SSL", "sasl_username": "ran", "sasl_password": PASSWORD}
    ways = {
        mechanism: {"bootstrap_servers": sasl, "sasl_mechanism": mechanism, **login}
        for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
    }
    ways["certificate"] = {
        "bootstrap_servers": mutual,
        "security_protocol": "SSL",
        "ssl_cert_file": client_cert,
        "ssl_key_file": client_key,
    }
    with broker:
        yield {
            way: settings | {"ssl_ca_file": cert, "topic_prefix": f"{way}.", "partitions": 2}
            for way, settings in ways.items()
        }


@pytest.mark.parametrize(
    ("way", "app"),
    [
        ("SCRAM-SHA-512", "decoupling"),
        pytest.param("PLAIN", "beams", marks=pytest.mark.slow_fault),
        pytest.param("SCRAM-SHA-256", "beams", marks=pytest.mark.slow_fault),
        pytest.param("certificate", "decoupling", marks=pytest.mark.slow_fault),
    ],
)
def test_every_command_connects_and_none_shows_the_password(secured, tmp_path, way, app):
    with System(KafkaSettings(**secured[way]), tmp_path) as system:
        dashboard = system.start("dashboard", "--port=0")
        system.worker(app)
        log = tmp_path / "log.csv"
        system.run("emulate", app, "--record", log, "--rows=100")
        done = [
            system.run("replay", app, log, "--json"),
            system.run("emulate", app, "--duration=2", "--json"),
            system.run("watch", "metrics", "--count=1", "--from-beginning"),
            system.run("model", "list", "--json"),
        ]
        replayed, emulated, metric, listed = (json.loads(each.stdout) for each in done)
        assert replayed["answers"] == 100
        assert emulated["answers"] > 0
        assert metric["app"] == app
        done.append(system.run("model", "retrain", app, listed["scopes"][0]["scope"]))
        done.append(system.run("run", app, "--help"))
        until(lambda: http_get(f"{dashboard.url}/healthz")[0] == 200)
        shown = [each.stdout + each.stderr for each in done] + [p.log for p in system.processes]
        assert PASSWORD not in "".join(shown)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"sasl_password": "wrong-horse"}, "uthentication"), ({"ssl_ca_file": None}, "certificate")],
)
def test_a_refused_connection_ends_the_worker_with_the_cause(secured, tmp_path, change, words):
    with System(KafkaSettings(**secured["PLAIN"] | change), tmp_path) as system:
        error = system.run("run", "decoupling", "--http-port=0", status=1).stderr
    assert words in error
    assert "horse" not in error
    assert "Traceback" not in error
