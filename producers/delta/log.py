"""Lists and reads the commit files and checkpoints in a table's `_delta_log`."""

from __future__ import annotations

import hashlib
import json
import re
import tempfile
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

import msgspec

from wakeline.producers.delta.actions import Actions, fold
from wakeline.producers.delta.definition import TableDefinition, get_long
from wakeline.producers.delta.storage import Folder, one_line
from wakeline.schemas.errors import UsageError

if TYPE_CHECKING:
    from obstore import ObjectMeta

# The leading zeros keep a version within 64 bits.
_COMMIT = re.compile(r"00[0-9]{18}\.json")
_CHECKPOINT = re.compile(
    r"00[0-9]{18}\.checkpoint\.(?:parquet|[0-9]{10}\.(?P<parts>[0-9]{10})\.parquet|[0-9a-f-]{36}\.(?:json|parquet))"
)
_FINGERPRINT_BYTES = 65_536


class DamagedLogError(UsageError):
    """A commit file or checkpoint can't be parsed."""


class CommitFile(msgspec.Struct, frozen=True):
    """One commit file."""

    version: int
    actions: Actions
    modified_at: int
    fingerprint: str
    etag: str | None


@dataclass
class Listing:
    versions: array[int] = field(default_factory=lambda: array("q"))
    checkpoints: dict[int, list[list[str]]] = field(default_factory=dict)
    """By version, the file names of each complete checkpoint."""
    first_etag: str | None = None
    """The ETag of the commit at which the listing starts."""
    first_recent: int | None = None
    """The lowest version whose file was written at `since` or later."""

    def at_or_after(self, version: int) -> int | None:
        index = bisect_left(self.versions, version)
        return self.versions[index] if index < len(self.versions) else None


class Log:
    """One table's log. Every method may block, and raises UnreachableError or DamagedLogError."""

    def __init__(self, table: Folder) -> None:
        self.table = table
        self._folder = table / "_delta_log"

    def exists(self) -> bool:
        return any(_COMMIT.fullmatch(name) or _CHECKPOINT.fullmatch(name) for name, _ in self._files())

    def listing(self, first: int = 0, since: int = 0) -> Listing:
        """List the commits and checkpoints from version `first` on. This takes one request for each thousand files."""
        found = Listing()
        parts: dict[tuple[int, str], list[str]] = defaultdict(list)
        for name, meta in self._files(first):
            if _COMMIT.fullmatch(name):
                found.versions.append(version := int(name[:20]))
                if version == first:
                    found.first_etag = meta["e_tag"]
                if _modified_at(meta) >= since and (found.first_recent is None or version < found.first_recent):
                    found.first_recent = version
            elif checkpoint := _CHECKPOINT.fullmatch(name):
                parts[int(name[:20]), checkpoint["parts"] or name].append(name)
        found.versions = array("q", sorted(found.versions))
        for (version, count), names in sorted(parts.items()):
            if len(names) == (int(count) if count.isdigit() else 1):
                found.checkpoints.setdefault(version, []).append(sorted(names))
        return found

    def _files(self, first: int = 0) -> Iterator[tuple[str, ObjectMeta]]:
        """Those named after a version. They sort before `_sidecars/` and `_staged_commits/`, which may be large."""
        return self._folder.files(after=f"{first:020}" if first else "", before="1")

    def checkpoint_hint(self) -> int:
        """The version that `_last_checkpoint` names, or 0. It may be out of date."""
        opened = self._folder.open("_last_checkpoint")
        try:
            return max(0, get_long(json.loads(b"".join(opened[1]))["version"]) or 0) if opened else 0
        except (ValueError, TypeError, KeyError, RecursionError):
            return 0

    def entry(self, version: int) -> CommitFile | None:
        """Read one commit file, or return None if there is no such version."""
        name = f"{version:020}.json"
        if not (opened := self._folder.open(name)):
            return None
        meta, chunks = opened
        head = next(chunks, b"")
        try:
            actions = fold(chain([head], chunks))
        except ValueError as error:
            raise DamagedLogError(f"{self._folder}/{name} is not a Delta commit: {error}") from None
        return CommitFile(version, actions, _modified_at(meta), _fingerprint(meta, head), meta["e_tag"])

    def fingerprint(self, version: int) -> str | None:
        """Hash the start of a commit file, to distinguish it from the same version of a re-created table."""
        opened = self._folder.open(f"{version:020}.json")
        return _fingerprint(opened[0], next(opened[1], b"")) if opened else None

    def definition(self, checkpoints: list[list[str]]) -> TableDefinition | None:
        """Read the definition from a version's first readable checkpoint. Returns None if all have been deleted."""
        damage = None
        for names in checkpoints:
            try:
                if definition := self._definition(names):
                    return definition
            except ValueError as error:
                damage = DamagedLogError(f"{self._folder}/{names[0]} is not a Delta checkpoint: {one_line(error)}")
        if damage:
            raise damage
        return None

    def _definition(self, names: list[str]) -> TableDefinition | None:
        definition = TableDefinition()
        for name in names:
            if not (opened := self._folder.open(name)):
                return None
            definition = definition.after(fold(opened[1]) if name.endswith(".json") else _fold_parquet(opened[1]))
            if definition.is_complete:
                break
        return definition


def _modified_at(meta: ObjectMeta) -> int:
    return round(meta["last_modified"].timestamp() * 1000) * 1000


def _fingerprint(meta: ObjectMeta, head: bytes) -> str:
    return f"{meta['size']}:{hashlib.sha256(head[:_FINGERPRINT_BYTES]).hexdigest()[:32]}"


def _fold_parquet(chunks: Iterable[bytes]) -> Actions:
    found: dict[str, Any] = {}
    with tempfile.TemporaryFile() as file:  # Parquet is read by seeking, and a checkpoint can outgrow memory
        file.writelines(chunks)
        file.seek(max(0, file.tell() - 4))
        if file.read() != b"PAR1":  # arro3 would print a panic
            raise ValueError("it is cut short, or is not Parquet")
        file.seek(0)
        try:
            for key, row in _parquet_actions(file):
                found[key] = row | {"configuration": dict(row.get("configuration") or ())}
                if len(found) == 2:
                    break
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # arro3 raises bare Exceptions, and a Rust panic is not even one of those
            raise ValueError(str(error)) from None
    return Actions(metadata=found.get("metaData"), protocol=found.get("protocol"))


def _parquet_actions(file: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    from arro3.io import read_parquet

    for batch in read_parquet(file):
        for key in {"metaData", "protocol"}.intersection(batch.column_names):
            if batch[key].null_count < batch.num_rows:
                # Old writers give every row a struct, with nothing in it.
                yield from ((key, row) for row in batch[key].to_pylist() if row and any(row.values()))
