"""The settings as each client library wants them, and the wait for a broker."""

import logging
import ssl
import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata

from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

PATIENCE_S = 15.0
"""How long a one-off command waits for a broker. Workers and emulators wait for good."""


def client_config(kafka: KafkaSettings) -> dict[str, Any]:
    """For confluent-kafka's producers, consumers and admin clients."""
    config = {
        "bootstrap.servers": ",".join(kafka.servers),
        "security.protocol": kafka.security_protocol,
        "client.id": "semiblind",
        # It logs every retry, where our own line says once what is being waited for.
        "log_level": 0,
        "socket.nagle.disable": True,
        "reconnect.backoff.max.ms": 1000,
    }
    if kafka.sasl_password:
        config["sasl.mechanism"] = kafka.sasl_mechanism
        config["sasl.username"] = kafka.sasl_username
        config["sasl.password"] = kafka.sasl_password.get_secret_value()
    files = {
        "ssl.ca.location": kafka.ssl_ca_file,
        "ssl.certificate.location": kafka.ssl_cert_file,
        "ssl.key.location": kafka.ssl_key_file,
    }
    return config | {name: str(path) for name, path in files.items() if path}


def aiokafka_config(kafka: KafkaSettings) -> dict[str, Any]:
    """For the consumer under Faust."""
    config: dict[str, Any] = {
        "bootstrap_servers": kafka.servers,
        "security_protocol": kafka.security_protocol,
        "client_id": "semiblind",
    }
    if kafka.sasl_password:
        config["sasl_mechanism"] = kafka.sasl_mechanism
        config["sasl_plain_username"] = kafka.sasl_username
        config["sasl_plain_password"] = kafka.sasl_password.get_secret_value()
    if kafka.uses_tls:
        config["ssl_context"] = ssl.create_default_context(cafile=kafka.ssl_ca_file)
        if kafka.ssl_cert_file:
            config["ssl_context"].load_cert_chain(kafka.ssl_cert_file, kafka.ssl_key_file)
    return config


def connect(kafka: KafkaSettings, patience_s: float) -> tuple[AdminClient, ClusterMetadata]:
    """Wait until a broker answers. A refused login or certificate ends the wait at once."""
    errors: list[KafkaError] = []
    config: dict[str, Any] = client_config(kafka) | {"error_cb": errors.append}
    try:
        admin = AdminClient(config)
    except KafkaException as error:
        raise UserError(f"unusable Kafka settings: {error.args[0].str()}") from None
    started, next_log = time.monotonic(), 0.0
    while True:
        try:
            return admin, admin.list_topics(timeout=2)
        except KafkaException:
            admin.poll(0)
        causes = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        errors.clear()
        for cause in causes:
            if cause.code() == KafkaError._AUTHENTICATION or "certificate" in cause.str():
                raise UserError(f"no secure connection to Kafka: {cause.str()}")
        problem = f"Kafka at {kafka.bootstrap_servers} does not answer"
        if causes:
            problem += f" ({causes[-1].str()})"
        waited_s = time.monotonic() - started
        if waited_s >= patience_s:
            raise UserError(f"{problem}. Start it, or set --bootstrap-servers.")
        if waited_s >= next_log:
            log.warning("%s; waiting for it", problem)
            next_log = waited_s + 10
