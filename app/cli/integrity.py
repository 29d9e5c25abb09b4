"""The command `integrity`, which checks the keys of Delta tables."""

from __future__ import annotations

from typing import Any

import click
from msgspec.structs import replace

from wakeline.cli.delta import as_option, with_alias
from wakeline.cli.options import format_option, home_option, installation, wait_options
from wakeline.cli.output import note, print_rows
from wakeline.common import topics
from wakeline.common.logs import redact
from wakeline.common.producer import ConfirmedProducer
from wakeline.domain.plurals import plural
from wakeline.installation import Installation, open_graph
from wakeline.integrity.check import Checker
from wakeline.integrity.findings import Finding
from wakeline.integrity.lineage import pending_alert_of, was_reported, with_lineage
from wakeline.integrity.rules import rules_of
from wakeline.local import control
from wakeline.ops.pipeline import ready_for_input, wait_until_drained
from wakeline.producers.delta.storage import locate
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.observations import PENDING_ALERT
from wakeline.settings.integrity import ForeignKey, TableKeys


@click.command()
@click.argument("location", required=False)
@click.option("--key", metavar="COLUMNS", multiple=True, help="The primary key: unique, and never null.")
@click.option("--unique", metavar="COLUMNS", multiple=True, help="A unique key.")
@click.option("--not-null", metavar="COLUMNS", multiple=True, help="Columns that are never null.")
@click.option("--references", metavar="COLUMNS=LOCATION:COLUMNS", multiple=True, help="A foreign key.")
@click.option(
    "--samples", type=click.IntRange(0, 100), metavar="N", help="Show N offending keys, which may be personal."
)
@click.option("--alert", is_flag=True, help="Raise an alert for each violation, once while it lasts.")
@wait_options
@as_option
@format_option
@home_option
def integrity(
    location: str | None,
    samples: int | None,
    alert: bool,
    wait: bool,
    timeout: float,
    known_as: str | None,
    format_: str,
    **given: tuple[str, ...],
) -> None:
    """Check the keys of Delta tables, and find the commit that broke each.

    Checks the keys given for LOCATION, which needs no servers, or else those declared in wakeline.toml. COLUMNS are
    separated by commas. Exits with 1 on a violation, and with 2 or 3 if a key could not be checked.
    """
    here = installation()
    settings = here.settings.integrity if samples is None else replace(here.settings.integrity, samples=samples)
    tables = [_given(location, **given)] if any(given.values()) else _declared(settings.tables, location)
    rules = list(dict.fromkeys(rule for table in tables for rule in rules_of(table)))
    checker = Checker(settings, with_alias(here.settings.delta, (location,) if location else (), known_as))
    findings = [finding for rule in rules if (finding := checker.check(rule))]
    violations, unreported = _ask_graph(here, [finding for finding in findings if finding.status == "violated"], alert)
    findings = violations + [finding for finding in findings if finding.status != "violated"]
    print_rows(format_, list(map(_row, findings)), findings, empty=f"No violations of {plural(len(rules), 'rule')}.")
    if alert and unreported:
        _raise_alerts(here, unreported)
        if wait:
            wait_until_drained(here, timeout, note)
    if findings:
        raise SystemExit(1 if violations else max(error.exit_status for error in checker.errors))


def _columns(text: str) -> tuple[str, ...]:
    if not all(columns := tuple(name.strip() for name in text.split(","))):
        raise UsageError(f"{text!r} is not a list of columns, such as day,flight")
    return columns


def _foreign_key(text: str) -> ForeignKey:
    columns, _, target = text.partition("=")
    parent, _, to = target.rpartition(":")
    if not parent or "/" in to or columns.count(",") != to.count(","):
        raise UsageError(f"--references {text!r} is not COLUMNS=LOCATION:COLUMNS, with as many columns on each side")
    return ForeignKey(_columns(columns), parent, _columns(to))


def _given(
    location: str | None,
    key: tuple[str, ...],
    unique: tuple[str, ...],
    not_null: tuple[str, ...],
    references: tuple[str, ...],
) -> TableKeys:
    if not location:
        raise UsageError("keys need the LOCATION of their table")
    if len(key) > 1:
        raise UsageError("a table has one --key: join its columns with commas, or use --unique")
    return TableKeys(
        location,
        primary_key=_columns(key[0]) if key else (),
        unique=tuple(map(_columns, unique)),
        not_null=tuple(column for text in not_null for column in _columns(text)),
        foreign_keys=tuple(map(_foreign_key, references)),
    )


def _declared(tables: tuple[TableKeys, ...], location: str | None) -> list[TableKeys]:
    if chosen := [table for table in tables if not location or locate(table.location) == locate(location)]:
        return chosen
    where = f" for {location}" if location else ""
    raise UsageError(f"no keys are declared{where}: give a LOCATION and --key, or add [[integrity.tables]] settings")


def _ask_graph(here: Installation, violations: list[Finding], alert: bool) -> tuple[list[Finding], list[Finding]]:
    """Return the violations with their lineage, if a graph is running, and those of them not yet reported."""
    if violations and (here.settings.neo4j.uri or control.processes(here)):
        try:
            with open_graph(here) as graph:
                traced = [with_lineage(finding, graph) for finding in violations]
                return traced, [finding for finding in traced if alert and not was_reported(finding, graph)]
        except UnreachableError as error:
            note(f"Runs and impact are left out: {redact(str(error))}")
    return violations, violations


def _raise_alerts(here: Installation, findings: list[Finding]) -> None:
    ready_for_input(here)
    producer = ConfirmedProducer(here.kafka)
    for finding in findings:
        producer.send(topics.CHANGES, PENDING_ALERT.encode(pending_alert_of(finding)))
    producer.flush()


def _row(finding: Finding) -> dict[str, Any]:
    run, impact = finding.run, finding.impact
    return {
        "dataset": finding.dataset.name,
        "finding": finding.summary,
        "run": run and (f"{run.job.name} {run.run_id}" if run.job else run.run_id),
        "affects": impact and [job.name for job in impact.jobs],
        "note": "; ".join(filter(None, [finding.reason, *(", ".join(map(str, key)) for key in finding.samples)])),
    }
