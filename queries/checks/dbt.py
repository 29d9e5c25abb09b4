"""Says what a change to a dbt project would break."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial

from msgspec.structs import replace

from wakeline.domain.dbt.builds import with_version_pointers
from wakeline.domain.dbt.models import ColumnNames, CompiledProject
from wakeline.domain.dbt.notes import exposures_by_table
from wakeline.domain.drift.schema_diff import diff
from wakeline.domain.impact.effects import How, Outcome
from wakeline.domain.impact.severity import judge, located, reviewed, united
from wakeline.domain.lineage.table_names import last_part, parts_of
from wakeline.domain.migrations.tables import KnownTable
from wakeline.domain.mutes import Mute
from wakeline.domain.names.datasets import platform_of
from wakeline.queries.checks.dbt_tables import DbtTables
from wakeline.queries.checks.dbt_tags import new_tag_flows
from wakeline.queries.impact.reach import impact_of, impact_of_delay
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.mutes import muted_in
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import AffectedJob, Impact, Name, SchemaChange
from wakeline.schemas.changes import Change
from wakeline.schemas.columns import Column
from wakeline.schemas.dbt_manifest import DbtManifest, DbtNode
from wakeline.schemas.errors import UsageError
from wakeline.schemas.reviews import FileVerdict, Review, Unchecked

_PROJECT_FILE = "dbt_project.yml"


def check_dbt(
    states: States, manifest: DbtManifest, base: DbtManifest | None, namespace: str | None, mutes: Sequence[Mute]
) -> Review:
    """Raises UsageError if the manifest is not compiled, or a table's name is ambiguous."""
    models = [node for node in manifest.nodes.values() if node.resource_type == "model"]
    if models and not any(node.compiled_code or node.compiled_sql for node in models):
        raise UsageError(
            "the manifest has no compiled SQL: run `dbt compile`, and give the manifest.json that it writes"
        )
    base = base and with_version_pointers(base)
    return _DbtReview(states, with_version_pointers(manifest), base, namespace, mutes).review()


