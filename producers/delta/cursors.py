"""Stores how far the watcher has read in each table, as one small file for each."""

from __future__ import annotations

import logging
from pathlib import Path

import msgspec

from wakeline.producers.delta.reader import Cursor
from wakeline.producers.delta.storage import Folder
from wakeline.producers.state_files import file_name
from wakeline.schemas.errors import UsageError

log = logging.getLogger(__name__)
FORMAT = 1


class _CursorFile(msgspec.Struct):
    version: int
    location: str = ""
    cursor: msgspec.Raw = msgspec.Raw(b"null")


class Cursors:
    """A lost cursor only makes the watcher publish a table again, so the files are never synced to disk."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def load(self, table: Folder) -> Cursor | None:
        """Return None if the cursor is missing or damaged. Raises UsageError if a newer wakeline wrote it."""
        file = self._file(table)
        try:
            stored = msgspec.json.decode(file.read_bytes(), type=_CursorFile)
            if stored.version > FORMAT:
                raise UsageError(f"{file} has format {stored.version}, and this wakeline reads {FORMAT}: upgrade it")
            return msgspec.json.decode(stored.cursor, type=Cursor)
        except FileNotFoundError:
            return None
        except (msgspec.DecodeError, ValueError) as error:
            log.warning("%s is damaged, so %s is read from its start: %s", file, table, error)
            return None

    def save(self, table: Folder, cursor: Cursor | None) -> None:
        file = self._file(table)
        if cursor is None:
            file.unlink(missing_ok=True)
            return
        stored = _CursorFile(FORMAT, str(table), msgspec.Raw(msgspec.json.encode(cursor)))
        file.with_suffix(".new").write_bytes(msgspec.json.encode(stored))
        file.with_suffix(".new").replace(file)

    def _file(self, table: Folder) -> Path:
        return self._folder / f"{file_name(str(table), table.dataset)}.json"  # under a new name, it is published afresh
