"""Serves what the graph is drawn from: datasets' neighbours, and the paths of columns."""

from collections import defaultdict
from collections.abc import Collection
from itertools import zip_longest
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Response
from msgspec.structs import astuple

from wakeline.api.inputs import Body, TheDatabase, decoded
from wakeline.api.page.mutes import Mutes
from wakeline.api.page.parameters import Before
from wakeline.api.page.readers import labels_of
from wakeline.api.page.tables import table_names
from wakeline.api.replies import reply
from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.domain.names.dated import series_labels
from wakeline.queries.latest_runs import latest_runs
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.possibly import possibly_linked
from wakeline.queries.lineage.walk import Hop, Walker
from wakeline.queries.names import names_of
from wakeline.queries.results import Node
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States
from wakeline.schemas.alerts import Name, id_of
from wakeline.schemas.limits import WALK_NODES
from wakeline.schemas.times import NEVER

router = Router(prefix="/page", include_in_schema=False)


class _NeighboursRequest(msgspec.Struct):
    datasets: Annotated[list[Name], msgspec.Meta(max_length=WALK_NODES)]


class _TrailRequest(msgspec.Struct):
    dataset: Name
    columns: list[str]
    sides: set[Literal["up", "down"]]


@router.post("/trail")
def trail(database: TheDatabase, body: Body, before: Before) -> Response:
    request = decoded(body, _TrailRequest)
    return reply(database.read(lambda tx: _trail(Period(States(tx), before, resolves=True), request)))


@router.reading("/neighbours", "POST")
def neighbours(tx: Transaction, body: Body, before: Before, mutes: Mutes, states_now: bool = False) -> Any:
    """List each table's names, its neighbours on both sides, and the last state of each job that is drawn."""
    datasets = decoded(body, _NeighboursRequest).datasets
    period, states_before = Period(States(tx), before), NEVER if states_now else before
    tables = {id_of(dataset): (dataset,) for dataset in datasets} | table_names(tx, map(id_of, datasets))
    tables |= {id_of(name): names for names in tables.values() for name in names}
    own = set(tables)
    hops = [Walker(period, downstream).table_hops(sorted(own)) for downstream in (False, True)]
    tables |= table_names(tx, {hop.far for side in hops for hop in side if hop.far} - own)
    up, down = (_between_tables(side, tables) for side in hops)
    writers = {(near, job) for near, _, job in up}
    down = [(near, far, job) for near, far, job in down if far or (near, job) not in writers]  # as a MERGE is
    jobs = names_of(tx, (job for _, _, job in up + down if job))
    drawn = {job for _, _, job in up} | {job for _, far, job in down if not far}
    last = {job: runs[0] for job, runs in latest_runs(tx, drawn, 1, states_before).items()}
    states = {job: "RUNNING" if run.get("_ended", 0) >= states_before else run["state"] for job, run in last.items()}
    labels = labels_of(tx, drawn)
    # What depends on them is known only for today, so it goes with the jobs' states.
    exposures = dict(ask(tx, "exposures_on", datasets=list(own), jobs=list(labels))) if states_before == NEVER else {}
    steps: dict[Name, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: {"up": [], "down": []})
    for side, found in (("up", up), ("down", down)):
        for near, far, job in found:
            step = {"dataset": far, "job": jobs.get(job), "state": states.get(job), "type": labels.get(job)}
            shown_in = exposures.get(job, ()) if side == "down" and not far else ()
            steps[near][side] += [step | {"exposure": exposure} for exposure in shown_in or [None]]
    for dataset in own & exposures.keys():
        steps[tables[dataset][0]]["down"] += [{"dataset": None, "exposure": one} for one in exposures[dataset]]
    return [
        {side: _with_series_joined(found) for side, found in steps[names[0]].items()}
        | {"names": names, "muted": any(mute.covers(names) for mute, _ in mutes)}
        for names in (tables[id_of(dataset)] for dataset in datasets)
    ]


def _between_tables(hops: list[Hop[str]], tables: dict[str, tuple[Name, ...]]) -> list[tuple[Name, Name | None, str]]:
    """Each hop's ends by the names that are shown, and its job. One from a table to itself keeps only its job."""
    ends = ((tables[h.near][0], tables[h.far][0] if h.far else None, h.job) for h in hops if not h.alias)
    found = dict.fromkeys((near, None if far == near else far, job) for near, far, job in ends)
    leading_on = {(near, job) for near, far, job in found if far}
    return [(near, far, job) for near, far, job in found if far or (near, job) not in leading_on]


def _with_series_joined(steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Let the newest file of a dated series stand for it."""
    labels = series_labels(astuple(step["dataset"]) for step in steps if step["dataset"])
    newest = {(name[0], label): Name(*name) for name, label in sorted(labels.items())}
    return [
        step | {"dataset": newest[file.namespace, label], "series": label, "file": file}
        if (file := step["dataset"]) and (label := labels.get(astuple(file)))
        else step
        for step in steps
    ]


def _trail(period: Period, request: _TrailRequest) -> dict[str, Any]:
    """The datasets come nearest first, from each side in turn, so that a cut takes the least from both."""
    start = id_of(request.dataset)
    sure, unsure, links, truncated = [], [], [], False
    for side in sorted(request.sides):
        walk = Walker(period, side == "down").columns((start, column) for column in request.columns)
        sure.append(list(dict.fromkeys(dataset for dataset, _ in walk.depths)))
        beyond = possibly_linked(period, walk.depths, side == "down")
        unsure.append(list(beyond.depths))
        links += [(hop.near, hop.far)[:: 1 if side == "down" else -1] for hop in walk.hops if hop.far]
        truncated |= walk.truncated or beyond.truncated
    tables = table_names(period.states.tx, (dataset for side in sure + unsure for dataset in side))
    names = {d: request.dataset if request.dataset in same else same[0] for d, same in tables.items()}
    names[start] = request.dataset
    datasets = _in_turn(sure, names)
    return {
        "datasets": datasets,
        "possibly": _in_turn(unsure, names, without=set(datasets)),
        "links": [[Node.of(names[dataset], column) for dataset, column in link] for link in links],
        "truncated": truncated,
    }


def _in_turn(sides: list[list[str]], names: dict[str, Name], without: Collection[Name] = ()) -> list[Name]:
    found = dict.fromkeys(names[one] for rank in zip_longest(*sides) for one in rank if one)
    return [name for name in found if name not in without]
