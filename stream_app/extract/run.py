"""Reads an event's run and its run facets. Only the facets named here are kept, so no environment variable ever is."""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from wakeline.domain.error_text import shortened
from wakeline.domain.privacy import shown_error
from wakeline.schemas import ids, limits
from wakeline.schemas.events import Json
from wakeline.schemas.facts import Access, JobFacts, RunFacts, Span, TaskStates, Text, order_key
from wakeline.stream_app.extract.access import EventContext
from wakeline.stream_app.extract.airflow import airflow_facet, retries_of, schedule_of, task_instance_of
from wakeline.stream_app.extract.dataset import text, texts
from wakeline.stream_app.extract.facets import get_dict, get_str, get_text, tags_of
from wakeline.stream_app.extract.job import ParsedJob, job_named, task_ids
from wakeline.stream_app.extract.naming import CanonicalName, Namer
from wakeline.stream_app.extract.parser import ParsedEvent

# A DAG run that reports a task's success doesn't say which try succeeded, so that state is UNKNOWN.
_TASK_ENDS = {
    "success": "UNKNOWN",
    "failed": "FAIL",
    "upstream_failed": "FAIL",
    "skipped": "SKIPPED",
    "removed": "ABORT",
}
_ENDS = ("COMPLETE", "FAIL", "ABORT")


class Ancestry(NamedTuple):
    """A run's parent and root."""

    parent: CanonicalName | None
    root: CanonicalName | None
    parent_run: str = ""  # the node's id
    parent_run_id: str = ""
    root_run_id: str = ""

    def jobs(self, at: int) -> list[JobFacts]:
        """Bare records for the parent and root, whose own events may come late or never."""
        named = filter(None, dict.fromkeys((self.parent, self.root)))
        return [JobFacts(job.id, job.namespace, job.name, assigned=texts(at, job.owners or None)) for job in named]

    def runs(self) -> list[RunFacts]:
        """The same for their runs."""
        named = {(self.parent, self.parent_run_id), (self.root, self.root_run_id)}
        return [RunFacts(ids.run_id(job.id, run_id), job.id, run_id) for job, run_id in named if job and run_id]


def run_id_of(run: Json) -> str:
    return limits.checked_name(get_str(run, "runId"))


def read_ancestry(facets: Json, job: ParsedJob, namer: Namer) -> Ancestry:
    facet = get_dict(facets, "parent") or get_dict(facets, "parentRun")
    parent = job_named(get_dict(facet, "job"), namer)
    if parent is None or parent.id == job.name.id:
        return Ancestry(job.parent if job.parent != job.name else None, job.root)
    run_id = run_id_of(get_dict(facet, "run"))
    parent_run = ids.run_id(parent.id, run_id) if run_id else ""
    root = get_dict(facet, "root")
    return Ancestry(
        parent, job_named(get_dict(root, "job"), namer), parent_run, run_id, run_id_of(get_dict(root, "run"))
    )


def dag_file(facets: Json) -> str:
    return get_str(get_dict(airflow_facet(facets), "dag"), "fileloc")[: limits.TEXT]


