"""Serves what the graph is drawn from: datasets' neighbours, and the paths of columns."""

from collections.abc import Collection
from itertools import zip_longest
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Response
from msgspec.structs import astuple

from wakeline.api.inputs import Body, TheDatabase, decoded
from wakeline.api.page.parameters import Before
from wakeline.api.replies import reply
from wakeline.api.statements import ask
from wakeline.domain.file_series import series_labels
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walk, Walker
from wakeline.queries.names import names_of
from wakeline.queries.results import Node
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.limits import WALK_NODES
from wakeline.schemas.times import NEVER

router = APIRouter(prefix="/page", include_in_schema=False)


class _NeighboursRequest(msgspec.Struct):
    datasets: Annotated[list[Name], msgspec.Meta(max_length=WALK_NODES)]


class _TrailRequest(msgspec.Struct):
    dataset: Name
    columns: list[str]
    sides: set[Literal["up", "down"]]


@router.post("/neighbours")
def neighbours(database: TheDatabase, body: Body, before: Before, states_now: bool = False) -> Response:
    wanted = decoded(body, _NeighboursRequest).datasets
    return reply(database.read(lambda tx: _neighbours(tx, wanted, before, NEVER if states_now else before)))


@router.post("/trail")
def trail(database: TheDatabase, body: Body, before: Before) -> Response:
    request = decoded(body, _TrailRequest)
    return reply(database.read(lambda tx: _trail(Period(States(tx), before), request)))


def _neighbours(tx: Transaction, datasets: list[Name], before: int, states_before: int) -> list[dict[str, Any]]:
    """List each dataset's neighbours on both sides, and the last state of each job that is drawn."""
    period = Period(States(tx), before)
    wanted = [ids.dataset_id(dataset.namespace, dataset.name) for dataset in datasets]
    up, down = (Walker(period, downstream).table_hops(set(wanted)) for downstream in (False, True))
    writers = {(hop.near, hop.job) for hop in up}
    down = [hop for hop in down if hop.far or (hop.near, hop.job) not in writers]  # a MERGE reads what it writes
    names = names_of(tx, (node for hop in up + down for node in (hop.far, hop.job) if node))
    drawn = {hop.job for hop in up} | {hop.job for hop in down if not hop.far}
    states = dict(ask(tx, "last_states", jobs=list(drawn), before=states_before))
    found: dict[str, dict[str, Any]] = {dataset: {"up": [], "down": []} for dataset in wanted}
    for side, hops in (("up", up), ("down", down)):
        for hop in hops:
            step = {"dataset": names.get(hop.far or ""), "job": names.get(hop.job), "state": states.get(hop.job)}
            found[hop.near][side].append(step | {"alias": hop.alias})
    return [{side: _with_series_joined(steps) for side, steps in found[dataset].items()} for dataset in wanted]


def _with_series_joined(steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Let the newest file of a dated series stand for it."""
    labels = series_labels(astuple(step["dataset"]) for step in steps if step["dataset"])
    newest = {(name[0], label): Name(*name) for name, label in sorted(labels.items())}
    for step in steps:
        if step["dataset"] and (label := labels.get(astuple(step["dataset"]))):
            step |= {"dataset": newest[step["dataset"].namespace, label], "series": label, "file": step["dataset"]}
    return steps


def _trail(period: Period, request: _TrailRequest) -> dict[str, Any]:
    """The datasets come nearest first, from each side in turn, so that a cut takes the least from both."""
    start = ids.dataset_id(request.dataset.namespace, request.dataset.name)
    sure, unsure, links, truncated = [], [], [], False
    for side in sorted(request.sides):
        walker = Walker(period, side == "down")
        walk = walker.columns((start, column) for column in request.columns)
        sure.append(list(dict.fromkeys(dataset for dataset, _ in walk.depths)))
        beyond = _without_column_lineage(period, walker, sure[-1], side == "down")
        unsure.append(list(beyond.depths))
        links += [(hop.near, hop.far)[:: 1 if side == "down" else -1] for hop in walk.hops if hop.far]
        truncated |= walk.truncated or beyond.truncated
    datasets = _in_turn(sure)
    possibly = _in_turn(unsure, without=set(datasets))
    names = names_of(period.states.tx, datasets + possibly) | {start: request.dataset}
    return {
        "datasets": [names[dataset] for dataset in datasets],
        "possibly": [names[dataset] for dataset in possibly],
        "links": [[Node.of(names[dataset], column) for dataset, column in link] for link in links],
        "truncated": truncated,
    }


def _without_column_lineage(period: Period, walker: Walker, reached: list[str], downstream: bool) -> Walk[str]:
    """What lies beyond an edge between two tables that says nothing of their columns."""
    tables = walker.tables(reached, depth=0).depths  # under all their names
    hops = [hop for hop in walker.table_hops(tables) if hop.far and hop.far not in tables]
    pairs = [[hop.near, hop.far][:: 1 if downstream else -1] for hop in hops]
    blind = ask(period.states.tx, "without_column_lineage", pairs=pairs, is_now=period.is_now)
    return walker.tables(pair[downstream] for pair in blind)


def _in_turn(sides: list[list[str]], without: Collection[str] = ()) -> list[str]:
    return list(dict.fromkeys(one for rank in zip_longest(*sides) for one in rank if one and one not in without))
