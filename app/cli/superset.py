"""The command `superset scan`, which publishes Superset's charts and dashboards."""

from __future__ import annotations

from collections import defaultdict

import click
from msgspec.structs import replace
from setproctitle import setproctitle

from wakeline.cli.options import format_option, home_option, installation, wait_options
from wakeline.cli.output import note, print_rows
from wakeline.common.logs import configure_logging
from wakeline.domain.plurals import plural
from wakeline.ops.pipeline import ready_for_input, wait_until_drained
from wakeline.producers.publish import Publisher
from wakeline.producers.superset.scanner import Chart, SupersetScanner
from wakeline.schemas.errors import UsageError


@click.group()
def superset() -> None:
    """Publish Superset's charts, with the columns that they need, and their dashboards."""
    setproctitle("wakeline superset scan")  # a URL may hold a password


@superset.command()
@click.argument("url", required=False)
@wait_options
@format_option
@home_option
def scan(url: str | None, wait: bool, timeout: float, format_: str) -> None:
    """Publish every chart once, and retire those deleted since the last scan. Doing it again is harmless.

    URL is https://user@host, or else the setting superset.url. Give the password in WAKELINE_SUPERSET__PASSWORD.
    """
    here = installation()
    configure_logging(here.settings.log)
    if not (url := url or here.settings.superset.url):
        raise UsageError("give Superset's URL, or set superset.url")
    try:
        scanner = SupersetScanner(replace(here.settings.superset, url=url), here.home / "catalog")
    except ValueError as error:
        raise UsageError(str(error)) from None
    ready_for_input(here)
    scanner.scan(Publisher(here.kafka), unchanged_too=True)
    by_database: dict[tuple[str, str], list[Chart]] = defaultdict(list)
    for chart in scanner.charts.values():
        by_database[chart.query.database, chart.query.namespace].append(chart)
    if hidden := by_database.pop(("", ""), None):
        note(f"No check can name {plural(len(hidden), 'chart')}, whose datasets are missing or hidden from this user.")
    if unplaced := sorted(database for database, namespace in by_database if not namespace):
        note(f"Tables of {', '.join(unplaced)} are looked up by name. To place them, set superset.databases.")
    if wait:
        wait_until_drained(here, timeout)
    rows = [
        {"database": database, "namespace": namespace or None, "charts": len(charts)}
        | {"dashboards": len({dashboard for chart in charts for dashboard in chart.dashboards})}
        for (database, namespace), charts in sorted(by_database.items())
    ]
    print_rows(format_, rows, empty=f"{scanner.address.url} shows this user no chart with a dataset.")
