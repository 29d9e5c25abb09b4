"""Delivers alerts or incidents to one route, at least once, at that route's own pace."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from wakeline.common import metrics, topics
from wakeline.common.kafka import KafkaSettings
from wakeline.common.records import KafkaRecord
from wakeline.common.retry import RetryLaterError, retry
from wakeline.schemas.alerts import Alert
from wakeline.schemas.incidents import Announcement, Message, News
from wakeline.schemas.times import SECOND, now, to_micros
from wakeline.sinks.alerts.completion import as_first_sent, is_incomplete
from wakeline.sinks.alerts.delivery.endpoint import Endpoint
from wakeline.sinks.alerts.delivery.routing import takes
from wakeline.sinks.alerts.settings import AlertSettings, Route
from wakeline.sinks.consumer import dead_letter

BURST, REFILL_SECONDS = 8, 30
"""A chat gets up to BURST messages at once and then one in each REFILL_SECONDS. What waits becomes a digest."""
_FRESH = SECOND  # an alert that is newer has only just been judged by the mutes


def message_in(value: bytes, is_announcement: bool, route: str) -> Message | None:
    """Read a record of the incidents topic or of the alerts topic. Raises msgspec.DecodeError."""
    if is_announcement:
        return msgspec.json.decode(value, type=Announcement).news_for(route)
    return msgspec.json.decode(value, type=Alert)


def _is_news(message: Message) -> bool:
    return not (isinstance(message, News) and message.is_only_an_edit)


class Delivery:
    def __init__(
        self,
        kafka: KafkaSettings,
        settings: AlertSettings,
        route: Route,
        endpoint: Endpoint,
        stop: threading.Event,
        muted: Callable[[Sequence[Message]], list[bool]],
    ) -> None:
        self._kafka, self._route, self._routes, self._stop = kafka, route, settings.all_routes, stop
        self._is_history = settings.is_history
        self._endpoint, self._muted = endpoint, muted
        self._allowance, self._counted_at = float(BURST), time.monotonic()

    def deliver(self, records: list[KafkaRecord]) -> Iterator[KafkaRecord]:
        due = [(record, message) for record in records if (message := self._read(record))]
        if self._route.is_for_people and sum(_is_news(message) for _, message in due) > max(1, self._allowed()):
            if self._send(due):
                self._allowance = 0  # a flood has begun
            return
        for record, message in due:
            if self._send([(record, message)]):
                self._allowance -= _is_news(message)
            yield record

    def wait_for_allowance(self) -> None:
        """Block until the chat may get another message. It runs between batches, so that what was sent is committed."""
        if self._route.is_for_people and self._allowed() < 1:
            self._stop.wait((1 - self._allowance) * REFILL_SECONDS)

    def _allowed(self) -> float:
        counted_at, self._counted_at = self._counted_at, time.monotonic()
        self._allowance = min(BURST, self._allowance + (self._counted_at - counted_at) / REFILL_SECONDS)
        return self._allowance

    def _read(self, record: KafkaRecord) -> Message | None:
        """The record's message, if this route is to get it."""
        route, is_announcement = self._route, record.topic == self._kafka.named(topics.INCIDENTS)
        try:
            message = message_in(record.value, is_announcement, route.name)
        except msgspec.DecodeError as error:
            dead_letter(self._kafka, record, f"not an alert or an incident: {error}", self._route.name)
            return None
        if message and is_announcement:
            return message if _is_news(message) or route.token or not route.is_for_people else None
        return message if isinstance(message, Alert) and self._is_due(record, message) else None

    def _is_due(self, record: KafkaRecord, alert: Alert) -> bool:
        # Without the graph there are no incidents, so a chat gets the alert itself.
        has_no_incident = is_incomplete(record) or not alert.incident
        if self._route.sends == "incidents" and not (self._route.is_for_people and has_no_incident):
            return False
        if (first := as_first_sent(record, alert)) and takes(self._route, self._routes, first):
            return False  # this route has had it
        return not self._is_history(to_micros(alert.at), now()) and takes(self._route, self._routes, alert)

    def _send(self, due: Sequence[tuple[KafkaRecord, Message]]) -> bool:
        """Blocks until the route takes the message or refuses it for good. False if all is muted. Raises Stopped."""
        name = self._route.name

        def attempt() -> None:
            nonlocal due
            if any(isinstance(m, News) or now() - record.timestamp * 1000 > _FRESH for record, m in due):
                due = [one for one, muted in zip(due, self._muted([m for _, m in due]), strict=True) if not muted]
            if not due:
                return
            problem, permanent, retry_after = self._endpoint.post([message for _, message in due])
            metrics.DELIVERIES.labels(name, "refused" if permanent else "failed" if problem else "sent").inc()
            if problem and not permanent:
                raise RetryLaterError(problem, retry_after)
            if problem:
                for record, _ in due:
                    dead_letter(self._kafka, record, f"the route {name} refused it with {problem}", name)

        retry(attempt, what=f"route {name}", stop=self._stop)
        return bool(due)
