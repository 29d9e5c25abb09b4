"""Reads the statements of a migration as steps that change tables.

sqlglot takes many forms of ALTER TABLE for an opaque command, and respells types, so their clauses are matched here.
"""

from wakeline.domain.sql.ddl.statements import read_steps
from wakeline.domain.sql.ddl.steps import ColumnDefinition, DdlStep

__all__ = ["ColumnDefinition", "DdlStep", "read_steps"]
