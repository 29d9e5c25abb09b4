"""Reads what `check` is given: a schema in a file or a Delta table, a migration, or a dbt manifest."""

from __future__ import annotations

import csv
import io
import json
import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from wakeline.common.text import decode_text
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.schemas.columns import Column
from wakeline.schemas.dbt_manifest import DbtManifest, parse_manifest
from wakeline.schemas.errors import UsageError

_NAME_HEADINGS = ("name", "column", "column_name", "col_name", "field")
_TYPE_HEADINGS = ("type", "data_type")
_CHILDREN = {"elementType": "element", "keyType": "key", "valueType": "value"}


def read_text(file: Path) -> str:
    """Read a file, or standard input for `-`. Raises UsageError."""
    try:
        return decode_text(sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes())
    except OSError as error:
        raise UsageError(f"{file} can't be read: {error.strerror}") from None
    except UnicodeError as error:
        raise UsageError(f"{file} must be saved as UTF-8: {error}") from None


def read_manifest(file: Path) -> DbtManifest:
    """Raises UsageError."""
    return parse_manifest(read_text(file), str(file))


def with_seed_columns(manifest: DbtManifest, project: Path) -> DbtManifest:
    """Add the header of each seed whose file is in the project's folder, since the manifest doesn't have it."""
    seeds = {}
    for key, node in manifest.nodes.items():
        if node.resource_type == "seed" and (file := project / node.original_file_path).is_file():
            rows = csv.reader(io.StringIO(read_text(file)), delimiter=(node.config.delimiter or ",")[0])
            seeds[key] = replace(node, seed_columns=tuple(next(rows, ())))
    return replace(manifest, nodes=manifest.nodes | seeds)


def read_schema_file(file: Path) -> list[Column]:
    """Read a schema in JSON or CSV. Raises UsageError."""
    text = read_text(file).strip()
    try:
        return parse_schema(json.loads(text)) if text[:1] in ("{", "[") else _from_csv(text)
    except (ValueError, RecursionError, csv.Error) as error:
        raise UsageError(f"{file} is not a schema: {error}") from None


def parse_schema(document: Any) -> list[Column]:
    """A schema facet, a Spark or Delta struct, a list of fields, or `{column: type}`. Raises ValueError."""
    if isinstance(document, dict) and all(isinstance(document.get(key), dict) for key in ("metadata", "nodes")):
        raise ValueError("it is from dbt, so use `wakeline check --dbt` with the project's manifest.json")
    if isinstance(document, dict) and isinstance(document.get("schema"), dict):
        document = document["schema"]
    if isinstance(document, dict) and not isinstance(document.get("fields"), list):
        document = [{"name": name, "type": kind} for name, kind in document.items()]
    columns = list(_fields(document["fields"] if isinstance(document, dict) else document, ()))
    if not columns:
        raise ValueError("it has no columns")
    return columns


def read_delta_schema(location: str, settings: DeltaSettings) -> list[Column]:
    """Read the latest schema of a Delta table. Blocks, and raises UsageError or UnreachableError."""
    from wakeline.producers.delta.log import Log
    from wakeline.producers.delta.reader import Reader
    from wakeline.producers.delta.storage import Folder

    for commit in deque(Reader(Log(Folder.at(location, settings))), maxlen=1):
        if commit.state and commit.state.columns:
            return list(commit.state.columns)
    raise UsageError(f"there is no Delta commit with a schema at {location}")


def _fields(fields: Any, parent: tuple[str, ...]) -> Iterator[Column]:
    if not isinstance(fields, list) or not all(isinstance(f, dict) and isinstance(f.get("name"), str) for f in fields):
        raise ValueError("each field must be an object with a name")
    for field in fields:
        path = (*parent, "element" if parent and field["name"] == "_element" else field["name"])
        nullable = field.get("nullable")
        yield from _typed(path, field.get("type"), nullable if isinstance(nullable, bool) else None)
        yield from _fields(field.get("fields") or [], path)


def _typed(path: tuple[str, ...], kind: Any, nullable: bool | None = None) -> Iterator[Column]:
    if not isinstance(kind, dict):
        if not isinstance(kind, str | None):
            raise ValueError(f"the type of {'.'.join(path)} must be text")
        yield Column(path, (kind or "").strip(), nullable)
        return
    yield Column(path, str(kind.get("type") or ""), nullable)
    yield from _fields(kind.get("fields") or [], path)
    for key, child in _CHILDREN.items():
        if key in kind:
            yield from _typed((*path, child), kind[key])


def _from_csv(text: str) -> list[Column]:
    """A table with a heading for names, and one for types. Lines above the heading are skipped."""
    lines = text.splitlines()
    for number, line in enumerate(lines):
        for delimiter in ",;\t|":
            headings = [
                re.sub(r"\s+", "_", cell.strip().lower()) for cell in next(csv.reader([line], delimiter=delimiter))
            ]
            names, types = (
                [at for at, h in enumerate(headings) if h in known] for known in (_NAME_HEADINGS, _TYPE_HEADINGS)
            )
            if names and types:
                rows = csv.reader(lines[number + 1 :], delimiter=delimiter, skipinitialspace=True)
                cells = [_cells(row, len(headings), types[0], delimiter) for row in rows if "".join(row).strip()]
                return parse_schema([{"name": row[names[0]], "type": row[types[0]]} for row in cells])
    raise ValueError("it must be JSON, or CSV with the headings name and type")


def _cells(row: list[str], width: int, type_at: int, delimiter: str) -> list[str]:
    if len(row) > type_at + 1 and row[type_at].count("(") > row[type_at].count(")"):  # decimal(10,2), left unquoted
        row = [*row[:type_at], delimiter.join(row[type_at : type_at + 2]), *row[type_at + 2 :]]
    return [cell.strip() for cell in row] + [""] * (width - len(row))