def read_run(event: ParsedEvent, job: ParsedJob, ancestry: Ancestry, context: EventContext, namer: Namer) -> RunFacts:
    at, phase, now = order_key(event.at, event.phase), event.phase, Span(event.at, event.at)
    facets = get_dict(event.run, "facets")
    run = RunFacts(
        ids.run_id(job.name.id, context.run_id) if context.run_id else "",
        job.name.id,
        context.run_id,
        span=now,
        started=now if phase == "START" else None,
        end=Text(at, phase) if phase in _ENDS else None,
        completed=now if phase == "COMPLETE" and context.run_id else None,
        failed=Text(at, phase) if phase in ("FAIL", "ABORT") else None,
        running=phase in ("START", "RUNNING"),
        streaming=job.streaming,
        incomplete="extractionError" in facets,
        source=context.source.name,
        parent=text(at, ancestry.parent_run or None),
        root=text(at, ancestry.root_run_id or None),
        sql=Text(at, job.sql.id) if job.sql else None,
        shed=_shed(event),
    )
    # An event has few of these facets, so the others are not looked for.
    if airflow := airflow_facet(facets):
        instance, (has_retries_left, fresh_retries) = get_dict(airflow, "taskInstance"), retries_of(airflow)
        run = replace(
            run,
            log_url=text(at, get_text(instance, "log_url") or None),
            schedule=texts(at, schedule_of(get_dict(airflow, "dag"))),
            backfill=get_str(get_dict(airflow, "dagRun"), "run_type") == "backfill",
            has_retries_left=has_retries_left,
            fresh_retries=fresh_retries,
            mapped=instance.get("map_index", -1) not in (-1, None),
            task_instance=texts(at, task_instance_of(airflow)),
        )
    if "airflowState" in facets:
        run = replace(run, tasks=_task_states(get_dict(facets, "airflowState", "tasksState"), job.name, at, namer))
    if "wakeline_state" in facets:
        run = replace(run, skipped=get_dict(facets, "wakeline_state").get("state") == "SKIPPED")
    if "errorMessage" in facets:
        message = get_str(get_dict(facets, "errorMessage"), "message")[: 10 * limits.TEXT]
        error = shown_error(message, namer.privacy.keeps_values(job.name.namespace, job.name.name))
        run = replace(run, error=text(at, shortened(error, limits.TEXT) or None))
    if "nominalTime" in facets:
        run = replace(run, nominal=text(at, get_str(get_dict(facets, "nominalTime"), "nominalStartTime")[:64] or None))
    if "tags" in facets:
        run = replace(run, tags=texts(at, tags_of(facets) or None))
    if "trino_metadata" in facets or "externalQuery" in facets:
        trino, external = get_dict(facets, "trino_metadata"), get_dict(facets, "externalQuery")
        query_id = get_str(trino, "query_id") or get_str(external, "externalQueryId")
        run = replace(run, query_id=text(at, limits.checked_name(query_id) or None))
    return run


def with_id(run: RunFacts) -> RunFacts:
    """A declaration has no run id, so its id is a hash of its content."""
    if run.id:
        return run
    content = (run.job, run.span, run.sql, run.explicit, sorted(run.inputs.items()), sorted(run.outputs.items()))
    return replace(run, id=ids.make_id(ids.DECLARATION, *content))


def derivation(
    dataset: CanonicalName, at: int, source: str, inputs: dict[str, Access], outputs: dict[str, Access]
) -> list[JobFacts | RunFacts]:
    """Record what is said of a dataset that has no job, as a successful run of a hidden job."""
    job = JobFacts(ids.derivation_id(dataset.id), "", "", last_at=at)
    run = RunFacts("", job.id, "", span=Span(at, at), end=Text(order_key(at, "COMPLETE"), "COMPLETE"), source=source)
    return [job, with_id(replace(run, inputs=inputs, outputs=outputs, explicit=True))]


def _shed(event: ParsedEvent) -> tuple[str, ...]:
    """The facets that the transport left out to make the event fit Kafka."""
    names: set[str] = set()
    parts = [part.json for part in (event.job, *event.inputs, *event.outputs) if part and "facets" in part.json]
    for part in (event.run, *parts):
        if isinstance(shed := get_dict(part, "facets", "wakeline_shed").get("facets"), list):
            names.update(str(name)[:200] for name in shed[:100])
    return tuple(sorted(names))


def _task_states(by_task: Json, dag: CanonicalName, at: int, namer: Namer) -> TaskStates | None:
    if not by_task:
        return None
    jobs = task_ids(dag, by_task, namer)
    ended = sorted(
        (job, _TASK_ENDS[state]) for task, job in jobs.items() if (state := get_str(by_task, task)) in _TASK_ENDS
    )
    return TaskStates(at, tuple(job for job, _ in ended), tuple(state for _, state in ended))
