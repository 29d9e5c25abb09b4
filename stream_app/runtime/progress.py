"""Decides how far a partition may be committed. It trusts only the records' offsets and Kafka, and nothing of Faust.

Faust discards fetches, around a rebalance above all, and doesn't always fetch them again. So whatever lies between the
last record that was handled and the next that arrives is read with another client, and handled first.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from more_itertools import chunked

from wakeline.common import topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.reading import read_between
from wakeline.common.records import KafkaRecord
from wakeline.common.watchdog import report_lost

Handler = Callable[[list[KafkaRecord]], bool]
"""It gives False while it holds back the output of some records, and is then called again, with or without more."""
BATCH_RECORDS = 2000


class Fetched(NamedTuple):
    """What one fetch brought from one partition."""

    records: list[KafkaRecord]
    end: int  # past the last record, and any transaction markers after it

    @property
    def start(self) -> int:
        return self.records[0].offset if self.records else self.end


class Progress:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self.handled: Offsets = {}  # every record before these has been handled, by this worker or another
        self.uncommitted: set[tuple[str, int]] = set()  # partitions whose handler still holds some output

    def advance(self, fetch: Mapping[tuple[str, int], Fetched], handle: Handler) -> Offsets:
        """Handle a fetch and all that is missing before it. Gives the offsets to commit. Raises UnreachableError."""
        gaps = {place: part.start for place, part in fetch.items() if part.start > self.handled.get(place, 0)}
        missing = read_between(self._admin.kafka, self._first_unhandled(gaps), gaps, topics.STREAM_GROUP)
        for records in chunked(missing, BATCH_RECORDS):
            handle(records)
        is_sent = handle([record for part in fetch.values() for record in part.records])
        self.uncommitted.update(place for place, part in fetch.items() if part.end != self.handled.get(place, 0))
        self.handled |= {place: part.end for place, part in fetch.items()}
        fetched_topics = {topic for topic, _ in fetch}  # a handler answers only for its own topic
        sent = {place for place in self.uncommitted if is_sent and place[0] in fetched_topics}
        self.uncommitted -= sent
        return {place: self.handled[place] for place in sent}

    def forget(self) -> None:
        """Go by the group's offsets again."""
        self.handled, self.uncommitted = {}, set()

    def _first_unhandled(self, places: Offsets) -> Offsets:
        committed = self._admin.committed(topics.STREAM_GROUP, places)
        starts = {}
        for place in places:
            reached, earliest = max(self.handled.get(place, 0), committed.get(place, 0)), self._admin.earliest(place)
            if reached:  # a new group has lost nothing by what expired before it began
                report_lost(self._admin.kafka.named(topics.STREAM_GROUP), place, range(reached, earliest))
            starts[place] = max(reached, earliest)
        return starts
