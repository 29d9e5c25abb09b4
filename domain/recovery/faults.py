"""Says which writes an alert, or a person, has found to be bad or missing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from wakeline.schemas import ids
from wakeline.schemas.alerts import Alert, Name, id_of
from wakeline.schemas.times import NEVER, parse_time, to_micros

BAD_VERSION_RULES = ("nulls", "scale", "repeated_load", "restored")
"""The rules whose incidents stay open until no table is spoiled."""
HOLDING_RULES = ("restored", "torn_write", "repeated_load")
"""The rules that report facts and not estimates, and so hold jobs at the gate by default."""


class Fault(NamedTuple):
    """Bad or missing data in one table. `until` is when a person says that the table itself was mended.

    written: `version` is bad or, if there is none, the last write by `at`.
    repeated: as `written`, but the write repeats an earlier load, so its run must not be run again.
    restored: `version` is a restore, and the versions that it took back are bad.
    period: everything written from `at` on is bad.
    missed: `job` should have written the table, and didn't.
    """

    kind: Literal["written", "repeated", "restored", "period", "missed"]
    dataset: str
    at: int
    version: int | None = None
    until: int = NEVER
    job: str = ""
    run_id: str = ""


def rule_of(alert: Alert) -> str:
    """The alert's rule, if it came from the Delta log. A user's check could have the same name as such a rule."""
    return alert.rule or "" if alert.seen_by.source == "delta" else ""


def faults_of(alert: Alert) -> Iterator[Fault]:
    """The faults that an alert reports. A schema change gives none, though the failures that it causes do."""
    dataset, at, seen_by, details = id_of(alert.dataset), to_micros(alert.at), alert.seen_by, alert.details or {}
    job = ids.job_id(seen_by.job.namespace, seen_by.job.name) if seen_by.job else ""
    missed = Fault("missed", dataset, at, job=job, run_id=seen_by.run_id or "")
    if alert.kind == "failure":
        yield from (missed._replace(dataset=id_of(name)) for name in (alert.dataset, *(alert.other_datasets or ())))
    elif alert.kind == "freshness":
        yield missed._replace(at=parse_time(details["expected_at"]), run_id="")
    elif rule_of(alert) == "torn_write":
        for table in details["written"]:
            yield Fault("written", ids.dataset_id(table["namespace"], table["name"]), at, table["committed"])
        yield from (missed._replace(dataset=id_of(Name(**table))) for table in details["not_written"])
    elif rule_of(alert) == "restored":
        yield Fault("restored", dataset, at, seen_by.version)
    elif alert.kind != "schema_drift":
        yield Fault("repeated" if rule_of(alert) == "repeated_load" else "written", dataset, at, seen_by.version)
