"""DuckDB. Each method of a relation is recorded as the SQL that it stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeline.domain.lazy_pattern import lazy_pattern
from wakeline.producers.python import rules, statements
from wakeline.producers.python.calls import LibraryCall, flattened, shape_of
from wakeline.producers.python.data import NOTHING, Data, rows_of
from wakeline.producers.python.files import read_from, writes
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.operations import BY_POSITION
from wakeline.producers.python.places import SqlServer, file_named
from wakeline.producers.python.rules import FrameRule, give
from wakeline.producers.python.trace import Trace

_STRING = r"'(?:[^']|'')*'"
_FILE_FUNCTION = lazy_pattern(
    rf"(?i)\b(read_(?:csv|parquet|json|ndjson|xlsx)\w*|(?:parquet|delta|iceberg)_scan)\s*\(\s*"
    rf"({_STRING}|\[[^\]]*\]|\?|\$\w+)((?:{_STRING}|[^'()]|\([^()]*\))*)\)"
)
_FILE_AS_TABLE = lazy_pattern(rf"(?i)\b(from|join)\s+({_STRING}|\"[^\"]*\.(?:csv|parquet|json)\w*\")")
_COPY_TO = lazy_pattern(rf"(?is)(.*?)\bcopy\s+(?:\((.*)\)|([\w.\"]+))\s+to\s+({_STRING})(.*)")
_COPY_FROM = lazy_pattern(rf"(?is)\bcopy\s+([\w.\"]+\s*(?:\([^()]*\))?)\s*from\s+({_STRING})[^;]*")
_MAY_NAME_FILE = lazy_pattern(r"(?i)(?:from|join|to)\s+'|read_|_scan")
_BY_POSITION = lazy_pattern(r"(?i)\b(?:names|columns)\s*=|header\s*=\s*(?:false|0)")


@dataclass
class _Session:
    server: SqlServer = field(default_factory=lambda: SqlServer("duckdb"))
    frames: dict[str, object] = field(default_factory=dict)
    result: Data = NOTHING


def _session(call: LibraryCall) -> _Session:
    connection = call.kwargs.get("connection") if call.target is None else call.target
    holder = call.trace if connection is None else connection
    tag = call.trace.tag_of(holder)
    if isinstance(known := tag.note if isinstance(tag, Data) else tag, _Session):
        return known
    session = _Session()
    call.trace.tag(holder, tag._replace(note=session) if isinstance(tag, Data) else session)
    return session


def _connect(call: LibraryCall) -> None:
    path = os.fspath(call.arg("database", 0) or ":memory:")
    server = SqlServer("duckdb")
    if not path.startswith(":") and not re.match(r"\w+:", path):
        server = SqlServer(
            "duckdb", f"duckdb://{os.path.abspath(path)}", os.path.basename(path).partition(".")[0], "main"
        )
    call.trace.tag(call.result, _Session(server))


def _with_files(call: LibraryCall, text: str, steps: dict[str, int]) -> str:
    """Put a name in place of each file, whose path may change from run to run or hold a credential."""
    parameters = call.arg("parameters params", 1)

    def name_for(found: re.Match[str], options: str = "") -> str:
        function, place = found[1].lower(), found[2]
        paths: Any = [each[1:-1].replace("''", "'") for each in re.findall(rf"{_STRING}|\"[^\"]*\"", place)]
        if not paths and parameters:
            position = re.sub(rf"{_STRING}|\"[^\"]*\"|--.*", "", text[: found.start(2)]).count("?")
            paths = parameters[int(place[1:]) - 1 if place[1:].isdigit() else place[1:] or position]
        data = read_from(call, paths, None)
        for file in filter(None, map(file_named, flattened([paths]))) if function == "delta_scan" else ():
            call.trace.inputs[file].is_delta = True
        if _BY_POSITION.search(options):
            call.escape(data, BY_POSITION)
        names = [f"__file_{step}" for step in sorted(data.inputs)]
        steps.update(zip(names, sorted(data.inputs), strict=True))
        return names[0] if len(names) == 1 else f"({' UNION ALL BY NAME '.join(f'SELECT * FROM {n}' for n in names)})"

    text = _COPY_FROM.sub(lambda found: f"INSERT INTO {found[1]} SELECT * FROM {found[2]}", text)
    text = _FILE_FUNCTION.sub(lambda found: name_for(found, found[3]), text)
    return _FILE_AS_TABLE.sub(lambda f: f"{f[1]} {name_for(f)}" if re.search(r"\.[a-z]+.$", f[2]) else f[0], text)


def _run(call: LibraryCall, text: str, columns: Sequence[str] | None, frames: dict[str, Any]) -> Data:
    session = _session(call)
    if re.search(r"(?i)\battach\b|\b(?:postgres|mysql|sqlite)_(?:scan|query)", text):
        call.trace.escape([None], "it has DuckDB read another database", call.site.own_at)
    if copy := _COPY_TO.fullmatch(text):
        data = _run(call, f"{copy[1]} {copy[2] or f'SELECT * FROM {copy[3]}'}", None, frames)
        if (file := file_named(copy[4][1:-1])) and not call.failed:
            call.trace.write(file, data, "replace", call.site.at)
        return _run(call, copy[5].partition(";")[2], columns, frames)
    steps = statements.frames_named(call, text, {**call.variables, **session.frames, **frames})
    bound = statements.bound_values(call, text) if call.arg("parameters params", 1) and not frames else None
    data = statements.run(call, session.server, _with_files(call, text, steps), columns, tables=steps, bound=bound)
    return data._replace(kind="frame", note=session)


def _sql(call: LibraryCall) -> None:
    text = call.arg("query", 0)
    text = text if isinstance(text, str) else str(getattr(text, "query", ""))
    if call.name in ("execute", "executemany"):
        description = None if call.failed else call.result.description
        _session(call).result = data = _run(call, text, description and [each[0] for each in description], {})
        call.trace.tag(call.result, _session(call))
        call.gives(rows_of(data))
    else:
        call.gives(_run(call, text, getattr(call.result, "columns", None), {}))


def _as_sql(template: str) -> FrameRule:
    """In a template, `self` and `other` are the relations, and `{0}` and so on are the arguments."""

    def rule(call: LibraryCall) -> None:
        given = [*call.args, *call.kwargs.values()]
        relations = [each for each in given if shape_of(each)]
        texts = [str(each) for each in given if not shape_of(each)]
        frames = {"self": call.target, "other": next(iter(relations), None)}
        aliases = {name: f'"{getattr(each, "alias", name)}"' for name, each in frames.items()}
        aliases = {name: name if "unnamed_relation" in alias else alias for name, alias in aliases.items()}
        groups = call.arg("group_expr", 1) or "ALL"
        is_using = bool(texts) and re.fullmatch(r"[\w\s,\"]+", texts[0])
        on = f"USING ({texts[0]})" if is_using else f"ON {texts[0] if texts else 'true'}"
        text = template.format(*texts, all=", ".join(texts), groups=groups, on=on, **aliases)
        call.gives(_run(call, text, getattr(call.result, "columns", None), frames))

    return rule


def _read(call: LibraryCall) -> None:
    place = call.args[0] if call.args else next(iter(call.kwargs.values()))
    names = getattr(call.result, "columns", None)
    data = call.value(place) if shape_of(place) else read_from(call, place, names)
    if call.each_arg("names columns") or call.kwargs.get("header") is False:
        call.escape(data, BY_POSITION)
    call.gives(data._replace(note=_session(call)))


def _register(call: LibraryCall) -> None:
    frame = call.target if call.name.endswith("view") else call.arg("python_object", 1)
    is_lazy = callable(call.trace.tag_of(frame))  # and so is not to be asked for its columns yet
    _session(call).frames[call.arg("view_name", 0)] = frame if is_lazy else call.value(frame)
    call.gives(call.value(frame) if frame is call.target else NOTHING)


def _fetch(call: LibraryCall) -> None:
    data = call.known(call.target) or _session(call).result
    if shape_of(call.result):
        give(call, data)
    elif call.name == "fetchone":
        call.gives(data._replace(kind="row"))
    else:
        call.gives(data._replace(kind="dict") if call.name == "fetchnumpy" else rows_of(data))


FRAMES = {"duckdb:DuckDBPyRelation": lambda relation: (relation.columns, ())}


def _is_repeat(trace: Trace, args: tuple[Any, ...]) -> bool:
    """A statement that differs from an earlier one only in its values may still name another file."""
    text = args[1] if len(args) > 1 and isinstance(args[1], str) else ""
    return not _MAY_NAME_FILE.search(text) and statements.is_repeat(trace, args)


_FETCHES = {
    "df to_df fetchdf fetch_df fetch_df_chunk pl arrow to_arrow_table fetch_arrow_table to_arrow_reader": _fetch,
    "fetch_arrow_reader fetch_record_batch fetchnumpy": _fetch,
    "fetchall fetchone fetchmany": Watch(_fetch, is_needed=False),
}
_CONNECTION = {
    **_FETCHES,
    "sql query from_query": Watch(_sql, reads_variables=True),
    "execute executemany": Watch(_sql, reads_variables=True, skips=_is_repeat, most_calls=None),
    "table view": Watch(_as_sql("SELECT * FROM {0}"), reads_variables=True),
    "append": _as_sql("INSERT INTO {0} SELECT * FROM other"),
    "register": _register,
    "read_csv read_parquet read_json from_csv_auto from_parquet from_df from_arrow": _read,
    "cursor duplicate": lambda call: call.trace.tag(call.result, _session(call)),
}
_SQL_OF = {
    "filter": "SELECT * FROM self AS {self} WHERE {0}",
    "project select": "SELECT {all} FROM self AS {self}",
    "aggregate": "SELECT {0} FROM self AS {self} GROUP BY {groups}",
    "order sort": "SELECT * FROM self AS {self} ORDER BY {all}",
    "join": "SELECT * FROM self AS {self} JOIN other AS {other} {on}",
    "union": "SELECT * FROM self UNION ALL SELECT * FROM other",
    "query": "WITH {0} AS (SELECT * FROM self) SELECT * FROM ({1})",
    "create to_table": "CREATE TABLE {0} AS SELECT * FROM self",
    "insert_into": "INSERT INTO {0} SELECT * FROM self",
}

HOOKS = {
    "duckdb": {**_CONNECTION, "connect": _connect},
    "duckdb:DuckDBPyConnection": _CONNECTION,
    "duckdb:DuckDBPyRelation": {
        **_FETCHES,
        **{names: Watch(_as_sql(template), reads_variables=True) for names, template in _SQL_OF.items()},
        "limit distinct set_alias execute": rules.tags_alike,
        "create_view to_view": _register,
        "to_parquet write_parquet to_csv write_csv": writes("file_name"),
        "show explain close sql_query": None,
        "* __getitem__ __arrow_c_stream__": Watch(rules.unfollowed, reads_variables=True),
    },
}
