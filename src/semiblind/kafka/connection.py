"""The settings as confluent-kafka wants them, the wait for a broker, and its refusals in words."""

import logging
import re
import time
from base64 import b64encode
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata

from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

PATIENCE_S = 15.0
"""How long a one-off command waits for a broker. Workers and emulators wait for good."""

REQUEST_TIMEOUT_S = 5
"""Kafka gives a silent broker 9 s. By then a client should have given up on it too."""

TOKEN_FILE_LIFETIME_S = 30
_OAUTH_REFUSAL = re.compile(r"invalid_|unauthorized|unsupported_|access_denied", re.IGNORECASE)
"""The error codes of RFC 6749, section 5.2."""
_FORBIDDEN = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "transactional id",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "topic",
}


class Patience:
    """A wait that says every ten seconds what it is for, and ends in a UserError."""

    def __init__(self, limit_s: float, quiet_s: float = 0) -> None:
        now = time.monotonic()
        self._deadline, self._next_log = now + limit_s, now + quiet_s

    def bear(self, problem: str, advice: str = "") -> None:
        """Call after each failed try."""
        now = time.monotonic()
        if now >= self._deadline:
            raise UserError(f"{problem}. {advice}".strip())
        if now >= self._next_log:
            log.warning("%s", f"{problem}; waiting. {advice}".strip())
            self._next_log = now + 10


def client_config(kafka: KafkaSettings) -> dict[str, Any]:
    """For producers, consumers and admin clients. It holds the password, so never log it."""
    config = {
        "bootstrap.servers": ",".join(kafka.servers),
        "security.protocol": kafka.security_protocol,
        "client.id": "semiblind",
        # It logs every retry, where our own line says once what is being waited for.
        "log_level": 0,
        "socket.nagle.disable": True,
        "reconnect.backoff.max.ms": 1000,
        # A frozen broker keeps its connections open, so only timeouts and new metadata reveal it.
        "socket.timeout.ms": REQUEST_TIMEOUT_S * 1000,
        "topic.metadata.refresh.interval.ms": 2000,
        # Left alone it follows the line above, and topics would be forgotten in a short outage.
        "metadata.max.age.ms": 900_000,
        # A deleted topic would come back with one partition and no compaction.
        "allow.auto.create.topics": False,
        "ssl.ca.location": kafka.ssl_ca_file,
        "ssl.certificate.location": kafka.ssl_cert_file,
        "ssl.key.location": kafka.ssl_key_file,
        **(_login(kafka) if kafka.uses_sasl else {}),
    }
    return {
        name: str(value) if isinstance(value, Path) else value
        for name, value in config.items()
        if value is not None
    }


def connect(kafka: KafkaSettings, patience_s: float) -> tuple[AdminClient, ClusterMetadata]:
    """Wait until a broker answers. A refused login or certificate ends the wait at once."""
    errors: list[KafkaError] = []
    config: dict[str, Any] = client_config(kafka) | {"error_cb": errors.append}
    try:
        admin = AdminClient(config)
    except KafkaException as error:
        raise UserError(f"unusable Kafka settings: {_told(kafka, error.args[0])}") from None
    patience, cause = Patience(patience_s), ""
    while True:
        try:
            return admin, admin.list_topics(timeout=2)
        except KafkaException:
            admin.poll(0)
        for failure in errors:
            if _is_final(failure):
                raise UserError(f"no secure connection to Kafka: {_told(kafka, failure)}")
            if failure.code() != KafkaError._ALL_BROKERS_DOWN:
                cause = f" ({_told(kafka, failure)})"
        errors.clear()
        patience.bear(
            f"Kafka at {kafka.bootstrap_servers} does not answer{cause}",
            "Start it, or set --bootstrap-servers.",
        )


def is_forbidden(error: KafkaError) -> bool:
    """Whether the login lacks a right, which no retry will mend."""
    return error.code() in _FORBIDDEN


def refusal(error: KafkaError, operation: str, name: str) -> str:
    """An error in words. `operation` is as in ACLs, such as "read"; `name` is what it was on."""
    if is_forbidden(error):
        return lacking(f"{operation.title()} on {_FORBIDDEN[error.code()]} {name}")
    return f"cannot {operation} {name}: {error.str()}"


def lacking(rights: str) -> str:
    """The words for an authorisation error."""
    return f"not authorised: this Kafka login needs {rights}; docs/security.md lists the ACLs"


def _login(kafka: KafkaSettings) -> dict[str, Any]:
    config: dict[str, Any] = {"sasl.mechanism": kafka.sasl_mechanism}
    extensions = kafka.oauth_extension or {}
    if kafka.oauth_token_file:
        return config | {"oauth_cb": partial(_token, kafka.oauth_token_file, extensions)}
    password = kafka.sasl_password and kafka.sasl_password.get_secret_value()
    if not kafka.oauth_token_url:
        return config | {"sasl.username": kafka.sasl_username, "sasl.password": password}
    return config | {
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.token.endpoint.url": kafka.oauth_token_url,
        "sasl.oauthbearer.client.id": kafka.sasl_username,
        "sasl.oauthbearer.client.secret": password,
        "sasl.oauthbearer.scope": kafka.oauth_scope,
        "sasl.oauthbearer.extensions": ",".join(map("=".join, extensions.items())) or None,
        "https.ca.location": kafka.oauth_ca_file,
    }


def _token(
    path: Path, extensions: Mapping[str, str], _: str
) -> tuple[str, float, str, Mapping[str, str]]:
    """The lifetime only says when to read the file again: the broker goes by the token's own."""
    return path.read_text().strip(), time.time() + TOKEN_FILE_LIFETIME_S, "", extensions


def _is_final(error: KafkaError) -> bool:
    text = error.str()
    # A token endpoint that is down, or a broker that stops in mid-login, may come back.
    passing = re.search("Failed to acquire|Disconnected", text) and not _OAUTH_REFUSAL.search(text)
    return "certificate" in text or (error.code() == KafkaError._AUTHENTICATION and not passing)


def _told(kafka: KafkaSettings, error: KafkaError) -> str:
    """A server's words, less any secret that it repeats."""
    text = error.str()
    if kafka.sasl_password:
        secret = kafka.sasl_password.get_secret_value()
        basic = b64encode(f"{kafka.sasl_username}:{secret}".encode()).decode()
        text = text.replace(basic, "***").replace(secret, "***")
    return " ".join(text.split())[:400]
