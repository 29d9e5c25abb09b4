"""Serves a route for each operation. It answers with the JSON that the matching command prints."""

import inspect
from collections.abc import Iterator
from typing import Any

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from wakeline.api.inputs import Body, TheGraph, decoded
from wakeline.api.operations import OPERATIONS, PREFIX, Operation
from wakeline.api.replies import ERRORS, described, reply
from wakeline.api.requests import arguments_of, request_type
from wakeline.queries.graph import Graph
from wakeline.queries.results import BacktestFinding
from wakeline.schemas.alerts import Alert

router = APIRouter(tags=["wakeline"], responses=ERRORS)


def _add_route(name: str, operation: Operation) -> None:
    kind, method = request_type(name), getattr(Graph, name)
    is_signed = "by" in inspect.signature(method).parameters
    schema: dict[str, Any] = msgspec.json.schema(kind)["$defs"][kind.__name__]
    lists = {key for key, value in schema["properties"].items() if "'array'" in repr(value)}

    def answer(graph: Graph, given: dict[str, Any], request: Request) -> Response:
        try:
            asked = msgspec.convert(given | request.path_params, kind, strict=operation.method == "POST")
        except msgspec.ValidationError as error:
            raise HTTPException(400, f"the request is wrong: {error}") from None
        return reply(method(graph, **arguments_of(name, asked), **({"by": request.state.caller} if is_signed else {})))

    def get(graph: TheGraph, request: Request) -> Response:
        query = request.query_params
        given = {key: query.getlist(key) if key in lists else query[key] for key in query.keys() & schema["properties"]}
        return answer(graph, given, request)

    def post(graph: TheGraph, request: Request, body: Body) -> Response:
        return answer(graph, decoded(body or b"{}", dict[str, Any]), request)

    extra: dict[str, Any] = {"parameters": list(_parameters(operation, schema))}
    router.add_api_route(
        operation.path,
        get if operation.method == "GET" else post,
        methods=[operation.method],
        name=name,
        description=method.__doc__,
        responses={200: described(operation.result)},
        openapi_extra=extra | ({"requestBody": described(kind)} if operation.method == "POST" else {}),
    )


def _parameters(operation: Operation, schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key, value in schema["properties"].items():
        place = "path" if f"{{{key}}}" in operation.path else "query"
        if place == "path" or operation.method == "GET":
            yield {"name": key, "in": place, "required": place == "path" or key in schema["required"], "schema": value}


for _name, _operation in OPERATIONS.items():
    _add_route(_name, _operation)


@router.get(f"{PREFIX}/alerts/{{id}}", responses={200: described(Alert)})
def alert(graph: TheGraph, id: str) -> Response:
    """One alert."""
    for found in graph.alerts(id=id):
        return reply(found)
    raise HTTPException(404, f"there is no alert {id!r}: it is not stored yet, or has been pruned")


@router.get(f"{PREFIX}/monitors/backtest", responses={200: described(list[BacktestFinding])})
def findings(graph: TheGraph, name: str, namespace: str | None = None) -> Response:
    """Only the findings of a backtest."""
    return reply(graph.backtest(name, namespace=namespace).findings)
