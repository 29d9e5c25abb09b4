"""Works out the changes that a dataset's schema really went through, from observations that arrive in any order.

Each source is compared only with itself, so another source's stale or differently spelt schema can't look like a
change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple, TypeVar

from wakeline.domain.drift.schema_diff import diff_schemas, is_renumbered
from wakeline.domain.producer_profiles import profile_named
from wakeline.schemas.changes import Change
from wakeline.schemas.definitions import Schema
from wakeline.schemas.observations import SchemaObservation
from wakeline.schemas.times import SECOND

T = TypeVar("T")

DELTA = "delta"


class SchemaTransition(NamedTuple):
    """The changes from one schema to the next. They were made after `since`, and `seen` first showed them."""

    since: int
    seen: SchemaObservation
    changes: list[Change]


def timelines(observations: Iterable[SchemaObservation]) -> list[list[SchemaObservation]]:
    """Each source's observations in order. For the time that a Delta log has been read, it alone counts.

    Another source then has one timeline from before that time and one from after it.
    """
    in_order = sorted(set(observations), key=_reading_order)
    lines = {source: list(line) for source, line in groupby(in_order, attrgetter("source"))}
    if not (log := lines.pop(DELTA, None)):
        return list(map(_without_overtaken, lines.values()))
    read_until = max(max(seen.at, seen.received_at) for seen in log)
    before = [[seen for seen in line if seen.at < log[0].at] for line in lines.values()]
    after = [[seen for seen in line if _earliest_reading(seen) > read_until] for line in lines.values()]
    return [
        *filter(None, map(_without_overtaken, before)),
        in_log_order(log, attrgetter("table_id", "version", "at")),
        *filter(None, map(_without_overtaken, after)),
    ]


def _without_overtaken(line: list[SchemaObservation]) -> list[SchemaObservation]:
    """Leave out each observation from a fast clock whose place is in doubt, because of one that was received later."""
    if all(seen.schema == line[0].schema for seen in line):  # the usual case, in linear time
        return line
    return [seen for seen in line if not (seen.ahead and _is_overtaken(seen, line))]


def _is_overtaken(seen: SchemaObservation, line: Sequence[SchemaObservation]) -> bool:
    """Its true time is unknown, so it is taken to be as far before its receipt, at most, as its date was after."""
    before = [other.schema for other in line if other.at < seen.at and other.received_at < seen.received_at]
    harmless = {seen.schema, *before[-1:]}  # whichever came first, the same change was made
    return any(
        other.schema != seen.schema and other.at > seen.at and other.at + other.ahead < seen.at + seen.ahead
        if other.ahead
        else other.schema not in harmless
        and other.received_at >= seen.received_at
        and seen.at - seen.ahead < other.at <= seen.at
        for other in line
    )


def in_log_order(commits: Sequence[T], identify: Callable[[T], tuple[str, int, int]]) -> list[T]:
    """Sort commits by version within each table, and tables by their creation, since writers' clocks disagree.

    `identify` gives a commit's table id, version and time.
    """
    created: dict[str, tuple[int, int]] = {}
    for table, version, at in map(identify, commits):
        created[table] = min((at, version), created.get(table, (at, version)))
    return sorted(commits, key=lambda commit: (created[identify(commit)[0]], *identify(commit)[:2]))


def schema_periods(line: Iterable[SchemaObservation]) -> Iterator[list[SchemaObservation]]:
    """Split a timeline into stretches of consecutive observations of the same schema."""
    return (list(period) for _, period in groupby(line, attrgetter("schema")))


def compact(observations: Sequence[SchemaObservation]) -> list[SchemaObservation]:
    """Of each schema period keep the first observation, the last, and the one that was certainly read latest."""
    if len(observations) < 3:
        return sorted(set(observations))
    first = observations[0]
    if first.source != DELTA and all(
        seen.schema == first.schema and seen.source == first.source for seen in observations
    ):
        periods: Iterable[list[SchemaObservation]] = [sorted(observations, key=_reading_order)]  # the usual case
    else:
        periods = (period for line in timelines(observations) for period in schema_periods(line))
    return sorted({seen for period in periods for seen in (period[0], period[-1], max(period, key=_earliest_reading))})


def credible_periods(line: Sequence[SchemaObservation]) -> list[list[SchemaObservation]]:
    """A timeline's schema periods, leaving out returns to an old schema that may have been read before the change."""
    replaced_by: dict[str, SchemaObservation] = {}
    kept: list[SchemaObservation] = []
    for period in schema_periods(line):
        if kept and kept[-1].schema != period[0].schema:
            change = replaced_by.get(period[0].schema)
            period = [seen for seen in period if change is None or not _may_precede(seen, change)]
            if period:
                replaced_by[kept[-1].schema] = period[0]
        kept += period
    return list(schema_periods(kept))


