"""The version of the facts and node states, and how data of an older version is brought up to it.

Facts and states are MessagePack, which would silently drop the fields that a reader doesn't know. So every payload
carries its version, and a reader refuses one that is newer than its own.
"""

from __future__ import annotations

from typing import Any

from wakeline.schemas import ids
from wakeline.schemas.codec import NewerFormatError

FORMAT = 3
SAME_LAYOUT_SINCE = 2
"""Later formats have only added optional fields, so a record of this one decodes as it is."""
WITHOUT_VALUES_SINCE = 3
"""Earlier formats hold the values in SQL, errors and Delta predicates, which the graph sink scrubs."""

Fields = dict[str, Any]
"""A record of an older format, decoded without a type."""


def require_known(found: int, what: str) -> None:
    """Raises NewerFormatError if this wakeline is too old for the format."""
    if found > FORMAT:
        raise NewerFormatError(f"{what} has format {found}, and this wakeline knows {FORMAT}: upgrade wakeline")


def facts_from_format_1(facts: Fields) -> Fields:
    """Upgrade the facts of one run, job or dataset, in place. Format 1 joined some pairs of values into one string."""
    for access in (*facts.get("inputs", {}).values(), *facts.get("outputs", {}).values()):
        for key, span in access.pop("seen", {}).items():
            schema, _, staleness = key.partition(":")
            access.setdefault("observed", {}).setdefault(schema, {})[int(staleness)] = span
        for check in access.pop("checks", {}).values():
            access.setdefault("checks", {}).setdefault(check["column"], {})[check["name"]] = check
    if facts["id"][0] == ids.DATASET and "tags" in facts:
        at, tags = facts["tags"]
        pairs = [tag.partition("\n")[::2] for tag in tags]
        facts["tags"] = at, [tag for tag, column in pairs if not column]
        facts["column_tags"] = at, sorted((column, tag) for tag, column in pairs if column)
    return facts


def state_from_format_1(state: Fields) -> None:
    """Format 1 kept a job's whole history in its state. The graph's migration sorts it and works out the counts."""
    facts_from_format_1(state["facts"])
    if "drops" in state:
        state["drops"] = {job: (at, "") for job, at in state["drops"].items()}
    uses: dict[str, Fields] = {d: {"read": True, "reading": current} for d, current in state.pop("reads", {}).items()}
    for dataset in state.pop("writes", {}):
        uses.setdefault(dataset, {}).update(written=True, lineages=[], counted=[])
    current = {repr(output) for output in state.pop("current", ())}
    for output, runs in state.pop("shapes", ()):
        uses[output[0]]["lineages"].append((output, runs, repr(output) in current))
    if "kept" in state or uses:
        state.update(uses=uses, latest_runs=state.pop("kept", ()), awaits_migration=True)
