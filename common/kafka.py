"""One set of Kafka settings, from which every client's are derived."""

from __future__ import annotations

import logging
import pkgutil
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec

from wakeline.schemas.config import Positive, Secret, Section
from wakeline.schemas.errors import UsageError

TokenSource = Callable[[], tuple[str, float]]


class KafkaSettings(Section, frozen=True):
    bootstrap_servers: str = ""
    prefix: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]*$")] = ""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    sasl_username: str = ""
    sasl_password: Secret = ""
    oauth_callback: str = ""
    ssl_ca_file: str = ""
    ssl_cert_file: str = ""
    ssl_key_file: str = ""
    ssl_key_password: Secret = ""
    partitions: Positive = 4
    replication_factor: int = -1
    retention_days: Annotated[float, msgspec.Meta(ge=0)] = 30
    max_message_bytes: Annotated[int, msgspec.Meta(ge=100_000)] = 1_000_000

    def __post_init__(self) -> None:
        if self.uses_sasl and self.sasl_mechanism == "OAUTHBEARER" and not self.oauth_callback:
            raise ValueError("OAUTHBEARER needs oauth_callback, as 'module:function'")
        if self.uses_sasl and self.sasl_mechanism != "OAUTHBEARER" and not (self.sasl_username and self.sasl_password):
            raise ValueError(f"SASL {self.sasl_mechanism} needs sasl_username and sasl_password")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def addresses(self) -> list[str]:
        """Each broker's `host:port`, without the `SASL_SSL://` that librdkafka allows in front of it."""
        return [server.rpartition("://")[2].rstrip("/") for server in self.bootstrap_servers.replace(",", " ").split()]

    def named(self, name: str) -> str:
        """A topic's or group's name on this cluster."""
        return self.prefix + name

    def token_source(self) -> TokenSource:
        """The user's function that returns a token and its expiry, in seconds since the epoch."""
        try:
            source: TokenSource = pkgutil.resolve_name(self.oauth_callback)
        except (ImportError, AttributeError, ValueError) as error:
            raise UsageError(f"kafka.oauth_callback {self.oauth_callback!r} can't be loaded: {error}") from None
        return source

    def client_config(self) -> dict[str, Any]:
        """The settings that every confluent-kafka client shares."""
        config: dict[str, Any] = {
            "bootstrap.servers": self.bootstrap_servers,
            "security.protocol": self.security_protocol,
            "client.id": "wakeline",
            "logger": logging.getLogger("librdkafka"),
            "enable.metrics.push": False,
            "reconnect.backoff.max.ms": 2000,
        }
        if self.uses_tls:
            files = {
                "ssl.ca.location": self.ssl_ca_file,
                "ssl.certificate.location": self.ssl_cert_file,
                "ssl.key.location": self.ssl_key_file,
                "ssl.key.password": self.ssl_key_password,
            }
            config |= {key: value for key, value in files.items() if value}
        if self.uses_sasl:
            config["sasl.mechanism"] = self.sasl_mechanism
            if self.sasl_mechanism == "OAUTHBEARER":
                source = self.token_source()
                config["oauth_cb"] = lambda _config: source()
            else:
                config |= {"sasl.username": self.sasl_username, "sasl.password": self.sasl_password}
        return config
