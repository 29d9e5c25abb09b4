"""Gathers the code that is known of a run: its SQL, its hooks' statements and its Python steps."""

from __future__ import annotations

import re

from wakeline.domain.lineage.branches import facet_of, other_branches
from wakeline.domain.sql import Code
from wakeline.queries.store.states import StateView
from wakeline.schemas.definitions import SQL, SqlText
from wakeline.schemas.facts import RunFacts
from wakeline.schemas.python_facet import Query


def scripts_of(states: StateView, run: RunFacts) -> list[tuple[Code, str]]:
    """Each script with its dialect. Those of branches that the run itself didn't take come last."""
    sql = sql_of(states, run)
    scripts: list[tuple[Code, str]] = [(sql.text, sql.dialect)] if sql and sql.text else []
    if run.sql or not run.python:
        return scripts
    own = [facet_of(definition) for definition in states.definitions.all(run.python)]
    latest_first = sorted(states.jobs[run.job].facts.branches.values(), reverse=True)
    others = other_branches(own, map(facet_of, states.definitions.all([branch.value for branch in latest_first])))
    return [*((facet.steps, "") for facet in own), *scripts, *((facet.steps, "") for facet in others)]


def sql_of(states: StateView, run: RunFacts) -> SqlText | None:
    """The run's own SQL or, failing that, its child runs' statements as one script, less those among its steps."""
    if run.sql:
        return states.definitions[run.sql.value].open(SQL)
    steps = (step for definition in states.definitions.all(run.python) for step in facet_of(definition).steps)
    observed = {_words(part) for step in steps if isinstance(step, Query) for part in step.text.split(";")}
    in_order = sorted(run.statements, key=lambda statement: (-run.statements[statement], statement))
    parts = [definition.open(SQL) for definition in states.definitions.all(in_order)]
    if observed:
        parts = [part for part in parts if not {"", *observed}.issuperset(map(_words, part.text.split(";")))]
    return SqlText(text="\n;\n".join(part.text for part in parts), dialect=parts[0].dialect) if parts else None


def _words(statement: str) -> str:
    return " ".join(re.findall(r"[^\W\d]\w*", statement))
