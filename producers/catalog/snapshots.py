"""The last reading of a catalogue, as it is stored."""

from __future__ import annotations

from pathlib import Path

import msgspec

from wakeline.producers.catalog.tables import CatalogTables
from wakeline.producers.state_files import StateFile

FORMAT = 2  # format 1 lacks the fields that tables and columns have at their ends


class CatalogSnapshot(msgspec.Struct, frozen=True):
    read_at: int = 0
    tables: CatalogTables = {}


def snapshot_file(path: Path) -> StateFile[CatalogSnapshot]:
    return StateFile(path, CatalogSnapshot, FORMAT, "a table that was dropped since it was written will be missed")
