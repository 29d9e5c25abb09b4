"""pandas. A Series has no hooks: it is followed in the task's source."""

from __future__ import annotations

import ast
import re
from typing import Any

from wakeline.producers.python import rules, statements
from wakeline.producers.python.calls import Columns, LibraryCall, flattened, shape_of
from wakeline.producers.python.data import NOTHING, Data, computed, either, list_of, rows_of, taken, tuple_of
from wakeline.producers.python.files import count_of, reads, write_to
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.operations import BY_POSITION
from wakeline.producers.python.rules import give, keeps, made_from, picked
from wakeline.producers.python.trace import Trace


def _columns(frame: Any) -> Columns:
    return frame.columns.tolist(), [name for name in frame.index.names if name is not None]


def _across(call: LibraryCall) -> bool:
    return call.arg("axis") in (1, "columns")


def _key(key: Any) -> Any:
    return key.tolist() if type(key).__name__ == "Index" else key


def _select(call: LibraryCall, data: Data, key: object, argument: object) -> None:
    call.need_names(data, picked(data, key), argument)
    if shape_of(call.result):
        give(call, data)
    else:
        column = taken(data, either(*picked(data, key).values()))
        # One of `assign`'s functions may use what an earlier one has made, which only that rule knows.
        call.gives(column if column.sources else column._replace(words=frozenset({str(key)})))


def _getitem(call: LibraryCall) -> None:
    data, key = call.value(call.target), call.args[0]
    if call.failed and call.name == "__getattr__":
        return
    if data.kind == "groups" and isinstance(key, list | tuple):
        call.need(data, key)
        call.gives(data.having(picked(data, key)))
    elif isinstance(key, str | int | tuple | list) or _key(key) is not key:
        _select(call, data, _key(key), key)
    else:
        give(call, data.fed_by(call.value(key)))


def _assign_to(call: LibraryCall, frame: object, key: object, value: object, data: Data, keeps_old: bool) -> None:
    new = call.value(value)
    names = [name for name in flattened([_key(key)]) if isinstance(name, str | int)]
    given = list(new.fields.values()) if len(new.fields) == len(names) > 1 else [new] * len(names)
    fields = dict(data.fields)
    keeps_old |= isinstance(call.site.invocation.file.statement(call.site.node or ast.Pass()), ast.AugAssign)
    for name, each in zip(names, given, strict=True):
        old = data.column(name) or NOTHING
        # A column that is made from itself, under a name from `columns`, goes when its source goes.
        stays = old.depends if old.sources & computed(each).sources else frozenset()
        fields[name] = made_from(each, old if keeps_old else NOTHING)._replace(depends=stays)
    give(call, data.having(fields).fed_by(new), subject=frame)


def _setitem(call: LibraryCall) -> None:
    _assign_to(call, call.target, call.arg("column", 0), call.arg("value", 1), call.value(call.target), keeps_old=False)


def _setattr(call: LibraryCall) -> None:
    name, value = call.args
    if name == "columns" and call.known(call.target):
        rules.named_by_position(call, value)
    elif (data := call.known(call.target)) and name in data.fields:
        _setitem(call)
    elif data and name == "index":
        give(call, data._replace(keys={}), computed(call.value(value)))


def _assign(call: LibraryCall) -> None:
    data = call.value(call.target)
    for name, value in call.kwargs.items():
        new = (call.called_back(value, data) or NOTHING) if callable(value) else call.value(value)
        if not call.node_of(value):  # it came in `**columns`, so all that is known is the Series' own name
            new = either(*picked(data, getattr(value, "name", None)).values())
        earlier = [data.fields[word] for word in new.words if word in call.kwargs and word in data.fields]
        data = data.having({**data.fields, name: made_from(new, *earlier)}).fed_by(new)
    give(call, data)


