"""A dataset's schema, as a flat list of columns."""

from __future__ import annotations

import msgspec


class Column(msgspec.Struct, frozen=True, omit_defaults=True):
    """A column or nested field. A parent comes before its children.

    An array's child is `element`, a map's are `key` and `value`, and the parent's type is `struct`, `array` or `map`.
    """

    path: tuple[str, ...]
    type: str = ""
    nullable: bool | None = None
    mapping_id: int | None = None  # Delta's column-mapping id or a database's own, the only proof of a rename

    @property
    def name(self) -> str:
        return ".".join(self.path)


class Constraint(msgspec.Struct, frozen=True, order=True):
    """A rule that a database table's rows must keep. A unique index counts as one."""

    kind: str  # unique, check or foreign key
    name: str = ""
    columns: tuple[str, ...] = ()  # empty if they are not known

    def __str__(self) -> str:
        return " ".join(filter(None, [self.kind, self.name, f"({', '.join(self.columns)})" if self.columns else ""]))
