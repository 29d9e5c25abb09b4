"""Says what some migration files would break."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from wakeline.common.errors import UsageError
from wakeline.domain import sql
from wakeline.domain.effects import How, Outcome
from wakeline.domain.migration import Migration, NetChange
from wakeline.domain.mutes import Mute, muted_by
from wakeline.domain.severity import judge, located, reviewed, united
from wakeline.domain.sql import Resolution
from wakeline.domain.sql.ddl import read_steps
from wakeline.domain.sql.names import spelt
from wakeline.domain.table_names import matching, parts_of
from wakeline.queries.analysis.impact import exposures_of, impact_of, unaffected_views
from wakeline.queries.analysis.job_use import JobUses
from wakeline.queries.analysis.known_tables import KnownTables
from wakeline.queries.analysis.run_code import scripts_of
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.names import aliases_of, names_of
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Impact, Name
from wakeline.schemas.reviews import FileVerdict, Review, Unchecked

_FLYWAY_VERSION = re.compile(r"V(\d{1,30}(?:[._]\d{1,30})*)__")
_ROLLBACK_FILE = re.compile(r"U\d[\d._]*__.*|(?:.*[._])?down\.sql")


def check_sql(states: States, files: Mapping[str, str], namespace: str | None, mutes: Sequence[Mute]) -> Review:
    """Raises UsageError if there is no file, or a table's name is ambiguous."""
    if not files:
        raise UsageError("give at least one migration file")
    forward = [file for file in files if not _ROLLBACK_FILE.fullmatch(PurePath(file).name)] or list(files)
    skipped = [Unchecked(file, 1, "It undoes a migration, so it is left out.") for file in files if file not in forward]
    skipped += [Unchecked(file, 1, "It is empty.") for file, text in files.items() if not text.strip()]
    texts = {file: files[file] for file in _in_order(forward)}
    tables = KnownTables(states, namespace)
    dialect = _dialect(states, tables, texts.values())
    migration = Migration(dialect, tables.find, tables.in_schema)
    for file, text in texts.items():
        for line, step in read_steps(text, dialect):
            migration.apply(file, line, step)
    changed = list(migration.net_changes())
    verdicts = [_MigrationJudge(states, migration, dialect, net).verdict(mutes) for net in changed]
    for each, names in migration.unchecked.items():
        tables.load(filter(None, names))
        datasets = {dataset for name in filter(None, names) for dataset in tables.ids_of(name)}
        skipped.append(replace(each, tables=tuple(sorted(_in_use(states, datasets, mutes)))))
    return reviewed(verdicts, skipped)


def _in_use(states: States, datasets: Collection[str], mutes: Sequence[Mute]) -> Iterator[str]:
    """The names of those that some job, view or exposure uses, and that are not muted."""
    period = Period(states)
    for dataset, name in names_of(states.tx, datasets).items():
        aliases = aliases_of(states.tx, dataset)
        hops = (hop for downstream in (True, False) for hop in Walker(period, downstream).table_hops(aliases))
        used = any(not hop.alias for hop in hops) or exposures_of(states.tx, aliases)
        if used and not muted_by(mutes, names_of(states.tx, aliases).values())(None):
            yield name.name


def _in_order(files: list[str]) -> list[str]:
    """As given, except that Flyway's versions go by number, with the other files after them: a shell puts V10 first."""

    def version(file: str) -> tuple[bool, list[int]]:
        found = _FLYWAY_VERSION.match(PurePath(file).name)
        return not found, list(map(int, re.split("[._]", found[1]))) if found else []

    return sorted(files, key=version)


def _dialect(states: States, tables: KnownTables, texts: Collection[str]) -> str:
    """That of the namespace which has the most of the tables that the files name."""
    # Where a string ends depends on the dialect, so both of the common ways are tried.
    names = {step.table for text in texts for guess in ("", "mysql") for _, step in read_steps(text, guess)} - {()}
    tables.load(names)
    counts = Counter(states.datasets[d].facts.namespace for name in sorted(names) for d in tables.ids_of(name))
    return sql.dialect_of("", tables.namespace or max(counts, key=counts.__getitem__, default=""))