def transitions(
    observations: Iterable[SchemaObservation], schema: Callable[[str], Schema], platform: str
) -> list[SchemaTransition]:
    """Every source's transitions, oldest first. Two sources may give the same change: see `change_dedup`."""
    lines = [credible_periods(line) for line in timelines(observations)]
    log = next((place for place, line in enumerate(lines) if line[0][0].source == DELTA), -1)
    found = []
    for place, line in enumerate(lines):
        first = line[0][0]
        stale = profile_named(first.source).stale_schemas
        before_rebuild = None
        for old, new in pairwise(line):
            before, after = schema(old[0].schema), schema(new[0].schema)
            changes = diff_schemas(before, after, platform)
            if place == log and not (old[-1].exact_types and new[0].exact_types):
                changes = _without_lengths(changes)
            # A table that is rebuilt every night loses its constraints, and may then regain them one by one.
            if before.defaults is not None and is_renumbered(before.columns, after.columns):
                before_rebuild, changes = before, [change for change in changes if not _is_about_rules(change)]
            elif before_rebuild:
                changes = [change for change in changes if not _restores(change, before_rebuild)]
            found.append(SchemaTransition(min(old[0 if stale else -1].at, new[0].at), new[0], changes))
        # A new source has nothing of its own to compare with, so use the other sources, unless it may be stale.
        peers = lines if log < 0 else lines[:log] if place < log else [lines[log][-1:], *lines[log + 1 :]]
        others = [seen for other in peers if other is not line for period in other for seen in period]
        others = sorted((s for s in others if not profile_named(s.source).stale_schemas), key=attrgetter("at"))
        earlier = [seen for seen in others if seen.at < _earliest_reading(first)]
        if earlier and not stale and place != log:
            versus = {
                known: diff_schemas(schema(known), schema(first.schema), platform, same_dialect=False)
                for known in {seen.schema for seen in others if seen.at <= first.at}
            }
            if all(versus.values()):
                found.append(SchemaTransition(earlier[-1].at, first, versus[earlier[-1].schema]))
    return sorted((step for step in found if step.changes), key=lambda step: (step.seen.at, step.seen.version))


def _without_lengths(changes: list[Change]) -> list[Change]:
    """An earlier release's reader took `varchar(n)` and `char(n)` for `string`."""

    def only_states_a_length(change: Change) -> bool:
        kinds = {(kind or "").partition("(")[0] for kind in (change.before, change.after)}
        return change.kind == "retyped" and kinds in ({"string", "varchar"}, {"string", "char"})

    rest = [change for change in changes if not only_states_a_length(change)]
    return rest if any(change.kind != "replaced" for change in rest) else []


def _is_about_rules(change: Change) -> bool:
    return change.kind in ("nullability", "default", "constraint")


def _restores(change: Change, schema: Schema) -> bool:
    if change.rule:
        return bool(change.after) and any(
            (r.kind, r.columns) == (change.rule.kind, change.rule.columns) for r in schema.rules
        )
    return change.after == "not null" and any(c.name == change.column and c.nullable is False for c in schema.columns)


def _may_precede(seen: SchemaObservation, change: SchemaObservation) -> bool:
    """Whether it may have been read before `change`. Two fast clocks are compared by their receipt."""
    doubt = seen.max_staleness * SECOND + (0 if change.ahead else seen.ahead)
    return doubt > 0 and seen.at - doubt <= change.at


def _reading_order(seen: SchemaObservation) -> tuple[str, int, int, int, SchemaObservation]:
    """Of two observations at one instant, the one that may be stale was read first."""
    return seen.source, seen.at, seen.ahead, -seen.max_staleness, seen


def _earliest_reading(seen: SchemaObservation) -> int:
    return seen.at - seen.max_staleness * SECOND - seen.ahead
