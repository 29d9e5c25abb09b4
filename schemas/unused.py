"""What `unused` answers, in the shape of its JSON."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from wakeline.schemas.alerts import Unseen


class UnusedTable(Struct, frozen=True):
    namespace: str
    name: str
    owners: tuple[str, ...]  # its own, or else its writers'


class UnusedColumn(Struct, frozen=True):
    namespace: str
    name: str
    column: str
    owners: tuple[str, ...]


class Unused(Struct, frozen=True):
    since: datetime  # how far back it could see
    unseen: Unseen
    datasets: tuple[UnusedTable, ...]
    columns: tuple[UnusedColumn, ...]  # of the other tables
    limits: tuple[str, ...]  # sentences that say which readers can't be seen
