"""What a statement of a migration does to a table."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from wakeline.domain.sql.results import TableName
from wakeline.schemas.columns import Constraint

TableStep = Literal["create", "drop", "rename", "swap"]
ColumnStep = Literal["add", "remove", "alter"]
RuleStep = Literal["add_rule", "drop_rule"]


class ColumnDefinition(NamedTuple):
    """What a clause says of a column. An empty type, or None, says nothing."""

    name: str
    type: str = ""
    not_null: bool | None = None
    has_default: bool | None = None


class DdlStep(NamedTuple):
    kind: TableStep | ColumnStep | RuleStep | Literal["use", "drop_schema", "unread"]
    table: TableName = ()
    column: str = ""  # the one that is removed or altered
    definitions: tuple[ColumnDefinition | TableName, ...] = ()  # a table's name stands for its columns
    other: TableName = ()  # the new name, the table that is replaced, or the schemas of a search path
    text: str = ""  # the statement that creates a table from a query, or why a statement is not read
    mentions: tuple[TableName, ...] = ()  # whatever may be a table's name in a statement that is not read
    rule: Constraint | None = None  # with no kind, it is known only by its name
    cascades: bool = False
    optional: bool = False  # it does nothing if the table or column is not as it expects


def unread(text: str) -> DdlStep:
    """Only the statement's first words are quoted, since a string in it may be a secret."""
    if text.startswith("--"):
        return DdlStep("unread", text="This step of the migration is not SQL.")
    start = " ".join(re.split(r"['$]", text[:200])[0].split())
    return DdlStep("unread", text=f"This statement is not understood: {start[:80]}{'…' * (start[:80] != text)}")
