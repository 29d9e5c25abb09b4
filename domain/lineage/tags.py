"""Says which tags a dataset's producers have given it, and follows a tag along the edges that carry data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable
from typing import TypeVar

from wakeline.schemas.facts import DatasetFacts

N = TypeVar("N", bound=Hashable)


def sources_of_tags(facts: DatasetFacts) -> dict[tuple[str, str], set[str]]:
    """Who has given each tag, by its column in lower case and the tag. The column is empty for the whole dataset."""
    found = defaultdict(set)
    for source, tags in facts.tags_by_source.items():
        for column, tag in tags.values:
            found[column.lower(), tag].add(source)
    for notes in facts.dbt.values():
        for column, tag in (*notes.column_tags, *(("", tag) for tag in notes.tags)):
            found[column.lower(), tag].add("dbt import")
    for column, tag in event_tags(facts):
        found[column.lower(), tag] = found[column.lower(), tag] or {"events"}
    return found


def event_tags(facts: DatasetFacts) -> list[tuple[str, str]]:
    """The latest tags of each producer, as pairs of a column and a tag. Format 1 kept only the latest of all."""
    reports = (facts.column_tags, *facts.tags_by_source.values())
    whole = (("", tag) for tag in (facts.tags.values if facts.tags else ()))
    return sorted({*whole, *(pair for report in reports if report for pair in report.values)})


def is_tag(wanted: str, tag: str) -> bool:
    """A key alone matches it with any value that doesn't deny it."""
    key, _, value = tag.lower().partition("=")
    return wanted.lower() == tag.lower() or (wanted.lower() == key and value not in ("false", "no", "none", "0"))


def spread(
    starts: Iterable[N], edges_from: Callable[[list[N]], Iterable[tuple[N, N]]], stops: Container[N], limit: int
) -> dict[N, N | None]:
    """Each node that is reached, with the one before it on a shortest path. It ends once there are over `limit`."""
    before: dict[N, N | None] = dict.fromkeys(starts)
    frontier = list(before)
    while frontier and len(before) <= limit:
        edges, frontier = edges_from(frontier), []
        for near, far in edges:
            if far not in before and far not in stops:
                before[far] = near
                frontier.append(far)
    return before


def path_to(node: N, before: dict[N, N | None]) -> list[N]:
    path = [node]
    while (previous := before[path[-1]]) is not None:
        path.append(previous)
    return path[::-1]
