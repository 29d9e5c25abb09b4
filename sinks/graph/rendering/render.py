"""Computes the properties and edges that a stored state has in the graph. Equal states give equal graphs."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from wakeline.domain.delta.attribution import period_of
from wakeline.domain.delta.operations import restored_version
from wakeline.domain.drift.column_types import normal_type
from wakeline.domain.drift.schema_timeline import created_schema_id, schemas_of
from wakeline.domain.impact.unseen import is_unseen
from wakeline.domain.lineage.current import end_of, has_too_many_pairs, last_time, state_of, succeeded_at
from wakeline.domain.lineage.table_names import last_part, parts_of, qualified_key
from wakeline.domain.lineage.tags import event_tags
from wakeline.domain.names.datasets import is_file, platform_of
from wakeline.schemas import ids
from wakeline.schemas.definitions import ColumnRef, Schema
from wakeline.schemas.facts import Access, Text, Texts, merge, time_of
from wakeline.schemas.node_state import (
    DatasetUse,
    NodeState,
    StoredCommit,
    StoredDataset,
    StoredJob,
    StoredLineage,
    StoredRun,
    StoredUse,
)
from wakeline.schemas.times import to_datetime
from wakeline.sinks.graph.rendering.dbt_notes import noted_properties, with_column_notes
from wakeline.sinks.graph.rendering.mutations import Edges, Properties

_NONE: Properties = {}


def node(state: NodeState) -> Properties:
    match state:
        case StoredRun():
            return run_node(state)
        case StoredJob():
            return job_node(state)
        case StoredDataset():
            return dataset_node(state)
        case StoredCommit():
            return commit_node(state)
        case StoredUse():
            return {"_job": state.job}
        case StoredLineage():
            return {"_job": state.job, "_use": ids.use_id(state.job, state.output.target), "_runs": state.runs}
    return {}


def run_node(run: StoredRun) -> Properties:
    facts, end = run.facts, end_of(run)
    if not facts.run_id:
        return {"_job": facts.job}
    span, ended = facts.span, time_of(end.at) if end else None
    started = facts.started or (span if facts.running else None)
    return {
        "run_id": facts.run_id,
        "state": state_of(run),
        "started_at": _iso(started.first if started else None),
        "ended_at": _iso(ended),
        "ended_by": "dag" if run.closed else None,
        "error": _text(facts.error),
        "root_run_id": _text(facts.root),
        "query_id": _text(facts.query_id),
        "log_url": _text(facts.log_url),
        "nominal_time": _text(facts.nominal),
        "tags": _texts(facts.tags) or None,
        "shed": list(facts.shed) or None,
        "lineage_incomplete": facts.incomplete or has_too_many_pairs(facts) or None,
        "_job": facts.job,
        "_open_until": until if span and (until := period_of(run)[1]) > span.last else None,
        "_first": span and span.first,
        "_last": span and last_time(facts),
        "_ended": ended,
        "_succeeded": succeeded_at(run),
        "_unwritten": list(run.unwritten) or None,
    }


def run_edges(run: StoredRun) -> Edges:
    facts = run.facts
    if not facts.run_id:
        return {}
    edges: Edges = {("RUN_OF", facts.id, facts.job, ""): _NONE}
    if facts.parent:
        edges["CHILD_OF", facts.id, facts.parent.value, ""] = _NONE
    for kind, accesses in (("READ", facts.inputs), ("WROTE", facts.outputs)):
        for dataset, access in accesses.items():
            edges[kind, facts.id, dataset, ""] = _access(access, kind)
            for check in access.all_checks():
                target = ids.column_id(dataset, check.column) if check.column else dataset
                result: Properties = {"name": check.name, "status": check.status, "severity": check.severity or None}
                edges["CHECKED", facts.id, target, check.name] = result
    return edges


def _access(access: Access, kind: str) -> Properties:
    properties: Properties = {"schema": _text(access.schema)}
    if version := _text(access.version):
        properties["version"] = (
            int(version) if version.isascii() and version.isdigit() and len(version) < 19 else version
        )
        properties["version_implied"] = False if kind == "READ" else None
    if amounts := access.statistics:
        counts = {"rows": amounts.rows, "bytes": amounts.bytes, "files": amounts.files}
        properties |= {name: count for name, count in counts.items() if count >= 0}
    if access.lifecycle:
        properties["lifecycle"] = access.lifecycle.value
    if partitions := merge(access.partitions, access.last_partitions.values if access.last_partitions else ()):
        properties["partitions"] = list(partitions)
    return properties


def job_node(job: StoredJob) -> Properties:
    facts = job.facts
    if facts.id[0] == ids.DERIVATION:
        return {"_settled": job.changed_at}
    integration, kind, processing = _texts(facts.kind) or ("", "", "")
    url, path, version = _texts(facts.source) or ("", "", "")
    root_namespace, root_name = _texts(facts.root) or (None, None)
    return {
        "namespace": facts.namespace,
        "name": facts.name,
        "owners": list(job.owners),
        "tags": _texts(facts.tags),
        "description": _text(facts.description),
        "integration": integration or None,
        "type": kind or None,
        "processing": processing or None,
        "source_url": url or None,
        "source_path": path or _text(facts.file),
        "source_version": version or None,
        "sql": _text(facts.sql),
        "root_namespace": root_namespace,
        "root_name": root_name,
        "retired": job.retired_at is not None,
        "retired_at": _iso(job.retired_at),
        "sql_problems": list(job.resolved.problems) if job.resolved else None,
        "_settled": job.changed_at,
        "_statement": facts.is_statement or None,
        "_unseen": is_unseen(job) or None,
        "_uses_graph": (job.resolved and job.resolved.uses_graph) or None,
    }


def job_edges(job: StoredJob | None, uses: Mapping[str, DatasetUse]) -> Edges:
    """The job's edges to its parent and to these datasets."""
    if job is None or job.facts.id[0] == ids.DERIVATION:
        return {}
    job_id, parent, resolved = job.facts.id, job.facts.parent, job.resolved
    edges: Edges = {("CHILD_OF", job_id, parent.value, ""): _NONE} if parent else {}
    for dataset, use in uses.items():
        if resolved and dataset in resolved.reads:
            edges["READS", job_id, dataset, ""] = {"current": job.retired_at is None, "_from_sql": not use.read or None}
        elif use.read:
            edges["READS", job_id, dataset, ""] = {"current": use.reading}
        if use.written:  # a write that events report is current by their rules, which know of drops
            edges["WRITES", job_id, dataset, ""] = {"current": bool(use.current)}
        elif resolved and dataset in resolved.writes:
            edges["WRITES", job_id, dataset, ""] = {"current": job.retired_at is None, "_from_sql": True}
    return edges


