"""Reads one mention of a dataset, apart from what changes with every run, so that the result can be remembered."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from wakeline.schemas import limits
from wakeline.schemas.columns import Column
from wakeline.schemas.definitions import Definition, Schema
from wakeline.schemas.events import Json
from wakeline.schemas.facts import Check, Dataset, Text, Texts
from wakeline.schemas.names import platform_of
from wakeline.stream_app import facets as read
from wakeline.stream_app.facets import NOTHING, stated, table, tables, word
from wakeline.stream_app.lineage import (
    Origin,
    Reference,
    column_name,
    column_references,
    explicit_references,
    origin_of,
)
from wakeline.stream_app.naming import Name, Namer

_IN_MEMORY = ("memory", "inmemory")


@dataclass(frozen=True, slots=True, eq=False)
class Mention:
    name: Name
    schema: Definition | None = None
    typed: bool = False
    is_table: bool = False  # known to a catalogue, or written whole
    temporary: bool = False
    lifecycle: str = ""
    renamed_from: Name | None = None
    origin: Origin | None = None
    symlinks: tuple[Name, ...] | None = None
    owners: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    description: str | None = None
    kind: str | None = None
    storage: str | None = None
    uri: str | None = None

    def fact(self, at: int, trusted: bool | None) -> Dataset:
        """`trusted` is None where the schema describes something that was never written."""
        name, seen = self.name, {self.schema.id: at} if self.schema and trusted is not None else {}
        links = None if self.symlinks is None else tuple(sorted({link.id for link in self.symlinks} - {name.id}))
        return Dataset(
            name.id,
            name.namespace,
            name.name,
            spellings=(name.spelling,) if name.spelling else (),
            trusted=seen if trusted else {},
            partial={} if trusted else seen,
            owners=texts(at, self.owners),
            assigned=texts(at, name.owners or None),
            tags=texts(at, self.tags),
            description=text(at, self.description),
            kind=text(at, self.kind),
            storage=text(at, self.storage),
            uri=text(at, self.uri),
            symlinks=texts(at, links),
            linked=links or (),
        )

    def others(self) -> Iterator[Name]:
        yield from self.symlinks or ()
        yield from self.origin.sources if self.origin else ()


def text(at: int, value: str | None) -> Text | None:
    return None if value is None else Text(at, value)


def texts(at: int, values: tuple[str, ...] | None) -> Texts | None:
    return None if values is None else Texts(at, values)


def read_mention(dataset: Json, is_output: bool, namer: Namer) -> Mention | None:
    facets = table(dataset, "facets")
    storage = read.text_of(facets, "storage", "storageLayer")
    name = namer.dataset(dataset["namespace"], dataset["name"], (storage or "").lower() == "delta")
    if name is None:
        return None
    schema_facet = stated(facets, "schema")
    columns = _columns(schema_facet or NOTHING, name)
    change = table(facets, "lifecycleStateChange") if is_output else NOTHING
    lifecycle = word(change, "lifecycleStateChange").upper()[:40]
    previous = table(change, "previousIdentifier") if lifecycle == "RENAME" else NOTHING
    links = stated(facets, "symlinks")
    subtype = word(table(facets, "datasetType"), "subType").upper()
    return Mention(
        name,
        schema=Definition.of(Schema(columns)) if columns or schema_facet is NOTHING else None,
        typed=bool(columns) and all(column.type for column in columns),
        is_table=bool(links or table(facets, "catalog")) or lifecycle == "OVERWRITE",
        temporary=not columns or subtype == "TEMPORARY" or platform_of(name.namespace) in _IN_MEMORY,
        lifecycle=lifecycle,
        renamed_from=next(_names([previous], namer), None),
        origin=_origin(facets, name, previous, columns, namer) if is_output else None,
        symlinks=None if links is None else tuple(_names(tables(links, "identifiers"), namer)),
        owners=read.owners_of(facets),
        tags=read.tags_of(facets),
        description=read.text_of(facets, "documentation", "description"),
        kind=read.text_of(facets, "datasetType", "datasetType"),
        storage=storage,
        uri=read.text_of(facets, "dataSource", "uri"),
    )


def read_checks(assertions: list[Json], dataset: Name, at: int) -> tuple[Check, ...]:
    """One result for each check; of repeats, a failure stands."""
    checks: dict[tuple[str, str], Check] = {}
    for assertion in assertions:
        name = word(assertion, "name") or word(assertion, "assertion") or word(assertion, "expectationType")
        status = word(assertion, "status").lower()
        if not status and isinstance(success := assertion.get("success"), bool):
            status = "pass" if success else "fail"
        key = (limits.checked_name(name), column_name(word(assertion, "column"), dataset))
        if name and status and (key not in checks or status == "fail"):
            checks[key] = Check(at, *key, status[:40], word(assertion, "severity").lower()[:40])
    return tuple(sorted(checks.values()))


def _names(identifiers: list[Json], namer: Namer) -> Iterator[Name]:
    limits.check(len(identifiers), limits.DATASETS, "symlinks of a dataset")
    for identifier in identifiers:
        if word(identifier, "name") and (
            name := namer.dataset(word(identifier, "namespace"), word(identifier, "name"))
        ):
            yield name


def _origin(facets: Json, name: Name, previous: Json, columns: tuple[Column, ...], namer: Namer) -> Origin | None:
    column_facet, explicit = stated(facets, "columnLineage"), stated(facets, "lineage")
    if explicit is not None:
        return origin_of(name, explicit_references(explicit, (), column_facet or NOTHING), namer, explicit=True)
    references: list[Reference] = column_references(column_facet or NOTHING)
    if previous and not references:  # a renamed table has every column of its former self
        references = [("", previous), *((column.name, previous | {"field": column.name}) for column in columns)]
        return origin_of(name, references, namer, explicit=True)
    return origin_of(name, references, namer, explicit=False) if references or column_facet is NOTHING else None


def _columns(facet: Json, dataset: Name) -> tuple[Column, ...]:
    found: dict[tuple[str, ...], Column] = {}

    def walk(parent: Json, path: tuple[str, ...]) -> None:
        limits.check(len(path), limits.COLUMN_DEPTH, "levels of nested columns")
        for field in tables(parent, "fields"):
            if name := column_name(word(field, "name"), dataset):
                here = (*path, "element" if path and name == "_element" else name)
                kind, nested = limits.checked_name(word(field, "type")), field.get("fields")
                if here not in found or (kind and not found[here].type):
                    # With its children listed, `struct<a:int>` would tell each of their changes a second time.
                    found[here] = Column(here, kind.partition("<")[0] if nested else kind)
                limits.check(len(found), limits.COLUMNS, "columns in a schema")
                if nested:
                    walk(field, here)

    walk(facet, ())
    return tuple(found.values())