def _locate(call: LibraryCall) -> None:
    """`loc` and `at` take rows and then columns by name, and `iloc` and `iat` by position."""
    frame, key = call.target.obj, call.args[0]
    if not shape_of(frame):
        return
    data = (call.known(frame) or call.value(frame)).fed_by(call.written_as(key))
    columns = _key(key[1]) if type(key) is tuple and len(key) == 2 and frame.index.nlevels == 1 else slice(None)
    columns = key[1] if type(key) is tuple and len(key) == 2 and picked(data, key[1]) else columns
    is_all = isinstance(columns, slice) and columns == slice(None)
    if call.target.name.startswith("i") and not is_all:
        places = list(flattened([columns.stop if isinstance(columns, slice) else columns]))
        last = max(places) if all(type(each) is int and each >= 0 for each in places) else len(data.fields)
        call.escape(data.having(dict(list(data.fields.items())[: last + 1])), BY_POSITION)
        columns = list(frame.columns[columns]) if not isinstance(columns, int) else frame.columns[columns]
    elif isinstance(columns, slice):
        call.need(data, columns.start, columns.stop)
    elif call.name == "__getitem__":
        call.need_names(data, picked(data, columns), key)
    if call.name == "__setitem__":
        _assign_to(call, frame, columns, call.args[1], data, keeps_old=True)
    elif shape_of(call.result):
        give(call, data)
    elif is_all or isinstance(columns, list | slice):
        call.gives(data._replace(kind="row"))
    else:
        call.gives(taken(data, either(*picked(data, columns).values())))


def _cell(trace: Trace, args: tuple[Any, ...]) -> object:
    """In a loop over rows, each `df.at[row, "name"]` says the same."""
    key = args[1] if len(args) > 1 else None
    if type(key) is not tuple or len(key) != 2 or type(key[0]) is not int or type(key[1]) is not str:
        return None
    data = trace.tag_of(args[0].obj)
    return isinstance(data, Data) and key[1] in data.fields and (key[1], data)


def _evaluate(call: LibraryCall) -> None:
    data = call.value(call.target)
    used = NOTHING
    for line in str(call.arg("expr")).splitlines():
        target, text = re.fullmatch(r"\s*(?:`?([^=<>!`]+?)`?\s*=(?!=))?(.*)", line).groups()  # type: ignore[union-attr]
        words = re.findall(r"'[^']*'|\"[^\"]*\"|[@.]\w+|`([^`]*)`|(\w+)", text)
        columns = picked(data, [quoted or plain for quoted, plain in words])
        call.need_names(data, columns, call.arg("expr"))
        used = made_from(*columns.values())
        data = data.having({**data.fields, target: used}) if target else data
    if call.result is None or shape_of(call.result):
        give(call, data)
    else:
        call.gives(taken(data, used))


def _reduce(call: LibraryCall) -> None:
    """It gives a frame, a value for each row, or a value for each column."""
    data = call.value(call.target)
    if shape_of(call.result) or _across(call):
        give(call, data)
    else:
        call.gives(data._replace(kind="row"))


def _apply(call: LibraryCall) -> None:
    data, function = call.value(call.target), call.arg("func")
    if data.kind == "groups" and callable(function):
        result = call.called_back(function, data._replace(kind="frame"))
    elif _across(call) and callable(function):
        result = call.called_back(function, data._replace(kind="row"))
        call.trace.read_source(each for each in call.site.invocation.children.get(call.site.node, {}).values())
    else:
        _aggregate(call)
        return
    if result is None:
        rules.unfollowed(call)
    elif shape := shape_of(call.result):
        built = call.build(result, [name for name in shape[0] if name not in data.keys])
        give(call, built._replace(keys=data.keys).fed_by(data))
    else:
        call.gives(taken(data, computed(result))._replace(keys=data.keys))


def _aggregate(call: LibraryCall) -> None:
    data, function = call.value(call.target), call.arg("func")
    named = {name: getattr(spec, "column", None) or spec[0] for name, spec in call.kwargs.items() if _is_pair(spec)}
    call.need(data, function if isinstance(function, dict) else None, *named.values())
    if named:
        counts = {name for name in named if "size" in flattened([call.kwargs[name]])}
        made = {
            name: NOTHING if name in counts else made_from(*picked(data, of).values()) for name, of in named.items()
        }
        give(call, data.having(made))
    elif data.kind == "groups":
        give(call, data)
    else:
        _reduce(call)


