"""Says what a proposed change to a table would break."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from wakeline.domain.drift.column_types import lacks_size
from wakeline.domain.drift.schema_diff import diff
from wakeline.domain.impact.severity import judge
from wakeline.domain.mutes import Mute
from wakeline.domain.names.datasets import platform_of
from wakeline.queries.history import current_schema
from wakeline.queries.impact.reach import impact_of
from wakeline.queries.impact.views import with_refusal
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.mutes import muted_in
from wakeline.queries.names import aliases_of, find_column
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name, Verdict
from wakeline.schemas.changes import Change
from wakeline.schemas.columns import Column
from wakeline.schemas.errors import UsageError


class Proposal(Struct, frozen=True):
    drop: Sequence[str] = ()
    rename: Mapping[str, str] = {}
    retype: Mapping[str, str] = {}
    drop_table: bool = False
    schema: Sequence[Column] | None = None


def check(states: States, dataset: str, table: Name, proposal: Proposal, mutes: Sequence[Mute]) -> Verdict:
    """Raises UsageError for an empty proposal or an unknown column."""
    if proposal == Proposal():
        raise UsageError("name a change: a column to drop, rename or retype, the table to drop, or a whole schema")
    tx, platform = states.tx, platform_of(table.namespace)
    names = aliases_of(tx, dataset)
    changes = [Change("dropped", "breaking")] if proposal.drop_table else []
    gone = []
    for column in dict.fromkeys(proposal.drop):
        name, kind = find_column(tx, dataset, table, column)
        if tx.value(cypher("queries/column_is_gone"), columns=[ids.column_id(each, name) for each in names]):
            gone.append(name)
        changes.append(Change("removed", "breaking", name, before=kind))
    for column, to in proposal.rename.items():
        name, kind = find_column(tx, dataset, table, column)
        changes += [Change("renamed", "breaking", name, kind, kind, to)] if to != name else []
    for column, to in proposal.retype.items():
        name, kind = find_column(tx, dataset, table, column)
        if kind is None or lacks_size(kind, to, platform):  # unknown is not safe
            changes.append(Change("retyped", "breaking", name, kind, to))
        else:
            changes += diff([Column((name,), kind)], [Column((name,), to)], platform)
    if proposal.schema is not None:
        if not (columns := current_schema(states, names).columns):
            raise UsageError(f"no schema of {table.name} is known, so there is nothing to compare with")
        changes += diff(columns, proposal.schema, platform)
    period = Period(states)
    verdict = judge(table, changes, partial(impact_of, period, dataset), muted_in(states, mutes, dataset))
    verdict = with_refusal(verdict, period, dataset, [change for change in changes if change.kind == "retyped"])
    if not gone:
        return verdict
    note = f"Already gone from {table.name}: {', '.join(gone)}. {verdict.impact.note or ''}".strip()
    return replace(verdict, impact=replace(verdict.impact, note=note))
