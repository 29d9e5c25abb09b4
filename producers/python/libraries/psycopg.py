"""psycopg 3."""

from __future__ import annotations

import re
from typing import Any

from wakeline.producers.python import statements
from wakeline.producers.python.calls import LibraryCall
from wakeline.producers.python.data import NOTHING, rows_of
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.statements import postgres_server, postgres_text


def _text(call: LibraryCall) -> str:
    query = call.arg("query statement")
    if hasattr(query, "interpolations"):  # a template string
        return "%s".join(query.strings)
    return postgres_text(query, call.target)


def _execute(call: LibraryCall) -> None:
    if not call.target.connection.closed:
        description = None if call.failed or call.name == "stream" else call.target.description
        has_values = call.arg("params params_seq") is not None
        result = statements.executed(call, postgres_server(call.target), _text(call), description, has_values)
        if getattr(call.target.row_factory, "__name__", "") not in ("tuple_row", "dict_row", "namedtuple_row"):
            call.escape(result, "it hands rows to a row factory")


def _copy(call: LibraryCall) -> None:
    text, server = _text(call), postgres_server(call.target)
    call.trace.tag(call.target, (server, text))
    result = statements.run(call, server, text, None)
    if re.search(r"(?i)\bto\s+stdout", text):
        call.escape(result, "it copies the rows out as text")
        call.gives(rows_of(result))


def _send(call: LibraryCall) -> None:
    if isinstance(copy := call.trace.tag_of(call.target.cursor), tuple):
        server, text = copy
        statements.run(call, server, text, None, bound=statements.copied_rows(call, text, call.args[0]))
        call.trace.tag(call.target.cursor, None)
        call.gives(NOTHING)


def _has_been_sent(trace: Any, args: tuple[Any, ...]) -> bool:
    return trace.tag_of(args[0].cursor) is None


HOOKS = {
    "psycopg:Cursor": {
        "execute executemany stream": statements.statement(_execute),
        "copy": statements.statement(_copy),
    },
    "psycopg:ServerCursor": {"execute": statements.statement(_execute)},
    "psycopg:Copy": {"write write_row": Watch(_send, in_libraries=True, skips=_has_been_sent, most_calls=None)},
}
