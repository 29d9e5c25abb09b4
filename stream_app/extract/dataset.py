"""Parses one dataset of an event. Facets that change with every run are left out, so that the result can be cached."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec import structs

from wakeline.domain.names.datasets import is_path, platform_of
from wakeline.schemas import limits
from wakeline.schemas.columns import Column, Constraint
from wakeline.schemas.definitions import SCHEMA, Definition, Schema
from wakeline.schemas.events import COLUMN_ID, CONSTRAINTS_FACET, Json
from wakeline.schemas.facts import Check, ColumnTags, DatasetFacts, Span, Text, Texts
from wakeline.stream_app.extract import facets as read
from wakeline.stream_app.extract.column_lineage import (
    ParsedLineage,
    Reference,
    column_name,
    column_references,
    explicit_references,
    parse_lineage,
)
from wakeline.stream_app.extract.facets import EMPTY, get_dict, get_dicts, get_facet, get_str
from wakeline.stream_app.extract.naming import CanonicalName, Namer

_IN_MEMORY = ("memory", "inmemory")
_UNIQUE_LOCATION = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$")


@dataclass(frozen=True, slots=True, eq=False)
class ParsedDataset:
    name: CanonicalName
    schema: Definition | None = None
    typed: bool = False
    is_table: bool = False  # known to a catalogue, or written whole
    temporary: bool = False
    lifecycle: str = ""
    recreated: bool = False  # its run's SQL creates it anew
    renamed_from: CanonicalName | None = None
    lineage: ParsedLineage | None = None
    symlinks: tuple[CanonicalName, ...] | None = None
    owners: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    column_tags: tuple[tuple[str, str], ...] | None = None
    description: str | None = None
    kind: str | None = None
    storage: str | None = None
    uri: str | None = None
    unique_key: tuple[str, ...] = ()  # of an incremental dbt model
    on_schema_change: str = ""  # the same
    group: str = ""  # of a dbt model
    is_dbt_test: bool = False  # dbt names a table for each test's failures, but makes it only if told to store them

    def to_facts(self, at: int, trusted: bool | None, fresh: dict[str, Span] | None = None) -> DatasetFacts:
        """`trusted` is None where the schema describes something that was never written."""
        name, seen = self.name, {self.schema.id: at} if self.schema and trusted is not None else {}
        links = None if self.symlinks is None else tuple(sorted({link.id for link in self.symlinks} - {name.id}))
        return DatasetFacts(
            name.id,
            name.namespace,
            name.name,
            spellings=(name.spelling,) if name.spelling else (),
            trusted=seen if trusted else {},
            partial={} if trusted else seen,
            owners=texts(at, self.owners),
            assigned=texts(at, name.owners or None),
            tags=texts(at, self.tags),
            column_tags=None if self.column_tags is None else ColumnTags(at, self.column_tags),
            description=text(at, self.description),
            kind=text(at, self.kind),
            storage=text(at, self.storage),
            uri=text(at, self.uri),
            symlinks=texts(at, links),
            linked=links or (),
            fresh=fresh or {},
            symlinks_by_namespace=_by_namespace(self.symlinks, at) if self.symlinks else {},
            unlinked_at=at if self.symlinks == () else None,
        )

    def tags_from(self, source: str, at: int) -> DatasetFacts:
        pairs = (*(("", tag) for tag in self.tags or ()), *(self.column_tags or ()))
        name = self.name
        return DatasetFacts(name.id, name.namespace, name.name, tags_by_source={source: ColumnTags(at, pairs)})

    def lasting_name(self) -> CanonicalName:
        """A table whose location is new at each rebuild is the same table only under its catalogue name."""
        if self.symlinks and is_path(self.name.namespace) and _UNIQUE_LOCATION.search(self.name.name):
            return min(self.symlinks, key=lambda link: (is_path(link.namespace), link))
        return self.name

    def others(self) -> Iterator[CanonicalName]:
        """The other datasets that this one's facets name."""
        yield from self.symlinks or ()
        yield from self.lineage.sources if self.lineage else ()


