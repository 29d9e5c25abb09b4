"""Words a failed run, a late table and a load of the wrong size as pending alerts."""

from __future__ import annotations

import json
from collections.abc import Mapping

import msgspec

from wakeline.domain.current_lineage import end_of, last_time
from wakeline.domain.error_text import failure_summary
from wakeline.domain.file_series import series_pattern
from wakeline.queries.monitors.failures import attempts_key
from wakeline.queries.monitors.findings import Found, has_started
from wakeline.queries.monitors.updates import name_of
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.facts import time_of
from wakeline.schemas.node_state import StoredRun
from wakeline.schemas.observations import PendingAlert
from wakeline.schemas.times import HOUR, SECOND, to_datetime

_ERROR = 2_000
_TIMES = ("expected_at", "last_update", "silent_since")


def of_failure(states: States, stored: StoredRun, dataset: str) -> PendingAlert:
    """The instances of a mapped task that fail within one hour get the same id, and so make one alert."""
    run, end = stored.facts, end_of(stored)
    job, table = states.jobs[run.job].facts, name_of(states, dataset)
    at, error = time_of(end.at) if end else last_time(run), run.error.value.strip()[:_ERROR] if run.error else ""
    return PendingAlert(
        ids.make_id(ids.ALERT, "failure", *attempts_key(run), at // HOUR),
        "failure",
        table.namespace,
        table.name,
        since=at,
        at=at,
        source=run.source,
        job_namespace=job.namespace,
        job_name=job.name,
        run_id=run.run_id,
        rule="failed_run",
        summary=failure_summary(job.name, error),
        details=json.dumps({"error": error, "log_url": run.log_url and run.log_url.value}),
    )


def of_finding(states: States, found: Found, more: Mapping[str, object] = {}) -> PendingAlert:
    finding, written = found
    table, job = name_of(states, written.dataset), states.jobs.get(written.job) if written.job else None
    details = {"learned": finding.learned, **finding.details, **more}
    if finding.monitor == "freshness":
        details["started"] = has_started(states, written, finding)
        rule = "late" if finding.learned else "missed_schedule"
    else:
        rule = "unusual_size" if finding.learned else "empty_load"
    times = {name: to_datetime(details[name] // SECOND * SECOND) for name in _TIMES if name in details}
    series = table.namespace, series_pattern(table.namespace, table.name)
    return PendingAlert(
        ids.make_id(ids.ALERT, finding.monitor, *series, finding.update_at),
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
        summary=finding.summary,
        worst="warning" if finding.learned else "breaking",
        details=msgspec.json.encode(details | times).decode(),
    )
