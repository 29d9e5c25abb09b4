"""Finds the dataset, job or column that a person means by a name, and gives the names of node ids."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from wakeline.domain.names.datasets import PATH_PLATFORMS, dataset_of_location
from wakeline.domain.names.spellings import UPPER_CASE_PLATFORMS, dataset_spellings, namespace_spellings, table_spelling
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.errors import UsageError

_LISTED = 12
_LABELS: tuple[Literal["Dataset", "Job"], ...] = ("Dataset", "Job")


class NamedTable(NamedTuple):
    id: str
    name: Name
    roots: list[list[str]]  # the namespace and name of each root job under which events list it
    unlisted: bool


class UnknownNameError(UsageError):
    """No dataset, job or column has this name, or several have. The message lists the candidates."""

    def __init__(self, message: str, candidates: Iterable[Name] = ()) -> None:
        super().__init__(message)
        self.candidates = list(candidates)


class AmbiguousNameError(UnknownNameError):
    """Several have it."""


def find(
    tx: Transaction, label: Literal["Dataset", "Job"], name: str, namespace: str | None = None
) -> tuple[str, Name]:
    """The id and name of the one match. Raises UnknownNameError.

    A whole name is preferred, then an ending that starts at a separator, then any other ending.
    """
    namespaces = None if namespace is None else namespace_spellings(namespace)
    if label == "Dataset" and namespace is None and "://" in name:
        for location in dataset_spellings(*dataset_of_location(name)):
            if names_of(tx, [ids.dataset_id(*location)]):
                return ids.dataset_id(*location), Name(*location)
    spellings: dict[str, list[str] | None] = {name: None}
    spellings |= _other_spellings(name) if label == "Dataset" else {}
    found = _named(tx, label, "=", spellings, namespaces)
    if not found and name:
        found = _named(tx, label, "ENDS WITH", spellings, namespaces)
    if not found:
        raise _unknown(tx, label, name, namespace)
    if len(found) > 1:
        same = [row["id"] for row in tx.rows(cypher("queries/aliases"), id=found[0][0])] if label == "Dataset" else []
        if not {row[0] for row in found} <= set(same):
            candidates = sorted(Name(*row[1:]) for row in found)
            raise AmbiguousNameError(
                f"{name!r} fits {len(found)} {label.lower()}s; give more of it, or --namespace:{_listing(candidates)}",
                candidates,
            )
        found.sort(key=lambda row: same.index(row[0]))
    return found[0][0], Name(*found[0][1:])


def find_dataset_or_job(tx: Transaction, name: str, namespace: str | None) -> tuple[str, str, Name]:
    """The label, id and name of a dataset, unless only a job fits, or only a job has this as its whole name."""
    found: dict[str, tuple[str, Name]] = {}
    errors = []
    for label in _LABELS:
        try:
            found[label] = find(tx, label, name, namespace)
        except UnknownNameError as error:
            errors.append(error)
    whole = [label for label, (_, match) in found.items() if match.name == name]
    ambiguous = next((error for error in errors if isinstance(error, AmbiguousNameError)), None)
    if whole or "Dataset" in found or (found and not ambiguous):
        chosen = (whole or list(found))[0]
        return chosen, *found[chosen]
    raise ambiguous or UnknownNameError("\n".join(map(str, errors)))


def _other_spellings(name: str) -> dict[str, list[str]]:
    """How platforms with rules of their own would spell the name, each with those platforms."""
    found = defaultdict(list)
    for platform in sorted({*UPPER_CASE_PLATFORMS, "bigquery", *PATH_PLATFORMS}):
        found[table_spelling(platform, name)[0]].append(platform)
    return {spelling: platforms for spelling, platforms in found.items() if spelling != name}


def _named(
    tx: Transaction, label: str, test: str, spellings: Mapping[str, list[str] | None], namespaces: list[str] | None
) -> list[tuple[str, str, str]]:
    """The matches of the first spelling that has any. Those that start at a separator are preferred."""
    statement = cypher("queries/named", label=label, test=test)
    loose: list[tuple[str, str, str]] = []
    for name, platforms in spellings.items():
        rows = list(map(tuple, tx.value(statement, name=name, namespaces=namespaces, platforms=platforms)))
        if whole := [row for row in rows if test == "=" or row[2][: -len(name)][-1:] in "./:"]:
            return whole
        loose = loose or rows
    return loose


def aliases_of(tx: Transaction, dataset: str) -> list[str]:
    """The ids of all of a table's names, its own included. The name with the most commits and runs is first."""
    return [row["id"] for row in tx.rows(cypher("queries/aliases"), id=dataset)]


def tables_named(tx: Transaction, endings: list[str]) -> dict[str, list[NamedTable]]:
    """For each ending, the datasets that have it as the last part or two of their name."""
    found: dict[str, list[NamedTable]] = {ending: [] for ending in endings}
    for ending, dataset, namespace, name, roots, unlisted in tx.value(cypher("queries/tables_named"), names=endings):
        found[ending].append(NamedTable(dataset, Name(namespace, name), roots, unlisted))
    return found


def names_of(tx: Transaction, node_ids: Iterable[str]) -> dict[str, Name]:
    by_label = defaultdict(list)
    for node_id in set(node_ids):
        by_label[ids.LABELS[node_id[0]]].append(node_id)
    rows = (
        row for label, wanted in by_label.items() for row in tx.value(cypher("queries/names", label=label), ids=wanted)
    )
    return {node_id: Name(namespace, name) for node_id, namespace, name in rows}


def find_column(tx: Transaction, dataset: str, table: Name, column: str) -> tuple[str, str | None]:
    """The column's stored spelling and its declared type. Raises UnknownNameError."""
    known = {row["name"]: row["type"] for row in tx.rows(cypher("queries/columns"), datasets=aliases_of(tx, dataset))}
    for name in (column, *(name for name in known if name.lower() == column.lower())):
        if name in known:
            return name, known[name]
    near = difflib.get_close_matches(column, known, _LISTED, 0)
    hint = f"; it has {', '.join(near)}{', …' * (len(known) > len(near))}" if near else "; none of its columns is known"
    raise UnknownNameError(f"{table.name} has no column {column!r}{hint}")


def _unknown(tx: Transaction, label: str, name: str, namespace: str | None) -> UnknownNameError:
    def likeness(candidate: Name) -> float:
        endings = candidate.name, re.split("[./]", candidate.name)[-1]
        return max(difflib.SequenceMatcher(None, name.lower(), ending.lower()).ratio() for ending in endings)

    last = re.split("[./]", name.lower())[-1]
    pieces = [last[at : at + 3] for at in range(max(1, min(len(last), 60) - 2))]
    similar = [Name(*row) for row in tx.value(cypher("queries/similar", label=label), pieces=pieces)]
    near = [candidate for candidate in sorted(similar, key=likeness, reverse=True)[:5] if likeness(candidate) > 0.5]
    where = "" if namespace is None else f" in {namespace}"
    nearest = f"; the nearest are:{_listing(near)}" if near else ""
    return UnknownNameError(f"no {label.lower()} is called {name!r}{where}{nearest}", near)


def _listing(names: list[Name]) -> str:
    lines = [f"\n  {name.name}  ({name.namespace})" for name in names[:_LISTED]]
    return "".join(lines) + (f"\n  and {len(names) - _LISTED} more" if len(names) > _LISTED else "")
