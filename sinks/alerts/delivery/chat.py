"""Formats messages for Slack, Teams and e-mail. Names are others' text, so they go only where no markup is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from wakeline.common.logs import printable
from wakeline.domain.impact import severity
from wakeline.domain.impact.text import (
    HEADINGS,
    column_lines,
    dataset_lines,
    describe_exposure,
    describe_job,
    first_lines,
    jobs_by_effect,
    unseen_lines,
    why_incomplete,
)
from wakeline.schemas.alerts import AffectedJob, Alert
from wakeline.schemas.changes import Severity
from wakeline.schemas.decisions import CLOSING
from wakeline.schemas.incidents import Message, News

# Slack takes 150 characters in a header and 3,000 in a section; Teams takes 28 KB in all.
_TITLE, _SECTION_BYTES, _LINE = 150, 1_800, 300
_LISTED, _DIGESTED = 8, 20
_MARKS = {"breaking": "🔴", "warning": "🟠", "info": "🔵", "resolved": "🟢"}
_OPENINGS = {
    "worsened": "Now {}",
    "widened": "{}, and reaching more teams",
    "reopened": "{} again",
    "acknowledged": "{}, acknowledged",
}


Level = Severity | Literal["resolved"]


class ChatMessage(NamedTuple):
    severity: Level
    title: str
    sections: list[tuple[str, list[str]]]
    footer: str
    link: str


def message_of(messages: Sequence[Message], page_url: str) -> ChatMessage:
    """One alert or incident in full, or several as a digest."""
    page = page_url.rstrip("/")
    if len(messages) > 1:
        view = "incidents" if any(isinstance(message, News) for message in messages) else "alerts"
        return _digest(messages, page and f"{page}/#/{view}")
    (message,) = messages
    return _of_incident(message, page) if isinstance(message, News) else _of_alert(message, page)


def _of_incident(news: News, page: str) -> ChatMessage:
    incident, cause = news.incident, _of_alert(news.cause, page)
    footer = f"{cause.footer} · incident {incident.id}"
    link = page and f"{page}/#/incidents/{incident.id}"
    if news.event == "merged":
        return ChatMessage("resolved", f"Now {incident.title}", [cause.sections[0]], footer, link)
    if incident.resolved_at:
        closing = (action for action in reversed(incident.actions) if action.kind in CLOSING)
        person = next((action for action in closing if action.at >= incident.resolved_at), None)
        how = (
            "Its cause is over." if news.still_stale else "All of it has recovered, or no job is waiting to be mended."
        )
        if person:
            how = ("Marked as expected" if person.kind == "expected" else "Resolved") + f" by {person.by or 'hand'}"
            how += f": {person.note}" if person.note else "."
        lines = [how, f"Open from {incident.opened_at:%Y-%m-%d %H:%M} to {incident.resolved_at:%Y-%m-%d %H:%M} UTC."]
        stale = [("Stale until these have run again", list(news.still_stale))] if news.still_stale else []
        sections = [("What happened", lines), *stale, ("What it was", cause.sections[0][1])]
        return ChatMessage("resolved", f"Resolved: {incident.title}", sections, footer, link)
    opening = (
        _OPENINGS.get("acknowledged" if incident.status == "acknowledged" else news.event, "{}")
        .format(incident.severity)
        .capitalize()
    )
    followed_by = [("Followed by", first_lines(list(news.followed_by), _LISTED))] if news.followed_by else []
    repair = [("To repair it", [f"`wakeline recover {incident.id}` has the plan."])] * (not news.cause.changes)
    sections = [cause.sections[0], *followed_by, *cause.sections[1:], *repair]
    return ChatMessage(incident.severity, f"{opening}: {incident.title}", sections, footer, link)


def _of_alert(alert: Alert, page: str) -> ChatMessage:
    impact, seen_by = replace(alert.impact, jobs=_as_tasks(alert.impact.jobs)), alert.seen_by
    what = [str(change) for change in alert.changes if not change.muted] or [alert.summary]
    sections = [
        ("What changed" if alert.changes else "What is wrong", what),
        *((HEADINGS[effect], lines) for effect, lines in jobs_by_effect(impact).items()),
        ("Exposures", list(map(describe_exposure, impact.exposures))),
        ("Columns affected", column_lines(impact)),
        ("Tables affected", [] if alert.changes or impact.columns else dataset_lines(impact.datasets)),
        ("Possibly affected", dataset_lines(impact.possibly)),
        ("Not seen", unseen_lines(impact.unseen)),
        ("Not complete", why_incomplete(impact)),
    ]
    observer = seen_by.task or (seen_by.job.name if seen_by.job else seen_by.source)
    version = "" if seen_by.version is None else f" in version {seen_by.version}"
    footer = f"{alert.dataset.namespace} · seen by {observer}{version} · {alert.at:%Y-%m-%d %H:%M} UTC"
    listed = [(heading, first_lines(lines, _LISTED)) for heading, lines in sections if lines]
    title = f"{alert.severity.capitalize()}: {alert.dataset.name}"
    return ChatMessage(alert.severity, title, listed, footer, page and f"{page}/#/alerts/{alert.id}")


def slack(message: ChatMessage) -> dict[str, Any]:
    def plain(text: str, limit: int) -> dict[str, Any]:
        return {"type": "plain_text", "text": _cut(escape(text, quote=False), limit), "emoji": False}

    title = f"{_MARKS[message.severity]} {_line(message.title)}"
    blocks: list[dict[str, Any]] = [{"type": "header", "text": plain(title, _TITLE)}]
    for heading, lines in message.sections:
        blocks.append({"type": "context", "elements": [{"type": "mrkdwn", "text": f"*{heading}*"}]})
        blocks.append({"type": "section", "text": plain(_paragraph(lines), _SECTION_BYTES)})
    blocks.append({"type": "context", "elements": [plain(_line(message.footer), 2 * _LINE)]})
    if message.link:
        link = {"type": "mrkdwn", "text": f"<{escape(message.link, quote=False)}|Open in wakeline>"}
        blocks.append({"type": "section", "text": link})
    preview = escape(f"{title}: {_line(message.sections[0][1][0])}", quote=False)
    return {"text": preview, "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def teams(message: ChatMessage) -> dict[str, Any]:
    def text(value: str, spacing: str = "Default", **style: object) -> dict[str, Any]:
        # A TextBlock would read Markdown; a TextRun doesn't.
        return {"type": "RichTextBlock", "spacing": spacing, "inlines": [{"type": "TextRun", "text": value, **style}]}

    colour = {"breaking": "Attention", "warning": "Warning", "info": "Accent", "resolved": "Good"}[message.severity]
    body = [text(_line(message.title), size="Large", weight="Bolder", color=colour)]
    for heading, lines in message.sections:
        body += [text(heading, weight="Bolder"), *(text(line, "None") for line in _paragraph(lines).split("\n"))]
    body.append(text(_line(message.footer), size="Small", isSubtle=True))
    actions = [{"type": "Action.OpenUrl", "title": "Open in wakeline", "url": message.link}] if message.link else []
    card = {"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": actions, "msteams": {"width": "Full"}}
    card["$schema"] = "http://adaptivecards.io/schemas/adaptive-card.json"
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def plain_text(message: ChatMessage) -> tuple[str, str]:
    """A subject and a body."""
    sections = ["\n".join([heading, *(f"  {_line(line)}" for line in lines)]) for heading, lines in message.sections]
    return _line(message.title), "\n\n".join(filter(None, [*sections, _line(message.footer), message.link]))


def _digest(messages: Sequence[Message], link: str) -> ChatMessage:
    # Of an incident that has changed several times, only the last word counts.
    incidents = {message.incident.id: message for message in messages if isinstance(message, News)}.values()
    alerts = [message for message in messages if isinstance(message, Alert)]
    entries: list[tuple[Level, str]] = [(a.severity, f"{a.dataset.name}: {a.summary}") for a in alerts]
    entries += [("resolved" if n.incident.resolved_at else n.incident.severity, n.incident.title) for n in incidents]
    entries.sort(key=lambda entry: list(_MARKS).index(entry[0]))
    impacts = [alert.impact for alert in (*alerts, *(n.cause for n in incidents if not n.incident.resolved_at))]
    jobs = _as_tasks(severity.united(impacts).jobs)
    sections = [
        ("Worst first", first_lines([f"{_MARKS[level]} {line}" for level, line in entries], _DIGESTED)),
        ("Jobs affected", first_lines(list(map(describe_job, jobs)), _LISTED)),
    ]
    noun = "incidents" if incidents else "alerts"
    counts = ", ".join(f"{count} {level}" for level, count in Counter(level for level, _ in entries).items())
    title, footer = f"{len(entries)} {noun}: {counts}", f"`wakeline {noun}` lists them all"
    return ChatMessage(entries[0][0], title, [section for section in sections if section[1]], footer, link)


def _as_tasks(jobs: Sequence[AffectedJob]) -> tuple[AffectedJob, ...]:
    """Each inner job under the name of its Airflow task, and each task once, with its worst effect."""
    found: dict[tuple[str, str], AffectedJob] = {}
    for job in severity.worst_first(jobs):
        found.setdefault(
            ("", job.task) if job.task else (job.namespace, job.name), replace(job, name=job.task or job.name)
        )
    return tuple(found.values())


def _paragraph(lines: list[str]) -> str:
    share = _SECTION_BYTES // len(lines) - 1
    return "\n".join(_cut(_line(line), share) for line in lines)


def _line(text: str) -> str:
    return _cut(printable(text[: 2 * _LINE]), _LINE) or " "


def _cut(text: str, size: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= size else encoded[: size - 3].decode(errors="ignore") + "…"
