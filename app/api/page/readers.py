"""Serves the readers that no scheduler runs: applications, charts, and exposures such as dashboards."""

from collections.abc import Iterable
from typing import Any

from fastapi import HTTPException

from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.queries.store.database import Transaction
from wakeline.schemas.events import CLIENT

router = Router(prefix="/page", include_in_schema=False)

_LABELS = {CLIENT: "application", "CHART": "chart"}


def labels_of(tx: Transaction, jobs: Iterable[str]) -> dict[str, str]:
    """What people call those of these jobs that are not jobs to them."""
    return {job: _LABELS[kind] for job, kind in ask(tx, "job_types", jobs=list(jobs)) if kind in _LABELS}


def exposures_named(tx: Transaction, text: str) -> list[dict[str, Any]]:
    words = text.lower().split()
    return [found | {"kind": "exposure"} for found in ask(tx, "exposures_named", words=words)] if words else []


@router.reading("/exposure")
def exposure(tx: Transaction, name: str, url: str = "") -> Any:
    if found := ask(tx, "exposure_panel", name=name, url=url):
        return found
    raise HTTPException(404, f"no dashboard or other exposure is called {name!r}")
