"""Decides what a table's new demands do to a job that writes it: NOT NULL, lost defaults, keys and checks."""

from __future__ import annotations

from collections.abc import Sequence

from wakeline.domain.impact.effects import JobUse, Outcome, RunUse, worst
from wakeline.schemas.changes import Change
from wakeline.schemas.columns import Constraint
from wakeline.schemas.definitions import TableInsert


def concerns_writers(change: Change) -> bool:
    return change.optional is not True or change.rule is not None


def outcome_for_writer(job: JobUse, dataset: str, name: str, changes: Sequence[Change]) -> Outcome:
    runs = [use for use in job.runs if dataset in (*use.run.outputs, *(use.usage.writes if use.usage else ()))]
    new_keys = [
        _key(change.rule) for change in changes if change.rule and change.after and change.rule.kind == "unique"
    ]
    return worst(_outcome(use, dataset, name, change, new_keys) for use in runs for change in changes)


def _outcome(use: RunUse, dataset: str, name: str, change: Change, new_keys: Sequence[tuple[str, ...]]) -> Outcome:
    usage, rule = use.usage, change.rule
    if usage and dataset in usage.creates:  # it makes the table anew, without the rule
        return Outcome()
    if not usage or dataset not in usage.writes:
        what = f"keeps to {rule}" if rule and change.after else f"needs {rule}" if rule else f"fills {change.column}"
        is_harmless = rule and change.before and rule.kind != "unique"
        return Outcome() if is_harmless else Outcome("unknown", f"it writes {name}, and no SQL shows whether it {what}")
    inserts = [insert for insert in usage.inserts if insert.dataset == dataset]
    if rule is None:
        if any((change.column or "").lower() not in insert.columns for insert in inserts):
            reason = f"it inserts into {name} without {change.column}, which is NOT NULL"
            return Outcome("unknown" if change.optional is None else "fails", reason)
        return Outcome()
    if change.before:
        return worst(
            _without_key(insert, name, rule) for insert in inserts if insert.conflict_key not in filter(None, new_keys)
        )
    named = {need.column.lower() for need in usage.needs if need.dataset == dataset}
    if inserts or not rule.columns or not named.isdisjoint(_key(rule)):
        return Outcome("unknown", f"it writes rows to {name} that may break {rule}")
    return Outcome()


def _without_key(insert: TableInsert, name: str, rule: Constraint) -> Outcome:
    if insert.conflict_constraint and insert.conflict_constraint == rule.name.lower():
        return Outcome("fails", f"its upsert into {name} names the constraint {rule.name}")
    if not insert.conflict_key or rule.kind != "unique" or _key(rule) not in ((), insert.conflict_key):
        return Outcome()
    reason = f"its upsert into {name} needs a unique key on {', '.join(insert.conflict_key)}"
    return Outcome("fails" if rule.columns else "unknown", reason)


def _key(rule: Constraint) -> tuple[str, ...]:
    return tuple(sorted(column.lower() for column in rule.columns))
