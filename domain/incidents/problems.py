"""Describes an alert as a problem: what would repeat it, what could have caused it, and what it explains.

An alert explains what its impact predicts, and nothing else. Being downstream is not being caused.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wakeline.domain.error_text import shortened
from wakeline.domain.impact.text import job_label
from wakeline.domain.names.dated import series_pattern
from wakeline.domain.plurals import plural
from wakeline.domain.recovery.faults import BAD_VERSION_RULES, rule_of
from wakeline.schemas import ids
from wakeline.schemas.alerts import Alert, Effect, Name, SchemaChange, id_of
from wakeline.schemas.incidents import IncidentProblem
from wakeline.schemas.times import HOUR, parse_time, to_micros

PRESENT = "present"
"""In `IncidentProblem.reverts`: the column is back, with any type."""
SILENCE = "silence:"
SHARED = "shared:"
"""It starts the key of a cause that has no alert of its own, and that its effects have in common."""
OUTAGE = f"{SHARED}system:"
STALE = "behind:"
UNWRITTEN = "unwritten:"
_TITLE, _ERROR = 200, 400
_ONE_LOAD = HOUR // 12
_MOST_KEYS = 50_000


class Context(NamedTuple):
    """What the graph knows about an alert, beyond its JSON."""

    since: int
    names: tuple[str, ...]  # the ids of the table's names
    columns: tuple[str, ...] = ()
    monitor: str = ""
    dag: str = ""
    runs_above: tuple[str, ...] = ()  # the run ids of its run's parent, and so on
    mapped_under: str = ""  # the node id of that parent, if the run is one instance of a mapped task
    aliases: tuple[Name, ...] = ()
    jobs: tuple[Name, ...] = ()  # its job, and those above it
    sources: tuple[str, ...] = ()  # the ids of its columns, and of those that their values come from


def problem_of(alert: Alert, context: Context) -> IncidentProblem:
    at, job = to_micros(alert.at), alert.seen_by.job
    problem = IncidentProblem(
        alert=alert.id,
        kind=alert.kind,
        severity=alert.severity,
        dataset=alert.dataset,
        title=title_of(alert)[:_TITLE],
        owners=alert.owners,
        learned=alert.learned,
        muted=alert.muted,
        other_datasets=alert.other_datasets or (),
        aliases=context.aliases,
        columns=tuple(change.column or "" for change in alert.changes) or context.columns,
        jobs=context.jobs,
        since=min(context.since, at),
        first=at,
        last=at,
        job=_job(job) if job else "",
        rule=rule_of(alert),
    )
    describe = {"schema_drift": _change, "failure": _failure, "freshness": _late, "volume": _volume}
    describe.get(alert.kind, _bad_version if problem.rule in BAD_VERSION_RULES else _bad_data)(problem, alert, context)
    problem.explains = tuple(dict.fromkeys(problem.explains))[:_MOST_KEYS]
    return problem


def title_of(alert: Alert) -> str:
    table, details = series_pattern(alert.dataset.name), alert.details or {}
    if alert.changes:
        # An addition is seldom the news, where it comes with other changes.
        first, *others = sorted(alert.changes, key=lambda change: (change.muted, change.kind == "added"))
        word = {"removed": "from", "added": "to"}.get(first.kind, "in")
        title = f"{first} {word} {table}" if first.column else f"{table}: {first}"
        return title + (f", and {plural(len(others), 'more change')}" if others else "")
    if alert.kind == "failure" and alert.seen_by.job:
        return f"{job_label(alert.seen_by.job.name, alert.seen_by.task or '', alert.seen_by.source)} failed"
    if alert.kind == "freshness":
        return f"{table} is late"
    if alert.kind == "volume":
        rows, expected = details.get("rows", 0), details.get("expected_rows", 0)
        return f"{table} had {'an empty' if not rows else 'too small a' if rows < expected else 'too large a'} load"
    if rule_of(alert) in BAD_VERSION_RULES:
        columns = ", ".join(details.get("columns", ()))
        return {
            "nulls": f"{columns} is mostly null in {table}",
            "scale": f"{columns} changed its scale in {table}",
            "repeated_load": f"{table} had a load twice",
        }.get(rule_of(alert), f"{table} was restored after runs had read it")
    return f"{table}: {alert.summary}"


def states_after(alert: Alert) -> dict[str, str]:
    """What the changes leave of each column, in the terms of `IncidentProblem.reverts`.

    Once a job needs the new state, going back undoes nothing: it is a change of its own.
    """
    if any(_way(change) == "removed" for change in alert.changes) and _jobs(alert, "fails"):
        return {}
    return {column: after for change in alert.changes for column, _, after in _steps(change)}


def systems_of(problem: IncidentProblem) -> set[str]:
    """Those of which one could not be reached."""
    return {key.removeprefix(OUTAGE) for key in problem.cause_keys if key.startswith(OUTAGE)}


def failure_key(job: str) -> str:
    return f"failure:{job}"


def _change(problem: IncidentProblem, alert: Alert, context: Context) -> None:
    impact, run = alert.impact, alert.seen_by.run_id
    changes = [(_way(change), (change.column or "").lower()) for change in alert.changes]
    ways = {way for way, _ in changes} - {"added"}
    same_run = [f"{way}:run:{run}:{column}" for way, column in changes if run and column]
    problem.reverts = {column: before for change in alert.changes for column, before, _ in _steps(change)}
    problem.own_keys = tuple(f"schema:{name}:{column}" for name in context.names for column in problem.reverts)
    worst_first = sorted(changes, key=lambda change: change[0] == "added")
    here = [f"{way}:{name}:{column}" for way, column in worst_first for name in context.names]
    problem.cause_keys = (*here, *same_run)
    problem.failing = dict.fromkeys(_jobs(alert, "fails", "unknown", None))
    problem.carrying = dict.fromkeys(_jobs(alert, "changes"))
    reached = [(ids.dataset_id(c.namespace, c.name), c.column.lower()) for c in impact.columns]
    # Without column lineage, only a column of the same name can be taken for the same column.
    reached += [(table, column) for table in _tables(impact.possibly) for _, column in changes[:20]]
    problem.explains = (
        *same_run,
        *map(failure_key, [*problem.failing, *(problem.carrying if "retyped" in ways else ())]),
        *(f"check:{name}:{column}" for name in context.names for _, column in changes),
        *(f"{way}:{table}:{column}" for way in (*sorted(ways), "check") for table, column in reached),
    )


def _failure(problem: IncidentProblem, alert: Alert, context: Context) -> None:
    # In an outage a job would have failed whatever else is wrong with it, so that is another problem.
    outages = [OUTAGE + system for system in (alert.details or {}).get("unreachable", ())]
    problem.own_keys = (" ".join([failure_key(problem.job), *outages]),)
    problem.cause_keys = (*outages, *problem.own_keys, f"run:{alert.seen_by.run_id}")
    problem.parent_run = context.mapped_under
    problem.error = shortened((alert.details or {}).get("error", ""), _ERROR)
    above = (f"run:{run_id}" for run_id in context.runs_above)  # their failures may be reported first
    own = (f"{UNWRITTEN}{table}" for table in _tables([alert.dataset, *problem.other_datasets]))
    late = f"late:{problem.job}", f"dag:{context.dag or problem.job}"
    problem.explains = (*outages, *own, *late, *above, *_held_up(alert))


def _late(problem: IncidentProblem, alert: Alert, context: Context) -> None:
    details = alert.details or {}
    problem.monitor, problem.own_keys = context.monitor, (f"freshness:{context.monitor}",)
    problem.since = parse_time(details["expected_at"])
    if details.get("schedule") and details.get("started") is False:
        shared = [
            f"stopped:{context.dag or context.monitor}"
        ]  # it is on its own clock, so nothing upstream kept it from starting
        only_caused = []
    else:
        awaited = [ids.job_id(job["namespace"], job["name"]) for job in details.get("waiting_for", ())]
        shared = [f"late:{job}" for job in (problem.job, *awaited) if job]
        only_caused = [
            STALE + problem.job,
            *([f"dag:{context.dag}"] if context.dag and details.get("started") else []),
        ]
    silence = [SILENCE + details["silent_since"]] if "silent_since" in details else []
    is_stopped = not only_caused
    own = (UNWRITTEN + name for name in context.names)
    problem.cause_keys = (*silence, *shared) if is_stopped else (*own, *shared, *only_caused, *silence)
    problem.explains = (*shared, *silence, *_held_up(alert))


def _volume(problem: IncidentProblem, alert: Alert, context: Context) -> None:
    details, tables = alert.details or {}, list(_tables([*alert.impact.datasets, *alert.impact.possibly]))
    way = "small" if details.get("rows", 0) <= details.get("expected_rows", 0) else "large"
    problem.monitor, problem.own_keys = context.monitor, (f"volume:{context.monitor}",)
    problem.cause_keys = tuple(f"{way}:{name}" for name in context.names)
    problem.explains = (*(f"{way}:{t}" for t in tables), *(f"check:{t}" for t in (*context.names, *tables)))


def _bad_data(problem: IncidentProblem, alert: Alert, context: Context) -> None:
    """A failed quality check, a broken key or a torn write."""
    run, columns, rule = alert.seen_by.run_id, [column.lower() for column in context.columns], alert.rule or ""
    problem.own_keys = tuple(f"rule:{name}:{rule}:{','.join(columns)}" for name in context.names)
    same_run = [f"run:{run}:{name}" for name in context.names if run]
    on_columns = [f"check:{name}:{column}" for name in context.names for column in columns]
    sources = [f"{SHARED}column:{source}" for source in context.sources]
    problem.cause_keys = (*on_columns, *(f"check:{name}" for name in context.names), *same_run, *sources)
    reached = (f"check:{ids.dataset_id(c.namespace, c.name)}:{c.column.lower()}" for c in alert.impact.columns)
    problem.explains = (*same_run, *([f"run:{run}"] if run else []), *sources, *(reached if columns else ()))
    if alert.kind == "quality":
        problem.check = rule, context.columns[0] if context.columns else ""
    elif rule != "torn_write":
        problem.job = ""  # its next success would not show that the key holds


def _bad_version(problem: IncidentProblem, alert: Alert, context: Context) -> None:
    """A fault in a Delta commit explains the same further down, failed checks there, and the restores that mend it."""
    rule, details, columns = problem.rule, alert.details or {}, [column.lower() for column in context.columns]
    problem.job, problem.monitor = "", context.monitor
    problem.own_keys = tuple(f"{rule}:{name}:{column}" for name in context.names for column in columns or [""])
    tables = [*_tables([*alert.impact.datasets, *alert.impact.possibly])]
    reached = [(ids.dataset_id(c.namespace, c.name), c.column.lower()) for c in alert.impact.columns]
    # Without column lineage, any column further down may be the same one.
    anywhere = _tables(alert.impact.possibly) if columns else tables
    shared = []
    if rule == "repeated_load":  # a DAG run that is repeated loads several tables, which need not have known runs
        folder = f"{SHARED}repeat:{alert.dataset.namespace}:{alert.dataset.name.rpartition('/')[0]}"
        shared = [f"{folder}:{problem.first // _ONE_LOAD - back}" for back in (0, 1)]
        shared += [f"{SHARED}repeat:{run}" for run in context.runs_above[-1:]]
    here = (f"{rule}:{name}:" for name in context.names)
    is_plain_restore = rule == "restored" and not details.get("spoiled")
    mends = [f"check:{name}" for name in context.names if is_plain_restore]
    problem.cause_keys = (*problem.own_keys, *here, *shared, *mends)
    problem.explains = (
        *shared,
        *(f"{kind}:{table}:{column}" for kind in (rule, "check") for table, column in reached),
        *(f"{rule}:{table}:" for table in anywhere),
        *(f"check:{name}:{column}" for name in context.names for column in columns),
        *(f"restored:{table}:" for table in (*context.names, *tables)),
        *(f"{kind}:{t}" for kind in ("check", "large") for t in (*context.names, *tables) if not columns),
    )


def _held_up(alert: Alert) -> Iterator[str]:
    """The jobs that run on stale tables may be late in turn, or load too little and then catch up."""
    yield from (STALE + job for job in _jobs(alert, "stale"))
    yield from (f"{way}:{table}" for way in ("small", "large") for table in _tables(alert.impact.datasets))


def _steps(change: SchemaChange) -> Iterator[tuple[str, str, str]]:
    """Each column that the change touches, with its state before and after."""
    column = (change.column or "").lower()
    if _way(change) == "removed":
        yield column, PRESENT, ""
    else:
        yield column, change.before or "", PRESENT if change.kind == "added" else change.after or ""
    if change.kind == "renamed" and change.to:
        yield change.to.lower(), "", PRESENT


def _way(change: SchemaChange) -> str:
    return "removed" if change.kind in ("renamed", "dropped") else change.kind


def _job(job: Name) -> str:
    return ids.job_id(job.namespace, job.name)


def _jobs(alert: Alert, *effects: Effect | None) -> list[str]:
    """No run shows that a chart or an application fails or works again, so an incident doesn't wait for those."""
    jobs = (job for job in alert.impact.jobs if job.effect in effects and not (job.test or job.type))
    return [ids.job_id(job.namespace, job.name) for job in jobs]


def _tables(names: Iterable[Name]) -> Iterator[str]:
    return map(id_of, names)
