"""Stores the last reading of a catalogue, so that a change made while nothing was watching is found afterwards."""

from __future__ import annotations

import logging
import os
from pathlib import Path

import msgspec

from wakeline.common.errors import UsageError
from wakeline.producers.catalog.tables import CatalogTables

log = logging.getLogger(__name__)
FORMAT = 2  # format 1 lacks the fields that tables and columns have at their ends


class CatalogSnapshot(msgspec.Struct, frozen=True):
    read_at: int = 0
    tables: CatalogTables = {}


def load_snapshot(file: Path) -> CatalogSnapshot:
    """An empty snapshot if the file is missing or damaged. Raises UsageError."""
    try:
        stored = file.read_bytes()
        if stored and stored[0] > FORMAT:
            raise UsageError(f"{file} has format {stored[0]}, and this wakeline reads {FORMAT}: upgrade it")
        return msgspec.msgpack.decode(stored[1:], type=CatalogSnapshot)
    except FileNotFoundError:
        return CatalogSnapshot()
    except OSError as error:
        raise UsageError(f"{file} can't be read: {error.strerror}") from None
    except (msgspec.DecodeError, ValueError) as error:
        log.warning("%s is damaged, so a table that was dropped since it was written will be missed: %s", file, error)
        return CatalogSnapshot()


def save_snapshot(file: Path, snapshot: CatalogSnapshot) -> None:
    """Write a version byte, and then MessagePack. Raises UsageError."""
    partial = file.with_suffix(f".{os.getpid()}")  # a scan may run beside the watcher
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial.write_bytes(bytes([FORMAT]) + msgspec.msgpack.encode(snapshot))
        partial.replace(file)
    except OSError as error:
        raise UsageError(f"{file} can't be written: {error.strerror}") from None
