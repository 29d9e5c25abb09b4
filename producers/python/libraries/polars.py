"""polars. To ask a lazy frame for its columns can change its result, so its rules wait until it has been run."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from wakeline.producers.python import rules, statements
from wakeline.producers.python.calls import Columns, LibraryCall, flattened, shape_of
from wakeline.producers.python.data import NOTHING, Data, computed, either, rows_of, taken
from wakeline.producers.python.files import reads, writes
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.libraries import deltalake
from wakeline.producers.python.operations import BY_POSITION
from wakeline.producers.python.places import SqlServer
from wakeline.producers.python.rules import FrameRule, give, made_from, picked
from wakeline.producers.python.trace import Trace

_ONLY_THE_FIRST_INPUT = (".over(", ".filter(", ".sort_by(")  # the others choose or order its rows


def _columns(frame: Any) -> Columns:
    with suppress(Exception):  # a plan that can't run, of which the task has been told
        return frame.collect_schema().names(), ()
    return (), ()


def _lazily(rule: FrameRule) -> FrameRule:
    def lazy_rule(call: LibraryCall) -> None:
        kind = type(call.result).__name__
        if kind not in ("LazyFrame", "LazyGroupBy"):
            rule(call)
            return

        def later(result: object) -> object:
            call.result, call.failed = result, False
            rule(call)
            return call.trace.tag_of(result)

        call.trace.tag(call.result, later)
        call.result = None  # a tag must not keep its frame alive

    return lazy_rule


def _leaves(expression: Any, direct: bool) -> list[Any]:
    inputs = expression.meta.pop()
    if direct and inputs and str(expression).removeprefix(str(inputs[-1])).startswith(_ONLY_THE_FIRST_INPUT):
        inputs = inputs[-1:]
    return [leaf for each in inputs for leaf in _leaves(each, direct)] if inputs else [expression]


def _expand(expression: Any, schema: Any) -> list[str]:
    return list(map(str, _columns(sys.modules["polars"].LazyFrame(schema=schema).select(expression))[0]))


def _evaluate(call: LibraryCall, data: Data, frame: Any, argument: object) -> dict[Any, Data]:
    """Record what the expressions in an argument need, and return the columns that they make."""
    made: dict[Any, Data] = {}
    for each in flattened([argument]):
        if isinstance(each, str) and (each == "*" or each.startswith("^")):
            each = sys.modules["polars"].col(each)
        if isinstance(each, str):
            call.need_names(data, [each], argument)
            made |= picked(data, each)
        elif hasattr(type(each), "meta"):
            made |= _evaluate_expression(call, data, frame, each, argument)
        elif type(each).__name__ == "Series":
            made[each.name] = made_from(call.written_as(argument))
        elif type(each).__name__ == "generator":  # polars has used it up, so only the source can tell
            written = computed(call.written_as(argument))
            unseen = data.having(picked(data, written.words)) if written.words or written.listed else data
            call.escape(unseen, "it makes expressions in a generator")
    return made


def _evaluate_expression(
    call: LibraryCall, data: Data, frame: Any, expression: Any, argument: object
) -> dict[Any, Data]:
    text, roots = str(expression), expression.meta.root_names()
    listed = re.findall(r"by_name\(([^()]*), require_all=true", text)
    call.need_names(data, [*roots, *(name for each in listed for name in re.findall(r"'([^']*)'", each))], argument)
    if re.search(r"\bnth\(|cs\.(?:first|last|by_index)\(|index_columns", text):
        call.escape(data, BY_POSITION)
    is_plain = "cs." not in text and not expression.meta.has_multiple_outputs()
    if is_plain and not any(mark in text for mark in _ONLY_THE_FIRST_INPUT):
        outputs, inputs = [expression.meta.output_name(raise_if_undetermined=False)], [[root] for root in roots]
    else:
        schema = frame.collect_schema()
        outputs, inputs = _expand(expression, schema), [_expand(leaf, schema) for leaf in _leaves(expression, True)]
    made = {}
    for position, name in enumerate(outputs):
        # A selector gives one output for each of its columns, which goes when that column does.
        own = [names[position] for names in inputs if len(names) == len(outputs) and not is_plain]
        used = picked(data, own, [names for names in inputs if len(names) != len(outputs) or is_plain])
        first = picked(data, own[:1]) or (used if len(used) == 1 else {})
        made[name] = made_from(*used.values())._replace(depends=either(*first.values()).depends)
    return made


def _expressions(call: LibraryCall, data: Data, frame: Any) -> dict[Any, Data]:
    made = {name: each for argument in call.args for name, each in _evaluate(call, data, frame, argument).items()}
    for name, argument in call.kwargs.items():
        found = _evaluate(call, data, frame, argument)
        made |= {name: made_from(*found.values())} if name not in ("maintain_order", "by") else found
    return made


def _select(call: LibraryCall) -> None:
    data = call.value(call.target)
    made = _expressions(call, data, call.target if data.note is None else data.note)
    give(call, data.having({**data.fields, **made, **data.keys}).fed_by(*rules.others_given(call)))


def _keeps(needing: str = "") -> FrameRule:
    """The columns pass through. Only the parameters in `needing`, or with `*` the positional ones, name any."""

    def rule(call: LibraryCall) -> None:
        data = call.value(call.target)
        arguments = [*(call.args if "*" in needing else ()), *call.each_arg(needing)]
        for argument in arguments if call.kwargs.get("strict", True) or call.name != "drop" else ():
            _evaluate(call, data, call.target, list(argument) if isinstance(argument, dict) else argument)
        call.need(data, list(call.kwargs) if call.name in ("filter", "remove") else None)
        give(call, data.fed_by(*rules.others_given(call)))

    return rule


def _group(call: LibraryCall) -> None:
    data = call.value(call.target)
    if call.name == "group_by":
        keys = _expressions(call, data, call.target)
    else:
        named = call.each_arg("index_column group_by")
        keys = {name: each for by in named for name, each in _evaluate(call, data, call.target, by).items()}
    empty = sys.modules["polars"].LazyFrame(schema=call.target.collect_schema())
    call.gives(data._replace(kind="groups", keys=keys, note=empty))


def _join(call: LibraryCall) -> None:
    other = call.arg("other")
    left, right = call.value(call.target), call.value(other)
    for data, frame, names in ((left, call.target, "on by left_on by_left"), (right, other, "on by right_on by_right")):
        for argument in call.each_arg(names):
            _evaluate(call, data, frame, argument)
    keys = [key for key in flattened(call.each_arg("on by left_on")) if isinstance(key, str)]
    if call.arg("how") in ("semi", "anti"):
        give(call, left.fed_by(right))
    elif shape := shape_of(call.result):
        suffix = call.arg("suffix", default="_right")
        data = rules.joined(left, right, shape[0], ("", suffix), keys)
        give(call, data.having({**{f"{key}{suffix}": right.column(key) or NOTHING for key in keys}, **data.fields}))


def _concat(call: LibraryCall) -> None:
    frames = call.frames_given() if call.target is not None else rules.frames_in(call, call.arg("items"))
    is_strict = call.name != "hstack" and call.arg("how", default="vertical").startswith("vertical")
    give(call, rules.stacked(call, frames, is_strict))


def _rename(call: LibraryCall) -> None:
    data = call.value(call.target)
    call.need(data, call.args[0] if call.args and call.kwargs.get("strict", True) else None)
    rules.renamed(call, data)


def _reshape(call: LibraryCall) -> None:
    data = call.value(call.target)
    index, on, values = (_evaluate(call, data, call.target, call.arg(name)) for name in ("index", "on", "values"))
    rest = {name: each for name, each in data.fields.items() if name not in index and name not in on}
    if call.name == "pivot":
        give(
            call,
            data.having(index or {n: e for n, e in rest.items() if n not in values}),
            computed(*(values or rest).values()),
        )
    else:
        give(call, data.having({**index, call.arg("value_name") or "value": made_from(*(on or rest).values())}))


def _getitem(call: LibraryCall) -> None:
    data, key = call.value(call.target), call.args[0]
    columns = key[1] if type(key) is tuple and len(key) == 2 and not isinstance(key[0], str) else key
    if columns is not key and not picked(data, columns) and columns != slice(None):
        call.escape(data, BY_POSITION)
    call.need_names(data, picked(data, columns), key)
    give(call, data) if shape_of(call.result) else call.gives(taken(data, either(*picked(data, columns).values())))


def _cell(trace: Trace, args: tuple[Any, ...]) -> object:
    frame, key = args
    is_cell = type(key) is tuple and [*map(type, key)] == [int, str]
    return is_cell and (trace.tag_of(frame), key[1])


def _one_value(call: LibraryCall) -> None:
    data = call.value(call.target)
    name = call.arg("column")
    if isinstance(name, str) or len(data.fields) == 1:
        call.need(data, name)
        call.gives(taken(data, data.column(name) or computed(data)))
    else:
        rules.by_position(call)


def _rows(call: LibraryCall) -> None:
    data = rows_of(call.value(call.target), "dict" if call.arg("named") or call.name == "to_dicts" else "row")
    call.gives(data.item if call.name == "row" and data.item else data)


def _sql(call: LibraryCall) -> None:
    text, frames = call.arg("query"), call.trace.tag_of(call.target) if call.name == "execute" else None
    tables = frames if isinstance(frames, dict) else {**call.variables, call.arg("table_name") or "self": call.target}
    steps = statements.frames_named(call, text, tables)
    columns = shape[0] if (shape := shape_of(call.result)) else None
    give(call, statements.run(call, SqlServer("postgres"), text, columns, tables=steps))


def _register(call: LibraryCall) -> None:
    earlier = call.trace.tag_of(call.target)
    given = (
        {call.args[0]: call.arg("frame")} if call.name == "register" else {**(call.arg("frames") or {}), **call.kwargs}
    )
    given = {**call.variables, **given} if call.arg("register_globals") or call.name == "register_globals" else given
    frames = {name: each for name, each in given.items() if call.trace.tag_of(each)}
    call.trace.tag(call.target, {**(earlier if isinstance(earlier, dict) else {}), **frames})


def _read_uri(call: LibraryCall) -> None:
    """ConnectorX and ADBC run the query in native code."""
    uri, text, shape = urlsplit(call.arg("uri")), call.arg("query"), shape_of(call.result)
    platform = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql"}.get(uri.scheme)
    if platform and shape and isinstance(text, str):
        server = SqlServer.at(platform, uri.hostname, uri.port, uri.path.strip("/"))
        give(call, statements.run(call, server, text, list(map(str, shape[0]))))


def _write_database(call: LibraryCall) -> None:
    *schema, name = (part.strip('"') for part in call.arg("table_name").split("."))
    replaces = call.arg("if_table_exists") != "append"
    statements.writes_table(call, call.value(call.target), name, schema[-1] if schema else None, replaces)


def _read_delta(call: LibraryCall) -> None:
    source = call.arg("source")
    data = deltalake.read_table(call, deltalake.opened_by(call) or source, call.result)
    call.need(data, call.arg("columns"))
    give(call, data)


def _write_delta(call: LibraryCall) -> None:
    if call.arg("mode") == "merge":
        deltalake.begin_merge(
            call, deltalake.opened_by(call) or call.arg("target"), call.target, call.arg("delta_merge_options")
        )
    else:
        options = {"mode": call.arg("mode"), **(call.arg("delta_write_options") or {})}
        options |= {"schema_mode": "overwrite"} if call.kwargs.get("overwrite_schema") else {}
        deltalake.write_table(call, call.arg("target"), call.target, options)


def _is_positional(call: LibraryCall) -> bool:
    return (
        call.arg("has_header") is False
        or bool(call.each_arg("new_columns"))
        or ("csv" in call.name and bool(call.arg("schema")))
    )


def _each_lazily(hooks: dict[str, FrameRule]) -> dict[str, FrameRule]:
    return {names: _lazily(rule) for names, rule in hooks.items()}


FRAMES = {"polars:DataFrame": lambda frame: (frame.columns, ()), "polars:LazyFrame": _columns}

_FORMATS = ("csv", "parquet", "ipc", "ndjson", "json", "avro", "excel")
_FRAME = {
    **_each_lazily(
        {
            "__init__": rules.converts,
            "select select_seq with_columns with_columns_seq": _select,
            "filter remove sort drop explode unnest": _keeps("* by predicates columns"),
            "unique drop_nulls drop_nans n_unique cast top_k bottom_k set_sorted": _keeps("subset dtypes by column"),
            "lazy collect clone __copy__ __deepcopy__ cache rechunk head tail limit slice first last reverse": _keeps(),
            "sample shift fill_null fill_nan interpolate with_row_index gather_every clear describe count": _keeps(),
            "sum mean median min max std var quantile null_count to_pandas to_arrow is_duplicated is_unique": _keeps(),
            "sum_horizontal mean_horizontal min_horizontal max_horizontal": _keeps(),
            "group_by group_by_dynamic rolling": _group,
            "join join_asof": _join,
            "vstack extend hstack": _concat,
            "rename": _rename,
            "pivot unpivot melt": _reshape,
            "* __array__ __arrow_c_stream__ __getstate__ __iter__": rules.unfollowed,
        }
    ),
    "__getitem__": Watch(_lazily(_getitem), same_if=_cell),
    "sql": _lazily(_sql),
    "get_column drop_in_place": rules.one_column,
    "item to_series": _one_value,
    "columns schema collect_schema": Watch(rules.names, is_needed=False),
    "__contains__": rules.contains,
    "iter_rows rows row to_dicts to_numpy": _rows,
    "to_dict": rules.dict_of_columns,
    "partition_by iter_slices": rules.pieces,
    " ".join(f"{verb}_{name}" for verb in ("write", "sink") for name in _FORMATS): writes("file path workbook"),
    "write_delta sink_delta": _write_delta,
    "write_database": Watch(_write_database, covers_inner=True),
    "pipe": rules.pipes,
    "is_empty glimpse estimated_size explain show n_chunks": None,
}
_GROUPS = _each_lazily(
    {
        "agg": _select,
        "len count sum mean median min max first last n_unique head tail all": _keeps(),
        "*": rules.unfollowed,
    }
)

HOOKS = {
    "polars": {
        **_each_lazily(
            {
                " ".join(f"{verb}_{name}" for verb in ("read", "scan") for name in _FORMATS): reads(
                    "columns n_rows", "", _is_positional
                ),
                "read_delta scan_delta": _read_delta,
                "from_pandas from_arrow from_dict from_dicts from_records scan_pyarrow_dataset": rules.converts,
                "concat union": _concat,
                "align_frames": rules.unfollowed,
            }
        ),
        "collect_all": lambda call: [
            call.trace.tag(result, call.value(lazy))
            for lazy, result in zip(call.args[0], call.result or (), strict=False)
        ],
        "sql": Watch(_sql, reads_variables=True),
        "read_database": statements.reads_query,
        "read_database_uri": _read_uri,
    },
    "polars:DataFrame": _FRAME,
    "polars:LazyFrame": _FRAME,
    "polars:SQLContext": {
        "__init__ register register_many register_globals": Watch(_register, reads_variables=True),
        "execute": _lazily(_sql),
    },
    "polars.dataframe.group_by:GroupBy": _GROUPS,
    "polars.dataframe.group_by:DynamicGroupBy": _GROUPS,
    "polars.dataframe.group_by:RollingGroupBy": _GROUPS,
    "polars.lazyframe.group_by:LazyGroupBy": _GROUPS,
}