def _is_pair(spec: object) -> bool:
    return (isinstance(spec, tuple) and len(spec) == 2) or type(spec).__name__ == "NamedAgg"


def _group(call: LibraryCall) -> None:
    data, by = call.value(call.target), call.arg("by on")
    keys = dict(data.keys if call.name != "groupby" or by is None else {})
    if call.name == "groupby" and by is not None:
        written = call.written_as(by)
        for position, key in enumerate(by if isinstance(by, list) else [by]):
            name = key if isinstance(key, str) else getattr(key, "key", None)
            call.need_names(data, [name], by)
            computed_key = made_from(written.fields.get(position, written))
            keys[name or getattr(key, "name", None) or position] = data.column(name) or computed_key
        data = data.fed_by(written)
    else:
        call.need(data, by)
        keys |= picked(data, by)
    call.gives(data._replace(kind="groups", keys=keys))


def _count_groups(call: LibraryCall) -> None:
    give(call, call.value(call.target).having({}))


def _merge(call: LibraryCall) -> None:
    left = call.value(call.arg("left") if call.target is None else call.target)
    other = call.arg("right other")
    right = either(*rules.frames_in(call, other)) if isinstance(other, list) else call.value(other)
    if not right.is_frame:  # a Series
        right = Data(
            "frame", inputs=right.inputs, fields={getattr(other, "name", 0): made_from(right)}, keys=right.keys
        )
    on = call.each_arg("on by")
    is_natural = call.name != "join" and not (on or call.each_arg("left_on left_index")) and call.arg("how") != "cross"
    shared = [name for name in left.fields if name in right.fields] if is_natural else []
    call.need(left, *on, *call.each_arg("left_on left_by"), shared if len(shared) == 1 else None)
    call.need(
        right, *(on if call.name != "join" else ()), *call.each_arg("right_on right_by"), shared[: len(shared) == 1]
    )
    if len(shared) > 1:
        call.escape(
            tuple_of(*(side.fields[name] for name in shared for side in (left, right))), "it joins on any shared name"
        )
    suffixes = call.arg("suffixes", default=("_x", "_y"))
    suffixes = (call.arg("lsuffix"), call.arg("rsuffix")) if call.name == "join" else suffixes
    keys = [key for key in flattened([on, shared, call.arg("left_on")]) if isinstance(key, str)]
    if shape := shape_of(call.result):
        give(call, rules.joined(left, right, shape[0], suffixes, keys))


def _concat(call: LibraryCall) -> None:
    frames = rules.frames_in(call, call.arg("objs"))
    data = rules.stacked(call, [each for each in frames if each.is_frame], is_strict=False)
    others = [each for each in frames if not each.is_frame]
    series = computed(*others)
    if shape := shape_of(call.result):
        rest = [name for name in shape[0] if data.column(name) is None]
        built = call.build(tuple_of(*others) if len(others) == len(rest) else series, rest)
        data = data.having({**built.fields, **data.fields})._replace(keys={**series.keys, **data.keys})
    give(call, data.fed_by(series) if shape else series)


def _combine(call: LibraryCall) -> None:
    """Another frame's columns meet the target's by name."""
    frames = call.frames_given()
    give(call, rules.stacked(call, frames, is_strict=False).fed_by(*rules.others_given(call)))


def _reshape(call: LibraryCall) -> None:
    data = call.value(call.arg("data frame") if call.target is None else call.target)
    call.need(data, *call.each_arg("index columns values id_vars value_vars"))
    fixed = picked(data, *call.each_arg("index id_vars"))
    rest = {
        name: each for name, each in data.fields.items() if name not in (*fixed, *picked(data, call.arg("columns")))
    }
    values = picked(data, *call.each_arg("values value_vars"), call.arg("aggfunc")) or rest
    labels = {call.arg("var_name") or "variable": NOTHING} if call.name == "melt" else {}
    kept = {name: made_from(each) for name, each in values.items()}
    give(call, data.having({**kept, **fixed, **labels})._replace(keys={}), computed(*values.values()))


