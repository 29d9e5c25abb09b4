"""Shows files and tables whose names differ only in a date as one entry. Their stored names stay as they are."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from wakeline.domain.names.datasets import is_path

_DATE = re.compile(
    r"(?<!\d)(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])(?:[T_-]?\d\d(?:[:_-]?\d\d){0,2}Z?)?(?!\d)"
)


def series_pattern(name: str) -> str:
    """The name with `*` for its date, or unchanged if it has none."""
    return _DATE.sub("*", name)


def series_labels(datasets: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """A label such as `payments_*.csv (7 files)`, by namespace and name, for each that is one of a series."""
    series = defaultdict(set)
    for namespace, name in datasets:
        series[namespace, series_pattern(name)].add(name)
    return {
        (namespace, name): f"{pattern} ({len(names):,} {'files' if is_path(namespace) else 'tables'})"
        for (namespace, pattern), names in series.items()
        if len(names) > 1
        for name in names
    }
