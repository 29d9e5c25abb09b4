"""Reduces the statistics of a commit's files to counts, magnitudes and hashes, since they hold rows' values. No I/O."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from math import floor, inf, log10
from typing import Any

import msgspec

from wakeline.producers.delta.actions import Actions, strict_json
from wakeline.producers.delta.definition import TableDefinition
from wakeline.schemas.commits import MAGNITUDES_IN_TEN, FileStatistics
from wakeline.schemas.times import HOUR, parse_time

_MOST_COLUMNS = 200
_NUMBERS = ("byte", "short", "integer", "long", "float", "double", "decimal")
_FEW_ROWS = 10
_LONGEST_LOAD = 6 * HOUR


class _Stats(msgspec.Struct, rename="camel", gc=False):
    num_records: int
    min_values: dict[str, Any] | None = None
    max_values: dict[str, Any] | None = None
    null_count: dict[str, Any] | None = None


_TEXT, _STATS = msgspec.json.Decoder(str), msgspec.json.Decoder(_Stats)
_encode = msgspec.json.Encoder(order="deterministic").encode


class StatisticsReader:
    """For the commits under one definition of a table."""

    def __init__(self, definition: TableDefinition) -> None:
        self.definition = definition
        columns = (definition.state and definition.state.columns) or ()
        stored = {shown: name for name, shown in definition.stored_names.items()}
        leaves = [column for column in columns if column.type != "struct"][:_MOST_COLUMNS]
        named = [(stored.get(column.name, column.name), column) for column in leaves]
        self._all = [(key, column.name) for key, column in named]
        self._numbers = [(key, column.name) for key, column in named if column.type.startswith(_NUMBERS)]
        self._times = [key for key, column in named if column.type.startswith("timestamp")]
        self._is_nested = len(leaves) < len(columns)

    def read(self, actions: Actions, committed_at: int) -> FileStatistics | None:
        """None unless each of the largest files has statistics that can be read."""
        try:
            return self._read(actions, committed_at) if actions.largest_files and self._all else None
        except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError):
            return None

    def _read(self, actions: Actions, committed_at: int) -> FileStatistics | None:
        files = [stats for file in actions.largest_files if (stats := _parsed(file.stats)).num_records > 0]
        if not 0 < (rows := sum(file.num_records for file in files)) < 2**63:
            return None
        counts = self._joined([file.null_count or {} for file in files], sum, len(files))
        lows = self._joined([file.min_values or {} for file in files], min)
        highs = self._joined([file.max_values or {} for file in files], max)
        nulls = {name: count for key, name in self._all if type(count := counts.get(key)) is int and 0 <= count <= rows}
        minimums, maximums = self._magnitudes(lows), self._magnitudes(highs)
        for key in self._times if rows >= _FEW_ROWS else ():
            if _is_time_of_load(lows.get(key), highs.get(key), committed_at):  # it differs when a load is repeated
                del lows[key], highs[key]
        partitions = sorted({_encode(msgspec.json.decode(file.partition_values)) for file in actions.largest_files})
        ranges = _hash(_encode([lows, highs]), *partitions)
        is_sample = actions.new_files > len(actions.largest_files)
        fingerprint = _hash(ranges.encode(), _encode([rows, nulls, actions.new_files * is_sample]))
        return FileStatistics(rows, nulls, minimums, maximums, fingerprint, ranges, is_sample)

    def _joined(
        self, files: Sequence[dict[str, Any]], join: Callable[[list[Any]], Any], least: int = 1
    ) -> dict[str, Any]:
        """One value for each column that at least so many files have one for."""
        files = [dict(_flat(file)) for file in files] if self._is_nested else files
        if len(files) == 1:
            return files[0]
        found = {key: [value for file in files if (value := file.get(key)) is not None] for key, _ in self._all}
        joined = {}
        for key, values in found.items():
            with suppress(TypeError):  # Spark writes infinity as text
                if len(values) >= least:
                    joined[key] = join(values)
        return joined

    def _magnitudes(self, values: Mapping[str, Any]) -> dict[str, int]:
        return {
            name: floor(MAGNITUDES_IN_TEN * log10(size) + 1e-9)
            for key, name in self._numbers
            if (value := values.get(key)) and 0 < (size := abs(float(value))) < inf
        }


def _parsed(raw: msgspec.Raw) -> _Stats:
    text = _TEXT.decode(raw)
    try:
        return _STATS.decode(text)
    except msgspec.DecodeError:
        return _STATS.decode(strict_json(text))


def _flat(values: Mapping[str, Any], parent: str = "") -> Iterable[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{parent}{key}.")
        else:
            yield parent + key, value


def _is_time_of_load(low: object, high: object, committed_at: int) -> bool:
    """Whether every row has the same moment, shortly before the commit, as in a column `loaded_at`."""
    with suppress(ValueError):
        if isinstance(low, str) and isinstance(high, str):
            first, last = parse_time(low), parse_time(high)
            return last - first <= 1000 and first % HOUR != 0 and abs(committed_at - first) < _LONGEST_LOAD
    return False


def _hash(*parts: bytes) -> str:
    return hashlib.blake2b(b"\n".join(parts), digest_size=8).hexdigest()
