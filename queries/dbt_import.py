"""Makes the decisions that keep a dbt manifest's owners, tags, descriptions and exposures, and their events."""

from __future__ import annotations

import json
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from wakeline.domain.dbt.notes import notes_by_table
from wakeline.queries.checks.dbt_tables import DbtTables
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas.alerts import Name
from wakeline.schemas.dbt_manifest import DbtManifest
from wakeline.schemas.decisions import Decision
from wakeline.schemas.errors import UsageError
from wakeline.schemas.events import DBT_FACET, DBT_FACET_VERSION, Json, dataset_event
from wakeline.schemas.facts import DbtNotes, time_of
from wakeline.schemas.reviews import DbtImport
from wakeline.schemas.times import now


def importing(states: States, manifest: DbtManifest, namespace: str | None) -> tuple[DbtImport, list[Decision]]:
    """A decision for each table with notes, and an empty one for each that has lost them. Raises UsageError."""
    nodes, project = manifest.tables, manifest.project
    graph = DbtTables(states, nodes.values(), namespace)
    known = {key: states.datasets[found].facts for key, node in nodes.items() if (found := graph.dataset_of(node))}
    namespaces = {graph.known.namespace} if graph.known.namespace else {facts.namespace for facts in known.values()}
    noted = states.tx.value(cypher("queries/dbt_imported"), project=project, namespace=graph.known.namespace)
    earlier = [dataset.facts for dataset in states.datasets.all(noted)]
    notes = {Name(facts.namespace, facts.name): DbtNotes() for facts in earlier}
    # A source may be another name for a model's table. The model comes later, so its notes are the ones kept.
    for key, its_notes in notes_by_table(manifest).items():
        if its_notes == DbtNotes():
            continue
        if key in known:
            notes[Name(known[key].namespace, known[key].name)] = its_notes
        elif len(namespaces) == 1:
            notes[Name(min(namespaces), ".".join(nodes[key].table))] = its_notes
        else:
            raise UsageError(f"no event has named {'.'.join(nodes[key].table)} yet, so give its --namespace")
    # It must be later than what it replaces, even if a producer's clock is ahead.
    replaced = (v for f in (*known.values(), *earlier) for v in (f.owners, f.description, f.dbt.get(project)) if v)
    at = max([now(), *(time_of(value.at) + 1 for value in replaced)])
    decided = [_decision(name, project, its_notes, at) for name, its_notes in notes.items()]
    exposures = {exposure for its_notes in notes.values() for exposure in its_notes.exposures}
    return DbtImport(project, sum(each != DbtNotes() for each in notes.values()), len(exposures)), decided


def event_of(decision: Decision) -> Json:
    """The graph takes an import as an event, so that the naming rules of the day apply to it."""
    facet = {"version": DBT_FACET_VERSION, "project": decision.project} | json.loads(decision.notes)
    return dataset_event("urn:wakeline", decision.at, decision.namespace, decision.name, {DBT_FACET: facet})


def in_graph(states: States) -> Iterator[Decision]:
    """The decisions that would give the graph's datasets the notes that they have."""
    for dataset in states.datasets.all(states.tx.value(cypher("queries/dbt_imported"), project=None, namespace=None)):
        name = Name(dataset.facts.namespace, dataset.facts.name)
        yield from (_decision(name, project, notes, time_of(notes.at)) for project, notes in dataset.facts.dbt.items())


def _decision(name: Name, project: str, notes: DbtNotes, at: int) -> Decision:
    decision = Decision("dbt", at, subject="dataset", namespace=name.namespace, name=name.name, project=project)
    return replace(decision, notes=msgspec.json.encode(replace(notes, at=0)).decode())
