"""Posts as a Slack bot, which keeps one message for each incident up to date and puts its news in a thread."""

from __future__ import annotations

from collections.abc import Sequence
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError

from wakeline.queries.store.database import Database, cypher
from wakeline.schemas.incidents import Message, News
from wakeline.sinks.alerts.delivery import chat
from wakeline.sinks.alerts.delivery.result import DEADLINE_SECONDS, PostResult, seconds_to_wait, with_reason
from wakeline.sinks.alerts.settings import Route

_MESSAGE_AT_FAULT = ("invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long")
_MESSAGE_IS_GONE = ("message_not_found", "cant_update_message", "edit_window_closed")


class SlackBot:
    """The graph remembers each incident's message. Without one, every message is a new one."""

    def __init__(self, route: Route, page_url: str, database: Database | None) -> None:
        self._route, self._page_url, self._database = route, page_url, database
        self._client = WebClient(route.token, route.address.rstrip("/") + "/", DEADLINE_SECONDS, retry_handlers=[])

    def post(self, messages: Sequence[Message]) -> PostResult:
        """Raises UnreachableError while Neo4j is away."""
        try:
            new = [m for m in messages if not (isinstance(m, News) and (self._update(m) or m.is_only_an_edit))]
            if new:
                sent = self._client.chat_postMessage(channel=self._route.channel, **self._worded(new))
                if self._database and len(new) == 1 and isinstance(new[0], News):
                    noted = {"id": new[0].incident.id, "message": f"{self._route.name} {sent['channel']} {sent['ts']}"}
                    self._database.write(lambda tx: tx.value(cypher("sinks/alerts/incidents/add_message"), **noted))
        except SlackApiError as error:
            reply = error.response
            if not hasattr(reply, "headers"):  # what answered is not Slack
                return PostResult("an answer that is not Slack's")
            code, headers = str(reply.get("error") or ""), {name.lower(): v for name, v in reply.headers.items()}
            problem = with_reason(self._route, f"HTTP {reply.status_code}", code)
            return PostResult(problem, code in _MESSAGE_AT_FAULT, seconds_to_wait(headers.get("retry-after", "")))
        except (SlackClientError, HTTPException, OSError) as error:
            return PostResult(f"no answer ({type(error).__name__})")
        return PostResult()

    def _update(self, news: News) -> bool:
        """False if the incident has no message yet, or someone has deleted it."""
        if self._database is None:
            return False
        asked = {"id": news.incident.id, "start": f"{self._route.name} "}
        if not (found := self._database.read(lambda tx: tx.value(cypher("sinks/alerts/incidents/message"), **asked))):
            return False
        (_, channel, ts), worded = found.split(), self._worded([news])
        try:
            self._client.chat_update(channel=channel, ts=ts, **worded)
        except SlackApiError as error:
            if error.response.get("error") in _MESSAGE_IS_GONE:
                return False
            raise
        if not news.is_only_an_edit:
            is_urgent = news.event in ("worsened", "widened", "reopened")
            self._client.chat_postMessage(channel=channel, thread_ts=ts, reply_broadcast=is_urgent, **worded)
        return True

    def _worded(self, messages: Sequence[Message]) -> dict[str, Any]:
        return chat.slack(chat.message_of(messages, self._page_url))
