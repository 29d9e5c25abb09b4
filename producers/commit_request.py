"""What the listener asks of the relay when a task ends, as it lies in the spool."""

from __future__ import annotations

import msgspec


class CommitRequest(msgspec.Struct, frozen=True):
    """Publish the commits made at `location` in this span, as this run's. Times are microseconds since the epoch."""

    location: str
    run_id: str
    start_us: int
    end_us: int
    is_delta: bool  # the DAG says so; otherwise it may be any folder
    omit_personal_data: bool = False

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, data: bytes) -> CommitRequest:
        return msgspec.json.decode(data, type=cls)
