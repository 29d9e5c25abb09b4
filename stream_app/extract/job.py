"""Parses the job of an event. The result doesn't depend on the run, so it can be cached."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from cachetools import RRCache, cached
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from wakeline.domain.lineage.branches import branch_id, facet_of
from wakeline.domain.privacy import dialect_among, shown_sql
from wakeline.domain.sql import dialect_of, strip_literals
from wakeline.schemas import limits
from wakeline.schemas.definitions import SQL, Definition, SqlText
from wakeline.schemas.events import EXPOSURES_FACET, RETIRE_FACET, Json
from wakeline.schemas.facts import DeclaredExposure, Exposures, JobFacts, Span, Text, time_of
from wakeline.schemas.ids import task_list_id
from wakeline.schemas.python_facet import PYTHON_FACET
from wakeline.stream_app.extract import facets as read
from wakeline.stream_app.extract.dataset import text, texts
from wakeline.stream_app.extract.facets import get_dict, get_facet, get_str, get_text
from wakeline.stream_app.extract.naming import CanonicalName, Namer
from wakeline.stream_app.extract.python_steps import parse_steps

_CACHE_BYTES = 16 << 20
_DIFFERS_BY_DIALECT = re.compile(r'["\\#]|//')  # what may start a string or a comment, or escape a quote


class ParsedJob(Struct, frozen=True, cache_hash=True, gc=False):
    name: CanonicalName
    kind: tuple[str, ...] | None = None
    parent: CanonicalName | None = None
    root: CanonicalName | None = None
    owners: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    description: str | None = None
    source: tuple[str, ...] | None = None
    query: str = ""  # as it was sent, for as long as it takes the datasets to tell its dialect
    sql_text: str | None = None
    sql: Definition | None = None
    tasks: tuple[str, ...] | None = None
    retires: bool = False
    python: Definition | None = None
    branch: str = ""  # the way that those steps took through the code
    operator: str | None = None
    exposures: tuple[DeclaredExposure, ...] | None = None

    @property
    def integration(self) -> str:
        return self.kind[0] if self.kind else ""

    @property
    def streaming(self) -> bool:
        return bool(self.kind and self.kind[2] in ("STREAMING", "SERVICE"))

    def to_facts(self, at: int, parent: CanonicalName | None, root: CanonicalName | None, file: str) -> JobFacts:
        return JobFacts(
            self.name.id,
            self.name.namespace,
            self.name.name,
            last_at=None if self.retires else time_of(at),
            retired_at=time_of(at) if self.retires else None,
            kind=texts(at, self.kind),
            parent=text(at, parent.id if parent else None),
            root=texts(at, (root.namespace, root.name) if root else None),
            owners=texts(at, self.owners),
            assigned=texts(at, self.name.owners or None),
            tags=texts(at, self.tags),
            description=text(at, self.description),
            source=texts(at, self.source),
            file=text(at, file or None),
            sql=text(at, self.sql_text),
            tasks=texts(at, self.tasks),
            task_lists={task_list_id(self.tasks): Span(time_of(at), time_of(at))} if self.tasks else {},
            operator=text(at, self.operator),
            branches={self.branch: Text(at, self.python.id)} if self.python else {},
            exposures=None if self.exposures is None else Exposures(at, self.exposures),
        )


def parse_job(job: Json, namer: Namer) -> ParsedJob | None:
    """Gives None for a job that the settings exclude. Raises RejectedError."""
    name = namer.job(job["namespace"], job["name"])
    if name is None:
        return None
    facets = get_dict(job, "facets")
    kind, source = get_facet(facets, "jobType"), get_facet(facets, "sourceCodeLocation")
    python = parse_steps(steps, namer) if (steps := get_facet(facets, PYTHON_FACET)) else None
    parsed = ParsedJob(
        name,
        kind=None
        if kind is None
        else tuple(get_text(kind, k).upper() for k in ("integration", "jobType", "processingType")),
        parent=job_named(get_dict(facets, "parent", "job"), namer),
        root=job_named(get_dict(facets, "parent", "root", "job"), namer),
        owners=read.owners_of(facets),
        tags=read.tags_of(facets),
        description=read.text_of(facets, "documentation", "description"),
        source=None if source is None else tuple(get_text(source, key) for key in ("url", "path", "version")),
        tasks=tuple(sorted(task_ids(name, get_dict(facets, "airflow", "tasks"), namer).values())) or None,
        retires=RETIRE_FACET in facets,
        python=python,
        branch=branch_id(facet_of(python)) if python else "",
        exposures=None if (exposed := get_facet(facets, EXPOSURES_FACET)) is None else _exposures(exposed),
    )
    if (sql := get_facet(facets, "sql")) is None:
        return parsed
    query, dialect = get_str(sql, "query"), dialect_of(get_str(sql, "dialect"), "")
    if not dialect and _DIFFERS_BY_DIALECT.search(query):
        return replace(parsed, query=query)
    shown, definition = _without_values(query, dialect, dialect, namer.privacy.keeps_values(name.namespace, name.name))
    return replace(parsed, sql_text=shown, sql=definition)


def _exposures(facet: Json) -> tuple[DeclaredExposure, ...]:
    listed = read.get_dicts(facet, "exposures")
    limits.check(len(listed), limits.DATASETS, "exposures of a job")
    found = {(get_text(e, "name"), get_text(e, "type"), get_text(e, "url"), read.get_strs(e, "owners")) for e in listed}
    return tuple(sorted(exposure for exposure in found if exposure[0]))


def with_dialect(job: ParsedJob, namespaces: Iterable[str], namer: Namer) -> ParsedJob:
    """Take the values out of a job's `query`, by the dialect of its datasets' namespaces."""
    dialect = dialect_among("", namespaces)
    keep_values = namer.privacy.keeps_values(job.name.namespace, job.name.name)
    shown, definition = _without_values(job.query, dialect, "", keep_values)
    return replace(job, query="", sql_text=shown, sql=definition)


@cached(
    RRCache(_CACHE_BYTES, getsizeof=lambda sql: 300 + len(sql[0]) + len(sql[1].body if sql[1] else b"")),
    key=lambda query, *rest: (xxh3_128_digest(query.encode()), *rest),
)
def _without_values(query: str, dialect: str, named: str, keep_values: bool) -> tuple[str, Definition | None]:
    """The text for people, and that for the resolver, which is the same whatever dates are templated into it."""
    shown = shown_sql(query[: limits.SQL], dialect, keep_values)[: limits.TEXT]
    return shown, _stripped_definition(strip_literals(query, dialect)[: limits.SQL], named) if query.strip() else None


@lru_cache(maxsize=8192)
def _stripped_definition(text: str, dialect: str) -> Definition:
    return Definition.of(SQL, SqlText(text=text, dialect=dialect))


def job_named(reference: Json, namer: Namer) -> CanonicalName | None:
    name = get_str(reference, "name")
    return namer.job(get_str(reference, "namespace"), name) if name else None


def task_ids(dag: CanonicalName, by_task: Json, namer: Namer) -> dict[str, str]:
    """The job id of each of a DAG's tasks."""
    named = ((task, namer.job(dag.namespace, f"{dag.name}.{task}")) for task in by_task)
    return {task: name.id for task, name in named if name}
