"""pyarrow. An array has no hooks: it is followed in the task's source."""

from __future__ import annotations

import re
from typing import Any

from wakeline.producers.python import rules
from wakeline.producers.python.calls import Columns, LibraryCall, flattened, shape_of
from wakeline.producers.python.data import NOTHING, Data, computed, list_of
from wakeline.producers.python.files import count_of, read_from, reads, write_to, writes
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.operations import BY_POSITION
from wakeline.producers.python.rules import give, keeps, made_from, picked


def _columns(table: Any) -> Columns:
    return table.schema.names, ()


def _named_in(data: Data, condition: object) -> list[Any]:
    """The columns of an expression, which shows them only in its text, or of `[("day", "=", today)]`."""
    if isinstance(condition, list | tuple):
        is_one = bool(condition) and isinstance(condition[0], str)
        return [condition[0]] if is_one else [name for each in condition for name in _named_in(data, each)]
    text = re.sub(r'"(?:[^"\\]|\\.)*"|\w+\(', "(", str(condition)) if type(condition).__name__ == "Expression" else ""
    return [name for name in data.fields if re.search(rf"(?<![\w=]){re.escape(str(name))}(?![\w=:])", text)]


def _scan(call: LibraryCall) -> None:
    """A table or dataset is filtered, and its columns are chosen or computed."""
    data, columns = call.value(call.target), call.arg("columns names")
    conditions = [*call.args, *call.each_arg("filter mask expression")]
    call.need(data, [_named_in(data, each) for each in conditions if not isinstance(each, list)])
    if isinstance(columns, dict):
        used = {name: _named_in(data, each) for name, each in columns.items()}
        call.need(data, list(used.values()))
        data = data.having({name: made_from(*picked(data, names).values()) for name, names in used.items()})
    elif columns is not None:
        call.need(data, columns)
        data = data.having(picked(data, columns))
    data = data.fed_by(*rules.others_given(call))
    give(call, data) if shape_of(call.result) else call.gives(list_of(data) if "batches" in call.name else data)


def _read_file(call: LibraryCall) -> None:
    options = call.arg("read_options")
    is_positional = bool(
        options and (getattr(options, "column_names", 0) or getattr(options, "autogenerate_column_names", 0))
    )
    chosen = getattr(call.arg("convert_options"), "include_columns", None) or None
    call.kwargs = {**call.kwargs, "chosen": chosen}
    reads("columns chosen", is_positional=lambda _: is_positional)(call)
    if (filters := call.arg("filters")) is not None and (data := call.known(call.result)):
        whole = data._replace(rest=min(data.inputs, default=None))
        call.need(whole, _named_in(whole, filters))


def _open_file(call: LibraryCall) -> None:
    if not call.failed:
        names = getattr(call.target, "schema_arrow", None) or call.target.schema
        call.gives(read_from(call, call.arg("source path_or_paths"), names.names), call.target)


def _choose(call: LibraryCall) -> None:
    is_named = all(isinstance(each, str) for each in flattened([*call.args, *call.kwargs.values()]))
    (keeps("* columns") if is_named else rules.by_position)(call)


def _put_column(call: LibraryCall) -> None:
    data, (*place, field, column) = call.value(call.target), [*call.args, *call.kwargs.values()]
    if call.name == "set_column" and not computed(call.written_as(place[0])).listed:
        call.escape(data.having(dict(list(data.fields.items())[: place[0] + 1])), BY_POSITION)
    new = call.value(column)
    give(call, data.having({**data.fields, getattr(field, "name", field): made_from(new)}).fed_by(new))


def _rename(call: LibraryCall) -> None:
    names = call.arg("names", 0)
    if isinstance(names, dict):
        call.need(data := call.value(call.target), names)
        rules.renamed(call, data)
    else:
        rules.named_by_position(call, names)


def _group(call: LibraryCall) -> None:
    data, keys = call.value(call.target), call.arg("keys", 0)
    call.need(data, keys)
    call.gives(data._replace(kind="groups", keys=picked(data, keys)))


def _aggregate(call: LibraryCall) -> None:
    data, aggregations = call.value(call.target), call.arg("aggregations", 0)
    call.need(data, [each[0] for each in aggregations])
    made = {
        "_".join([*map(str, flattened([of])), how]): made_from(*picked(data, of).values())
        for of, how, *_ in aggregations
    }
    give(call, data.having(made))


