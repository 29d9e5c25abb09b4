"""Matches the table names in SQL with the names of datasets."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

from wakeline.domain.names.datasets import dataset_of_location, is_path
from wakeline.domain.names.spellings import without_day
from wakeline.domain.sql import TableName, dialect_of
from wakeline.domain.sql.dialects import rules_of
from wakeline.domain.sql.names import namespace_of, parts_of, spelt
from wakeline.schemas.alerts import Name
from wakeline.schemas.limits import NAME_BYTES

__all__ = [
    "bind",
    "file_of",
    "full_name",
    "is_system_table",
    "keys_of_dataset",
    "keys_to_search",
    "last_part",
    "matching",
    "parts_of",
    "qualified_key",
]

_FROM_A_WILDCARD = re.compile(r"/[^/*]*\*.*", re.DOTALL)
_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "performance_schema", "sys")


def last_part(name: TableName) -> str:
    """The part by which a table is searched for. Producers and SQL disagree about case, so it is in lower case."""
    file = file_of(name)
    return without_day(parts_of(file.name if file else name[-1])[-1].lower())


def qualified_key(parts: TableName) -> str:
    """The same with the part before it, which is empty where a name has none."""
    return f"{without_day(parts[-2].lower()) if len(parts) > 1 else ''}.{last_part(parts)}"


def keys_to_search(table: TableName) -> list[str]:
    """A table with a schema can be only a dataset in that schema or in none, however many others have its last part."""
    parts = (*table[1:3], *parts_of(table[3])) if namespace_of(table) else table
    is_bare = file_of(table) or not any(parts[-2:-1])
    return [last_part(table)] if is_bare else [qualified_key(parts), f".{last_part(table)}"]


def keys_of_dataset(name: str) -> list[str]:
    """Those by which `keys_to_search` finds it."""
    return [last_part(parts_of(name)), qualified_key(parts_of(name))]


def file_of(table: TableName) -> Name | None:
    """The dataset that a path in SQL stands for. Files that a wildcard picks are known by their folder."""
    if is_path(namespace_of(table)):
        return Name(table[0], table[-1])
    return (
        Name(*dataset_of_location(_FROM_A_WILDCARD.sub("", table[0]))) if len(table) == 1 and "/" in table[0] else None
    )


def is_system_table(table: TableName) -> bool:
    return any(part in _SYSTEM_SCHEMAS for part in spelt(table).lower().split(".")[:-1]) or table[
        -1
    ].lower().startswith("pg_")


def matching(table: TableName, names: Iterable[tuple[str, Name]]) -> list[str]:
    """The ids of the datasets that a name in SQL can mean, of those given with their names.

    Equal case is preferred, and so is the default schema where the connection is known.
    """
    if file := file_of(table):
        return sorted({dataset for dataset, name in names if name.name == file.name and _is_in(name, table)})
    here = [(dataset, parts_of(name.name)) for dataset, name in names if _is_in(name, table)]
    wanted = (*table[1:3], *parts_of(table[3])) if namespace_of(table) else table
    if namespace_of(table) and not table[2] and (schema := _default_schema(table[0])):
        here = [(dataset, parts) for dataset, parts in here if _fits((table[1], schema, table[3]), parts)] or here
    exact = {dataset for dataset, parts in here if _fits(wanted, parts, exactly=True)}
    return sorted(exact or {dataset for dataset, parts in here if _fits(wanted, parts)})


def bind(tables: Collection[TableName], names: Mapping[str, Collection[Name]]) -> dict[TableName, list[str]]:
    """Match a script's tables with its run's datasets, given as each one's names by its id.

    Where the script has both `orders` and `mart.orders`, the dataset `shop.mart.orders` goes to the longer name only.
    """
    by_last_part: dict[str, list[tuple[str, Name]]] = {}
    for dataset, its_names in names.items():
        for name in its_names:
            by_last_part.setdefault(last_part(parts_of(name.name)), []).append((dataset, name))
    found = {table: matching(table, by_last_part.get(last_part(table), ())) for table in tables}
    bare = {table for table in tables if not any(table[-2:-1])}
    taken = {datasets[0] for table, datasets in found.items() if table not in bare and len(datasets) == 1}
    return {
        table: [d for d in datasets if table not in bare or d not in taken or _is_in_default_schema(table, names[d])]
        for table, datasets in found.items()
    }


def full_name(table: TableName, beside: Collection[Name]) -> Name | None:
    """Name a table that no event lists, by its connection or else by the script's other tables. None if they differ."""
    if file := file_of(table):
        return file if file.name.startswith("/") or file.namespace != "file" else None
    if is_system_table(table) or len("".join(table)) > NAME_BYTES // 8:
        return None
    if namespace_of(table):
        return Name(table[0], spelt((table[1], table[2] or _default_schema(table[0]), table[3])))
    found = set()
    for other in beside:
        parts = parts_of(other.name)
        if not is_path(other.namespace) and len(parts) >= len(table):
            above = parts[: -len(table)]
            if len(table) == 1 and above and (schema := _default_schema(other.namespace)):
                above = (*above[:-1], schema)
            found.add(Name(other.namespace, ".".join((*above, *table))))
    return found.pop() if len(found) == 1 else None


def _default_schema(namespace: str) -> str:
    return rules_of(dialect_of("", namespace)).default_schema


def _is_in_default_schema(table: TableName, names: Iterable[Name]) -> bool:
    return bool(namespace_of(table)) and any(name == full_name(table, ()) for name in names)


def _is_in(name: Name, table: TableName) -> bool:
    return namespace_of(table) in ("", name.namespace)


def _fits(table: TableName, parts: TableName, exactly: bool = False) -> bool:
    """An empty part of the table's name fits any."""
    pairs = zip(table[::-1], parts[::-1], strict=False)
    return all(
        not ours or theirs in (ours, without_day(ours)) or (not exactly and ours.lower() == theirs.lower())
        for ours, theirs in pairs
    )
