"""Lets the page show a table as one thing, under all its names."""

from collections.abc import Iterable

from wakeline.api.statements import ask
from wakeline.queries.store.database import Transaction
from wakeline.schemas.alerts import Name


def table_names(tx: Transaction, datasets: Iterable[str]) -> dict[str, tuple[Name, ...]]:
    """All the names of each dataset that exists, with the one to show first."""
    found = ask(tx, "table_names", ids=list(set(datasets)))
    return {dataset: tuple(Name(*name) for name in names) for dataset, names in found}
