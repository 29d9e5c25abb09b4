"""Parses the job of an event. The result doesn't depend on the run, so it can be cached."""

from __future__ import annotations

from functools import lru_cache

from msgspec import Struct

from wakeline.domain.branches import branch_id, facet_of
from wakeline.domain.sql import dialect_of, strip_literals
from wakeline.schemas import limits
from wakeline.schemas.definitions import SQL, Definition, SqlText
from wakeline.schemas.events import RETIRE_FACET, Json
from wakeline.schemas.facts import JobFacts, Span, Text, time_of
from wakeline.schemas.ids import task_list_id
from wakeline.schemas.python_facet import PYTHON_FACET
from wakeline.stream_app.extract import facets as read
from wakeline.stream_app.extract.dataset import text, texts
from wakeline.stream_app.extract.facets import EMPTY, get_dict, get_facet, get_str, get_text
from wakeline.stream_app.extract.naming import CanonicalName, Namer
from wakeline.stream_app.extract.python_steps import parse_steps


class ParsedJob(Struct, frozen=True, cache_hash=True, gc=False):
    name: CanonicalName
    kind: tuple[str, ...] | None = None
    parent: CanonicalName | None = None
    root: CanonicalName | None = None
    owners: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    description: str | None = None
    source: tuple[str, ...] | None = None
    sql_text: str | None = None
    sql: Definition | None = None
    tasks: tuple[str, ...] | None = None
    retires: bool = False
    python: Definition | None = None
    branch: str = ""  # the way that those steps took through the code
    operator: str | None = None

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
        )


def parse_job(job: Json, namer: Namer) -> ParsedJob | None:
    """Gives None for a job that the settings exclude. Raises RejectedError."""
    name = namer.job(job["namespace"], job["name"])
    if name is None:
        return None
    facets = get_dict(job, "facets")
    kind, source = get_facet(facets, "jobType"), get_facet(facets, "sourceCodeLocation")
    sql = get_facet(facets, "sql") or EMPTY
    python = parse_steps(steps, namer) if (steps := get_facet(facets, PYTHON_FACET)) else None
    return ParsedJob(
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
        sql_text=read.text_of(facets, "sql", "query"),
        sql=_sql_definition(get_str(sql, "query"), dialect_of(get_str(sql, "dialect"), "")),
        tasks=tuple(sorted(task_ids(name, get_dict(facets, "airflow", "tasks"), namer).values())) or None,
        retires=RETIRE_FACET in facets,
        python=python,
        branch=branch_id(facet_of(python)) if python else "",
    )


def _sql_definition(query: str, dialect: str) -> Definition | None:
    """Without its literals, the SQL of a job is the same in every run, whatever dates are templated into it."""
    return _stripped_definition(strip_literals(query, dialect)[: limits.SQL], dialect) if query.strip() else None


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