def _dummies(call: LibraryCall) -> None:
    data = call.value(call.arg("data"))
    call.need(data, call.arg("columns"))
    names = (shape_of(call.result) or ((),))[0]
    made = {n: made_from(each) for n in names for name, each in data.fields.items() if str(n).startswith(f"{name}_")}
    give(call, data.having({**made, **data.fields}), NOTHING if data.is_frame else computed(data))


def _rename(call: LibraryCall) -> None:
    data = call.value(call.target)
    call.need(data, call.arg("columns") if call.arg("errors") == "raise" else None)
    rules.renamed(call, data)


def _reindex(call: LibraryCall) -> None:
    data, columns = call.value(call.target), call.arg("labels" if _across(call) else "columns")
    is_fixed = columns is not None and not computed(call.written_as(columns)).listed
    give(call, rules.always_there(data) if is_fixed else data)


def _from_series(call: LibraryCall) -> None:
    if shape_of(call.result):
        series = call.written_as(call.target)
        give(call, series.having({}), computed(series))


def _to_dict(call: LibraryCall) -> None:
    data, orient = call.value(call.target), call.arg("orient", default="dict")
    if orient == "index":
        call.gives(Data("mapping", item=data._replace(kind="dict"), keys=data.keys))
    elif orient in ("split", "tight"):
        rules.unfollowed(call)
    else:
        call.gives(rows_of(data, "dict") if orient == "records" else data._replace(kind="dict"))


def _iterate(call: LibraryCall) -> None:
    data = call.value(call.target)
    index = computed(*data.keys.values())
    if call.name == "iterrows":
        call.gives(list_of(tuple_of(index, data._replace(kind="row"))))
    else:
        call.gives(rows_of(data.having({"Index": index, **data.fields}) if call.arg("index", default=True) else data))


def _written(call: LibraryCall) -> Data:
    data = call.value(call.target)
    call.need(data, *call.each_arg("columns partition_cols"))
    fields = picked(data, call.arg("columns")) or data.fields
    return data.having({**({} if call.arg("index") is False else data.keys), **fields})


def _to_file(call: LibraryCall) -> None:
    place, adds = call.arg("path path_or_buf excel_writer"), "a" in call.arg("mode", default="w")
    mode = "extend" if adds or call.arg("partition_cols") else "replace"
    write_to(call, place, _written(call), mode, count_of(call.target))


def _to_sql(call: LibraryCall) -> None:
    replaces = call.arg("if_exists", default="fail") in ("fail", "replace")
    statements.writes_table(call, _written(call), call.arg("name"), call.arg("schema"), replaces)


def _read_sql(call: LibraryCall) -> None:
    table, ran = call.arg("table_name sql"), statements.last_statement(call)
    if not (ran and isinstance(table, str) and re.fullmatch(r"[\w$]+", table)):
        statements.reads_query(call)
    elif ran.server[1:3] not in call.trace.ignored:
        shape = shape_of(call.result)
        data = call.trace.read(
            ran.server.table(table, call.arg("schema")), shape and [*shape[1], *shape[0]], call.site.at
        )
        call.need(data, *call.each_arg("columns index_col"))
        give(call, data) if shape else call.gives(list_of(data))


def _has_no_header(call: LibraryCall) -> bool:
    return call.arg("names") is not None or call.arg("header", default=0) is None


FRAMES = {"pandas:DataFrame": _columns}

_SQL = {"read_sql read_sql_query": _read_sql, "read_sql_table": Watch(_read_sql, covers_inner=True)}
_REDUCTIONS = "sum mean median min max std var sem prod count nunique any all quantile idxmax idxmin skew kurt"
_GROUPS = {
    "__getitem__ __getattr__": _getitem,
    f"{_REDUCTIONS} first last nth head tail shift diff cumsum cummax cummin cumprod ffill bfill rank": keeps(),
    "pct_change sample get_group filter describe fillna interpolate asfreq value_counts": keeps("subset"),
    "size cumcount ngroup": _count_groups,
    "agg aggregate transform": _aggregate,
    "apply": _apply,
    "rolling resample expanding ewm": rules.tags_alike,
    "*": rules.unfollowed,
}
_OPERATORS = " ".join(f"{name} __{name}__ __r{name}__" for name in ("add", "sub", "mul", "truediv", "floordiv", "pow"))