class _MigrationJudge:
    """Judges one table's net change. A job's INSERT is judged against all its tables as they will be."""

    def __init__(self, states: States, migration: Migration, dialect: str, net: NetChange) -> None:
        self._states, self._migration, self._dialect, self._net = states, migration, dialect, net
        self._period, self._dataset = Period(states), net.table.id
        self._added = {change.column for change in net.changes if change.kind == "added"}
        self._jobs = dict(self._resolved_jobs())

    def verdict(self, mutes: Sequence[Mute]) -> FileVerdict:
        table, tx = self._net.table, self._states.tx
        muted = muted_by(mutes, names_of(tx, aliases_of(tx, table.id)).values())
        omitted = {column for column in self._net.required if any(self._omission(job, column) for job in self._jobs)}
        changes = {
            replace(change, worst="warning") if change.worst == "info" and change.column in omitted else change: place
            for change, place in self._net.changes.items()
        }
        return located(judge(Name(table.namespace, table.name), list(changes), self._impact, muted), changes)

    def _impact(self, how: How, columns: Collection[str] | None) -> Impact:
        decided = dict.fromkeys(map(ids.derivation_id, self._migration.replaced()), Outcome())
        decided |= unaffected_views(self._period, self._dataset, self._net.changes)
        if how != "altered" and columns is not None:
            decided |= {job: Outcome() for job, scripts in self._jobs.items() if scripts and all(map(_fits, scripts))}
        required = self._net.required.intersection(columns or ())
        omissions = {job: found for job in self._jobs for c in sorted(required) if (found := self._omission(job, c))}
        if how == "added":
            return impact_of(self._period, self._dataset, how, columns, decided=decided | omissions)
        if how == "removed" or columns is None:
            return impact_of(self._period, self._dataset, how, columns, decided=decided)
        # NOT NULL affects only a column's writers, as a new column does.
        impacts = [impact_of(self._period, self._dataset, "added", required, decided=omissions)] if omissions else []
        if altered := set(columns) & {change.column for change in self._net.changes if change.after != "not null"}:
            impacts.append(impact_of(self._period, self._dataset, how, altered, decided=decided))
        return united(impacts)

    def _omission(self, job: str, column: str) -> Outcome | None:
        """What happens to a job that writes the table, if it gives no value to a column that must have one."""
        table = self._net.table
        if not self._jobs[job] and job in self._writers:
            return Outcome("unknown", f"it writes {table.name}, and no SQL shows whether it fills {column}")
        for script in self._jobs[job]:
            for insert in script.inserts:
                ours = matching(insert.table, [(table.id, Name(table.namespace, table.name))])
                if ours and column.lower() not in map(str.lower, insert.columns):
                    # A column that was there before may have a default.
                    reason = f"it inserts into {table.name} without {column}, which is NOT NULL"
                    return Outcome("fails" if column in self._added else "unknown", reason)
        return None

    def _resolved_jobs(self) -> Iterator[tuple[str, list[Resolution]]]:
        """The SQL of each job that uses the table, resolved against the tables as they will be."""
        readers, self._writers = (
            {hop.job for hop in Walker(self._period, downstream).table_hops([self._dataset]) if hop.job}
            for downstream in (True, False)
        )
        for job, use in JobUses(self._period).of(readers | self._writers, {}).items():
            scripts = []
            for code, _ in (script for run in use.runs for script in scripts_of(self._states, run.run)):
                outline = sql.outline(code, self._dialect)
                schemas = {
                    name: self._migration.columns_after(parts_of(spelt(name)))
                    for name in (*outline.reads, *outline.writes)
                }
                scripts.append(sql.resolve(code, self._dialect, schemas))
            yield job, scripts


def _fits(script: Resolution) -> bool:
    """Whether SQL that inserts by position still works, as when a column is added to its source and its target."""
    by_position = [insert for insert in script.inserts if insert.by_position]
    understood = not (script.doubts or script.missing or script.created)
    return understood and bool(by_position) and all(insert.fills_table for insert in by_position)
