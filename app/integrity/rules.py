"""Declared keys as rules, and each rule as SQL. No I/O."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, TypeAlias

import msgspec

from wakeline.integrity.settings import TableKeys

Kind: TypeAlias = Literal["primary_key", "unique", "not_null", "foreign_key"]


class Key(msgspec.Struct, frozen=True):
    location: str
    columns: tuple[str, ...]


class Rule(msgspec.Struct, frozen=True):
    kind: Kind
    keys: tuple[Key, ...]
    """The table's own and, for a foreign key, its parent's."""

    def offenders(self) -> str:
        """SQL for the offending keys `k0, k1, …`, each with `n`, the rows that it counts for.

        It reads the views `t0` and, for the parent, `t1`. As in SQL, a key with a null in it equals no other key, and
        needs no parent.
        """
        names = [f"k{n}" for n in range(len(self.keys[0].columns))]
        key, has_null = ", ".join(names), " OR ".join(f"{name} IS NULL" for name in names)
        if self.kind == "not_null":
            return f"SELECT {key}, count(*) AS n FROM t0 WHERE {has_null} GROUP BY ALL"
        if self.kind == "foreign_key":
            return f"SELECT {key}, count(*) AS n FROM t0 ANTI JOIN t1 USING ({key}) WHERE NOT ({has_null}) GROUP BY ALL"
        return f"SELECT {key}, count(*) - 1 AS n FROM t0 WHERE NOT ({has_null}) GROUP BY {key} HAVING count(*) > 1"


def rules_of(table: TableKeys) -> Iterator[Rule]:
    """A primary key is two rules: unique, and not null."""

    def own(*columns: str) -> tuple[Key]:
        return (Key(table.location, columns),)

    if table.primary_key:
        yield Rule("primary_key", own(*table.primary_key))
    for columns in table.unique:
        yield Rule("unique", own(*columns))
    for column in dict.fromkeys(table.primary_key + table.not_null):
        yield Rule("not_null", own(column))
    for foreign in table.foreign_keys:
        yield Rule("foreign_key", (*own(*foreign.columns), Key(foreign.references, foreign.to)))