class EventDatasets(NamedTuple):
    """What an event's run reads and writes, once its SQL or its explicit lineage has been taken into account."""

    inputs: list[ParsedDataset]
    outputs: list[ParsedDataset]
    usage: Definition | None = None  # its SqlUsage, if the event has every schema that the SQL needs


def _by_namespace(links: tuple[CanonicalName, ...], at: int) -> dict[str, Texts]:
    grouped = groupby(sorted(links, key=attrgetter("namespace", "id")), attrgetter("namespace"))
    return {namespace: Texts(at, tuple(dict.fromkeys(link.id for link in group))) for namespace, group in grouped}


def text(at: int, value: str | None) -> Text | None:
    return None if value is None else Text(at, value)


def texts(at: int, values: tuple[str, ...] | None) -> Texts | None:
    return None if values is None else Texts(at, values)


def parse_dataset(dataset: Json, is_output: bool, namer: Namer) -> ParsedDataset | None:
    """Gives None for a dataset that the settings exclude. Raises RejectedError."""
    facets = get_dict(dataset, "facets")
    storage = read.text_of(facets, "storage", "storageLayer")
    name = namer.dataset(dataset["namespace"], dataset["name"], (storage or "").lower() == "delta")
    if name is None:
        return None
    schema_facet = get_facet(facets, "schema")
    columns = _columns(schema_facet or EMPTY, name)
    change = (get_facet(facets, "lifecycleStateChange") or EMPTY) if is_output else EMPTY
    lifecycle = get_str(change, "lifecycleStateChange").upper()[:40]
    previous = get_dict(change, "previousIdentifier") if lifecycle == "RENAME" else EMPTY
    links = get_facet(facets, "symlinks")
    tags = read.column_tags_of(facets)
    dbt_config = get_dict(facets, "dbt_model", "config")
    subtype = get_str(get_dict(facets, "datasetType"), "subType").upper()
    return ParsedDataset(
        name,
        schema=Definition.of(SCHEMA, _schema(columns, facets, name)) if columns or schema_facet is EMPTY else None,
        typed=bool(columns) and all(column.type for column in columns),
        is_table=bool(links or get_dict(facets, "catalog")) or lifecycle == "OVERWRITE",
        temporary=not columns or subtype == "TEMPORARY" or platform_of(name.namespace) in _IN_MEMORY,
        lifecycle="" if lifecycle == "DROP" and name.partition and not is_path(name.namespace) else lifecycle,
        renamed_from=next(_names([previous], namer), None),
        lineage=_lineage(facets, name, previous, columns, namer) if is_output else None,
        symlinks=None if links is None else tuple(_names(get_dicts(links, "identifiers"), namer)),
        owners=read.owners_of(facets),
        tags=read.tags_of(facets),
        column_tags=tags and tuple(sorted({(column_name(column, name), tag) for column, tag in tags})),
        description=read.text_of(facets, "documentation", "description"),
        kind=read.text_of(facets, "datasetType", "datasetType"),
        storage=storage,
        uri=read.text_of(facets, "dataSource", "uri"),
        unique_key=read.get_strs(get_dict(dbt_config, "incremental"), "unique_key"),
        on_schema_change=_on_schema_change(get_dict(dbt_config, "incremental")),
        group=read.get_text(dbt_config, "group"),
        is_dbt_test=not columns and get_str(dbt_config, "materialized") == "test",
    )


def _on_schema_change(incremental: Json) -> str:
    return "" if incremental.get("full_refresh") is True else get_str(incremental, "on_schema_change")[:40]


