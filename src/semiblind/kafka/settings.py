"""How every client and command reaches Kafka."""

import re
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, FilePath, SecretStr, model_validator

_SERVER = r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+)(:[0-9]{1,5})?"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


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
        default=None,
        ge=1,
        le=100,
        description="Unset: as it is, or 3 if new, or 1 on a single broker.",
    )
    topic_config: dict[str, str] | None = Field(
        default=None,
        description="A Kafka config for new topics, such as min.insync.replicas=2. Repeatable.",
        json_schema_extra={"metavar": "NAME=VALUE"},
    )
    state_topic_config: dict[str, str] | None = Field(
        default=None,
        description="The same for the new compacted topics alone, such as "
        "segment.bytes=8388608. Repeatable.",
        json_schema_extra={"metavar": "NAME=VALUE"},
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
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = Field(
        default="PLAIN", description="With a SASL protocol."
    )
    sasl_username: str | None = Field(default=None, description="For OAuth, the client's id.")
    sasl_password: SecretStr | None = Field(
        default=None,
        description="For OAuth, the client's secret. A flag shows in the process list, so prefer "
        "the variable or the config file.",
    )
    oauth_token_url: str | None = Field(
        default=None, description="The endpoint that gives a token for that id and secret."
    )
    oauth_scope: str | None = Field(default=None, description="The scope to ask it for.")
    oauth_ca_file: FilePath | None = Field(
        default=None, description="PEM certificates to trust for it. Unset: the system's."
    )
    oauth_token_file: FilePath | None = Field(
        default=None, description="In place of an endpoint: a token that something else renews."
    )
    oauth_extension: dict[str, str] | None = Field(
        default=None,
        description="A SASL extension, such as logicalCluster=lkc-1. Repeatable.",
        json_schema_extra={"metavar": "NAME=VALUE"},
    )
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
        if self.uses_sasl and not all(login) and not self.oauth_token_file:
            raise ValueError(f"{self.security_protocol} needs sasl_username and sasl_password")
        # Ignoring these would connect in the clear for a user who believes otherwise.
        if any(login) and not self.uses_sasl:
            raise ValueError("a SASL login needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        if (self.ssl_ca_file or self.ssl_cert_file) and not self.uses_tls:
            raise ValueError("certificates need security_protocol SSL or SASL_SSL")
        if bool(self.ssl_cert_file) != bool(self.ssl_key_file):
            raise ValueError("ssl_cert_file and ssl_key_file go together")
        return self

    @model_validator(mode="after")
    def _state_is_compacted(self) -> Self:
        if (self.state_topic_config or {}).get("cleanup.policy", "compact") != "compact":
            raise ValueError("state_topic_config needs cleanup.policy=compact, or models expire")
        return self

    @model_validator(mode="after")
    def _has_one_source_of_tokens(self) -> Self:
        given = [name for name, value in self if name.startswith("oauth_") and value]
        if not self.uses_sasl or self.sasl_mechanism != "OAUTHBEARER":
            if given:
                raise ValueError(f"{given[0]} needs a SASL protocol and sasl_mechanism OAUTHBEARER")
            return self
        if bool(self.oauth_token_url) == bool(self.oauth_token_file):
            raise ValueError("OAUTHBEARER needs either oauth_token_url or oauth_token_file")
        if self.oauth_token_url:
            url = urlsplit(self.oauth_token_url)
            if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
                raise ValueError("oauth_token_url should be https://host/path, with no login in it")
            if self.uses_tls and url.scheme == "http" and url.hostname not in _LOOPBACK:
                raise ValueError("oauth_token_url needs https, or the secret travels in the clear")
        elif self.sasl_password or self.oauth_scope or self.oauth_ca_file:
            raise ValueError(
                "oauth_token_file takes no sasl_password, oauth_scope or oauth_ca_file"
            )
        return self
