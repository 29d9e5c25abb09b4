"""Reads the mutes that are in force, and makes the decisions that start and end them."""

from __future__ import annotations

import glob
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from wakeline.domain.mutes import Mute, muted_by
from wakeline.queries.names import find_column, find_dataset_or_job
from wakeline.queries.store import decisions
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States, ancestors
from wakeline.schemas import ids
from wakeline.schemas.alerts import KINDS, Name
from wakeline.schemas.decisions import Decision, MuteInForce
from wakeline.schemas.errors import UsageError
from wakeline.schemas.times import now, to_datetime, to_micros


def with_stored(tx: Transaction, configured: Sequence[Mute]) -> list[Mute]:
    """The mutes of the settings, and those in the graph."""
    return [*configured, *map(_as_mute, _stored(tx))]


def mutes_among(decided: Iterable[Decision]) -> list[Mute]:
    return list(map(_as_mute, _current(decided)))


def in_force(tx: Transaction, configured: Sequence[Mute]) -> list[tuple[Mute, MuteInForce]]:
    """Each mute as a rule, and as it is listed."""
    from_settings = (
        (m, MuteInForce("job" if m.job else "pattern", "", m.job or m.dataset, m.column, m.kind, m.end, m.reason, True))
        for m in configured
        if m.is_in_force()
    )
    return [*from_settings, *((_as_mute(decision), MuteInForce.of(decision)) for decision in _stored(tx))]


def muted_in(states: States, mutes: Sequence[Mute], dataset: str) -> Callable[[str | None], bool]:
    """A test of whether a change to a column, or to the table itself, is muted under any of the table's names."""
    return muted_by(mutes, states.all_names([dataset]))


def ancestors_of(states: States, job: str) -> list[Name]:
    """The job's parent and so on upwards, since muting a DAG mutes its tasks."""
    return [Name(above.facts.namespace, above.facts.name) for above in ancestors(states.jobs, job)[1:]]


def muting(
    tx: Transaction, name: str, namespace: str | None, column: str, kind: str, until: datetime | None, reason: str
) -> Decision:
    """Raises UsageError for a mute that could never apply."""
    end = None if until is None else to_micros(until)
    if end is not None and end < now():
        raise UsageError(f"the mute would have ended already, at {to_datetime(end):%Y-%m-%d %H:%M} UTC")
    subject, found = _subject(tx, name, namespace)
    if subject == "dataset" and column and not glob.has_magic(column):
        find_column(tx, ids.dataset_id(found.namespace, found.name), found, column)
    decision = Decision("mute", now(), note=reason, subject=subject, namespace=found.namespace, name=found.name)
    decision = replace(decision, column=column.lower(), alert_kind=kind, until=end)
    try:
        _as_mute(decision)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"the {subject} {found.name} can't be muted so: {error}") from None
    # It must outrank the last word on the same thing, even if that came from a machine whose clock is ahead.
    earlier = (d.at + 1 for d in decisions.read(tx, kinds=["mute", "unmute"]) if d.key == decision.key)
    return replace(decision, at=max([decision.at, *earlier]))


def unmuting(tx: Transaction, name: str, namespace: str | None, column: str | None, kind: str | None) -> list[Decision]:
    """A decision for each of the name's mutes, or those with this column or kind. Raises UsageError for none."""
    stored = _stored(tx)
    own = [d for d in stored if d.name == name and namespace in (None, d.namespace)]  # it may have left the graph
    if not own:
        subject, found = _subject(tx, name, namespace)
        own = [d for d in stored if (d.subject, Name(d.namespace, d.name)) == (subject, found)]
    if chosen := [d for d in own if (column and column.lower()) in (None, d.column) and kind in (None, d.alert_kind)]:
        return [replace(d, kind="unmute", at=max(now(), d.at + 1)) for d in chosen]
    advice = "`wakeline mutes` lists them; one from alerts.mutes is ended in the settings"
    raise UsageError(f"{name!r} has no {'such ' * bool(own)}mute to end: {advice}")


def _subject(tx: Transaction, name: str, namespace: str | None) -> tuple[str, Name]:
    if "*" in name or "?" in name:
        if namespace is not None:
            raise UsageError(f"a pattern takes no namespace apart: write it as {namespace}/{name}")
        return "pattern", Name("", name)
    label, _, found = find_dataset_or_job(tx, name, namespace)
    return label.lower(), found


def _stored(tx: Transaction) -> list[Decision]:
    return _current(decisions.read(tx, kinds=["mute"]))


def _current(decided: Iterable[Decision]) -> list[Decision]:
    """The mutes that have not ended. A later release may have kinds of alert that this one doesn't know."""
    found = (decision for decision in decided if decision.kind == "mute")
    return [d for d in found if (d.until is None or d.until >= now()) and d.alert_kind in ("", *KINDS)]


def _as_mute(decision: Decision) -> Mute:
    pattern = decision.name
    if decision.subject != "pattern":
        pattern = glob.escape(f"{decision.namespace}/{decision.name.removeprefix('/')}")
    dataset, job = ("", pattern) if decision.subject == "job" else (pattern, "")
    until = None if decision.until is None else to_datetime(decision.until)
    return Mute(dataset, decision.column, until, decision.note, decision.alert_kind, job)
