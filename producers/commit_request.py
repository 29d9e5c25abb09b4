"""The request for a table's Delta commits that the listener leaves in the spool when a task ends."""

from __future__ import annotations

import msgspec


class CommitRequest(msgspec.Struct, frozen=True):
    """Asks for the commits made at `location` in a span of time, and attributes them to a run.

    Times are microseconds since the epoch.
    """

    location: str
    run_id: str
    start_us: int
    end_us: int
    is_delta: bool  # whether the DAG marks it as Delta; otherwise it may be any folder
    omit_personal_data: bool = False
    versions: tuple[int, ...] = ()  # those that the run is known to have written, so that no other is taken for its own

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> CommitRequest:
        return msgspec.json.decode(data, type=cls)
