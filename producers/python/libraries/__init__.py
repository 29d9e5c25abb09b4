"""One file for each library. None imports its library: it is loaded only after the task has done so.

A file has `HOOKS`, which gives a rule for each function of each module or class. `*` stands for a class's other
public methods, and a name that this version lacks is passed over. It may have `FRAMES`, which tells how to get the
columns of each class of frame.
"""

from __future__ import annotations

from typing import NamedTuple


class SupportedLibrary(NamedTuple):
    file: str
    oldest: tuple[int, ...] = ()
    newest: int | None = None  # the last major version that is known to work


LIBRARIES = {
    "builtins": SupportedLibrary("standard"),
    "deltalake": SupportedLibrary("deltalake", (1, 0), 1),
    "duckdb": SupportedLibrary("duckdb", (1, 1), 2),
    "pandas": SupportedLibrary("pandas", (2, 1), 3),
    "polars": SupportedLibrary("polars", (1, 32), 2),
    "psycopg": SupportedLibrary("psycopg", (3, 1), 3),
    "psycopg2": SupportedLibrary("psycopg2", (2, 9), 2),
    "pyarrow": SupportedLibrary("pyarrow", (16,)),  # each of its releases is a major one
    "pymysql": SupportedLibrary("pymysql", (1, 0)),  # its `__version__` is that of the client that it imitates
    "sqlalchemy": SupportedLibrary("sqlalchemy", (1, 4), 2),
}
