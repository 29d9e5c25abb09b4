"""Formats a message for PagerDuty's Events API v2, which groups events by the incident's id."""

from __future__ import annotations

from typing import Any

from wakeline.schemas.incidents import Message, News
from wakeline.sinks.alerts.delivery import chat

_ACTIONS = {"acknowledged": "acknowledge", "resolved": "resolve", "merged": "resolve"}
_SEVERITIES = {"breaking": "critical", "warning": "warning", "info": "info"}
_TEXT = 1024


def events_of(message: Message, page_url: str, routing_key: str) -> list[dict[str, Any]]:
    """An incident that turns breaking starts anew, since one that was acknowledged in PagerDuty would page nobody."""
    event = event_of(message, page_url, routing_key)
    if isinstance(message, News) and (message.event, message.incident.severity) == ("worsened", "breaking"):
        return [{"routing_key": routing_key, "event_action": "resolve", "dedup_key": event["dedup_key"]}, event]
    return [event]


def event_of(message: Message, page_url: str, routing_key: str) -> dict[str, Any]:
    if isinstance(message, News):
        action, key, alert = _ACTIONS.get(message.event, "trigger"), message.incident.id, message.cause
    else:
        action, key, alert = "trigger", message.id, message
    event = {"routing_key": routing_key, "event_action": action, "dedup_key": key}
    if action != "trigger":
        return event
    worded = chat.message_of([message], page_url)
    payload = {
        "summary": worded.title[:_TEXT],
        "severity": _SEVERITIES[worded.severity],
        "source": alert.dataset.namespace[:_TEXT],
        "component": alert.dataset.name[:_TEXT],
        "class": alert.kind,
        "timestamp": alert.at.isoformat(),
        "custom_details": {heading: [line[:_TEXT] for line in lines] for heading, lines in worded.sections},
    }
    links = [{"href": worded.link, "text": "Open in wakeline"}] if worded.link else []
    return event | {"payload": payload, "client": "wakeline", "links": links}
