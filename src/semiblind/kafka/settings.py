"""How every client and command reaches Kafka."""

import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr, model_validator

_SERVER = r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+)(:[0-9]{1,5})?"


class KafkaSettings(BaseModel):
    """Brokers, topics and security."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    bootstrap_servers: str = Field(
        default="127.0.0.1:9092", description="Brokers, as host:port separated by commas."
    )
    topic_prefix: str = Field(
        default="semiblind.",
        pattern=r"^[A-Za-z0-9._-]{0,200}$",
        description="Starts the name of every topic and consumer group.",
    )
    partitions: int | None = Field(
        default=None, ge=1, le=1000, description="Per topic. Unset: as they are, or 6 if new."
    )
    replication_factor: int | None = Field(
        default=None, ge=1, le=100, description="Unset: as it is, or up to 3 for new topics."
    )
    session_timeout_s: float = Field(
        default=6,
        ge=1,
        le=3600,
        description="How long Kafka waits for a silent worker before its scopes move to others.",
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        default="PLAINTEXT", description="SSL means TLS."
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        default="PLAIN", description="With a SASL protocol."
    )
    sasl_username: str | None = Field(default=None, description="With a SASL protocol.")
    sasl_password: SecretStr | None = Field(default=None, description="With a SASL protocol.")
    ssl_ca_file: FilePath | None = Field(
        default=None, description="PEM certificates to trust. Unset: the system's."
    )
    ssl_cert_file: FilePath | None = Field(default=None, description="PEM client certificate.")
    ssl_key_file: FilePath | None = Field(default=None, description="Its PEM key, unencrypted.")

    @property
    def servers(self) -> list[str]:
        """Each broker's address."""
        return [server.strip() for server in self.bootstrap_servers.split(",")]

    @property
    def uses_tls(self) -> bool:
        """Whether connections are encrypted."""
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        """Whether clients log in."""
        return self.security_protocol.startswith("SASL")

    def topic(self, name: str) -> str:
        """The full name of a topic such as `metrics` or `beams.requests`."""
        return self.topic_prefix + name

    @model_validator(mode="after")
    def _is_complete_and_all_used(self) -> Self:
        if not all(re.fullmatch(_SERVER, server) for server in self.servers):
            raise ValueError("bootstrap_servers should be host:port, separated by commas")
        login = self.sasl_username, self.sasl_password
        if self.uses_sasl and not all(login):
            raise ValueError(f"{self.security_protocol} needs sasl_username and sasl_password")
        # Ignoring these would connect in the clear for a user who believes otherwise.
        if any(login) and not self.uses_sasl:
            raise ValueError("a SASL login needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        if (self.ssl_ca_file or self.ssl_cert_file) and not self.uses_tls:
            raise ValueError("certificates need security_protocol SSL or SASL_SSL")
        if bool(self.ssl_cert_file) != bool(self.ssl_key_file):
            raise ValueError("ssl_cert_file and ssl_key_file go together")
        return self
