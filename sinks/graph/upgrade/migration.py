"""Brings a graph of an older format up to the present one, in place.

It reads nothing from Kafka. Each batch stores its progress in its own transaction, so it can be killed and resumed.
"""

from __future__ import annotations

import logging

import msgspec
from msgspec.structs import replace

from wakeline.domain.names.spellings import table_spelling, without_options
from wakeline.domain.privacy import PrivacySettings
from wakeline.queries import dbt_import
from wakeline.queries.incidents.joining import join
from wakeline.queries.store import decisions
from wakeline.queries.store.bookkeeping import Bookkeeping, read_bookkeeping
from wakeline.queries.store.database import Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Alert
from wakeline.schemas.decisions import Decision
from wakeline.schemas.formats import FORMAT
from wakeline.schemas.node_state import StoredJob, pack
from wakeline.schemas.times import to_micros
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.deriving.derive import derive
from wakeline.sinks.graph.rendering import render
from wakeline.sinks.graph.rendering.diff import diff_graph
from wakeline.sinks.graph.rendering.mutations import Mutations
from wakeline.sinks.graph.tombstones import forgetting, tombstone_of
from wakeline.sinks.graph.upgrade.scrub import scrub, scrub_alerts, scrub_incidents

log = logging.getLogger(__name__)

BATCH = 2000

_MADE_FROM_EVENTS = ids.COMMIT, ids.DEFINITION, ids.RUN, ids.JOB, ids.DATASET, ids.DECLARATION, ids.DERIVATION
# Ids start with their kind, so one cursor runs through all these in order.
_LABELS = {kind: ids.LABELS.get(kind, "Incident") for kind in sorted((*_MADE_FROM_EVENTS, ids.ALERT, ids.INCIDENT))}
_SLOW_KINDS = (ids.JOB, ids.DERIVATION, ids.INCIDENT)


def is_needed(bookkeeping: Bookkeeping) -> bool:
    return bookkeeping.format < FORMAT or bookkeeping.migrating


def migrate_batch(states: States, bookkeeping: Bookkeeping, privacy: PrivacySettings) -> list[str]:
    """Migrate the next nodes, or mark the migration as done. The caller holds the writer's lock.

    Once all nodes are done, it gives the next jobs whose SQL the caller is to resolve again.
    """
    tx = states.tx
    if bookkeeping.format < FORMAT:
        log.warning("migrating the graph from format %d to %d; new events wait in Kafka", bookkeeping.format, FORMAT)
        # The format is raised first, so that from now on an older wakeline refuses the graph.
        bookkeeping.format, bookkeeping.migrating, bookkeeping.decisions_migrated = FORMAT, True, False
        bookkeeping.migrated_to, bookkeeping.resolved_to, bookkeeping.migrated = "", "", 0
    for kind in (kind for kind in _LABELS if kind >= bookkeeping.migrated_to[:1] and not bookkeeping.resolved_to):
        if nodes := _next_nodes(tx, kind, bookkeeping.migrated_to):
            _migrate(states, kind, nodes, privacy)
            bookkeeping.migrated_to, bookkeeping.migrated = nodes[-1], bookkeeping.migrated + len(nodes)
            total = sum(tx.value(cypher("sinks/graph/count_nodes", label=label)) for label in _LABELS.values())
            log.info("migrated %s of %s nodes", f"{bookkeeping.migrated:,}", f"{total:,}")
            return []
    if jobs := _next_nodes(tx, ids.JOB, bookkeeping.resolved_to):
        log.info("resolving the SQL of %d more jobs", len(jobs))
        bookkeeping.resolved_to = jobs[-1]
    elif not give_incidents(tx):
        bookkeeping.migrating = False
        log.warning("the graph now has format %d", FORMAT)
    return jobs


