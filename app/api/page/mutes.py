"""Serves the mutes that apply to a table, a job or an incident, however each was made."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response

from wakeline.api.inputs import TheDatabase
from wakeline.api.page.tables import table_names
from wakeline.api.replies import reply
from wakeline.domain.mutes import Mute
from wakeline.queries.incidents.listing import find_state
from wakeline.queries.mutes import ancestors_of, in_force
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.decisions import MuteInForce

router = APIRouter(prefix="/page", include_in_schema=False)


def _in_force(request: Request, database: TheDatabase) -> list[tuple[Mute, MuteInForce]]:
    return database.read(lambda tx: in_force(tx, request.app.state.mutes))


Mutes = Annotated[list[tuple[Mute, MuteInForce]], Depends(_in_force)]


@router.get("/mutes")
def applying(
    database: TheDatabase, mutes: Mutes, of: Literal["dataset", "job", "incident"], name: str, namespace: str = ""
) -> Response:
    """An incident's `name` is its id."""

    def subjects(tx: Transaction) -> list[tuple[list[Name], str | None, list[Name]]]:
        if of == "incident":
            return [([p.dataset, *p.aliases], p.kind, list(p.jobs)) for p in find_state(tx, name).problems]
        if of == "job":
            return [([], None, [Name(namespace, name), *ancestors_of(States(tx), ids.job_id(namespace, name))])]
        return [(list(names), None, []) for names in table_names(tx, [ids.dataset_id(namespace, name)]).values()]

    found = database.read(subjects) if mutes else []
    return reply([listed for mute, listed in mutes if any(mute.covers(*subject) for subject in found)])
