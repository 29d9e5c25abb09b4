"""The commands `delta scan` and `delta watch`, which publish Delta commits."""

from __future__ import annotations

from typing import Any

import click
from msgspec.structs import replace

from wakeline.cli.options import format_option, home_option, installation, wait_options
from wakeline.cli.output import note, print_rows
from wakeline.common import topics
from wakeline.common.logs import configure_logging, redact
from wakeline.common.producer import ConfirmedProducer
from wakeline.ops.pipeline import ready_for_input, wait_until_drained
from wakeline.producers.delta import watch as watcher
from wakeline.producers.delta.discovery import find_tables
from wakeline.producers.delta.reader import Reader
from wakeline.producers.delta.record import commit_record
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.errors import UsageError, WakelineError

as_option = click.option(
    "--as", "known_as", metavar="URI", help="The location that jobs use for this table, if you read a copy or mount."
)


def with_alias(settings: DeltaSettings, locations: tuple[str, ...], known_as: str | None) -> DeltaSettings:
    if not known_as:
        return settings
    if len(locations) != 1:
        raise UsageError("--as needs exactly one location")
    return replace(settings, known_as=settings.known_as | {locations[0]: known_as})


@click.group()
def delta() -> None:
    """Publish Delta Lake commits.

    A LOCATION is a table or a folder of tables: a path, or an s3://, gs:// or abfss:// URI.
    """


@delta.command()
@click.argument("locations", metavar="LOCATION...", nargs=-1, required=True)
@as_option
@wait_options
@format_option
@home_option
def scan(locations: tuple[str, ...], known_as: str | None, wait: bool, timeout: float, format_: str) -> None:
    """Publish every commit in the tables' logs, once. Doing it again is harmless.

    A table that can't be read is reported and the others are still published.
    """
    here = installation()
    configure_logging(here.settings.log)
    settings = with_alias(here.settings.delta, locations, known_as)
    roots = [Folder.at(location, settings) for location in locations]
    ready_for_input(here)
    producer = ConfirmedProducer(here.kafka)
    failures: list[WakelineError] = []
    rows: dict[str, dict[str, Any]] = {}

    def failed(error: WakelineError) -> None:
        failures.append(error)
        note(f"wakeline: {redact(str(error))}")

    def publish(reader: Reader) -> dict[str, Any]:
        namespace, name = reader.log.table.dataset
        count, first, last = 0, None, None
        while True:
            try:
                commits = reader.read()
                records = [commit_record(commit, here.kafka.max_message_bytes) for commit in commits]
            except WakelineError as error:
                failed(error)
                commits = []
            if not commits:
                return {"namespace": namespace, "name": name, "commits": count, "first": first, "last": last}
            for key, value in records:
                producer.send(topics.COMMITS, value, key)
            count, first, last = count + len(commits), first if count else commits[0].version, commits[-1].version

    for root in roots:
        failures_before, found = len(failures), False
        for log in find_tables(root, failed):
            found = True
            if str(log.table) not in rows:
                rows[str(log.table)] = publish(Reader(log, report=note))
        if not found and len(failures) == failures_before:
            failed(UsageError(f"there is no Delta table at {root}, or within delta.depth folders below it"))
    producer.flush()
    if wait and rows:
        wait_until_drained(here, timeout, note)
    if rows or format_ == "json":
        print_rows(format_, list(rows.values()))
    if failures:
        # Exit with 1 if some commits were published, and otherwise with the status of the worst error.
        published = any(row["commits"] for row in rows.values())
        raise SystemExit(1 if published else max(error.exit_status for error in failures))


@delta.command()
@click.argument("locations", metavar="[LOCATION]...", nargs=-1)
@as_option
@home_option
def watch(locations: tuple[str, ...], known_as: str | None) -> None:
    """Keep publishing new commits, of new tables too, until Ctrl-C.

    With no LOCATION, watches those in the setting delta.watch, as `wakeline up` does.
    """
    here = installation()
    configure_logging(here.settings.log)
    settings = with_alias(here.settings.delta, locations, known_as)
    ready_for_input(here)
    watcher.run(here.kafka, replace(settings, watch=locations or settings.watch), here.home / "delta")