def give_incidents(tx: Transaction) -> bool:
    """Give incidents to some of the alerts that the first release stored. False once there are none left."""
    stored = tx.value(cypher("sinks/graph/without_incident"), limit=BATCH // 100 or 1)
    for alert in (msgspec.json.decode(text, type=Alert) for text in stored):
        alert = replace(alert, incident=ids.incident_id(alert.id))
        # The column of a failed check was kept only in the summary.
        column = alert.summary.removeprefix(f"check {alert.rule} failed").removeprefix(" on ")
        columns = (column,) if alert.kind == "quality" and column else ()
        incident = join(tx, alert, to_micros(alert.at), columns, migrated=True)
        tx.value(cypher("sinks/graph/set_incident"), id=alert.id, incident=incident)
    return bool(stored)


def earlier_decisions(tx: Transaction) -> list[Decision]:
    """The `retire`, `forget` and `dbt` decisions that show in the graph, but that it has not read from their topic."""
    stored = decisions.read(tx, kinds=["retire", "forget", "dbt"])
    forgotten = {tombstone_of(d): d.at for d in stored if d.kind == "forget"}
    retired = {(d.namespace, d.name): d.at for d in stored if d.kind == "retire"}
    found = [forgetting(key, at) for key, at in read_bookkeeping(tx).forgotten.items() if at > forgotten.get(key, 0)]
    for job in (job.facts for job in States(tx).jobs.all(tx.value(cypher("sinks/graph/retired_jobs")))):
        if job.retired_at and job.retired_at > retired.get((job.namespace, job.name), 0):
            found.append(Decision("retire", job.retired_at, subject="job", namespace=job.namespace, name=job.name))
    imported = {d.key: d.at for d in stored if d.kind == "dbt"}
    return found + [d for d in dbt_import.in_graph(States(tx)) if d.at > imported.get(d.key, 0)]


def _next_nodes(tx: Transaction, kind: str, after: str) -> list[str]:
    limit = BATCH // (10 if kind in _SLOW_KINDS else 1) or 1
    return list(tx.value(cypher("sinks/graph/next_ids", label=_LABELS[kind]), after=after, limit=limit))


def _migrate(states: States, kind: str, nodes: list[str], privacy: PrivacySettings) -> None:
    """Loading a state upgrades it. Then it is scrubbed, and stored again."""
    if kind == ids.ALERT:
        return scrub_alerts(states.tx, nodes, privacy)
    if kind == ids.INCIDENT:
        return scrub_incidents(states.tx, nodes)
    if kind in (ids.JOB, ids.DERIVATION):
        _sort_histories(states, [job for job in states.jobs.all(nodes) if job.awaits_migration])
    changeset, mutations = Changeset(States(states.tx)), Mutations()
    own = changeset.of_kind(kind)
    own.new |= zip(nodes, own.all(nodes), strict=True)
    if kind == ids.DATASET:
        _join_successors(changeset, nodes)
    scrub(changeset, privacy)
    for node, state in (own.new | changeset.definitions.new).items():
        # Every property is written, since an older format may have rendered it otherwise, or not at all.
        properties = render.node(state)
        mutations.node(node, dict.fromkeys(properties, ...), properties, pack(state))
    return mutations.write(states.tx)


def _join_successors(changeset: Changeset, nodes: list[str]) -> None:
    """Where the naming rules have changed, an old name is tied to its new one, once that exists."""
    pairs = []
    for dataset in changeset.datasets.all(nodes):
        facts, namespace = dataset.facts, without_options(dataset.facts.namespace)
        successor = ids.dataset_id(namespace, table_spelling(namespace, facts.name)[0])
        upgraded = replace(facts, successor=successor if successor != facts.id else "")
        changeset.datasets.new[facts.id] = replace(dataset, facts=upgraded)
        if successor != facts.id:
            pairs.append({"a": facts.id, "b": successor, "exists": True, "properties": {"current": True}})
    changeset.tx.value(cypher("sinks/graph/same_as"), rows=pairs)


def _sort_histories(states: States, jobs: list[StoredJob]) -> None:
    """Format 1 kept all of a job's history in its state. Work its lineage out again, which moves the past elsewhere."""
    changeset = Changeset(states)
    for job in jobs:
        changeset.jobs.new[job.facts.id] = replace(job, awaits_migration=False)
        for dataset in changeset.datasets.all([dataset for dataset, use in job.uses.items() if use.reading]):
            changeset.datasets[dataset.facts.id] = replace(dataset, readers=dataset.readers + 1)
    derive(changeset, again={job.facts.id: job.uses for job in jobs})
    diff_graph(changeset).write(states.tx)
