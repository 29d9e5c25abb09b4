"""Makes the decisions that tag a column, stop a tag at one, or undo either."""

from __future__ import annotations

from msgspec.structs import replace

from wakeline.domain.lineage.tags import is_tag
from wakeline.queries.names import aliases_of, find, find_column, names_of
from wakeline.queries.store import decisions
from wakeline.queries.store.states import States
from wakeline.queries.tags.columns import TagGraph
from wakeline.schemas.alerts import Name
from wakeline.schemas.decisions import Decision
from wakeline.schemas.errors import UsageError
from wakeline.schemas.times import now

_TAG = 200


def tagging(states: States, kind: str, name: str, namespace: str | None, column: str, tag: str) -> Decision:
    """`kind` is tag, stop or untag. Raises UsageError."""
    tx, tag = states.tx, tag.strip()
    if not 0 < len(tag) <= _TAG or not tag.isprintable():
        raise UsageError(f"a tag must have 1 to {_TAG} printable characters")
    dataset, table = find(tx, "Dataset", name, namespace)
    column = find_column(tx, dataset, table, column)[0].lower()
    graph, names = TagGraph(states, downstream=True), aliases_of(tx, dataset)
    # Of the table's names, the first that has the column keeps its decisions.
    holder = next((n for n in names if any(c.lower() == column for _, c in graph.columns_of(n))), None)
    if holder is None and kind != "untag":
        raise UsageError(f"{table.name} no longer has the column {column}")
    tables = set(names_of(tx, names).values())
    earlier = [
        d
        for d in decisions.read(tx, kinds=["tag", "stop", "untag"])
        if Name(d.namespace, d.name) in tables and (d.column, d.tag.lower()) == (column, tag.lower())
    ]
    if kind == "untag" and (not earlier or earlier[-1].kind == "untag"):
        own = graph.own_tags(holder or dataset).items()
        sources = {source for ((_, c), t), by in own if c.lower() == column and is_tag(tag, t) for source in by}
        advice = f"it is from {', '.join(sorted(sources))}, so remove it there" if sources else "see `tags stop`"
        raise UsageError(f"{table.name}.{column} has no tag {tag} from `tags add` or `tags stop`: {advice}")
    if earlier:  # it must outrank that, even if that came from a machine whose clock is ahead
        return replace(earlier[-1], kind=kind, at=max(now(), earlier[-1].at + 1))
    table = names_of(tx, [holder or dataset])[holder or dataset]
    return Decision(kind, now(), subject="dataset", namespace=table.namespace, name=table.name, column=column, tag=tag)
