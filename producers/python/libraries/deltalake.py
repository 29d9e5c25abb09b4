"""deltalake, which polars also uses for Delta tables."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from wakeline.domain.lazy_pattern import lazy_pattern
from wakeline.producers.python import statements
from wakeline.producers.python.calls import LibraryCall, flattened, shape_of
from wakeline.producers.python.data import NOTHING, Data, dependencies, either
from wakeline.producers.python.files import count_of, with_inputs
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.places import DatasetKey, SqlServer, file_named
from wakeline.producers.python.rules import give, made_from, picked
from wakeline.producers.python.trace import SeenDataset

_NAMES = lazy_pattern(r"'[^']*'|(?:(\w+)\.)?(?:[\"`]([^\"`]*)[\"`]|([^\W\d]\w*))")


def _open(call: LibraryCall) -> None:
    if not call.failed:
        call.trace.tag(call.target, call.target.version())
        if call.outer:
            call.outer.inner[:] = [call.target]


def opened_by(call: LibraryCall) -> Any:
    """The table that a function opened for itself."""
    return next((each for each in call.inner if hasattr(each, "table_uri")), None)


def _dataset(table: Any) -> DatasetKey | None:
    return file_named(getattr(table, "table_uri", table))


def _names(table: Any) -> list[str] | None:
    return [field.name for field in table.schema().fields] if hasattr(table, "table_uri") else None


def read_table(call: LibraryCall, table: Any, result: object = None) -> Data:
    names = _names(table)
    if not (dataset := _dataset(table)) or (call.failed and not names):
        return NOTHING
    data = call.trace.read(dataset, names, call.site.at)
    seen = call.trace.inputs[dataset]
    seen.is_delta, seen.rows = True, count_of(result)
    if names and seen.version is None:
        seen.version = table.version()
    return data


def _read(call: LibraryCall) -> None:
    data = read_table(call, call.target, call.result)
    call.need(data, call.arg("columns"))
    for condition in call.each_arg("filters partitions predicate"):
        is_text = not isinstance(condition, list | tuple)
        call.need(data, list(_columns_in(data, str(condition))) if is_text else _filtered(condition))
    if shape_of(call.result):
        give(call, data)
    else:
        call.gives(data.having(picked(data, call.arg("columns")) or data.fields))


def _filtered(filters: Any) -> list[object]:
    """The columns of conditions such as `[("day", "=", today)]`."""
    return [filters[0]] if filters and isinstance(filters[0], str) else [n for each in filters for n in _filtered(each)]


def _columns_in(data: Data, text: object, alias: str | None = None) -> dict[Any, Data]:
    found = _NAMES.findall(text) if isinstance(text, str) else []
    return picked(data, [quoted or plain for owner, quoted, plain in found if not alias or owner in ("", alias)])


def _committed(call: LibraryCall, table: Any, seen: SeenDataset) -> None:
    """Note the version that the call wrote, if that can be told for certain."""
    seen.is_delta = True
    before = call.trace.tag_of(table)
    version = table.version() if table else 0
    if table and version == before and call.name in ("write_delta", "sink_delta"):
        # polars can append without bringing its table up to date.
        latest = sys.modules["deltalake"].DeltaTable(table.table_uri, storage_options=call.arg("storage_options"))
        version = latest.version() if latest.version() == version + 1 else version
    if version != before:
        seen.version, seen.commits = version, (*seen.commits[-999:], version)
    if table:
        call.trace.tag(table, table.version())


def write_table(call: LibraryCall, target: Any, frame: object, options: Mapping[str, Any]) -> None:
    batches = [data for each in flattened([frame]) if (data := call.known(each))]
    data = either(*batches) if batches else call.value(frame)
    data = data if data.is_frame else call.build(data, [])
    data = data.having({**data.keys, **data.fields}) if data.keys else data
    table = target if hasattr(target, "table_uri") else opened_by(call)
    mode, schema_mode = options.get("mode") or "error", options.get("schema_mode")
    if schema_mode != "merge":  # which fills a missing column with nulls
        call.need(data, options.get("partition_by"), list(_columns_in(data, options.get("predicate"))))
    if mode in ("append", "overwrite") and not schema_mode:
        call.need_origins(dependencies(data.having(data.fields)))  # from the second run on, the schemas must match
    call.gives(NOTHING)
    if call.failed or not (dataset := _dataset(target)) or (mode == "ignore" and table):
        return
    replaces_rows = mode != "append" and not options.get("predicate")
    how = "extend" if schema_mode == "merge" else "replace" if schema_mode or mode in ("error", "ignore") else "insert"
    seen = call.trace.write(dataset, with_inputs(call, data), how, call.site.at, count_of(frame))
    seen.replaced |= replaces_rows
    _committed(call, table, seen)


def _change(call: LibraryCall) -> None:
    """`update` and `delete` need the columns that they name."""
    data = read_table(call, call.target)
    updates = {**(call.arg("new_values") or {}), **(call.arg("updates") or {})}
    texts = [call.arg("predicate"), *(call.arg("updates") or {}).values()]
    call.need(data, [name.strip("`") for name in updates], [list(_columns_in(data, text)) for text in texts])
    made = {name: made_from(*_columns_in(data, text).values()) for name, text in (call.arg("updates") or {}).items()}
    if not call.failed and (dataset := _dataset(call.target)):
        _committed(call, call.target, call.trace.write(dataset, data.having(made), "insert", call.site.at))


def _maintain(call: LibraryCall) -> None:
    if not call.failed and (dataset := _dataset(call.target)):
        _committed(call, call.target, call.trace.outputs.setdefault(dataset, SeenDataset()))


def begin_merge(call: LibraryCall, table: Any, frame: object, options: Mapping[str, Any]) -> None:
    source, target = call.value(frame), read_table(call, table)
    merge = _Merge(table, source, target, options.get("source_alias"), options.get("target_alias"))
    merge.need(call, options.get("predicate"))
    call.trace.tag(call.result, merge)


class _Merge:
    def __init__(self, table: Any, source: Data, target: Data, source_alias: str | None, alias: str | None) -> None:
        self.table, self.source, self.target, self._aliases = table, source, target, (source_alias, alias)
        self.made: dict[Any, Data] = {}

    def need(self, call: LibraryCall, text: object) -> Data:
        """Returns what the text takes from the source."""
        sides = [
            _columns_in(data, text, alias)
            for data, alias in zip((self.source, self.target), self._aliases, strict=True)
        ]
        call.need_origins(origin for side in sides for column in side.values() for origin in column.depends)
        return made_from(*sides[0].values())


def _when(call: LibraryCall) -> None:
    if not isinstance(merge := call.trace.tag_of(call.target), _Merge):
        return
    merge.need(call, call.arg("predicate"))
    made = {name.strip("`"): merge.need(call, text) for name, text in (call.arg("updates") or {}).items()}
    if call.name.endswith("_all"):
        left_out = call.arg("except_cols") or ()
        made = {name: each for name, each in merge.source.fields.items() if name not in left_out}
    merge.made |= {name: either(each, merge.made.get(name, NOTHING)) for name, each in made.items()}


def _execute(call: LibraryCall) -> None:
    merge = call.trace.tag_of(call.target)
    if isinstance(merge, _Merge) and not call.failed and (dataset := _dataset(merge.table)):
        data = with_inputs(call, merge.source.having(merge.made))
        _committed(call, merge.table, call.trace.write(dataset, data, "insert", call.site.at))


def _register(call: LibraryCall) -> None:
    earlier = call.trace.tag_of(call.target)
    table = {call.arg("table_name"): read_table(call, call.arg("delta_table"))}
    call.trace.tag(call.target, {**(earlier if isinstance(earlier, dict) else {}), **table})


def _query(call: LibraryCall) -> None:
    if isinstance(tables := call.trace.tag_of(call.target), dict) and not call.failed:
        steps = statements.frames_named(call, call.arg("sql"), tables)
        call.gives(statements.run(call, SqlServer("postgres"), call.arg("sql"), call.result.schema.names, tables=steps))


HOOKS = {
    "deltalake": {
        "write_deltalake": lambda call: write_table(call, call.arg("table_or_uri"), call.arg("data"), call.kwargs)
    },
    "deltalake:DeltaTable": {
        "__init__": Watch(_open, in_libraries=True, most_calls=None),
        "to_pandas to_pyarrow_table to_pyarrow_dataset scan load_cdf": _read,
        "update delete": _change,
        "restore": _maintain,
        "merge": lambda call: begin_merge(
            call,
            call.target,
            call.arg("source"),
            {name: call.arg(name) for name in ("predicate", "source_alias", "target_alias")},
        ),
    },
    "deltalake.table:TableMerger": {"execute": _execute, "*": _when},
    "deltalake:QueryBuilder": {"register": _register, "execute": _query},
}
