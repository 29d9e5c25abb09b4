"""Applies to a whole event the rules by which wakeline cleans what it stores: for forward targets and dead letters."""

from __future__ import annotations

from typing import Any

from wakeline.domain.credentials import HIDDEN, names_a_secret, without_secrets
from wakeline.domain.privacy import dialect_among, shown_error, shown_sql
from wakeline.schemas.events import Json
from wakeline.stream_app.extract.facets import get_dict, get_dicts, get_str
from wakeline.stream_app.extract.naming import Namer
from wakeline.stream_app.settings import Rules

_SQL_KEYS = frozenset({"query", "sql", "compiled_code", "compiled_sql", "raw_code", "transformationDescription"})
# Code and plans are cleaned as errors are: whatever is in quotes goes, unless it is a name.
_ERROR_KEYS = frozenset({"message", "stackTrace", "errorMessage", "error", "sourceCode", "bash_command"})
_SQL_IN_FACETS = frozenset({("extractionError", "task"), ("columnLineage", "description")})
# The keys within these are columns or tasks, and one may well be called `password`.
_BY_NAME = frozenset({"fields", "columnMetrics", "tasks", "tasksState", "taskGroups"})
_DATASET_LISTS = frozenset({"inputs", "outputs", "inputFields", "dataset", "identifiers", "entries"})


class EventCleaner:
    """Its methods raise RejectedError for a name that is too long, and RecursionError."""

    def __init__(self, rules: Rules) -> None:
        self._namer, self._privacy = Namer(rules), rules.privacy

    def is_excluded(self, event: Json) -> bool:
        if job := get_dict(event, "job"):
            return self._namer.job(get_str(job, "namespace"), get_str(job, "name")) is None
        return self._is_excluded_dataset(get_dict(event, "dataset"))

    def cleaned(self, event: Json) -> Json:
        """The event with no credentials or excluded datasets, and with the values in its SQL and errors hidden."""
        job = get_dict(event, "job")
        keep_values = self._privacy.keeps_values(get_str(job, "namespace"), get_str(job, "name"))
        dialect = _dialect(event)

        def clean(value: Any, key: str, facet: str) -> Any:
            if isinstance(value, dict):
                hidden, is_facets = _hidden_keys(value, key, facet, keep_values), key.lower().endswith("facets")
                return {k: HIDDEN if k in hidden else clean(v, k, k if is_facets else facet) for k, v in value.items()}
            if isinstance(value, list):
                kept = (item for item in value if not (key in _DATASET_LISTS and self._is_excluded_dataset(item)))
                return [clean(item, key, facet) for item in kept]
            if not isinstance(value, str):
                return value
            if key in _SQL_KEYS or (facet, key) in _SQL_IN_FACETS:
                return shown_sql(value, dialect, keep_values)
            return shown_error(value, keep_values) if key in _ERROR_KEYS else without_secrets(value)

        result: Json = clean(event, "", "")
        return result

    def _is_excluded_dataset(self, value: object) -> bool:
        if not isinstance(value, dict) or value.get("type") == "JOB" or not get_str(value, "name"):
            return False
        return self._namer.dataset(get_str(value, "namespace"), get_str(value, "name")) is None


def _dialect(event: Json) -> str:
    named = get_str(get_dict(event, "job", "facets", "sql"), "dialect")
    datasets = *get_dicts(event, "outputs"), *get_dicts(event, "inputs"), get_dict(event, "dataset")
    return dialect_among(named, (get_str(dataset, "namespace") for dataset in datasets))


def _hidden_keys(value: Json, key: str, facet: str, keep_values: bool) -> set[str]:
    """The keys of an object whose values go whole."""
    if facet == "spark.logicalPlan" and str(value.get("class")).endswith(".Literal") and not keep_values:
        return {"value"}
    if key in _BY_NAME or facet == "tags" or facet.startswith("wakeline_"):
        return set()
    variable = get_str(value, "name") or get_str(value, "key")
    return {name for name, item in value.items() if _is_secret(variable if name == "value" else name, item)}


def _is_secret(name: str, value: object) -> bool:
    if not value or value is True:
        return False
    # `token_count` is no secret, but `password` may be a number and `credentials` an object.
    return names_a_secret(name if isinstance(value, str) else name.rpartition("_")[2])
