"""Asks Airflow whether the DAG of a late table is paused, which no event tells."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from wakeline.common.airflow_api import AirflowApi, AirflowSettings
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.observations import PendingAlert

log = logging.getLogger(__name__)
_SECONDS = 3


def with_pauses(settings: AirflowSettings, alerts: Sequence[PendingAlert]) -> Iterator[PendingAlert]:
    """Blocks. An Airflow that doesn't answer holds up the alerts only once, and they go on as they are."""
    airflow, paused, is_away = AirflowApi(settings, _SECONDS), dict[str, bool](), False
    for alert in alerts:
        details = json.loads(alert.details) if alert.kind == "freshness" else {}
        dag = details.get("dag") if settings.serves(alert.job_namespace) and not details.get("started") else None
        if dag and dag not in paused and not is_away:
            try:
                paused[dag] = airflow.is_paused(dag)
            except (UnreachableError, UsageError) as error:
                log.warning("can't tell whether %s is paused: %s", dag, error)
                paused[dag], is_away = False, isinstance(error, UnreachableError)
        if dag and paused.get(dag):
            summary = f"{alert.summary} That DAG is paused."
            alert = replace(alert, summary=summary, details=json.dumps(details | {"paused": True}))
        yield alert
