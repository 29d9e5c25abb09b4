"""Lists the tables and columns that nothing has needed since a time, and says what can't be seen."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from wakeline.domain.names.datasets import is_path
from wakeline.domain.names.spellings import namespace_spellings
from wakeline.queries.impact.needs import needed
from wakeline.queries.impact.reach import unseen_jobs
from wakeline.queries.names import aliases_of, find
from wakeline.queries.query_logs import WatchedLog, watched_logs
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas.alerts import Name
from wakeline.schemas.errors import UsageError
from wakeline.schemas.times import DAY, HOUR, to_datetime
from wakeline.schemas.unused import Unused, UnusedColumn, UnusedTable

_BY_DEFAULT = 90 * DAY
_LATE = 2 * HOUR  # a log that is being read says so hourly


def unused(states: States, name: str | None, namespace: str | None, since: int | None, now: int) -> Unused:
    """It never looks back past the first run, since nothing is known of that time. Raises UsageError."""
    tx = states.tx
    if since is not None and since > now:
        raise UsageError("since is in the future")
    began = min(tx.value(cypher("queries/first_run")) or now, now)
    since = max(began, now - _BY_DEFAULT if since is None else since)
    only = None if name is None else aliases_of(tx, find(tx, "Dataset", name, namespace)[0])
    within = namespace_spellings(namespace) if namespace and not only else None
    if not (rows := tx.value(cypher("queries/present_tables"), ids=only, namespaces=within)) and within:
        raise UsageError(f"no table is in the namespace {namespace}")
    groups = states.alias_groups([row[0] for row in rows])
    # A table is listed once, under the name that has the most columns and is not a path.
    rows.sort(key=lambda row: (-len(row[4]), is_path(row[1]), row[1:3]), reverse=True)
    rows = sorted({groups[row[0]]: row for row in rows}.values(), key=lambda row: row[1:3])
    in_use = needed(states, ((row[0], column) for row in rows for column in ("", *row[4])), since)
    tables, columns = [], list[UnusedColumn]()
    for table, place, label, owners, its_columns in rows:
        if (table, "") not in in_use:
            tables.append(UnusedTable(place, label, tuple(owners)))
            continue
        idle = [column for column in its_columns if (table, column) not in in_use]
        outermost = [column for column in idle if column.rpartition(".")[0] not in idle]
        columns += [UnusedColumn(place, label, column, tuple(owners)) for column in outermost]
    limits = _limits(watched_logs(tx), [Name(*row[1:3]) for row in rows], since, now)
    return Unused(to_datetime(since), unseen_jobs(tx), tuple(tables), tuple(columns), tuple(limits))


def _limits(logs: list[WatchedLog], tables: Collection[Name], since: int, now: int) -> Iterator[str]:
    databases = {(table.namespace, table.name.partition(".")[0]) for table in tables}
    covered = {log: {place for place in databases if log.covers(*place)} for log in logs}
    partly = {log.namespace for log in logs}
    unlogged = {f"{ns}/{name}" if ns in partly else ns for ns, name in databases.difference(*covered.values())}
    if listed := ", ".join(sorted(unlogged)):
        yield f"No query log is read for {listed}, so only readers that send events are seen there."
    for log in filter(covered.__getitem__, logs):
        if log.problem or not (log.first and log.last) or log.first > since or log.last < now - _LATE:
            yield f"The {log}."
    if any(log.first and covered[log] for log in logs):
        yield "A logged query that has run only once doesn't count."
