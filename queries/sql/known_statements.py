"""Lists the statements that jobs have reported, so that a query log's reader doesn't count them again."""

from __future__ import annotations

from wakeline.domain.sql import dialect_of
from wakeline.domain.sql.dialects import rules_of
from wakeline.domain.sql.statements import split
from wakeline.queries.sql.run_code import scripts_of
from wakeline.queries.store.database import cypher
from wakeline.queries.store.states import States
from wakeline.schemas.events import QUERY_LOG
from wakeline.schemas.python_facet import Query

_OF_DBT = "__dbt_tmp"  # stands for what dbt runs around its models and tests, which its events don't have


def known_statements(states: States, namespace: str) -> set[str]:
    """Those of the latest runs of the current jobs that use a namespace, with their literals stripped."""
    jobs = states.tx.value(cypher("queries/jobs_using"), namespace=namespace, without=QUERY_LOG.upper())
    runs = [run.facts for run in states.runs.all([run for job in states.jobs.all(jobs) for run in job.sql_runs])]
    states.definitions.load(code for run in runs for code in ([run.sql.value] if run.sql else run.statements))
    texts = {_OF_DBT for run in runs if run.source == "dbt"}
    for code, _ in (script for run in runs for script in scripts_of(states, run)):
        texts.update([code] if isinstance(code, str) else (step.text for step in code if isinstance(step, Query)))
    rules = rules_of(dialect_of("", namespace))
    return texts | {statement for text in texts for statement in split(text, rules) if statement}
