"""Gives stored facts the names and owners that their events would get under the present rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

from msgspec import Struct, json
from msgspec.structs import asdict, replace

from wakeline.schemas import ids
from wakeline.schemas.definitions import LINEAGE, PYTHON, SCHEMA, SQL_USAGE, ColumnEdge, Definition, Schema, StarCopy
from wakeline.schemas.facts import ColumnTags, CommitFact, DatasetFacts, JobFacts, RunFacts, Texts, merge
from wakeline.stream_app.extract.naming import CanonicalName, Namer
from wakeline.stream_app.extract.python_steps import parse_steps
from wakeline.stream_app.extract.run import with_id
from wakeline.stream_app.settings import Rules

T = TypeVar("T")

_ID_LENGTH = len(ids.dataset_id("", ""))


class NewNames(Namer):
    """A namer for names that earlier rules gave. `by_id` has each dataset's new name, or None if it is excluded."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.by_id: dict[str, CanonicalName | None] = {}

    def learn(self, old: DatasetFacts, is_in_use: bool) -> None:
        """`is_in_use` says that the present rules give some event this name."""
        is_root = bool(old.tables or (old.storage and old.storage.value.lower() == "delta"))
        name_of = super()._dataset
        spelt = [spelling.split(" ") for spelling in old.spellings if spelling.count(" ") == 1]
        named = [name_of(namespace, name, is_root) for namespace, name in spelt]
        if is_in_use:
            named = [name for name in named if name and name.id == old.id]
        if len({name and name.id for name in named}) != 1:
            named = [name_of(old.namespace, old.name, is_root)]
        self.by_id[old.id] = named[0]

    def _dataset(self, raw_namespace: str, raw_name: str, is_table_root: bool = False) -> CanonicalName | None:
        known = ids.dataset_id(raw_namespace, raw_name)
        return self.by_id[known] if known in self.by_id else super()._dataset(raw_namespace, raw_name, is_table_root)


