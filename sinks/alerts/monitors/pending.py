"""Words a failed run, a late table and a wrong load as pending alerts."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

import msgspec

from wakeline.domain.error_text import failure_summary, shortened
from wakeline.domain.impact.text import job_label
from wakeline.domain.incidents.outages import says_unreachable, systems_at_fault
from wakeline.domain.lineage.current import end_of, last_time
from wakeline.domain.names.dated import series_pattern
from wakeline.queries.monitors.failures import attempts_key
from wakeline.queries.monitors.findings import Found, has_started
from wakeline.queries.monitors.updates import task_above
from wakeline.queries.store.states import States, ancestors
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.facts import time_of
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.times import HOUR, SECOND, to_datetime

_ERROR = 2_000
_TIMES = ("expected_at", "last_update", "silent_since")


def of_failure(states: States, stored: StoredRun, tables: Sequence[str]) -> PendingAlert:
    """The instances of a mapped task that fail within one hour get the same id, and so make one alert.

    Only the catalogue watcher has no tables. It has the namespace of its database.
    """
    run, end, job = stored.facts, end_of(stored), states.jobs[stored.facts.job]
    own = Name(job.facts.namespace, job.facts.name)
    table = states.dataset_name(tables[0]) if tables else own
    at = time_of(end.at) if end else last_time(run)
    error = shortened(run.error.value.strip(), _ERROR) if run.error else ""
    details: dict[str, object] = {"error": error, "log_url": run.log_url and run.log_url.value}
    errors = "\n".join(above.facts.error.value for above in ancestors(states.runs, run.id) if above.facts.error)
    if not tables or says_unreachable(errors):
        used = {*tables, *run.inputs, *run.outputs, *job.uses, *(job.resolved.reads if job.resolved else ())}
        namespaces = {table.namespace, *(dataset.facts.namespace for dataset in states.datasets.all(used))}
        details["unreachable"] = systems_at_fault(errors, namespaces)
    return PendingAlert(
        ids.make_id(ids.ALERT, "failure", *attempts_key(run), at // HOUR),
        "failure",
        table.namespace,
        table.name,
        since=at,
        at=at,
        source=run.source,
        job_namespace=own.namespace,
        job_name=own.name,
        run_id=run.run_id,
        rule="failed_run",
        summary=failure_summary(job_label(own.name, task_above(states, run.job), run.source), error),
        worst="breaking" if tables else "warning",
        details=json.dumps(details),
    )


def of_finding(states: States, found: Found, more: Mapping[str, object] = {}) -> PendingAlert:
    finding, written = found
    table, job = states.dataset_name(written.dataset), states.jobs.get(written.job) if written.job else None
    details, summary = {"learned": finding.learned, **finding.details, **more}, finding.summary
    if finding.monitor == "freshness":
        details["started"] = has_started(states, written, finding)
        if job and (dag := states.jobs.get(written.dag)):
            details["dag"] = dag.facts.name
            writer = job_label(job.facts.name, task_above(states, written.job), written.source)
            whole = "" if dag is job else f", in {dag.facts.name}"
            summary += f" It is written by {writer}{whole}, which {'did' if details['started'] else 'did not'} start."
        rule = "late" if finding.learned else "missed_schedule"
    else:
        rule = finding.rule or ("unusual_size" if finding.learned else "empty_load")
    times = {name: to_datetime(details[name] // SECOND * SECOND) for name in _TIMES if name in details}
    series = table.namespace, series_pattern(table.name)
    return PendingAlert(
        ids.make_id(
            ids.ALERT, finding.monitor, *series, finding.update_at, *([rule, written.version] if finding.rule else [])
        ),
        finding.monitor,
        table.namespace,
        table.name,
        since=finding.update_at,
        at=finding.at,
        source=written.source,
        job_namespace=job.facts.namespace if job else "",
        job_name=job.facts.name if job else "",
        run_id=written.run_id,
        version=written.version,
        rule=rule,
        summary=summary,
        columns=finding.columns,
        worst="warning" if finding.learned else "breaking",
        details=msgspec.json.encode(details | times).decode(),
    )
