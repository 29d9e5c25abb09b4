"""SQLAlchemy. The drivers see its SQL, but not which columns it listed by reflection, or where objects came from."""

from __future__ import annotations

from wakeline.producers.python.calls import LibraryCall, flattened
from wakeline.producers.python.data import NOTHING, either, record_in
from wakeline.producers.python.hooks import Watch


def _reflect(call: LibraryCall) -> None:
    table = call.arg("table")
    if not call.failed and not call.arg("include_columns") and len(table.columns):
        call.trace.reflected[str(table.name)] = [str(column.name) for column in table.columns]


def _add(call: LibraryCall) -> None:
    """Remember where an added object's values came from, for the INSERT that a later flush will run."""
    first = next(flattened(call.args[:1]), None)
    if table := getattr(type(first), "__tablename__", None):
        added = call.trace.added
        added[table] = either(added.get(table, NOTHING), record_in(call.written_as(call.args[0])))


HOOKS = {
    "sqlalchemy.orm.session:Session": {"add add_all merge": Watch(_add, is_needed=False)},
    "sqlalchemy.engine.reflection:Inspector": {"reflect_table": Watch(_reflect, in_libraries=True, is_needed=False)},
}