class Renamer:
    """Rewrites records wherever they hold an id, so a new field needs nothing here.

    Each id that it meets is added to `met`, and each definition, as rewritten, to `definitions`. The caller empties
    them. What is excluded keeps its id.
    """

    def __init__(self, names: NewNames, definition: Callable[[str], Definition | None]) -> None:
        self._names, self._load = names, definition
        self._rewritten = lru_cache(maxsize=4096)(self._rewrite)
        self.met: set[str] = set()
        self.definitions: dict[str, Definition] = {}

    def run(self, old: RunFacts) -> RunFacts:
        if any(self._names.by_id.get(dataset, True) is None for dataset in (*old.inputs, *old.outputs)):
            old = replace(old, usage=None)  # the graph sink works it out again, without what is excluded
        new = self._walk(old)
        return with_id(replace(new, id="")) if old.id[0] == ids.DECLARATION and new != old else new

    def job(self, old: JobFacts) -> JobFacts:
        name = self._names.job(old.namespace, old.name) if old.name else None
        return replace(self._walk(old), assigned=_assigned(name))

    def dataset(self, old: DatasetFacts) -> DatasetFacts:
        if not (name := self._names.by_id[old.id]):
            return old
        new = self._walk(replace(old, symlinks_by_namespace={}), name.folded)
        by_namespace: dict[str, Texts] = {}
        for namespace, links in old.symlinks_by_namespace.items():
            renamed = {self._names.namespace(namespace): _without(self._walk(links), name.id)}
            by_namespace = merge(by_namespace, renamed)
        return replace(
            new,
            namespace=name.namespace,
            name=name.name,
            spellings=_spellings(old, name),
            assigned=_assigned(name),
            symlinks=new.symlinks and _without(new.symlinks, name.id),
            linked=tuple(link for link in new.linked if link != name.id),
            symlinks_by_namespace=by_namespace,
            renamed_to=new.renamed_to if new.renamed_to and new.renamed_to.value != name.id else None,
            successor="",
        )

    def commit(self, old: CommitFact) -> CommitFact:
        self._walk((old.dataset, old.schema))
        name = self._names.by_id.get(old.dataset)
        return replace(old, commit=replace(old.commit, namespace=name.namespace, name=name.name)) if name else old

    def _walk(self, value: T, folded: bool = False) -> T:
        """`folded` says that it describes a dataset whose columns go into lower case."""
        new: Any = value
        match value:
            case str():
                new = self._id(value, folded)
            case ColumnTags() if folded:
                new = ColumnTags(value.at, tuple(sorted({(column.lower(), tag) for column, tag in value.values})))
            case tuple() if (items := tuple(self._walk(item, folded) for item in value)) != value:
                new = tuple(sorted(set(items)))  # a list of ids is kept in order, with no repeats
            case dict():
                new = {}
                for key, item in value.items():
                    new_key = self._walk(key, folded)
                    new[new_key] = merge(new.get(new_key), self._walk(item, folded or self._is_folded(key)))
            case Struct():
                fields = {name: self._walk(item, folded) for name, item in asdict(value).items() if item}
                new = replace(value, **fields | self._folded_columns(value, folded))
        return cast(T, new)

    def _folded_columns(self, record: Struct, target_is_folded: bool) -> dict[str, str]:
        fields = ["column"] * (hasattr(record, "column") and self._is_folded(getattr(record, "dataset", "")))
        fields += ["target"] * (isinstance(record, ColumnEdge) and target_is_folded)
        fields += ["target_column"] * (isinstance(record, StarCopy) and self._is_folded(record.target))
        return {field: _folded(getattr(record, field)) for field in fields}

    def _is_folded(self, dataset: str) -> bool:
        return bool((name := self._names.by_id.get(dataset)) and name.folded)

    def _id(self, text: str, folded: bool) -> str:
        if len(text) != _ID_LENGTH or text[0] not in ids.LABELS:
            return text
        self.met.add(text)
        if text[0] == ids.DERIVATION:
            return ids.DERIVATION + self._id(ids.DATASET + text[1:], folded)[1:]
        if text[0] == ids.DEFINITION and (found := self._rewritten(text, folded)):
            definition, met = found
            self.definitions[definition.id] = definition
            self.met |= met
            return definition.id
        return name.id if (name := self._names.by_id.get(text)) else text

    def _rewrite(self, definition_id: str, folded: bool) -> tuple[Definition, set[str]] | None:
        """The new definition, and the ids that are in the old one."""
        if not (old := self._load(definition_id)):
            return None
        inner = Renamer(self._names, self._load)
        match old.kind:
            case SCHEMA.name if folded:
                return Definition.of(SCHEMA, _folded_schema(old.open(SCHEMA))), set()
            case LINEAGE.name:
                lineage = old.open(LINEAGE)
                return Definition.of(LINEAGE, inner._walk(lineage, self._is_folded(lineage.target))), inner.met
            case SQL_USAGE.name:
                return Definition.of(SQL_USAGE, inner._walk(old.open(SQL_USAGE))), inner.met
            case PYTHON.name:
                return parse_steps(json.decode(old.open(PYTHON).facet), self._names), set()
        return old, set()


def _assigned(name: CanonicalName | None) -> Texts | None:
    return Texts(0, name.owners) if name and name.owners else None


def _spellings(old: DatasetFacts, name: CanonicalName) -> tuple[str, ...]:
    return tuple(sorted({*old.spellings, name.spelling} - {"", f"{name.namespace} {name.name}"}))


def _without(links: Texts, dataset: str) -> Texts:
    return Texts(links.at, tuple(link for link in links.values if link != dataset))


def _folded(column: str) -> str:
    return column.strip('"').lower()


def _folded_schema(schema: Schema) -> Schema:
    columns = (replace(c, path=tuple(map(_folded, c.path))) for c in schema.columns)
    return replace(schema, columns=tuple({column.path: column for column in columns}.values()))
