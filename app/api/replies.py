"""Builds the API's responses: JSON from typed records, errors in one shape, and their OpenAPI descriptions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from wakeline.common.logs import redact
from wakeline.queries.names import UnknownNameError
from wakeline.schemas.errors import UnreachableError, WakelineError
from wakeline.schemas.limits import RejectedError

_components: dict[str, Any] = {}


class Problem(msgspec.Struct):
    """Every error, in Marquez's shape."""

    code: int
    message: str


def reply(document: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(document), status, headers, "application/json")


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply(Problem(status, redact(message).encode(errors="replace").decode()), status, headers)


def explain_errors(app: FastAPI) -> None:
    for kind in (WakelineError, RejectedError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _explain)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, UnreachableError):
        return problem(503, str(error), {"Retry-After": "2"})
    if isinstance(error, WakelineError | RejectedError | ClientDisconnect):
        return problem(404 if isinstance(error, UnknownNameError) else 400, str(error))
    if isinstance(error, RequestValidationError):
        return problem(400, "; ".join(f"{wrong['loc'][-1]}: {wrong['msg']}" for wrong in error.errors()))
    if isinstance(error, HTTPException):
        unrouted = error.detail in ("Not Found", "Method Not Allowed")
        message = f"there is no route {request.method} {request.scope['path']}: see /docs" if unrouted else error.detail
        return problem(error.status_code, message, error.headers)
    return problem(500, f"wakeline failed with {type(error).__name__}, which is a bug: the api role's log has more")


def described(kind: Any) -> dict[str, Any]:
    """Describe a body of this type for OpenAPI. By itself, FastAPI can describe only Pydantic's models."""
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    _components.update(components)
    return {"content": {"application/json": {"schema": schema}}}


ERRORS: dict[int | str, dict[str, Any]] = {"default": described(Problem) | {"description": "What went wrong"}}


def complete_openapi(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        components = document.setdefault("components", {})
        components.setdefault("schemas", {}).update(_components)
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{"token": []}]}

    app.openapi = openapi  # type: ignore[method-assign]
