"""psycopg2."""

from __future__ import annotations

import re

from wakeline.producers.python import statements
from wakeline.producers.python.calls import LibraryCall
from wakeline.producers.python.data import NOTHING
from wakeline.producers.python.files import write_to
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.statements import postgres_server, postgres_text


def _execute(call: LibraryCall) -> None:
    cursor = call.arg("cur") or call.target
    if not cursor.connection.closed:
        has_values = call.arg("vars vars_list argslist", 1) is not None
        text = postgres_text(call.arg("query sql", 0), cursor)
        text = re.sub(r"(?i)\bvalues\s*%s", lambda _: f"VALUES {call.arg('template') or '(%s)'}", text)
        statements.executed(call, postgres_server(cursor), text, cursor.description, has_values)


def _copy(call: LibraryCall) -> None:
    if call.name == "copy_expert":
        text, file = postgres_text(call.arg("sql", 0), call.target), call.arg("file", 1)
    else:
        file, columns = call.arg("file", 0), ", ".join(call.kwargs.get("columns") or ())
        direction = "FROM STDIN" if call.name == "copy_from" else "TO STDOUT"
        text = f"COPY {call.arg('table', 1)} {f'({columns})' if columns else ''} {direction}"
    if re.search(r"(?i)\bto\s+stdout", text):
        write_to(call, file, statements.run(call, postgres_server(call.target), text, None))
        return
    statements.run(call, postgres_server(call.target), text, None, bound=statements.copied_rows(call, text, file))
    call.gives(NOTHING)


HOOKS = {
    "psycopg2.extensions:cursor": {
        "execute executemany": statements.statement(_execute),
        "copy_expert copy_from copy_to": Watch(_copy, in_libraries=True, most_calls=None),
    },
    "psycopg2.extras": {"execute_values execute_batch": statements.statement(_execute, covers_inner=True)},
}
