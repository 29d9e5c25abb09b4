"""The commands `catalog scan` and `catalog watch`, which publish what is in a database's catalogue."""

from __future__ import annotations

from contextlib import closing

import click
from setproctitle import setproctitle

from wakeline.cli.options import format_option, home_option, installation, wait_options
from wakeline.cli.output import note, print_rows
from wakeline.common.logs import configure_logging
from wakeline.installation import Installation
from wakeline.ops.catalogs import catalog_scanners, watch_all
from wakeline.ops.pipeline import ready_for_input, wait_until_drained
from wakeline.producers.catalog import watch as watcher
from wakeline.producers.catalog.address import parse_address
from wakeline.producers.catalog.scanner import CatalogScanner
from wakeline.producers.publish import Publisher
from wakeline.schemas.errors import UsageError

urls_argument = click.argument("urls", metavar="[URL]...", nargs=-1)
as_option = click.option(
    "--as", "namespace", metavar="NAMESPACE", help="The namespace that jobs use, if they know another host or port."
)


@click.group()
@click.pass_context
def catalog(context: click.Context) -> None:
    """Publish the tables and views of a database, from its catalogue, and the clients in its query log.

    A URL is postgresql://user@host:port/database, mysql://user@host:port with a database or without,
    snowflake://user@account/database, databricks://host/catalog, bigquery://project or trino://user@host:port/catalog.
    With no URL, those in the setting catalog.urls are read. Give the password in PGPASSWORD, MYSQL_PWD,
    SNOWFLAKE_PASSWORD, DATABRICKS_TOKEN or TRINO_PASSWORD.
    """
    setproctitle(f"wakeline catalog {context.invoked_subcommand}")  # a URL may hold a password all the same


@catalog.command()
@urls_argument
@as_option
@wait_options
@format_option
@home_option
def scan(urls: tuple[str, ...], namespace: str | None, wait: bool, timeout: float, format_: str) -> None:
    """Publish every table once, and the drops and renames since the last scan. Doing it again is harmless."""
    here = installation()
    scanners = _scanners(here, urls, namespace)
    ready_for_input(here)
    publisher, rows = Publisher(here.kafka), []
    for scanner in scanners:
        with closing(scanner.connect()) as reader:
            scanner.publish(scanner.read(reader), publisher, unchanged_too=True)
            scanner.scan_log(reader, publisher, unchanged_too=True)
        definitions = [table.definition for table in scanner.tables.values()]
        if not definitions:
            note(f"{scanner.address} shows no table: check its name, the user's grants and catalog.include.")
        if unread := definitions.count(""):
            note(f"{unread:,} of the views have no lineage, since they are locked or the user may not see their SQL.")
        tables = definitions.count(None)
        place = {"namespace": scanner.namespace, "database": scanner.address.database}
        log = scanner.log.state if scanner.log else None
        if log and log.read_at and log.read_at == log.began_at:
            note(
                f"This was the first reading of the query log of {scanner.address}. A query counts once it runs again."
            )
        clients = len(log.published) if log and log.read_at else None
        rows.append(place | {"tables": tables, "views": len(definitions) - tables, "clients": clients})
    if wait:
        wait_until_drained(here, timeout)
    print_rows(format_, rows)


@catalog.command()
@urls_argument
@as_option
@home_option
def watch(urls: tuple[str, ...], namespace: str | None) -> None:
    """Keep publishing changes until Ctrl-C, as `wakeline up` does when catalog.urls is set.

    With no URL, it also watches the Superset of superset.url.
    """
    here = installation()
    if not (urls or namespace):
        configure_logging(here.settings.log)
        ready_for_input(here)
        return watch_all(here)
    scanners = _scanners(here, urls, namespace)
    ready_for_input(here)
    return watcher.run(here.kafka, scanners)


def _scanners(here: Installation, urls: tuple[str, ...], namespace: str | None) -> list[CatalogScanner]:
    configure_logging(here.settings.log)
    try:
        addresses = list(map(parse_address, urls or here.settings.catalog.urls))
    except ValueError as error:
        raise UsageError(str(error)) from None
    if not addresses:
        raise UsageError("give a database's URL, or set catalog.urls")
    if namespace and len({address.namespace for address in addresses}) > 1:
        raise UsageError("--as names one server, and these URLs are of several")
    return catalog_scanners(here, addresses, namespace)
