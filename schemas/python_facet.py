"""The job facet `wakeline_python`: what a Python task was seen to do with its data, as a list of steps.

A step refers to an earlier one by its position in the list. The facet holds names and places in the code, and never
a value, a time or a count, so that every run that takes the same branches gives the same facet.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

PYTHON_FACET = "wakeline_python"
PYTHON_FACET_VERSION = 1

Origin = tuple[int, str]
"""A column of an earlier step: that step's position, and the column's name there."""


class _Step(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="step", tag=str.lower):
    at: str = ""  # the place in the task's own code, as `learning.py:11`


class Read(_Step, frozen=True):
    """A whole table or file was opened. Choosing some of its columns is a `Need`."""

    namespace: str
    name: str
    columns: tuple[str, ...] = ()  # those that were seen, which may not be all


class Query(_Step, frozen=True):
    """SQL was run. Its columns are those of its last statement's result."""

    text: str  # without its literals
    dialect: str
    namespace: str = ""  # of the server; empty for a database that ends with the process, whose tables are no datasets
    database: str = ""  # where a name without one is looked for
    schema: str = ""
    tables: dict[str, int] = {}  # the step that a name or a file's path stands for, spelt as in the text
    columns: tuple[str, ...] = ()
    rows: int | None = None  # the step whose columns, by position, were bound to its VALUES or sent to its COPY


class Field(Struct, frozen=True, omit_defaults=True):
    """A column of a frame."""

    name: str
    copies: tuple[Origin, ...] = ()  # it is there only because they are, and goes without an error if they go
    made_from: tuple[Origin, ...] = ()


class Frame(_Step, frozen=True):
    """Data in memory, as it was when it was written or handed to SQL."""

    fields: tuple[Field, ...] = ()
    inputs: tuple[int, ...] = ()  # every step that its rows come from, by a join or a filter too


class Write(_Step, frozen=True):
    """The rows of a step were written to a table or file."""

    namespace: str
    name: str
    rows: int
    mode: Literal["replace", "insert", "extend"]
    """With `replace` the table takes the step's columns. With `insert` it must have them, and `extend` adds them."""


class Need(_Step, frozen=True):
    """The task fails without these columns of a step."""

    of: int
    columns: tuple[str, ...]


class Escape(_Step, frozen=True):
    """These columns of a step went where they can't be followed, so the task may or may not need them."""

    reason: str  # a clause that takes the place after it, as "it picks columns by position"
    of: int | None = None  # None for all that the task reads
    columns: tuple[str, ...] = ()  # empty for all of them


Step = Read | Query | Frame | Write | Need | Escape


class PythonFacet(Struct, frozen=True):
    version: int
    steps: tuple[Step, ...]
    code: dict[str, str] = {}  # a hash of the entry file and of each file in which a step was taken, by its name
