"""Takes out of states the values and credentials that formats 1 and 2 stored, by the rules that new events follow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from wakeline.domain.credentials import without_secrets
from wakeline.domain.error_text import failure_summary
from wakeline.domain.privacy import PrivacySettings, dialect_among, shown_commit, shown_error, shown_sql
from wakeline.domain.sql import strip_literals
from wakeline.queries.incidents import store as incidents
from wakeline.queries.store.database import Transaction, cypher
from wakeline.schemas.definitions import SQL, Definition
from wakeline.schemas.facts import RunFacts, Text
from wakeline.sinks.graph.changeset import Changeset


def scrub(changeset: Changeset, privacy: PrivacySettings) -> None:
    """Scrub each state that the changeset has changed. Doing so again changes nothing."""
    changeset.jobs.load(run.facts.job for run in changeset.runs.new.values() if run.facts.error)
    for run_id, run in list(changeset.runs.new.items()):
        if run.facts.error:
            owner = changeset.jobs[run.facts.job].facts
            error = shown_error(run.facts.error.value, privacy.keeps_values(owner.namespace, owner.name))
            changeset.runs[run_id] = replace(run, facts=replace(run.facts, error=Text(run.facts.error.at, error)))
        if run.facts.sql:
            definition = changeset.definitions[run.facts.sql.value]
            changeset.definitions[definition.id] = _stripped_again(definition, _dialect(changeset, run.facts))
    for job_id, job in list(changeset.jobs.new.items()):
        facts = replace(job.facts, description=_without_secrets(job.facts.description))
        if facts.sql:
            runs = changeset.runs.all([*job.sql_runs, *job.latest_runs])
            dialect = next((_dialect(changeset, run.facts) for run in runs if run.facts.sql), "")
            shown = shown_sql(facts.sql.value, dialect, privacy.keeps_values(facts.namespace, facts.name))
            facts = replace(facts, sql=Text(facts.sql.at, shown))
        changeset.jobs[job_id] = replace(job, facts=facts)
    for dataset_id, dataset in list(changeset.datasets.new.items()):
        uri, description = _without_secrets(dataset.facts.uri), _without_secrets(dataset.facts.description)
        cleaned = replace(dataset.facts, uri=uri, description=description)
        changeset.datasets[dataset_id] = replace(dataset, facts=cleaned)
    for commit_id, stored in list(changeset.commits.new.items()):
        commit, schema = stored.facts.commit, stored.facts.schema
        columns = changeset.schema(schema).columns if schema else ()
        shown_as = shown_commit(commit, privacy.keeps_values(commit.namespace, commit.name), columns)
        changeset.commits[commit_id] = replace(stored, facts=replace(stored.facts, commit=shown_as))


def scrub_alerts(tx: Transaction, alerts: Sequence[str], privacy: PrivacySettings) -> None:
    rows = []
    for alert in map(msgspec.json.decode, tx.value(cypher("sinks/graph/failure_alerts"), ids=alerts)):
        job, details = alert["seen_by"]["job"], alert["details"]
        details["error"] = shown_error(details["error"], privacy.keeps_values(job["namespace"], job["name"]))
        alert["summary"] = failure_summary(job["name"], details["error"])
        changes = {"summary": alert["summary"], "json": msgspec.json.encode(alert).decode()}
        rows.append({"id": alert["id"], "changes": changes})
    tx.value(cypher("sinks/graph/update_nodes", label="Alert", times=""), rows=rows)


def scrub_incidents(tx: Transaction, ids: Sequence[str]) -> None:
    """An incident keeps the start of an error only to match the names in it, so its values always go."""
    incidents.lock(tx)
    rows = []
    for state in filter(None, (incidents.load(tx, incident) for incident in ids)):
        for problem in state.problems:
            problem.error = shown_error(problem.error, keep_values=False)
        rows.append({"id": state.id, "changes": {"_state": incidents.STATE.encode(state)}})
    tx.value(cypher("sinks/graph/update_nodes", label="Incident", times=""), rows=rows)


def _dialect(changeset: Changeset, run: RunFacts) -> str:
    named = changeset.definitions[run.sql.value].open(SQL).dialect if run.sql else ""
    namespaces = (dataset.facts.namespace for dataset in changeset.datasets.all([*run.inputs, *run.outputs]))
    return dialect_among(named, namespaces)


@lru_cache(maxsize=256)
def _stripped_again(definition: Definition, dialect: str) -> Definition:
    """It keeps its id, by which runs refer to it."""
    sql = definition.open(SQL)
    text = strip_literals(sql.text, dialect)
    return definition if text == sql.text else replace(definition, body=SQL.encode(replace(sql, text=text)))


def _without_secrets(text: Text | None) -> Text | None:
    return text and Text(text.at, without_secrets(text.value))
