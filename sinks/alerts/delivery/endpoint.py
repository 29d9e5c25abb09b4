"""Chooses how to deliver to a route."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from wakeline.queries.store.database import Database
from wakeline.schemas.incidents import Message
from wakeline.sinks.alerts.delivery.mail import Mail
from wakeline.sinks.alerts.delivery.result import PostResult
from wakeline.sinks.alerts.delivery.webhook import Webhook
from wakeline.sinks.alerts.settings import Route


class Endpoint(Protocol):
    def post(self, messages: Sequence[Message]) -> PostResult:
        """Blocks for one attempt. People get several messages as a digest, and programs take one at a time."""


def endpoint_of(route: Route, page_url: str, database: Database | None = None) -> Endpoint:
    if route.token:
        from wakeline.sinks.alerts.delivery.slack_bot import SlackBot  # Slack's client is slow to import

        return SlackBot(route, page_url, database)
    return Mail(route, page_url) if route.kind == "email" else Webhook(route, page_url)
