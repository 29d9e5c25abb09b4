"""Works out the changes to FEEDS and AFFECTS edges, without going through the lineage that a job had in the past."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from wakeline.domain.lineage.current import flows_of, with_resolved
from wakeline.queries.store.database import cypher
from wakeline.schemas import ids
from wakeline.schemas.node_state import DatasetUse, OutputLineage, StoredJob
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.rendering.mutations import Edges, Mutations, Properties

Flows = dict[tuple[str, str], int]
"""The strength of each edge, by its source and target. A direct edge counts 2, and one that masks 1 more."""

_ABSENT = -1


class FlowDiff:
    """Collects the edges that may have changed. Their stored properties are then read together, and compared."""

    def __init__(self, changeset: Changeset, mutations: Mutations) -> None:
        self._changeset, self._mutations = changeset, mutations
        # For each edge: its strength if current, its greatest in any lineage, and whether the graph may know a greater.
        self._edges: dict[tuple[str, str, str, str], tuple[int, int, bool]] = {}
        self._to_read: list[tuple[str, str, str, str]] = []
        self._past: dict[tuple[str, str], list[tuple[OutputLineage, bool, bool]]] = defaultdict(list)
        for old, new in changeset.past_lineages.changed():
            self._past[new.job, new.output.target].append((new.output, bool(old and old.runs), bool(new.runs)))

    def add(self, target: str, old: tuple[StoredJob | None, DatasetUse], new: tuple[StoredJob, DatasetUse]) -> None:
        """Compare a job's lineage of one output, before and after."""
        job = new[0].facts.id
        (before, was_current), (after, is_current) = _lineages(target, *old), _lineages(target, *new)
        for output, existed, exists in self._past.get((job, target), ()):
            before.update([output] if existed else [])
            after.update([output] if exists else [])
        if (before, was_current) == (after, is_current):
            return
        self._changeset.definitions.load(output.lineage for output in before | after if output.lineage)
        flows = {output: self._flows_of(output) for output in before | after}
        had, has, was, now = (_strongest(flows[o] for o in side) for side in (before, after, was_current, is_current))
        retracted = {flow for flow, strength in had.items() if has.get(flow, _ABSENT) < strength}
        if retracted and new[1].has_past:  # some run of the past may still have these
            past = self._past_flows(job, target)
            has |= {flow: max(past[flow], has.get(flow, _ABSENT)) for flow in retracted & past.keys()}
        for flow in {flow for flow, _ in (had.items() ^ has.items()) | (was.items() ^ now.items())}:
            key = "FEEDS" if flow[0][0] == flow[1][0] else "AFFECTS", *flow, job if job[0] == ids.JOB else ""
            self._edges[key] = now.get(flow, _ABSENT), has.get(flow, _ABSENT), flow not in retracted
            if flow in had or old[1].has_past:
                self._to_read.append(key)

    def finish(self) -> None:
        stored = self._read()
        wanted: Edges = {}
        for key, (current, strongest, trust_stored) in self._edges.items():
            if trust_stored and key in stored:
                strongest = max(strongest, _strongest_ever(stored[key]))
            if strongest != _ABSENT:
                wanted[key] = _properties(key, current, strongest)
        self._mutations.edges(stored, wanted)

    def _flows_of(self, output: OutputLineage) -> Flows:
        found: Flows = {}
        for source, target, direct, masking in flows_of(output, self._changeset.lineage(output.lineage)):
            strength = 2 * direct + masking if target[0] == ids.COLUMN else 0
            found[source, target] = max(strength, found.get((source, target), 0))
        return found

    def _past_flows(self, job: str, target: str) -> Flows:
        outputs = [past.output for past in self._changeset.past_lineages_of(job, target) if past.runs]
        self._changeset.definitions.load(output.lineage for output in outputs if output.lineage)
        return _strongest(map(self._flows_of, outputs))

    def _read(self) -> Edges:
        groups = defaultdict(list)
        for kind, source, target, job in self._to_read:
            groups[kind, ids.LABELS[source[0]], ids.LABELS[target[0]]].append([source, target, job])
        stored: Edges = {}
        for (kind, source, target), rows in groups.items():
            statement = cypher("sinks/graph/read_flows", type=kind, source=source, target=target)
            stored |= {(kind, a, b, job): found for a, b, job, found in self._changeset.tx.value(statement, rows=rows)}
        return stored


def _lineages(target: str, job: StoredJob | None, use: DatasetUse) -> tuple[set[OutputLineage], set[OutputLineage]]:
    """The output's lineages that the job's state has, and the current ones among them."""
    resolved = job.resolved if job else None
    from_sql = {output for output in (resolved.outputs if resolved else ()) if output.target == target}
    current = with_resolved(use.current, resolved) if job and job.retired_at is None else set()
    return {count.output for count in use.lineages} | from_sql, {o for o in current if o.target == target}


def _strongest(all_flows: Iterable[Flows]) -> Flows:
    found: Flows = {}
    for flows in all_flows:
        found |= flows | {flow: found[flow] for flow in flows.keys() & found.keys() if found[flow] > flows[flow]}
    return found


def _properties(key: tuple[str, str, str, str], current: int, strongest: int) -> Properties:
    """A current edge is shown as the current lineage has it. `_strongest` keeps what it will be once it is history."""
    _, _, target, job = key
    properties: Properties = {"job": job or None, "current": current != _ABSENT}
    if target[0] == ids.COLUMN:
        shown = strongest if current == _ABSENT else current
        properties |= {"direct": shown >= 2, "masking": shown % 2 == 1 or None}
        properties["_strongest"] = strongest if strongest != shown else None
    return properties


def _strongest_ever(edge: Properties) -> int:
    hidden = edge.get("_strongest")
    return hidden if isinstance(hidden, int) else 2 * bool(edge.get("direct")) + bool(edge.get("masking"))
