"""The table of known producers: how to recognise each, and when its schemas can be trusted."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Trust = Literal["all", "writes", "none"]
"""Whose schemas count: those of inputs and outputs; those of outputs that are complete or streaming; or none."""

# How many seconds before its event a schema may have been read.
FRESH = 0
AT_START = 10  # tasks that start together read the catalogue in no fixed order
DURING_RUN = 6 * 3600  # an input may be described as it was when the run began


class ProducerProfile(NamedTuple):
    name: str
    trust: Trust = "writes"
    needs_types: bool = False  # untyped columns are only those that someone documented, or that were transferred
    needs_table: bool = False  # a path append shows the DataFrame's columns, not the table's
    needs_boundary: bool = False  # only START and COMPLETE events take their schemas from the catalogue
    job_per_query: bool = False  # each query is a job of its own, which never runs again
    job_per_test: bool = False  # each test may be a job of its own, and have no name but that
    completes_after_failing: bool = False  # a failed run ends with FAIL and then COMPLETE
    stale_schemas: bool = False  # its schemas come from a catalogue file of any age
    omits_zero_rows: bool = False  # it sends no statistics for an empty load
    copies_tables: bool = False  # each input goes to the output whose name ends in the same two parts
    sums_up_queries: bool = False  # its SQL stands for many queries, and shows no single write
    placeholder_job: str = ""  # the job's name in a START that was sent before the real name was known
    column_lineage: Literal["guessed", "reported", "planned"] = "reported"
    """`guessed` comes from a SQL parser that had no schemas, so ours outranks it. `planned` comes from the engine."""


_KNOWN = {
    "airflow": ProducerProfile("airflow", "all", needs_types=True, needs_boundary=True, column_lineage="guessed"),
    "dbt": ProducerProfile(
        "dbt", needs_types=True, job_per_test=True, stale_schemas=True, omits_zero_rows=True, column_lineage="guessed"
    ),
    "spark": ProducerProfile(
        "spark", needs_table=True, completes_after_failing=True, placeholder_job="unknown", column_lineage="planned"
    ),
    "trino": ProducerProfile("trino", "none", job_per_query=True, column_lineage="planned"),  # the query's columns only
    "great_expectations": ProducerProfile("great_expectations", "none"),  # unrelated frames share one name
    "flink": ProducerProfile("flink", column_lineage="planned"),
    "hive": ProducerProfile("hive", column_lineage="planned"),
    "debezium": ProducerProfile("debezium", "all", copies_tables=True),
    "delta": ProducerProfile("delta-producer"),  # the name `delta` is taken by the Delta log itself
    "wakeline-catalog": ProducerProfile("catalog"),
    "wakeline-query-log": ProducerProfile("query-log", "none", sums_up_queries=True),
    "wakeline-python": ProducerProfile("python", "all", column_lineage="guessed"),  # it gives only whole schemas
}


@lru_cache(maxsize=256)
def profile_of(producer: str, integration: str) -> ProducerProfile:
    """A row's key matches the job's integration or, where the job names none, a whole segment of the producer's URL."""
    if integration:
        return _KNOWN.get(integration.lower()) or ProducerProfile(integration.lower()[:100])
    words = re.split(r"[/:#?]", producer.lower())
    if known := next((_KNOWN[word] for word in words if word in _KNOWN), None):
        return known
    unversioned = [word.rpartition("@")[2] for word in words[1:] or words if word and not re.search(r"\d\.\d", word)]
    return ProducerProfile("/".join(unversioned[:3])[:100] or "unknown")


@lru_cache(maxsize=256)
def profile_named(name: str) -> ProducerProfile:
    """The profile of a run's `source`."""
    return next((profile for profile in _KNOWN.values() if profile.name == name), ProducerProfile(name))


def max_staleness(
    source: ProducerProfile, phase: str, *, is_output: bool, streaming: bool, typed: bool, is_table: bool
) -> int | None:
    """How old a reported schema may be, in seconds. None if it may be partial, or was never written."""
    if source.trust == "none" or phase in ("FAIL", "ABORT"):
        return None
    if source.needs_boundary and phase not in ("START", "COMPLETE"):
        return None
    if (source.needs_types and not typed) or (source.needs_table and not is_table):
        return None
    if is_output and (phase == "COMPLETE" or streaming):
        return FRESH
    if source.trust == "all":
        return AT_START if phase == "START" else DURING_RUN
    return None
