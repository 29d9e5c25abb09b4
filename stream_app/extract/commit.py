"""Turns one Delta commit into facts and a schema observation."""

from __future__ import annotations

import re

from msgspec.structs import replace

from wakeline.domain.drift.schema_history import DELTA
from wakeline.domain.names.datasets import dataset_of_location
from wakeline.domain.privacy import shown_commit
from wakeline.schemas import limits
from wakeline.schemas.commits import Commit, TableState
from wakeline.schemas.definitions import SCHEMA, Definition, Schema
from wakeline.schemas.facts import Access, CommitFact, DatasetFacts, LineageRef, TableHead, order_key
from wakeline.schemas.observations import SchemaObservation
from wakeline.stream_app.extract.column_lineage import parse_lineage
from wakeline.stream_app.extract.dataset import ParsedDataset
from wakeline.stream_app.extract.extracted import Extracted
from wakeline.stream_app.extract.naming import CanonicalName, Namer
from wakeline.stream_app.extract.run import derivation

CATALOG = "catalog"
"""The namespace of a clone's source, where the log gives only its name in the writer's catalogue."""


def extract_commit(commit: Commit, received_at: int, namer: Namer) -> Extracted:
    """Raises RejectedError."""
    at = commit.committed_at
    if at < 0:
        raise limits.RejectedError("the commit's time is before 1970")
    out = Extracted(order_key(at))
    name = namer.dataset(commit.namespace, commit.name, True)
    if name is None:
        return out
    for indexed in (commit.stamp, commit.query_id, commit.listener_run_id):
        limits.checked_name(indexed or "")
    schema = _schema(commit.state)
    read_at = 0 if commit.listener_run_id else received_at  # a listener reads only its own task's commits
    heads = {commit.table_id: TableHead(commit.version, at, schema.id, read_at)} if schema else {}
    seen = {schema.id: out.at} if schema else {}
    out.datasets.append((ParsedDataset(name), None))
    out.records.append(DatasetFacts(name.id, name.namespace, name.name, trusted=seen, tables=heads, alive_at=at))
    # The schema travels once for the batch, not with each commit.
    state = commit.state and TableState(commit.table_id, None)
    shown = shown_commit(commit, namer.privacy.keeps_values(name.namespace, name.name))
    commit_fact = replace(shown, namespace=name.namespace, name=name.name, state=state)
    out.commit = CommitFact(commit_fact, schema.id if schema else "", read_at)
    if schema:
        out.definitions.append(schema)
        out.fresh.append((name, schema.id))
        run_id = commit.stamp or commit.listener_run_id or ""
        seen_in_log = SchemaObservation(
            DELTA, at, schema.id, 0, "", "", run_id, commit.table_id, commit.version, read_at, 0, commit.exact_types
        )
        out.observations.append((name, seen_in_log, schema))
    if commit.operation == "CLONE" and commit.parameters.get("source"):
        _clone(commit, name, namer, out)
    return out


def _schema(state: TableState | None) -> Definition | None:
    if state is None or not state.columns:
        return None
    limits.check(len(state.columns), limits.COLUMNS, "columns in a schema")
    for column in state.columns:
        limits.check(len(column.path), limits.COLUMN_DEPTH, "levels of nested columns")
        if not limits.checked_name(column.name):
            raise limits.RejectedError("a column has no name")
    constraints = tuple(sorted(f"{name}: {rule}" for name, rule in state.constraints.items()))
    return Definition.of(SCHEMA, Schema(state.columns, state.table_id, state.partition_columns, constraints))


def _clone(commit: Commit, name: CanonicalName, namer: Namer, out: Extracted) -> None:
    source = commit.parameters["source"]
    path = re.fullmatch(r"\w+\.`(.+)`", source)
    location = path[1] if path else source
    namespace, table = dataset_of_location(location) if "/" in location else (CATALOG, location)
    reference = {"namespace": namespace, "name": table}
    columns = [column.name for column in (commit.state and commit.state.columns) or ()]
    references = [("", reference), *((column, reference | {"field": column}) for column in columns)]
    lineage = parse_lineage(name, references, namer, explicit=True)
    out.datasets.append((ParsedDataset(name, lineage=lineage), None))
    written = {name.id: Access(lineage=LineageRef(True, out.at, lineage.definition.id))}
    out.records += derivation(name, commit.committed_at, DELTA, {}, written)
