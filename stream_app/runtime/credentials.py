"""Faust's broker credentials, from the settings that confluent-kafka's come from too."""

from __future__ import annotations

import asyncio
import ssl

import faust
from aiokafka.abc import AbstractTokenProvider
from faust.auth import OAuthCredentials
from faust.types.auth import CredentialsT

from wakeline.common.kafka import KafkaSettings, TokenSource
from wakeline.schemas.errors import UsageError


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, source: TokenSource) -> None:
        self._source = source

    async def token(self) -> str:
        return (await asyncio.to_thread(self._source))[0]


def credentials(kafka: KafkaSettings) -> CredentialsT | None:
    # SASL credentials stay in plaintext unless they are themselves given the TLS context.
    context = _tls_context(kafka) if kafka.uses_tls else None
    if not kafka.uses_sasl:
        return faust.SSLCredentials(context) if context else None
    if kafka.sasl_mechanism == "OAUTHBEARER":
        return OAuthCredentials(oauth_cb=_Tokens(kafka.token_source()), ssl_context=context)
    return faust.SASLCredentials(
        username=kafka.sasl_username, password=kafka.sasl_password, mechanism=kafka.sasl_mechanism, ssl_context=context
    )


def _tls_context(kafka: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=kafka.ssl_ca_file or None)
        if kafka.ssl_cert_file:
            context.load_cert_chain(kafka.ssl_cert_file, kafka.ssl_key_file or None, kafka.ssl_key_password)
    except OSError as error:
        raise UsageError(f"the kafka.ssl_* files can't be loaded: {error}") from None
    return context
