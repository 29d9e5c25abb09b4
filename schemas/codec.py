"""Encodes records as Avro single objects: the bytes C3 01, the writer schema's fingerprint, then the data."""

from __future__ import annotations

import io
import json
import zlib
from functools import cache
from importlib.resources import files
from typing import Any, Generic, TypeVar

import fastavro
import msgspec
from fastavro.schema import fingerprint, to_parsing_canonical_form

from wakeline.schemas.errors import UsageError

T = TypeVar("T", bound=msgspec.Struct)
MARKER = b"\xc3\x01"
_LARGE = 500_000
_ZLIB_HEADER = b"x"  # in MessagePack this would be a number, and no record


class MalformedRecordError(ValueError):
    """The bytes are not a record of this kind."""


class NewerFormatError(UsageError):
    """The data was written by a newer wakeline. Skipping it would lose it, so a consumer must stop."""


def deflated(packed: bytes) -> bytes:
    """MessagePack, compressed if it is large. One event within the limits may have facts of several megabytes."""
    return zlib.compress(packed, 1) if len(packed) > _LARGE else packed


def inflated(data: bytes) -> bytes:
    """Raises MalformedRecordError."""
    try:
        return zlib.decompress(data) if data.startswith(_ZLIB_HEADER) else data
    except zlib.error as error:
        raise MalformedRecordError(f"a damaged record: {error}") from None


@cache
def versions(name: str) -> list[dict[str, Any]]:
    """Every released schema of a record, from `avro/<name>.v<N>.avsc`, oldest first."""
    folder = files(__package__) / "avro"
    found: list[dict[str, Any]] = []
    while (file := folder / f"{name}.v{len(found) + 1}.avsc").is_file():
        found.append(json.loads(file.read_text("utf-8")))
    return found


@cache
def _by_header(name: str) -> dict[bytes, Any]:
    parsed = [fastavro.parse_schema(schema, {}) for schema in versions(name)]
    return {MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(p), "CRC-64-AVRO")): p for p in parsed}


class Codec(Generic[T]):
    """Writes a record with its newest schema, and reads it from any released one."""

    def __init__(self, name: str, record: type[T]) -> None:
        self.name = name
        self.record = record

    def encode(self, record: T) -> bytes:
        header, schema = next(reversed(_by_header(self.name).items()))
        out = io.BytesIO()
        out.write(header)
        fastavro.schemaless_writer(
            out, schema, msgspec.to_builtins(record, builtin_types=(bytes,)), disable_tuple_notation=True
        )
        return out.getvalue()

    def wrote(self, data: bytes) -> bool:
        """Whether the data has the header of one of this record's schemas."""
        return data[:10] in _by_header(self.name)

    def decode(self, data: bytes) -> T:
        """Raises MalformedRecordError or NewerFormatError."""
        if len(data) < 10 or not data.startswith(MARKER):
            raise MalformedRecordError(f"not a {self.name} record in Avro's single-object encoding")
        schemas = _by_header(self.name)
        writer, newest = schemas.get(data[:10]), next(reversed(schemas.values()))
        if writer is None:
            raise NewerFormatError(f"a {self.name} record has the unknown schema {data[2:10].hex()}: upgrade wakeline")
        try:
            fields = fastavro.schemaless_reader(io.BytesIO(data[10:]), writer, None if writer is newest else newest)
            return msgspec.convert(fields, self.record)
        except (EOFError, IndexError, OverflowError, MemoryError, ValueError, msgspec.ValidationError) as error:
            raise MalformedRecordError(f"a damaged {self.name} record: {error!r}") from None
