"""Rules for SQL. The text is recorded without its literals, and is parsed outside the task."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from wakeline.domain.lazy_pattern import lazy_pattern
from wakeline.producers.python.calls import LibraryCall, in_progress, shape_of
from wakeline.producers.python.data import NOTHING, Data, computed, either, frame_of, list_of, record_in, rows_of
from wakeline.producers.python.files import count_of, with_inputs
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.places import SqlServer, csv_header, file_named
from wakeline.producers.python.rules import give
from wakeline.producers.python.trace import Trace
from wakeline.schemas.python_facet import Query

_WATCHED_IN_FULL = 200  # statements, after which one that has been seen is passed over
_REPEATS_WATCHED = 20  # until then, of one statement
_MOST_SHAPES = 2000

_USES_TABLES = lazy_pattern(r"(?i)\b(?:from|into|update|table|truncate|copy|view|call|search_path|use|do|pivot)\b")
_HOUSEKEEPING = lazy_pattern(
    r"(?i)\A\s*(?:show|describe|explain|fetch|move|close)\b"
    r"|\b(?:from|join)\s+\"?(?:pg_catalog\b|information_schema\b|pg_(?:type|class|namespace|attribute)\b)"
)
_STAR = lazy_pattern(
    r"(?i)(?:\bselect|\bdistinct|\breturning|[,.)])\s*\*\s*(?:,|\)|\Z|\b(?:from|exclude|replace)\b)|\Atable\b"
)
_BOUND = lazy_pattern(
    r"--[^\n]*|/\*.*?\*/|\"[^\"]*\"|%%|('(?:[^']|'')*')|%\((\w+)\)s|(?<!:):([a-z_]\w*)|\$(\w+)|(%s|\?)", re.S
)
# A string or a number. It starts with a set of characters, which `re` finds quickly.
_VALUES = lazy_pattern(r"['0-9](?:(?<=')[^']*'|(?<=[0-9])(?<!\w.)[0-9]*\b)")
_MORE_ROWS = lazy_pattern(r"(?is)(\bvalues\s*\((?:[^()]|\([^()]*\))*\))(?:\s*,\s*\((?:[^()]|\([^()]*\))*\))+")


class RanStatement(NamedTuple):
    server: SqlServer
    result: Data


def statement(rule: Callable[[LibraryCall], None], covers_inner: bool = False) -> Watch:
    """For a driver's method, whose first argument is the SQL."""
    return Watch(rule, in_libraries=True, covers_inner=covers_inner, skips=is_repeat, most_calls=None)


def is_repeat(trace: Trace, args: tuple[Any, ...]) -> bool:
    """A loop of statements must stay fast, whether their values are bound or are written into the text."""
    trace.statements += 1
    if len(args) < 2 or in_progress.calls:
        return False
    text, seen = args[1], trace.statement_shapes
    enough = _REPEATS_WATCHED if trace.statements < _WATCHED_IN_FULL else 1
    if type(text) is str and (trace.is_like_last_repeat(text) or seen.get(text, 0) >= enough):
        return True
    shape = _VALUES.sub("", text if type(text) is str else repr(text))
    if (times := seen.get(shape, 0)) >= enough:
        seen[shape] = times + 1
        if times == _WATCHED_IN_FULL and type(text) is str and len(text) < 2000:  # to match is quicker than to strip
            parts = map(re.escape, _VALUES.split(text))
            trace.is_like_last_repeat = re.compile("(?:'[^']*'|[0-9]+)".join(parts)).fullmatch
        return True
    if len(seen) >= _MOST_SHAPES:
        trace.escape([None], "it runs more statements than wakeline keeps", "")
        return True
    seen[shape] = times + 1
    if type(text) is str and (not times or text in seen):
        seen[text] = times + 1
    return False


def run(
    call: LibraryCall,
    server: SqlServer,
    text: str,
    columns: Sequence[Hashable] | None,
    *,
    bound: Data | None = None,
    tables: Mapping[str, int] = {},
) -> Data:
    """Record a statement, and return its result. `bound` has a field for each placeholder, or each column of a COPY."""
    from wakeline.domain.sql import strip_literals  # its patterns take a while to compile

    outer, stripped = call.outer, strip_literals(text, server.dialect)
    while outer and not outer.covers_inner and outer.outer:
        outer = outer.outer
    is_lineage = _USES_TABLES.search(stripped) and not _HOUSEKEEPING.search(stripped)
    result = NOTHING
    if is_lineage and not (outer and outer.covers_inner) and server[1:3] not in call.trace.ignored:
        rows = call.trace.frame(bound) if bound and bound.inputs else None
        stripped = _with_stars(_MORE_ROWS.sub(r"\1", stripped), call.trace)
        query = Query(stripped, *server, dict(tables), tuple(map(str, columns or ())), rows, at=call.site.own_at)
        result = frame_of(call.trace.add(query), columns)
    if outer:
        outer.inner[:] = [RanStatement(server, result)] if result.inputs or not outer.inner else outer.inner
    return result


def _with_stars(text: str, trace: Trace) -> str:
    """SQLAlchemy writes out the columns that it found by reflection, and would write fewer if there were fewer."""
    for table, columns in trace.reflected.items():
        prefix = rf"((?:[\w\"`]+\.)?[\"`]?{re.escape(table)}(?:_\d+)?[\"`]?\.)"
        each = [rf"[\"`]?{re.escape(column)}[\"`]?(?: AS \w+)?" for column in columns]
        text = re.sub(prefix + r", \1".join(each) + r"(?=,|\s+FROM)", r"\1*", text)
    return text


