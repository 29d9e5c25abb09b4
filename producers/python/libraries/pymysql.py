"""PyMySQL."""

from __future__ import annotations

from wakeline.producers.python import statements
from wakeline.producers.python.calls import LibraryCall
from wakeline.producers.python.places import SqlServer


def _execute(call: LibraryCall) -> None:
    if (connection := call.target.connection) is not None:
        server = SqlServer.at("mysql", connection.host, connection.port, connection.db)
        query = call.arg("query")
        text = query if isinstance(query, str) else bytes(query).decode(errors="replace")
        statements.executed(call, server, text, call.target.description, call.arg("args") is not None)


def _select_database(call: LibraryCall) -> None:
    connection = call.target
    server = SqlServer.at("mysql", connection.host, connection.port, connection.db)
    statements.run(call, server, f"USE `{call.arg('db')}`", None)


HOOKS = {
    "pymysql.cursors:Cursor": {
        "execute": statements.statement(_execute),
        "executemany": statements.statement(_execute, covers_inner=True),
    },
    "pymysql.connections:Connection": {"select_db": _select_database},
}
