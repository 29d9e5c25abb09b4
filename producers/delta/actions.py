"""Summarises a commit file of any size: its file counts, and its commitInfo, metaData and protocol. No I/O."""

from __future__ import annotations

import heapq
import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

MEASURED_FILES = 8
"""Statistics are read for this many of a commit's files. Parsing them all would take ten times as long as the rest."""


class _File(msgspec.Struct, rename="camel", gc=False):
    size: int | None = None
    data_change: bool | None = None


_NULL = msgspec.Raw(b"null")


class AddedFile(_File, gc=False):
    """Most files are only counted, so these fields are left unparsed."""

    stats: msgspec.Raw = _NULL
    partition_values: msgspec.Raw = _NULL
    deletion_vector: msgspec.Raw = _NULL


class _Line(msgspec.Struct, rename="camel", gc=False):
    add: AddedFile | None = None
    remove: _File | None = None
    meta_data: dict[str, Any] | None = None
    protocol: dict[str, Any] | None = None
    commit_info: Any = None  # the protocol allows any JSON


class Actions(msgspec.Struct):
    info: dict[str, Any] = {}
    metadata: dict[str, Any] | None = None
    protocol: dict[str, Any] | None = None
    data_changed: bool = False
    files_added: int = 0
    files_removed: int = 0
    bytes_added: int = 0
    bytes_removed: int = 0
    new_files: int = 0  # those that bring rows, and don't only move them or mark some as deleted
    largest_files: list[AddedFile] = []  # of those


_LINES = msgspec.json.Decoder(_Line)


def fold(chunks: Iterable[bytes]) -> Actions:
    """Raises ValueError if the bytes are not Delta actions."""
    total = Actions()
    for block in _whole_lines(chunks):
        files = []
        for line in _decode(block):
            if line.add is not None:
                total.files_added += 1
                total.bytes_added += line.add.size or 0
                total.data_changed |= bool(line.add.data_change)
                if line.add.data_change and line.add.deletion_vector == _NULL:
                    files.append(line.add)
            if line.remove is not None:
                total.files_removed += 1
                total.bytes_removed += line.remove.size or 0
                total.data_changed |= bool(line.remove.data_change)
            if line.meta_data is not None:
                total.metadata = line.meta_data
            if line.protocol is not None:
                total.protocol = line.protocol
            if isinstance(line.commit_info, dict):
                total.info = line.commit_info
        total.new_files += len(files)
        total.largest_files = heapq.nlargest(MEASURED_FILES, total.largest_files + files, lambda file: file.size or 0)
    return total


def strict_json(text: bytes | str) -> bytes:
    """Remove from JSON what Python and Java write but strict readers refuse: NaN, and half a surrogate pair."""
    value = json.loads(text, parse_constant=lambda _: None)
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = b""
    for chunk in chunks:
        if cut := pending.rfind(b"\n") + 1:
            yield pending[:cut]
        pending = pending[cut:] + chunk
    yield pending


def _decode(block: bytes) -> list[_Line]:
    try:
        return _LINES.decode_lines(block)
    except (msgspec.DecodeError, ValueError, RecursionError):
        pass
    try:
        return [_LINES.decode(strict_json(line)) for line in block.split(b"\n") if line.strip()]
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