def _join(call: LibraryCall) -> None:
    left, right, keys = (
        call.value(call.target),
        call.value(call.arg("right_table right_dataset", 0)),
        call.arg("keys", 1),
    )
    call.need(left, keys)
    call.need(right, call.arg("right_keys") or keys)
    suffixes = call.arg("left_suffix"), call.arg("right_suffix")
    if shape := shape_of(call.result):
        give(call, rules.joined(left, right, shape[0], suffixes, list(flattened([keys]))))


def _sort(call: LibraryCall) -> None:
    data, sorting = call.value(call.target), call.arg("sorting", 0)
    call.need_names(data, [sorting] if isinstance(sorting, str) else [name for name, _ in sorting], sorting)
    give(call, data)


def _cast(call: LibraryCall) -> None:
    rules.named_by_position(call, call.arg("target_schema", 0))


def _concat(call: LibraryCall) -> None:
    is_strict = call.arg("promote_options", default="none") == "none"
    give(call, rules.stacked(call, rules.frames_in(call, call.arg("tables", 0)), is_strict))


def _open_writer(call: LibraryCall) -> None:
    call.trace.tag(call.target, [call.arg("where")])


def _write_batch(call: LibraryCall) -> None:
    data, place = call.value(call.args[0]), call.trace.tag_of(call.target)
    if isinstance(place, list):
        write_to(call, place[0], data, "extend", count_of(call.args[0]))
    call.gives(NOTHING)


_CLASSES = ("pyarrow:Table", "pyarrow:RecordBatch", "pyarrow:RecordBatchReader", "pyarrow.dataset:Dataset")
FRAMES = dict.fromkeys(_CLASSES, _columns)

_TABLE = {
    "from_pandas from_pydict from_pylist from_arrays from_batches": rules.converts,
    "column field": rules.one_column,
    "column_names schema": Watch(rules.names, is_needed=False),
    "select drop drop_columns": _choose,
    "filter": _scan,
    "sort_by": _sort,
    "slice take combine_chunks drop_null replace_schema_metadata unify_dictionaries to_pandas to_reader": keeps(),
    "append_column add_column set_column": _put_column,
    "rename_columns": _rename,
    "cast": _cast,
    "group_by": _group,
    "join": _join,
    "to_pylist": rules.rows("dict"),
    "to_pydict": rules.dict_of_columns,
    "to_batches": rules.pieces,
    "validate to_string get_total_buffer_size": None,
    "* columns __array__ __arrow_c_stream__ __reduce__": rules.unfollowed,
}
_SCANS = {"to_table to_batches to_reader scanner head filter read read_row_group iter_batches read_pandas": _scan}

HOOKS = {
    "pyarrow": {"table record_batch": rules.converts, "concat_tables": _concat},
    "pyarrow:Table": _TABLE,
    "pyarrow:RecordBatch": _TABLE,
    "pyarrow:RecordBatchReader": {"read_all read_pandas read_next_batch": keeps(), "from_stream": rules.converts},
    "pyarrow:TableGroupBy": {"aggregate": _aggregate},
    "pyarrow.csv": {"read_csv open_csv": _read_file, "write_csv": writes("output_file", "data")},
    "pyarrow.json": {"read_json": _read_file},
    "pyarrow.feather": {"read_table read_feather": _read_file, "write_feather": writes("dest", "df")},
    "pyarrow.parquet": {
        "read_table read_pandas": _read_file,
        "write_table": writes("where", "table"),
        "write_to_dataset": writes("root_path", "table", adds=lambda _: True),
    },
    "pyarrow.parquet:ParquetFile": {"__init__": _open_file, **_SCANS},
    "pyarrow.parquet:ParquetDataset": {"__init__": _open_file, **_SCANS},
    "pyarrow.parquet:ParquetWriter": {"__init__": _open_writer, "write write_table write_batch": _write_batch},
    "pyarrow.dataset": {"dataset": reads(), "write_dataset": writes("base_dir", "data", adds=lambda _: True)},
    "pyarrow.dataset:Dataset": {
        **_SCANS,
        "join": _join,
        "count_rows": _scan,
        "sort_by take get_fragments": rules.unfollowed,
    },
    "pyarrow.dataset:Scanner": _SCANS,
}
