"""Keeps each dataset's drift state in changelog rows that a former owner of the partition can't overwrite.

A worker that froze may wake after its partitions have moved, and finish its batch. Its commit is refused, but not its
writes. So each assignment writes under keys of its own, and then deletes the rows that it took over. Where a
dataset has several rows, the one that has read furthest counts.
"""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Mapping

from wakeline.schemas.observations import DRIFT_STATE, DriftState

_SEPARATOR = b"@"  # the first release's keys are the dataset's id alone


class DriftRows:
    """A view of the recovered table, for one assignment. The caller applies what `replacing` gives to the table."""

    def __init__(self, table: Mapping[bytes, bytes]) -> None:
        self._table = table
        self._suffix = _SEPARATOR + secrets.token_hex(6).encode()
        self._keys: dict[bytes, list[bytes]] = defaultdict(list)
        for key in table:
            self._keys[key.partition(_SEPARATOR)[0]].append(key)

    def state(self, dataset: bytes) -> DriftState:
        """Raises NewerFormatError."""
        states = (DRIFT_STATE.decode(self._table[key]) for key in self._keys.get(dataset, ()) if key in self._table)
        return max(states, key=lambda state: state.read_to, default=DriftState())

    def replacing(self, dataset: bytes, value: bytes | None) -> dict[bytes, bytes | None]:
        """The rows to write, in order, to store a new state. None deletes."""
        own = dataset + self._suffix
        earlier, self._keys[dataset] = self._keys[dataset], [own]
        return {own: value} | {key: None for key in earlier if key != own}