def need_edges(job: StoredJob, needs: Iterable[ColumnRef]) -> Edges:
    current: Properties = {"current": job.retired_at is None}
    return {("NEEDS", job.facts.id, ids.column_id(need.dataset, need.column), ""): current for need in needs}


def dataset_edges(dataset: StoredDataset) -> Edges:
    renamed = dataset.facts.renamed_to
    if renamed is None:
        return {}
    return {("RENAMED_TO", dataset.facts.id, renamed.value, ""): {"at": to_datetime(time_of(renamed.at))}}


def dataset_node(dataset: StoredDataset) -> Properties:
    facts = dataset.facts
    return {
        "namespace": facts.namespace,
        "name": facts.name,
        "owners": _texts(facts.assigned) or _texts(facts.owners),
        "tags": [tag for column, tag in event_tags(facts) if not column] if facts.tags else [],
        "description": _text(facts.description),
        "type": _text(facts.kind),
        "storage": "delta" if facts.tables else _text(facts.storage),
        "uri": _text(facts.uri),
        "spellings": list(facts.spellings) or None,
        "schema": schemas_of(facts)[0] or None,
        "dropped": dataset.dropped,
        "dropped_at": _iso(dataset.gone_at) if dataset.dropped else None,
        "_table": _table_name(facts.namespace, facts.name) if dataset.is_named else None,
        "_qualified": _qualified_name(facts.namespace, facts.name) if dataset.is_named else None,
        "_unlisted": dataset.unlisted or None,
        "_successor": facts.successor or None,
    } | (noted_properties(facts) if facts.dbt else {})


