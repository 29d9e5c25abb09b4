"""A change to a schema, and the severities that a change can have."""

from __future__ import annotations

from typing import Literal

import msgspec

from wakeline.schemas.columns import Constraint

Severity = Literal["info", "warning", "breaking"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "breaking")


class Change(msgspec.Struct, frozen=True):
    """One change to a dataset. `worst` is its severity if something downstream uses the column."""

    kind: str
    worst: Severity
    column: str | None = None
    before: str | None = None
    after: str | None = None
    to: str | None = None
    optional: bool | None = True  # whether writers may still leave the column out; None if that is not known
    rule: Constraint | None = None  # the database's constraint that is added or removed

    def identity(self) -> dict[str, object]:
        """What an alert's id is made from. It must stay as it is, or an upgrade would repeat alerts under new ids."""
        return {name: getattr(self, name) for name in self.__struct_fields__[:6]}