def read_checks(assertions: list[Json], dataset: CanonicalName, at: int, aborted: bool = False) -> tuple[Check, ...]:
    """One result for each check. Where a check is listed twice, a failure wins."""
    checks: dict[tuple[str, str], Check] = {}
    for assertion in assertions:
        name = get_str(assertion, "name") or get_str(assertion, "assertion") or get_str(assertion, "expectationType")
        status = get_str(assertion, "status").lower()
        if not status and isinstance(success := assertion.get("success"), bool):
            status = "pass" if success else "skip" if aborted or _was_skipped(assertion) else "fail"
        key = (limits.checked_name(name), column_name(get_str(assertion, "column"), dataset))
        if name and status and (key not in checks or status == "fail"):
            checks[key] = Check(at, *key, status[:40], get_str(assertion, "severity").lower()[:40])
    return tuple(sorted(checks.values()))


def _was_skipped(assertion: Json) -> bool:
    """dbt reports a skipped test as unsuccessful. Its versions that send `params` send a count for each that ran."""
    return "params" in assertion and "actual" not in assertion


def _names(identifiers: list[Json], namer: Namer) -> Iterator[CanonicalName]:
    limits.check(len(identifiers), limits.DATASETS, "symlinks of a dataset")
    for identifier in identifiers:
        if get_str(identifier, "name") and (
            name := namer.dataset(get_str(identifier, "namespace"), get_str(identifier, "name"))
        ):
            yield name


def _lineage(
    facets: Json, name: CanonicalName, previous: Json, columns: tuple[Column, ...], namer: Namer
) -> ParsedLineage | None:
    column_facet, explicit = get_facet(facets, "columnLineage"), get_facet(facets, "lineage")
    if explicit is not None:
        return parse_lineage(name, explicit_references(explicit, (), column_facet or EMPTY), namer, explicit=True)
    references: list[Reference] = column_references(column_facet or EMPTY)
    if previous and not references:  # a renamed table keeps all its columns
        references = [("", previous), *((column.name, previous | {"field": column.name}) for column in columns)]
        return parse_lineage(name, references, namer, explicit=True)
    return parse_lineage(name, references, namer, explicit=False) if references or column_facet is EMPTY else None


def _schema(columns: tuple[Column, ...], facets: Json, name: CanonicalName) -> Schema:
    in_path = tuple(part.partition("=")[0] for part in name.partition.split("/") if "=" in part) if columns else ()
    if not (facet := get_facet(facets, CONSTRAINTS_FACET)):
        return Schema(columns, partition_columns=in_path)
    not_null, defaults = set(read.get_strs(facet, "notNull")), read.get_strs(facet, "defaults")
    columns = tuple(structs.replace(column, nullable=column.name not in not_null) for column in columns)
    rules = (
        Constraint(read.get_text(rule, "kind"), read.get_text(rule, "name"), read.get_strs(rule, "columns"))
        for rule in get_dicts(facet, "rules")
    )
    return Schema(columns, partition_columns=in_path, rules=tuple(sorted(rules)), defaults=defaults)


def _columns(facet: Json, dataset: CanonicalName) -> tuple[Column, ...]:
    found: dict[tuple[str, ...], Column] = {}

    def walk(parent: Json, path: tuple[str, ...]) -> None:
        limits.check(len(path), limits.COLUMN_DEPTH, "levels of nested columns")
        given = [get_str(field, "name") for field in get_dicts(parent, "fields")]
        names = [column_name(name, dataset) for name in given]
        if not dataset.folded and len(set(names)) < len(set(given)):
            names = list(map(limits.checked_name, given))  # the table has columns that differ only in case
        for field, name in zip(get_dicts(parent, "fields"), names, strict=True):
            if name:
                here = (*path, "element" if path and name.lower() == "_element" else name)
                kind, nested = limits.checked_name(get_str(field, "type")), field.get("fields")
                if here not in found or (kind and not found[here].type):
                    # With its children listed, `struct<a:int>` would report each of their changes a second time.
                    number = read.get_count(field, COLUMN_ID) if COLUMN_ID in field else None
                    found[here] = Column(here, kind.partition("<")[0] if nested else kind, mapping_id=number)
                limits.check(len(found), limits.COLUMNS, "columns in a schema")
                if nested:
                    walk(field, here)

    walk(facet, ())
    return tuple(found.values())