class _DbtReview:
    def __init__(
        self,
        states: States,
        manifest: DbtManifest,
        base: DbtManifest | None,
        namespace: str | None,
        mutes: Sequence[Mute],
    ) -> None:
        self._states, self._period, self._mutes = states, Period(states), mutes
        self._manifest, self._base = manifest, base
        self._old_nodes = base.tables if base else {}
        nodes = manifest.tables | self._old_nodes  # a table is in the graph under its old name
        self._graph = DbtTables(states, nodes.values(), namespace)
        self._datasets = {key: found for key, node in nodes.items() if (found := self._graph.dataset_of(node))}
        self._table = cache(self._graph.known.table)
        self._old = CompiledProject(base, self._known_columns) if base else None
        self._new = CompiledProject(manifest, self._known_columns, self._old)
        self._exposures = exposures_by_table(manifest)
        self._unchecked: list[Unchecked] = []

    def review(self) -> Review:
        if not self._datasets:
            where = f" in {self._graph.known.namespace}" if self._graph.known.namespace else ""
            self._unchecked.append(Unchecked(_PROJECT_FILE, 1, f"None of the project's tables is known{where}."))
        self._new.run()
        verdicts = list(self._tables_left_behind())
        changed = {}
        for key, node in self._new.affected.items():
            if node.resource_type != "source" and not self._has_moved(key) and (changes := self._changes(key, node)):
                changed[key] = changes
            for warning in self._new.warnings(key) if self._is_edited(key) else ():
                self._note(node, f"{node.name} may go wrong: {warning}.")
        for key in changed.keys() - self._new.failures.keys():
            verdicts.append(
                self._verdict(key, self._datasets[key], changed[key], self._new.tables[key].original_file_path)
            )
        named = {ids.job_id(j.namespace, j.name) for v in verdicts for j in v.impact.jobs if j.effect == "fails"}
        for key in self._new.failures:
            if named.isdisjoint(self._builders(key)):
                verdicts.append(self._failure(key, changed.get(key, [])))
        tags = list(new_tag_flows(self._states, self._manifest, self._new, self._old, self._datasets))
        return reviewed(verdicts, self._unchecked, tags)

    def _known_columns(self, key: str) -> ColumnNames:
        table = self._table(self._datasets[key]) if key in self._datasets else None
        return [column.name for column in table.columns] if table and table.complete else None

    def _builders(self, key: str) -> Collection[str]:
        return self._graph.builders.get(self._datasets.get(key, ""), ())

    def _has_moved(self, key: str) -> bool:
        """Whether the model's own settings give it another name. What the target changes doesn't count."""
        old, new = self._old_nodes.get(key), self._new.tables[key]
        return old is not None and len({(n.config.database, n.config.schema, n.table[-1]) for n in (old, new)}) > 1

    def _tables_left_behind(self) -> Iterator[FileVerdict]:
        """dbt doesn't drop the table of a model that is removed or renamed, but nothing updates it any more."""
        kept = {self._graph.dataset_of(node) for key, node in self._new.tables.items() if key not in self._old_nodes}
        kept |= {self._datasets.get(key) for key in self._new.tables if not self._has_moved(key)}
        for key, old in self._old_nodes.items():
            if old.resource_type != "source" and key in self._datasets and self._datasets[key] not in kept:
                new = self._new.tables.get(key)
                change = Change("dropped", "breaking", to=".".join(new.table) if new else None)
                yield self._verdict(key, self._datasets[key], [change], (new or old).original_file_path)
        names = {last_part(node.table) for node in self._new.tables.values() if node.resource_type != "source"}
        for dataset in () if self._base else self._graph.builders.keys() - kept:
            if last_part(parts_of(self._table(dataset).name)) not in names:  # or it is another target's copy
                # Its model may have been removed long ago, so it is reported only while something would miss it.
                verdict = self._verdict("", dataset, [Change("dropped", "breaking")], _PROJECT_FILE)
                yield from [verdict] if verdict.severity == "breaking" else []

    def _is_edited(self, key: str) -> bool:
        old = self._old_nodes.get(key)
        return old is None or old.checksum != self._new.tables[key].checksum

    def _changes(self, key: str, node: DbtNode) -> list[Change]:
        old, edited = self._old_nodes.get(key), self._is_edited(key)
        if key in self._new.skipped and not edited:  # what it gives can be told once it can run
            return []
        if key not in self._datasets:  # it is new, or has never reported a run
            if old and self._old and (edited or self._old.columns(key) != self._new.columns(key)):
                self._note(node, f"{node.name} changes, but no event has named its table.")
            return []
        table = self._table(self._datasets[key])
        if node.resource_type == "seed" and node.seed_columns is None:
            return self._note(node, f"The file of {node.name} is not beside the manifest.") if old and edited else []
        if node.resource_type != "seed" and not self._new.is_compiled(key):
            return self._note(node, f"{node.name} has no compiled SQL.") if edited else []
        if (after := self._new.columns(key)) is None:
            unknown = f"The columns of {node.name} can't be worked out. {self._new.why_unknown(key)}"
            return self._note(node, unknown) if edited or (self._old and self._old.columns(key)) else []
        if (before := self._new.former_columns(key)) is None:
            return self._note(node, f"The present columns of {table.name} are not known.") if edited else []
        changes = diff(
            _typed(before, old, table), _typed(after, node if old else None, None), platform_of(table.namespace)
        )
        if changes and node.resource_type == "seed" and not node.config.full_refresh:
            self._note(node, f"The columns of {node.name} change, so `dbt seed` needs --full-refresh.")
        return changes

    def _failure(self, key: str, changes: list[Change]) -> FileVerdict:
        """A build that fails leaves its table as it is, and all that comes after it stale."""
        node, dataset, reason = self._new.tables[key], self._datasets.get(key), self._new.failures[key].reason
        jobs, outcome = sorted(self._builders(key)), Outcome("fails", reason)
        impacts = [impact_of_delay(self._period, [dataset], job, outcome) for job in jobs or [""]] if dataset else []
        if not jobs:
            impacts.append(Impact(jobs=(AffectedJob("dbt", node.name, (), effect="fails", reason=reason),)))
        table = self._table(dataset) if dataset else Name(self._graph.known.namespace or "", ".".join(node.table))
        listed = tuple(map(SchemaChange.of, changes))
        muted = dataset is not None and muted_in(self._states, self._mutes, dataset)(None)
        return FileVerdict(
            Name(table.namespace, table.name), "breaking", listed, united(impacts), muted, node.original_file_path
        )

    def _note(self, node: DbtNode, reason: str) -> list[Change]:
        self._unchecked.append(Unchecked(node.original_file_path, 1, reason))
        return []

    def _verdict(self, key: str, dataset: str, changes: list[Change], file: str) -> FileVerdict:
        table, muted = self._table(dataset), muted_in(self._states, self._mutes, dataset)
        verdict = judge(Name(table.namespace, table.name), changes, partial(self._impact, key, table), muted)
        return located(verdict, dict.fromkeys(changes, (file, 1)))

    def _impact(
        self, key: str, table: KnownTable, how: How, columns: Collection[str] | None, _changes: Sequence[Change]
    ) -> Impact:
        """The project's own jobs are judged by their new SQL, and its exposures are those of the new manifest."""
        impact = impact_of(self._period, table.id, how, columns, decided=self._decided(key, table, how, columns))
        if how == "added":
            return impact
        reached = {table.id, *(ids.dataset_id(dataset.namespace, dataset.name) for dataset in impact.datasets)}
        if columns is None:  # an exposure that refers to a moved model is taken to follow it
            reached.remove(table.id)
        declared = {e for k, found in self._exposures.items() if self._datasets.get(k) in reached for e in found}
        own = {
            node.name for manifest in (self._manifest, self._base) if manifest for node in manifest.exposures.values()
        }
        exposures = declared | {exposure for exposure in impact.exposures if exposure.name not in own}
        return replace(impact, exposures=tuple(sorted(exposures, key=lambda exposure: exposure.name)))

    def _decided(self, key: str, table: KnownTable, how: How, columns: Collection[str] | None) -> dict[str, Outcome]:
        decided = dict.fromkeys(self._graph.builders.get(table.id, ()), Outcome())
        for other, dataset in self._datasets.items():
            if other not in self._new.tables:
                decided |= dict.fromkeys(self._builders(other), Outcome())
            elif self._new.is_compiled(other) and other != key and how != "altered":
                lost = columns if how == "removed" else ()
                decided |= dict.fromkeys(self._builders(other), self._new.outcome(other, key, table.name, lost))
            decided[ids.derivation_id(dataset)] = Outcome()  # what a database's catalogue says of the old view
        names = {column.lower() for column in columns or ()}
        tests = (n for n in self._manifest.nodes.values() if n.resource_type == "test" and key in n.depends_on.nodes)
        if not any((test.column_name or "").lower() in names for test in tests):
            decided |= dict.fromkeys(self._graph.testers.get(table.id, ()), Outcome())
        return decided


def _typed(names: Sequence[str], node: DbtNode | None, table: KnownTable | None) -> list[Column]:
    """SQL doesn't show types, so only those that the model's YAML declares are compared."""
    declared = {name.lower(): column.data_type or "" for name, column in (node.columns if node else {}).items()}
    spellings = {column.name.lower(): column.name for column in (table.columns if table else ())}
    return [Column((spellings.get(name.lower(), name),), declared.get(name.lower(), "")) for name in names]