def postgres_server(cursor: Any) -> SqlServer:
    """The server behind a cursor of psycopg 2 or 3."""
    info = cursor.connection.info
    return SqlServer.at("postgres", info.host, info.port, info.dbname, info.options)


def postgres_text(query: Any, cursor: Any) -> str:
    """The text of a query that psycopg 2 or 3 was given as a string, as bytes or as composed SQL."""
    if hasattr(query, "as_string"):
        return str(query.as_string(cursor))
    return query.decode(errors="replace") if isinstance(query, bytes) else str(query)


def executed(call: LibraryCall, server: SqlServer, text: str, description: Any, has_values: bool) -> Data:
    """The rule for a cursor. What the task does with the rows is found in its source."""
    columns = [str(column[0]) for column in description] if description and not call.failed else None
    result = run(call, server, text, columns, bound=bound_values(call, text) if has_values else None)
    if not call.outer:
        fetched(call, result, bool(_STAR.search(text)) or bool(call.trace.reflected))
    return result


def fetched(call: LibraryCall, result: Data, has_star: bool) -> None:
    if not has_star:  # the statement itself needs its columns, whatever becomes of them
        result = result.having({name: each._replace(depends=frozenset()) for name, each in result.fields.items()})
    elif result.rest is not None and not call.failed and call.name not in ("execute", "executemany"):
        call.escape(result, "it reads rows whose columns can't be seen")
    is_one = call.is_written_as("get_first") and call.site.node is not None
    call.gives(result._replace(kind="row") if is_one else rows_of(result))


def bound_values(call: LibraryCall, text: str) -> Data | None:
    """A field for each placeholder and string of a statement, from the arguments in the task's source."""
    target = re.match(r"(?i)\s*(?:insert\s+into|update)\s+(?:\S+\.)?\W?(\w+)", text)
    arguments = [*call.written_arguments(), call.trace.added.get(target[1] if target else "", NOTHING)]
    given = either(*(record_in(each) for each in arguments if computed(each).inputs))
    if not computed(given).inputs:
        return None
    slots = [found for found in _BOUND.finditer(_MORE_ROWS.sub(r"\1", text)) if found.lastindex]
    names: list[Hashable] = [
        re.sub(r"(__|_m)\d+$", "", slot[slot.lastindex or 0]) if slot.lastindex in (2, 3, 4) else position
        for position, slot in enumerate(slots)
        if slot.lastindex != 1
    ]
    is_named = not any(isinstance(name, int) or str(name).isdigit() for name in names)
    if len(names) == 1 and not is_named and len(given.fields) > 1:  # one placeholder for the whole row
        return call.build(given, list(given.fields), by_position=True)
    built = call.build(given._replace(kind="dict") if is_named and given.fields else given, names, not is_named)
    call.need_origins(origin for field in built.fields.values() for origin in field.depends)
    fields = iter(computed(built.fields[name]) for name in names)
    return built.having({at: NOTHING if slot.lastindex == 1 else next(fields) for at, slot in enumerate(slots)})


def frames_named(call: LibraryCall, text: str, known: Mapping[str, object]) -> dict[str, int]:
    """A step for each frame that SQL may be naming as a table."""
    names = re.findall(r"(?i)(?:\b(?:from|join|using|pivot|unpivot|table)\s|,)\s*\"?(\w+)", text)
    by_name = {name.lower(): each for name, each in known.items() if isinstance(name, str)} if names else {}
    things = {name: known.get(name, by_name.get(name.lower())) for name in names}
    found = {name: each if isinstance(each, Data) else call.known(each) for name, each in things.items()}
    found |= {name: call.value(things[name]) for name, data in found.items() if not data and shape_of(things[name])}
    return {name: call.trace.frame(data) for name, data in found.items() if data}


def copied_rows(call: LibraryCall, text: str, source: object) -> Data:
    """What a COPY is sent. It takes columns by position, and fails if one is missing."""
    data = record_in(call.value(source))
    opened = [file for file, (how, _) in call.trace.opened.items() if how == "read"]
    # Text that can't be traced may be from the file that the task has open.
    if file := file_named(source) or (None if computed(data).inputs else next(reversed(opened), None)):
        names = csv_header(file, re.findall(r"\w+", text)) if re.search(r"(?i)\bheader\b", text) else None
        data = call.trace.read(file, names, call.site.at)
    if data.rest is not None:
        call.escape(data, "it copies columns by position")
    return call.build(data._replace(kind="row") if data.fields else data, list(data.fields), by_position=True)


def last_statement(call: LibraryCall) -> RanStatement | None:
    return next((each for each in call.inner if isinstance(each, RanStatement)), None)


def reads_query(call: LibraryCall) -> None:
    """A function makes a frame of what a driver fetched."""
    data = ran.result if (ran := last_statement(call)) else NOTHING
    call.need(data, call.arg("index_col"))
    if shape_of(call.result) and ran:
        give(call, data)
    elif ran:
        call.gives(list_of(data))


def writes_table(call: LibraryCall, data: Data, name: str, schema: str | None, replaces: bool) -> None:
    ran = last_statement(call)
    if ran and not call.failed and ran.server[1:3] not in call.trace.ignored:
        mode = "replace" if replaces else "insert"
        call.trace.write(
            ran.server.table(name, schema), with_inputs(call, data), mode, call.site.at, count_of(call.target)
        )
    elif not ran:
        call.escape(data, "it writes the data to a database that can't be followed")
    call.gives(NOTHING)