HOOKS = {
    "pandas": {
        "read_csv read_table read_fwf read_excel": reads("usecols nrows", "parse_dates index_col", _has_no_header),
        "read_parquet read_feather read_orc read_json read_pickle": reads("columns filters"),
        "merge merge_asof merge_ordered": _merge,
        "concat": _concat,
        "melt pivot pivot_table": _reshape,
        "get_dummies": _dummies,
        "json_normalize": rules.converts,
        "wide_to_long lreshape from_dummies": rules.unfollowed,
        **_SQL,
    },
    "pandas.io.sql": _SQL,  # where Airflow's hooks find them
    "pandas:DataFrame": {
        "__init__ from_records from_dict from_arrow": rules.converts,
        "__getitem__ __getattr__": _getitem,
        "__setitem__ insert": _setitem,
        "__setattr__": _setattr,
        "__delitem__": keeps("*"),
        "pop": rules.one_column,
        "get": lambda call: give(call, (data := call.value(call.target)).having(picked(data, call.arg("key")))),
        "__contains__": rules.contains,
        "columns dtypes keys __iter__": Watch(rules.names, is_needed=False),
        "assign": _assign,
        "query eval": Watch(_evaluate, reads_variables=True),
        "groupby resample rolling expanding ewm": _group,
        "merge join": _merge,
        "melt pivot pivot_table": _reshape,
        "rename add_prefix add_suffix rename_axis": _rename,
        "set_axis": lambda call: rules.named_by_position(call, call.args[0]) if _across(call) else keeps()(call),
        "reindex": _reindex,
        "drop": keeps("columns labels", unless=lambda call: call.arg("errors") == "ignore"),
        "sort_values dropna drop_duplicates duplicated value_counts": keeps("by subset"),
        "set_index explode astype nlargest nsmallest": keeps("keys column dtype columns"),
        "copy __copy__ __deepcopy__ head tail sample reset_index sort_index filter select_dtypes": keeps(),
        "replace round clip abs isna isnull notna notnull isin ffill bfill interpolate shift diff rank map": keeps(),
        "applymap cumsum cummax cummin cumprod pct_change convert_dtypes infer_objects describe corr xs": keeps(),
        "asfreq tz_convert tz_localize to_period to_timestamp truncate between_time droplevel swaplevel": keeps(),
        "unstack stack __invert__ __neg__": keeps(),
        f"fillna where mask combine_first update div {_OPERATORS} eq ne lt le gt ge": _combine,
        _REDUCTIONS: _reduce,
        "agg aggregate transform": _aggregate,
        "apply": _apply,
        "itertuples iterrows": _iterate,
        "to_dict": _to_dict,
        "values to_numpy to_records": rules.rows("row"),
        "to_csv to_parquet to_feather to_json to_excel to_orc to_pickle": _to_file,
        "to_sql": Watch(_to_sql, covers_inner=True),
        "pipe": rules.pipes,
        "to_string to_html": lambda call: call.need(call.value(call.target), call.arg("columns")),
        "info memory_usage to_markdown first_valid_index last_valid_index": None,
        "* T style __array__ __arrow_c_stream__ __dataframe__ __getstate__": rules.unfollowed,
    },
    "pandas:Series": {"reset_index to_frame unstack": Watch(_from_series, is_needed=False)},
    "pandas.plotting:PlotAccessor": {"__init__": Watch(rules.unfollowed, in_libraries=True)},
    "pandas.core.indexing:_LocIndexer": {"__getitem__ __setitem__": Watch(_locate, same_if=_cell)},
    "pandas.core.indexing:_iLocIndexer": {"__getitem__ __setitem__": _locate},
    "pandas.core.indexing:_AtIndexer": {"__getitem__ __setitem__": Watch(_locate, same_if=_cell)},
    "pandas.core.indexing:_iAtIndexer": {"__getitem__ __setitem__": _locate},
    "pandas.core.groupby:DataFrameGroupBy": _GROUPS,
    "pandas.core.resample:Resampler": _GROUPS,
    "pandas.core.window:Rolling": _GROUPS,
}