@lru_cache(maxsize=50_000)
def _table_name(namespace: str, name: str) -> str | None:
    return None if is_file(namespace, name) else last_part(parts_of(name))


@lru_cache(maxsize=50_000)
def _qualified_name(namespace: str, name: str) -> str | None:
    return None if is_file(namespace, name) else qualified_key(parts_of(name))


def columns(dataset: StoredDataset, schema_of: Callable[[str], Schema]) -> dict[str, Properties]:
    """Every column that a schema has ever had, and those of the SQL that creates the table, by name.

    Only a trusted schema, or that SQL, can show that a column is gone.
    """
    facts = dataset.facts
    in_force, trusted, partial = schemas_of(facts)
    platform = platform_of(facts.namespace)
    found: dict[str, Properties] = {}
    for schemas, is_trusted in ((partial, False), (trusted, True)):
        for schema in schemas:
            for column in schema_of(schema).columns:
                known = found.setdefault(column.name, {"type": None, "declared_type": None, "_derived": None})
                known |= {"dropped": is_trusted and bool(in_force), "position": None, "nullable": None, "tags": None}
                if column.type:
                    known |= {"type": normal_type(column.type, platform), "declared_type": column.type}
    for position, column in enumerate(schema_of(in_force).columns if in_force else (), 1):
        found[column.name] |= {"dropped": False, "position": position, "nullable": column.nullable}
        if column.type:
            found[column.name] |= {"type": normal_type(column.type, platform), "declared_type": column.type}
    for name in found.keys() & (schema_of(in_force).partition_columns if in_force else ()):
        found[name]["dropped"] = False  # a write to one partition has it in its path
    if created := created_schema_id(dataset):
        positions = {column.name: position for position, column in enumerate(schema_of(created).columns, 1)}
        for name, known in found.items():
            known |= {"dropped": name not in positions and name.partition(".")[0] not in positions, "position": None}
        for name, position in positions.items():
            found.setdefault(name, {"dropped": False}).update(position=position, _created=True)
    for name, tags in groupby(event_tags(facts), itemgetter(0)):
        if name in found:
            found[name]["tags"] = [tag for _, tag in tags]
    return with_column_notes(found, facts)


def commit_node(stored: StoredCommit) -> Properties:
    commit = stored.facts.commit
    copied = (
        "version", "table_id", "operation", "time_source", "read_version", "isolation_level", "data_changed",
        "files_added", "files_removed", "bytes_added", "bytes_removed", "rows_inserted", "rows_updated", "rows_deleted",
        "engine", "user", "stamp", "query_id",
    )  # fmt: skip
    return {name: getattr(commit, name) for name in copied} | {
        "committed_at": _iso(commit.committed_at),
        "parameters": json.dumps(commit.parameters, sort_keys=True) if commit.parameters else None,
        "restored_version": restored_version(commit),
        "schema": stored.facts.schema or None,
        "_dataset": stored.facts.dataset,
        "_at": commit.committed_at,
        "_read_at": stored.read_at,
        "_exact_types": commit.exact_types or None,
        "_restored": max(stored.read_at, commit.committed_at) if commit.operation == "RESTORE" else None,
        "_listener": stored.listeners[0] if len(stored.listeners) == 1 else None,
    }


def _iso(micros: int | None) -> str | None:
    return None if micros is None else to_datetime(micros).isoformat()


def _text(text: Text | None) -> str | None:
    return (text.value or None) if text else None


def _texts(texts: Texts | None) -> list[str]:
    return list(texts.values) if texts else []
