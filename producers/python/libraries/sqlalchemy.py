"""SQLAlchemy. The drivers see its SQL, so all that is left is to know which columns it listed by reflection."""

from __future__ import annotations

from wakeline.producers.python.calls import LibraryCall
from wakeline.producers.python.hooks import Watch


def _reflect(call: LibraryCall) -> None:
    table = call.arg("table")
    if not call.failed and not call.arg("include_columns") and len(table.columns):
        call.trace.reflected[str(table.name)] = [str(column.name) for column in table.columns]


HOOKS = {
    "sqlalchemy.engine.reflection:Inspector": {"reflect_table": Watch(_reflect, in_libraries=True, is_needed=False)}
}
