"""Brings the graph up to date with `wakeline.decisions`, from the offset that the graph keeps."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from more_itertools import chunked

from wakeline.common import topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.decisions import send_decisions
from wakeline.common.reading import read_between
from wakeline.common.records import KafkaRecord
from wakeline.queries.dbt_import import event_of
from wakeline.queries.store import decisions
from wakeline.queries.store.bookkeeping import Bookkeeping, read_bookkeeping
from wakeline.queries.store.database import Database
from wakeline.schemas import ids
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.decisions import DECISION, Decision
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.events import canonical_json
from wakeline.schemas.facts import Facts, JobFacts
from wakeline.sinks.consumer import dead_letter
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.retention.forget import forget_again
from wakeline.sinks.graph.upgrade import migration
from wakeline.sinks.graph.writer import GraphWriter
from wakeline.stream_app.extract.batch import FactsBatch
from wakeline.stream_app.extract.event import EventExtractor

log = logging.getLogger(__name__)

_BATCH = 1000
_EVERY_SECONDS = 10


class DecisionReplayer:
    """Use it in the thread that writes facts, so that nothing comes back while it is being forgotten.

    A command applies its own decision. This is for a graph that was restored or emptied, and for a command that died.
    """

    def __init__(self, admin: Admin, database: Database, writer: GraphWriter, rebuilds: bool = False) -> None:
        self._admin, self._database, self._writer, self._rebuilds = admin, database, writer, rebuilds
        self._due = 0.0

    def catch_up(self) -> None:
        """Block until the graph has all that is now on the topic. Raises UnreachableError or NewerFormatError."""
        bookkeeping = read_bookkeeping(self._database)
        if bookkeeping.rebuilding and not self._rebuilds:
            return  # a write would wait for the rebuild, and a role must be able to start meanwhile
        topic_id, ends = self._admin.topic_id(topics.DECISIONS), self._admin.ends([topics.DECISIONS])
        if (bookkeeping.decisions_topic, bookkeeping.decided) != (topic_id, ends):
            self._replay(bookkeeping.decided if bookkeeping.decisions_topic == topic_id else {}, topic_id)
        if not bookkeeping.decisions_migrated:
            # After the replay, or an old backup would put its decisions on the topic in place of later ones.
            if earlier := self._database.read(migration.earlier_decisions, timeout=3600):
                log.warning("putting %d earlier decisions on their topic", len(earlier))
                send_decisions(self._admin.kafka, earlier)
                self._replay(ends, topic_id)
            self._writer.transact(_mark_migrated)
        self._due = time.monotonic() + _EVERY_SECONDS

    def catch_up_if_due(self) -> None:
        """As `catch_up`, every few seconds. A server that is away only puts it off."""
        if time.monotonic() >= self._due:
            try:
                self.catch_up()
            except UnreachableError as error:
                log.warning("decisions will be read later: %s", error)
            self._due = time.monotonic() + _EVERY_SECONDS

    def _replay(self, reached: Offsets, topic_id: str) -> None:
        starts, ends = self._admin.unread(topics.DECISIONS, reached)
        unread = self._decoded(read_between(self._admin.kafka, starts, ends, topics.DECISION_GROUP))
        for batch in chunked(unread, _BATCH):
            self._database.write(partial(decisions.store, decisions=batch))
            forget_again(self._writer, [decision for decision in batch if decision.kind == "forget"])
            retire_again(self._writer, [decision for decision in batch if decision.kind == "retire"])
            import_again(self._writer, [decision for decision in batch if decision.kind == "dbt"])
        self._writer.transact(partial(_mark_read, ends=ends, topic_id=topic_id))

    def _decoded(self, records: Iterable[KafkaRecord]) -> Iterator[Decision]:
        for record in records:
            try:
                yield DECISION.decode(record.value)
            except MalformedRecordError as error:
                dead_letter(self._admin.kafka, record, str(error))


def retire_again(writer: GraphWriter, retirements: Sequence[Decision]) -> None:
    """Merge them in as facts, so a job that has run since stays as it is. Blocks, and raises UnreachableError."""
    jobs = [JobFacts(ids.job_id(d.namespace, d.name), d.namespace, d.name, retired_at=d.at) for d in retirements]
    for some in chunked(jobs, 100):
        writer.write([Facts(jobs=tuple(some))], timeout=3600)


def import_again(writer: GraphWriter, imports: Sequence[Decision]) -> None:
    """Write what `dbt import` sent as events, which may have expired. Blocks, and raises UnreachableError."""
    extractor = EventExtractor(writer.rules)
    for some in chunked(imports, 100):
        events = (extractor.parser.parse(canonical_json(event_of(each))) for each in some)
        writer.write([FactsBatch(list(map(extractor.extract, events))).facts()], timeout=3600)


def _mark_read(_changeset: Changeset, bookkeeping: Bookkeeping, ends: Offsets, topic_id: str) -> None:
    bookkeeping.decided, bookkeeping.decisions_topic = ends, topic_id


def _mark_migrated(_changeset: Changeset, bookkeeping: Bookkeeping) -> None:
    bookkeeping.decisions_migrated = True
