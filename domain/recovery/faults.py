"""Says which writes an alert, or a person, has found to be bad or missing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from wakeline.schemas import ids
from wakeline.schemas.alerts import Alert, Name, id_of
from wakeline.schemas.times import NEVER, parse_time, to_micros

BAD_VERSION_RULES = ("nulls", "scale", "repeated_load", "restored")
"""Their incidents last until no table is spoiled."""
HOLDING_RULES = ("restored", "torn_write", "repeated_load")
"""These are facts, so by default they hold jobs at the gate."""


class Fault(NamedTuple):
    """`written`: a version is bad, or else the last write by a time. `repeated`: and its run is not to be repeated.

    `restored`: the versions that this one took back are bad. `period`: all that is written from a time on is bad.
    `missed`: a job should have written the table. `until` is when a person says that the table itself was mended.
    """

    kind: Literal["written", "repeated", "restored", "period", "missed"]
    dataset: str
    at: int
    version: int | None = None
    until: int = NEVER
    job: str = ""
    run_id: str = ""


def rule_of(alert: Alert) -> str:
    """A check can have any name, so only a rule of the Delta log counts."""
    return alert.rule or "" if alert.seen_by.source == "delta" else ""


def faults_of(alert: Alert) -> Iterator[Fault]:
    """A schema change has none of its own. The failures that it causes have."""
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
