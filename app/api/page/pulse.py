"""Serves what an open page polls for, and reads times for its clock."""

from datetime import datetime, timezone

from fastapi import APIRouter, Request, Response
from starlette.background import BackgroundTask

from wakeline.api.inputs import Count, TheDatabase, Time
from wakeline.api.page.lag import LagWatch
from wakeline.api.page.mutes import Mutes
from wakeline.api.replies import reply
from wakeline.api.statements import ask
from wakeline.schemas.times import NEVER

router = APIRouter(prefix="/page", include_in_schema=False)


@router.get("/pulse")
def pulse(request: Request, database: TheDatabase, mutes: Mutes, after: Count | None = None) -> Response:
    """`version` changes whenever a view may have. `news` is of the alerts that were stored `after` so many."""
    lag: LagWatch = request.app.state.lag
    found = database.read(lambda tx: ask(tx, "pulse", after=after, never=NEVER))
    found["version"].append(str(hash(tuple(listed for _, listed in mutes))))  # a mute ends with no event
    rebuilding = ["The graph is being rebuilt."] if found.pop("rebuilding") else []
    response = reply(found | {"now": datetime.now(timezone.utc), "warnings": rebuilding + lag.warnings})
    response.background = BackgroundTask(lag.measure)  # so that a slow Kafka doesn't look like a frozen server
    return response


@router.get("/time")
async def read_time(at: Time) -> Response:
    return reply(at and at.astimezone(timezone.utc))
