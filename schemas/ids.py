"""Makes node ids. An id is 24 hex digits, and the first says what kind of node it names."""

from __future__ import annotations

import re
from functools import lru_cache
from hashlib import blake2b

import msgspec

RUN, JOB, COLUMN, DATASET, DECLARATION, DERIVATION, COMMIT, DEFINITION, ALERT, TABLE_NAME, USE, PAST_LINEAGE = (
    "abcdef123456"
)
EXPOSURE = "7"
DECISION, INCIDENT = "89"  # not in LABELS, whose nodes are made from events

LABELS = {
    EXPOSURE: "Exposure",
    RUN: "Run",
    JOB: "Job",
    COLUMN: "Column",
    DATASET: "Dataset",
    DECLARATION: "Declaration",  # lineage stated without a run: a JobEvent, a view, a clone
    DERIVATION: "Derivation",  # stands in for the job of a view or a clone
    COMMIT: "Commit",
    DEFINITION: "Definition",
    ALERT: "Alert",
    TABLE_NAME: "TableName",  # the last part of a name in SQL that its events don't tie to a dataset
    USE: "Use",  # a job's use of a dataset that its latest runs don't name
    PAST_LINEAGE: "PastLineage",  # the number of runs that had a lineage that is not current
}
SAVED = "Saved"  # the label of the states that a rebuild has set aside

_PACKED_ID = re.compile(rb"\xb8([0-9a-f]{24})")  # as MessagePack has it
_encode = msgspec.msgpack.Encoder().encode


def make_id(kind: str, *parts: object) -> str:
    """The parts are never joined as text, so `("a:b", "c")` and `("a", "b:c")` differ."""
    return kind + blake2b(_encode(parts), digest_size=12).hexdigest()[1:]


def dataset_id(namespace: str, name: str) -> str:
    return make_id(DATASET, namespace, name)


def job_id(namespace: str, name: str) -> str:
    return make_id(JOB, namespace, name)


@lru_cache(maxsize=4096)
def run_id(job: str, run: str) -> str:
    """A run is identified by its job as well as its own id, since two jobs may use the same run id."""
    return make_id(RUN, job, run)


def column_id(dataset: str, name: str) -> str:
    return make_id(COLUMN, dataset, name)


def use_id(job: str, dataset: str) -> str:
    return make_id(USE, job, dataset)


def table_name_id(last_part: str) -> str:
    return make_id(TABLE_NAME, last_part)


def derivation_id(dataset: str) -> str:
    return DERIVATION + dataset[1:]


def commit_id(dataset: str, table_id: str, version: int) -> str:
    return make_id(COMMIT, dataset, table_id, version)


def task_list_id(tasks: tuple[str, ...]) -> str:
    return make_id(DEFINITION, tasks)


def incident_id(first_alert: str) -> str:
    return INCIDENT + first_alert[1:]


def named_in(record: object) -> list[str]:
    """The ids in a record's fields, at any depth."""
    return [found.decode() for found in _PACKED_ID.findall(_encode(record))]
