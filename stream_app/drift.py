"""The stream app's second stage, without its I/O: it compares a dataset's new schemas with its earlier ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from wakeline.domain.drift.change_dedup import ChangeDeduplicator
from wakeline.domain.drift.schema_history import compact, credible_periods, schema_periods, timelines, transitions
from wakeline.domain.names.datasets import platform_of
from wakeline.domain.producer_profiles import profile_named
from wakeline.schemas import ids
from wakeline.schemas.definitions import SCHEMA, Definition
from wakeline.schemas.observations import (
    DRIFT_STATE,
    CheckResult,
    DatasetObservations,
    DriftState,
    PendingAlert,
    SchemaObservation,
)

MAX_PERIODS = 32
"""How many of a dataset's schema periods are kept. An observation from before them is ignored."""
MAX_RESULTS = 2_000
MAX_FAILED_RUNS = 8


def detect_drift(state: DriftState, observation: DatasetObservations) -> tuple[DriftState, list[PendingAlert]]:
    """Add new observations to a dataset's state. Gives the new state, and the alerts that they call for."""
    horizon = state.horizon
    fresh = [seen for seen in observation.observations if horizon is None or seen.at >= horizon]
    failed = tuple(dict.fromkeys((*state.failed_runs, *observation.failed_runs)))[-MAX_FAILED_RUNS:]
    observations = compact([seen for seen in (*state.observations, *fresh) if seen.run_id not in failed])
    results, pending_alerts = _judge_results(state.results, observation)
    known = {schema.id: schema for schema in (*state.schemas, *observation.schemas)}
    reported = state.reported
    if len(known) > 1 and _outline(observations) != _outline(state.observations):
        deduplicator = ChangeDeduplicator(reported)
        pending_alerts += _drift_alerts(observation, observations, known, deduplicator)
        reported = tuple(deduplicator.reported)
    schemas = tuple(known[schema] for schema in sorted({seen.schema for seen in observations}))
    state = DriftState(tuple(observations), schemas, reported, results, horizon, failed_runs=failed)
    while (
        len(state.observations) > MAX_PERIODS
        and sum(len(list(schema_periods(t))) for t in timelines(state.observations)) > MAX_PERIODS
    ):
        state = _forget_oldest(state)
    return state, pending_alerts


def encode_within(state: DriftState, max_bytes: int) -> bytes:
    """Drop the oldest observations until the state fits in a record. A larger one would stop the worker for good."""
    while len(encoded := DRIFT_STATE.encode(state)) > max_bytes:
        state = (
            _forget_oldest(state) if state.observations else DriftState(horizon=state.horizon, read_to=state.read_to)
        )
    return encoded


def _outline(observations: Iterable[SchemaObservation]) -> list[list[str]]:
    """The order of schemas in each timeline. While that stays the same, there is nothing new to report."""
    return [[period[0].schema for period in credible_periods(line)] for line in timelines(observations)]


def _drift_alerts(
    dataset: DatasetObservations,
    observations: Sequence[SchemaObservation],
    schemas: dict[str, Definition],
    deduplicator: ChangeDeduplicator,
) -> Iterator[PendingAlert]:
    name = dataset.namespace, dataset.name
    found = transitions(observations, lambda schema: schemas[schema].open(SCHEMA), platform_of(dataset.namespace))
    for since, first, changes in deduplicator.unreported_transitions(found):
        alert_id = ids.make_id(ids.ALERT, *name, first.at, [change.identity() for change in changes])
        seen_by = first.source, first.job_namespace, first.job_name, first.run_id
        version = first.version if first.version >= 0 else None
        yield PendingAlert(alert_id, "schema_drift", *name, since, first.at, *seen_by, version, tuple(changes))


def _forget_oldest(state: DriftState) -> DriftState:
    oldest = min(state.observations, key=lambda seen: seen.at)
    periods = (period for line in timelines(state.observations) for period in schema_periods(line))
    its_period = next((period for period in periods if oldest in period), [oldest])
    horizon = max(its_period[-1].at, oldest.at) + 1
    observations = tuple(seen for seen in state.observations if seen.at >= horizon)
    used = {seen.schema for seen in observations}
    schemas = tuple(schema for schema in state.schemas if schema.id in used)
    reported = tuple(change for change in state.reported if change.at >= horizon)
    return replace(state, observations=observations, schemas=schemas, reported=reported, horizon=horizon)


def _identity(result: CheckResult) -> tuple[str, ...]:
    is_own_job = result.unnamed and profile_named(result.source).job_per_test
    return result.check.name, result.check.column, *([result.job_name] if is_own_job else [])


def _judge_results(
    known: tuple[CheckResult, ...], seen: DatasetObservations
) -> tuple[tuple[CheckResult, ...], list[PendingAlert]]:
    """Report each check that starts failing. One that was skipped or could not run says nothing about the data."""
    if not seen.results:
        return known, []
    latest = {_identity(result): result for result in known}
    pending_alerts = []
    for result in sorted(seen.results):
        check = result.check
        previous = latest.get(_identity(result))
        if check.status not in ("pass", "fail") or (previous and result.at <= previous.at):
            continue
        latest[_identity(result)] = result
        if check.status == "fail" and not (previous and previous.check.status == "fail"):
            pending_alerts.append(
                PendingAlert(
                    ids.make_id(ids.ALERT, seen.namespace, seen.name, result.at, *_identity(result)),
                    "quality",
                    seen.namespace,
                    seen.name,
                    since=previous.at if previous else result.at,
                    at=result.at,
                    source=result.source,
                    job_namespace=result.job_namespace,
                    job_name=result.job_name,
                    run_id=result.run_id,
                    rule=check.name,
                    summary=f"check {check.name} failed" + (f" on {check.column}" if check.column else ""),
                    columns=(check.column,) if check.column else (),
                    worst="warning" if check.severity.startswith("warn") else "breaking",
                )
            )
    return tuple(sorted(latest.values())[-MAX_RESULTS:]), pending_alerts
