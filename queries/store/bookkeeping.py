"""What the graph records about itself, on the node `(:Wakeline {id: 'graph'})`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec

from wakeline.common.admin import Offsets, offsets_from, offsets_text
from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.schemas.formats import FORMAT


class Bookkeeping(msgspec.Struct):
    format: int = FORMAT
    token: str = ""  # replaced by every write, so that others can tell cheaply whether the graph has changed
    offsets: Offsets = {}  # how far along the facts topic the graph has come
    covered: Offsets = {}  # facts before these offsets are skipped, since a rebuild has read their events
    facts_topic: str = ""  # the id of the topic that those offsets are of
    has_other_facts: bool = False  # part of the graph came from a facts topic before that one
    duplicates: int = 0
    has_commits: bool = False
    has_open_sql: bool = False  # some job's ResolvedSql has had `uses_graph`
    rebuilding: bool = False
    forgotten: dict[str, int] = {}  # when each job, dataset or `namespace:<name>` was forgotten
    ended_at: int = 0  # the latest time at which a run ended or a commit was made
    history_at: int = 0  # when one that was over an hour old was last written
    migrating: bool = False
    migrated_to: str = ""  # the id of the last node that the migration has done
    migrated: int = 0
    resolved_to: str = ""  # the id of the last job whose SQL it has resolved again
    decided: Offsets = {}  # how far along the decisions topic the graph has come
    decisions_topic: str = ""  # its id
    decisions_migrated: bool = False  # what was decided before that topic kept its kind is now on it

    @classmethod
    def of(cls, properties: Mapping[str, Any]) -> Bookkeeping:
        stored = cls(**{name: properties[name] for name in cls.__struct_fields__ if name in properties})
        stored.offsets, stored.covered = (offsets_from(properties.get(name)) for name in ("offsets", "covered"))
        stored.decided = offsets_from(properties.get("decided"))
        stored.forgotten = msgspec.json.decode(properties.get("forgotten", "{}"))
        return stored

    def is_of_another_topic(self, topic_id: str, ends: Offsets) -> bool:
        """Whether the offsets mean nothing on this facts topic. Format 2 kept no id, so there the ends must tell."""
        is_past_the_end = any(at > ends.get(place, 0) for place, at in (*self.offsets.items(), *self.covered.items()))
        return is_past_the_end or self.facts_topic not in ("", topic_id)

    def follow(self, topic_id: str, ends: Offsets) -> None:
        """Have the offsets be those of this facts topic."""
        if self.is_of_another_topic(topic_id, ends):
            self.has_other_facts |= any(self.offsets.values())
            self.offsets, self.covered = {}, {}
        self.facts_topic = topic_id

    def properties(self) -> dict[str, object]:
        """Neo4j can't store maps, so those become JSON text."""
        return msgspec.structs.asdict(self) | {
            "offsets": offsets_text(self.offsets),
            "covered": offsets_text(self.covered),
            "decided": offsets_text(self.decided),
            "forgotten": msgspec.json.encode(self.forgotten).decode(),
        }


def read_bookkeeping(source: Database | Transaction) -> Bookkeeping:
    """An empty graph gives the defaults."""
    if isinstance(source, Database):
        return source.read(read_bookkeeping)
    return Bookkeeping.of(source.value(cypher("queries/bookkeeping")) or {})
