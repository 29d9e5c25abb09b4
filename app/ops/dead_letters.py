"""Reads the dead-letter topic, and replays or discards its letters."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from datetime import datetime, timezone
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from wakeline.common import topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.common.records import KafkaRecord
from wakeline.domain.credentials import without_secrets
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.connector_secrets import without_connector_secrets
from wakeline.schemas.dead_letters import DEAD_LETTER, DeadLetter
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.settings.loader import Settings
from wakeline.sinks.alerts.delivery.endpoint import Endpoint, endpoint_of
from wakeline.sinks.alerts.delivery.worker import message_in
from wakeline.sinks.consumer import dead_letter, set_offsets


class Letter(NamedTuple):
    partition: int
    offset: int
    at: datetime
    route: str  # the one that refused it, if a route or a forward target did
    content: DeadLetter

    @property
    def id(self) -> str:
        return f"{self.partition}:{self.offset}" if self.partition else str(self.offset)


class DeadLetters:
    """The letters that were on the topic when this was made. Methods block, and raise UnreachableError."""

    def __init__(self, admin: Admin) -> None:
        self._admin, self._kafka = admin, admin.kafka
        self._starts, self._ends = admin.starts([topics.DEAD_LETTERS]), admin.ends([topics.DEAD_LETTERS])

    def read(self, handled_too: bool = False) -> Iterator[Letter]:
        """Yield the letters that have been neither replayed nor discarded, or all of them, oldest first."""
        handled = {} if handled_too else self._admin.committed(topics.REPLAY_GROUP, self._ends)
        for place, end in self._ends.items():
            yield from map(_open, self._messages(place, max(self._starts[place], handled.get(place, 0)), end))

    def find(self, letter_id: str) -> Letter:
        partition, _, offset = letter_id.rpartition(":")
        if offset.isdecimal() and (partition or "0").isdecimal():
            place, number = (self._kafka.named(topics.DEAD_LETTERS), int(partition or 0)), int(offset)
            if self._starts.get(place, 0) <= number < self._ends.get(place, 0):
                for message in self._messages(place, number, number + 1):
                    return _open(message)
        raise UsageError(f"there is no dead letter {letter_id}: see `wakeline dlq list --all`")

    def original(self, letter: Letter) -> bytes | None:
        """Return the refused record.

        One too large for its letter is fetched from its own topic, if it is still there.
        """
        content, value = letter.content, letter.content.original
        if value is None and (topic := self._origin(letter)):
            place = content.topic, content.partition
            if self._admin.starts([topic]).get(place, content.offset + 1) <= content.offset:
                value = next((m.value for m in self._messages(place, content.offset, content.offset + 1)), None)
        return value and without_connector_secrets(value)

    def replay(self, settings: Settings, page_url: str) -> Iterator[tuple[Letter, str]]:
        """Send each waiting letter back, and yield it with the reason for any permanent failure.

        Raises UnreachableError for a failure that may pass, and leaves that letter waiting.
        """
        from wakeline.sinks.forward.sink import Forwarder, route_of  # the OpenLineage client is slow to import

        by_route = {route_of(target.name): target for target in settings.forward.targets}
        forwarder = cache(lambda route: Forwarder(self._kafka, by_route[route], settings.rules, threading.Event()))
        producer = ConfirmedProducer(self._kafka)
        endpoints = {route.name: endpoint_of(route, page_url) for route in settings.alerts.all_routes}
        handled: Offsets = {}
        try:
            for letter in self.read():
                value, topic, problem = self.original(letter), self._origin(letter), ""
                if value is None or not topic:
                    problem = "its record is no longer kept"
                elif letter.route and topic == topics.EVENTS:  # on the topic, every target would get it again
                    problem = f"{letter.route}: no such target in these settings"
                    if letter.route in by_route:
                        problem = forwarder(letter.route).replay(_record(letter, value))
                    else:
                        dead_letter(self._kafka, _record(letter, value), problem, letter.route)
                elif letter.route:
                    problem = self._deliver(letter, value, endpoints.get(letter.route))
                else:
                    producer.send(topic, value, letter.content.key, letter.content.partition)
                    producer.flush()
                handled[self._kafka.named(topics.DEAD_LETTERS), letter.partition] = letter.offset + 1
                yield letter, problem
        finally:
            if handled:
                set_offsets(self._kafka, topics.REPLAY_GROUP, handled)

    def discard(self) -> int:
        """Stop counting the waiting letters, and give their number. They stay readable until they expire."""
        if count := self._admin.behind(topics.REPLAY_GROUP, self._ends):
            set_offsets(self._kafka, topics.REPLAY_GROUP, self._ends)
        return count

    def _deliver(self, letter: Letter, value: bytes, endpoint: Endpoint | None) -> str:
        """Post an alert straight to its route. If it went back to the alerts topic, every route would get it again."""
        try:
            message = message_in(value, self._origin(letter) == topics.INCIDENTS, letter.route)
        except msgspec.DecodeError:
            message = None
        if message is None:
            return "it is not an alert"
        problem, permanent, _ = endpoint.post([message]) if endpoint else ("no such route in these settings", True, 0)
        if problem and not permanent:
            raise UnreachableError(f"the route {letter.route} did not take dead letter {letter.id}: {problem}")
        if problem:
            problem = (
                f"the route {letter.route} refused it with {problem}" if endpoint else f"{letter.route}: {problem}"
            )
            dead_letter(self._kafka, _record(letter, value), problem, letter.route)
        return problem

    def _origin(self, letter: Letter) -> str | None:
        return next((topic for topic in topics.CONTENTS if self._kafka.named(topic) == letter.content.topic), None)

    def _messages(self, place: tuple[str, int], start: int, end: int) -> Iterator[KafkaRecord]:
        return read_between(self._kafka, {place: start}, {place: end})


def _record(letter: Letter, value: bytes) -> KafkaRecord:
    content = letter.content
    return KafkaRecord(content.topic, content.partition, content.offset, content.key, value)


def _open(message: KafkaRecord) -> Letter:
    try:
        content = DEAD_LETTER.decode(message.value)
    except MalformedRecordError as error:
        content = DeadLetter(str(error), "", 0, 0, None, None)
    content = replace(content, reason=without_secrets(content.reason))
    at = datetime.fromtimestamp(max(0, message.timestamp) // 1000, timezone.utc)
    route = dict(message.headers() or ()).get("route") or b""
    return Letter(message.partition, message.offset, at, route.decode(errors="replace"), content)
