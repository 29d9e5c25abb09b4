"""Says what some migration files would break."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from wakeline.domain import sql
from wakeline.domain.impact.effects import How, Outcome
from wakeline.domain.impact.severity import judge, located, reviewed
from wakeline.domain.lineage.table_names import parts_of
from wakeline.domain.migrations.apply import Migration
from wakeline.domain.migrations.tables import NetChange
from wakeline.domain.mutes import Mute
from wakeline.domain.sql import Code, Resolution
from wakeline.domain.sql.ddl import read_steps
from wakeline.domain.sql.names import spelt
from wakeline.queries.checks.known_tables import KnownTables
from wakeline.queries.impact.job_use import JobUses
from wakeline.queries.impact.reach import exposures_of, impact_of
from wakeline.queries.impact.views import with_refusal
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.mutes import muted_in
from wakeline.queries.sql.run_code import scripts_of
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Impact, Name
from wakeline.schemas.changes import Change
from wakeline.schemas.errors import UsageError
from wakeline.schemas.reviews import FileVerdict, Review, Unchecked

_FLYWAY_VERSION = re.compile(r"V(\d{1,30}(?:[._]\d{1,30})*)__")
_ONE_LINE_INSERT = re.compile(r"(?im)^insert\s[^;\n]*\);\r?$")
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
    verdicts = [_verdict(Period(states), migration, dialect, net, mutes) for net in changed]
    for each, names in migration.unchecked.items():
        tables.load(filter(None, names))
        datasets = {dataset for name in filter(None, names) for dataset in tables.ids_of(name)}
        skipped.append(replace(each, tables=tuple(sorted(_in_use(states, datasets, mutes)))))
    return reviewed(verdicts, skipped)


def _in_use(states: States, datasets: Collection[str], mutes: Sequence[Mute]) -> Iterator[str]:
    """The names of those that some job, view or exposure uses, and that are not muted."""
    period = Period(states)
    for dataset, aliases in states.alias_groups(datasets).items():
        hops = (hop for downstream in (True, False) for hop in Walker(period, downstream).table_hops(aliases))
        used = any(not hop.alias for hop in hops) or exposures_of(states.tx, aliases)
        if used and not muted_in(states, mutes, dataset)(None):
            yield states.dataset_name(dataset).name


def _in_order(files: list[str]) -> list[str]:
    """As given, except that Flyway's versions go by number, with the other files after them: a shell puts V10 first."""

    def version(file: str) -> tuple[bool, list[int]]:
        found = _FLYWAY_VERSION.match(PurePath(file).name)
        return not found, list(map(int, re.split("[._]", found[1]))) if found else []

    return sorted(files, key=version)


def _dialect(states: States, tables: KnownTables, texts: Collection[str]) -> str:
    """That of the namespace which has the most of the tables that the files name."""
    # Where a string ends depends on the dialect, so the common ways are tried.
    shortened = [_ONE_LINE_INSERT.sub("", text) for text in texts]
    steps = (step for text in shortened for guess in ("", "mysql", "tsql") for _, step in read_steps(text, guess))
    names = {step.table for step in steps if step.table}
    tables.load(names)
    counts = Counter(states.datasets[d].facts.namespace for name in sorted(names) for d in tables.ids_of(name))
    return sql.dialect_of("", tables.namespace or max(counts, key=counts.__getitem__, default=""))


def _verdict(period: Period, migration: Migration, dialect: str, net: NetChange, mutes: Sequence[Mute]) -> FileVerdict:
    table, replaced = net.table, migration.replaced()
    old_views = dict.fromkeys(map(ids.derivation_id, replaced), Outcome())
    still_fitting = dict.fromkeys(_still_fitting(period, migration, dialect, table.id), Outcome())

    def impact(how: How, columns: Collection[str] | None, changes: Sequence[Change]) -> Impact:
        changes_width = how != "altered" and columns is not None and not any(change.rule for change in changes)
        decided = old_views | still_fitting if changes_width else old_views
        return impact_of(period, table.id, how, columns, changes, decided=decided)

    muted = muted_in(period.states, mutes, table.id)
    verdict = judge(Name(table.namespace, table.name), list(net.changes), impact, muted)
    locked = ("retyped",) if net.cascades else ("retyped", "removed", "dropped")
    refusable = [change for change in net.changes if change.kind in locked and not change.to]
    return located(with_refusal(verdict, period, table.id, refusable, replaced), net.changes)


def _still_fitting(period: Period, migration: Migration, dialect: str, dataset: str) -> Iterator[str]:
    """The table's jobs that insert by position, and whose SQL works with all its tables as they will be."""
    jobs = {hop.job for down in (True, False) for hop in Walker(period, down).table_hops([dataset]) if hop.job}

    def after(code: Code) -> Resolution:
        outline = sql.outline(code, dialect)
        names = (*outline.reads, *outline.writes)
        return sql.resolve(code, dialect, {name: migration.columns_after(parts_of(spelt(name))) for name in names})

    for job, use in JobUses(period).of(jobs, {}).items():
        scripts = [
            code
            for run in use.runs
            if run.usage and run.usage.inserts
            for code, _ in scripts_of(period.states, run.run)
        ]
        if scripts and all(_fits(after(code)) for code in scripts):
            yield job


def _fits(script: Resolution) -> bool:
    """Whether SQL that inserts by position still works, as when a column is added to its source and its target."""
    by_position = [insert for insert in script.inserts if insert.by_position]
    understood = not (script.doubts or script.missing or script.created)
    return understood and bool(by_position) and all(insert.fills_table for insert in by_position)
