"""What differs between SQL dialects, in one table, and how to tell a job's dialect."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Case = Literal["lower", "upper", "ignored", "kept"]


class Dialect(NamedTuple):
    name: str  # as sqlglot knows it
    also: str = ""  # its other names, and the schemes of its namespaces
    # Unquoted names fold to "lower" or "upper". Case is "ignored" even in quotes, or is "kept" in a table's name.
    case: Case = "lower"
    quotes: str = '"'  # the characters that open a quoted name; a double quote that isn't among them opens a string
    backslashes: bool = False  # a backslash escapes a quote
    comments: tuple[str, ...] = ("--",)
    nested_comments: bool = False
    early_aliases: bool = True  # the select list and WHERE may use the select list's aliases
    aliases_first: Literal["", "having", "everywhere"] = ""  # where an alias outranks a column of its name
    # What a star in a view does when its table changes. `fixed` keeps its first columns, so that losing one breaks the
    # view. `exact` breaks on a new column too.
    view_stars: Literal["follow", "fixed", "exact"] = "fixed"
    views_lock_columns: bool = False  # a column that a view uses can't be retyped, or dropped without CASCADE
    short_inserts: bool = False  # an INSERT with no column list may give fewer values than the table has columns
    implicit_recursion: bool = False  # a CTE may read itself without the word RECURSIVE
    default_schema: str = ""  # where a name without one is looked for; without it, USE names the schema
    unnamed: str = "_col{0}"  # the name of an output that has none, from its position counted from 0 or {1} from 1

    def column(self, name: str, quoted: bool) -> str:
        if quoted or self.case in ("ignored", "kept"):
            return name
        return name.upper() if self.case == "upper" else name.lower()

    def table(self, part: str, quoted: bool) -> str:
        return part.lower() if self.case == "ignored" else self.column(part, quoted)

    def cte(self, name: str, quoted: bool) -> str:
        return name.lower() if self.case == "kept" else self.table(name, quoted)


_POSTGRES = Dialect(
    "postgres",
    nested_comments=True,
    early_aliases=False,
    views_lock_columns=True,
    short_inserts=True,
    default_schema="public",
    unnamed="?column?",
)
_SPARK = Dialect("spark", case="ignored", quotes="`", backslashes=True, nested_comments=True, unnamed="_c{0}")
_TRINO = Dialect("trino", case="ignored", early_aliases=False, view_stars="exact")
_DIALECTS = (
    Dialect("", quotes='"`', view_stars="follow", short_inserts=True),
    _POSTGRES._replace(also="postgresql psql cockroachdb greenplum alloydb timescaledb"),
    _POSTGRES._replace(name="redshift", case="ignored", backslashes=True, early_aliases=True),
    _SPARK._replace(also="sparksql spark_sql"),
    _SPARK._replace(name="databricks", also="unitycatalog"),
    _SPARK._replace(name="hive", early_aliases=False),
    _TRINO,
    _TRINO._replace(name="presto"),
    _TRINO._replace(name="athena", also="awsathena", quotes='"`'),
    Dialect(
        "bigquery",
        "googlesql",
        "kept",
        "`",
        True,
        ("--", "#"),
        early_aliases=False,
        view_stars="follow",
        unnamed="f{0}_",
    ),
    Dialect("clickhouse", "", "kept", '"`', True, ("--", "#"), nested_comments=True, aliases_first="everywhere"),
    Dialect("duckdb", "motherduck", "ignored", nested_comments=True, view_stars="follow", default_schema="main"),
    Dialect(
        "mysql", "mariadb tidb oceanbase", "kept", "`", True, ("--", "#"), early_aliases=False, aliases_first="having"
    ),
    Dialect("oracle", "", "upper", early_aliases=False, implicit_recursion=True),
    Dialect(
        "snowflake",
        "",
        "upper",
        '"',
        True,
        ("--", "//"),
        implicit_recursion=True,
        view_stars="exact",
        default_schema="PUBLIC",
        unnamed="${1}",
    ),
    Dialect("sqlite", "", "ignored", '"`[', view_stars="follow", implicit_recursion=True),
    Dialect("teradata", "", "ignored"),
    Dialect(
        "tsql",
        "mssql sqlserver synapse fabric azuresql",
        "ignored",
        '"[',
        nested_comments=True,
        early_aliases=False,
        implicit_recursion=True,
        default_schema="dbo",
    ),
)
_BY_NAME = {name: dialect for dialect in _DIALECTS for name in (dialect.name, *dialect.also.split())}


def rules_of(dialect: str) -> Dialect:
    """The rules of a dialect, or the generic ones if it is not known."""
    return _BY_NAME.get(dialect.strip().lower(), _BY_NAME[""])


def dialect_of(facet_dialect: str, namespace: str) -> str:
    """The dialect that the sql facet names, else that of the namespace's scheme, else "" for generic SQL."""
    scheme = namespace.removeprefix("jdbc:").partition(":")[0].partition("+")[0]
    return rules_of(facet_dialect).name or rules_of(scheme).name


def quoted(parts: Iterable[str], dialect: str) -> str:
    """A table's or a column's name as SQL, whatever characters it has."""
    quote = rules_of(dialect).quotes[0]
    return ".".join(quote + part.replace(quote, quote * 2) + quote for part in parts)
