"""Builds a table's definition from its `metaData` and `protocol` actions. No I/O."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from wakeline.producers.delta.actions import Actions, strict_json
from wakeline.schemas.columns import Column
from wakeline.schemas.commits import TableState

_CONSTRAINT = "delta.constraints."
_TEXT_TYPE = re.compile(r"(?:^|(?<=[<,:]))(?:string|(?:var)?char\(\d{1,10}\))(?=[,>]|$)")


class TableProtocol(msgspec.Struct, frozen=True):
    reader: int | None
    writer: int | None
    features: tuple[str, ...]


class TableDefinition(msgspec.Struct, frozen=True):
    """What carries over from one commit to the next. A field is None until a file of the log has set it."""

    state: TableState | None = None
    protocol: TableProtocol | None = None
    in_commit_timestamps: bool = False
    stored_names: dict[str, str] = {}  # with column mapping: each column's name, by its path in the files

    @property
    def is_complete(self) -> bool:
        return self.state is not None and self.protocol is not None

    def after(self, actions: Actions) -> TableDefinition:
        new = self
        if (protocol := actions.protocol) is not None:
            features = {*_texts(protocol.get("readerFeatures")), *_texts(protocol.get("writerFeatures"))}
            versions = get_long(protocol.get("minReaderVersion")), get_long(protocol.get("minWriterVersion"))
            new = replace(new, protocol=TableProtocol(*versions, tuple(sorted(features))))
        if (metadata := actions.metadata) is not None:
            properties = get_dict(metadata.get("configuration"))
            state = TableState(
                table_id=str(metadata.get("id") or ""),
                columns=columns_of(metadata.get("schemaString")),
                partition_columns=_texts(metadata.get("partitionColumns")),
                constraints={
                    key.removeprefix(_CONSTRAINT): str(value)
                    for key, value in sorted(properties.items())
                    if key.startswith(_CONSTRAINT)
                },
            )
            timed = str(properties.get("delta.enableInCommitTimestamps")).lower() == "true"
            names = dict(_stored_names(json.loads(strict_json(metadata["schemaString"])))) if state.columns else {}
            new = replace(new, state=state, in_commit_timestamps=timed, stored_names=names)
        return new


def get_long(value: object) -> int | None:
    """Return the value as a number that fits Avro's long, or None. Spark writes its numbers as strings."""
    if isinstance(value, str) and len(value) < 20 and value.isascii() and value.isdigit():
        value = int(value)
    return value if type(value) is int and -(2**63) <= value < 2**63 else None


def get_dict(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list) else ()


def columns_of(text: Any) -> tuple[Column, ...] | None:
    """The columns in a `schemaString`. None where there is no usable schema, as at version 0 of a Delta Live Table."""
    try:
        return tuple(_fields((), json.loads(strict_json(text))))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def _fields(parent: tuple[str, ...], struct: Any) -> Iterator[Column]:
    for field in struct["fields"]:
        metadata = get_dict(field.get("metadata"))
        mapping_id = get_long(metadata.get("delta.columnMapping.id"))
        columns = list(_column((*parent, str(field["name"])), field["type"], field.get("nullable"), mapping_id))
        yield from _with_lengths(columns, str(metadata.get("__CHAR_VARCHAR_TYPE_STRING", "")))


def _stored_names(struct: Any, stored: str = "", shown: str = "") -> Iterator[tuple[str, str]]:
    for field in struct["fields"]:
        if physical := get_dict(field.get("metadata")).get("delta.columnMapping.physicalName"):
            yield f"{stored}{physical}", f"{shown}{field['name']}"
            if get_dict(field["type"]).get("type") == "struct":
                yield from _stored_names(field["type"], f"{stored}{physical}.", f"{shown}{field['name']}.")


def _with_lengths(columns: list[Column], declared: str) -> list[Column]:
    """Spark stores CHAR(n) and VARCHAR(n) as `string`, and the field's type as it was declared in its metadata."""
    kinds = _TEXT_TYPE.findall(declared.lower().replace(" ", ""))
    if len(kinds) != sum(column.type == "string" for column in columns):
        return columns
    return [replace(column, type=kinds.pop(0)) if column.type == "string" else column for column in columns]


def _column(path: tuple[str, ...], kind: Any, nullable: object, mapping_id: int | None = None) -> Iterator[Column]:
    name = kind if isinstance(kind, str) else str(kind["type"])
    yield Column(path, name, nullable if isinstance(nullable, bool) else None, mapping_id)
    if name == "struct":
        yield from _fields(path, kind)
    elif name == "array":
        yield from _column((*path, "element"), kind["elementType"], kind.get("containsNull"))
    elif name == "map":
        yield from _column((*path, "key"), kind["keyType"], False)
        yield from _column((*path, "value"), kind["valueType"], kind.get("valueContainsNull"))
