"""Makes each operation's request from the arguments of its method of `Graph`, and turns a request back into those."""

from __future__ import annotations

import inspect
from functools import cache
from typing import Annotated, Any, get_type_hints

import msgspec
from msgspec import Meta, Struct

from wakeline.api.operations import MOST_LISTED, OPERATIONS
from wakeline.common.parse_time import parse_user_end, parse_user_time
from wakeline.queries.graph import Graph
from wakeline.schema_files import parse_schema
from wakeline.schemas.columns import Column
from wakeline.schemas.errors import UsageError

_Name = Annotated[str, Meta(description="A name, or any unambiguous ending of it")]
_Time = Annotated[str, Meta(description="`2026-12-01`, `2026-12-01T06:00Z`, or `3d` for three days ago")]
_End = Annotated[str, Meta(description="A date, which is included, a time, or a duration such as `3d`")]
_TIMES = ("at", "since", "until")
# The arguments that travel as another type than the method's, or within limits.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("name", "job", "dataset"), _Name),
    **dict.fromkeys(_TIMES, _Time),
    **dict.fromkeys(("depth", "version"), Annotated[int, Meta(ge=0, lt=2**62)]),
    **dict.fromkeys(("manifest", "base"), Annotated[Any, Meta(description="dbt's manifest.json")]),
    "limit": Annotated[int, Meta(ge=1, le=MOST_LISTED)],
    "schema": Annotated[Any, Meta(description="In any JSON form that `wakeline check --schema` takes")],
}


@cache
def request_type(name: str) -> type[Struct]:
    """It lacks `by`, since the server knows the caller. An `id` is in the path, so a body may leave it out."""
    operation, method, fields = OPERATIONS[name], getattr(Graph, name), []
    types = get_type_hints(method) | _TYPES | ({"until": _End} if name == "mute" else {})
    for key, parameter in inspect.signature(method).parameters.items():
        if key not in ("self", "by") and (key != "id" or "{id}" in operation.path):
            default = {"id": "", "limit": parameter.default or 1000}.get(key, parameter.default)
            kind = types[key] | None if default is None else types[key]
            fields.append((key, kind, msgspec.NODEFAULT if default is parameter.empty else default))
    title = name.title().replace("_", "") + "Request"
    return msgspec.defstruct(title, fields, kw_only=True, forbid_unknown_fields=True, rename=operation.renamed)


def arguments_of(name: str, request: Struct) -> dict[str, Any]:
    """As the method takes them. Raises UsageError."""
    arguments = msgspec.structs.asdict(request)
    for field in msgspec.structs.fields(request):
        if field.name in _TIMES and (text := arguments[field.name]) is not None:
            if name == "mute":
                arguments[field.name] = parse_user_end(text)
            else:
                arguments[field.name] = parse_user_time(text) if text or field.required else None
    if arguments.get("schema") is not None:
        arguments["schema"] = _columns(arguments["schema"])
    return arguments


def _columns(schema: Any) -> list[Column]:
    try:
        if isinstance(schema, list) and schema and all(isinstance(c, dict) and c.get("path") for c in schema):
            return msgspec.convert(schema, list[Column])  # as `wakeline check --url` sends it
        return parse_schema(schema)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"schema is not a schema: {error}") from None
