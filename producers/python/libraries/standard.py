"""The standard library: data files that are opened by hand, temporary files, and other processes."""

from __future__ import annotations

import ast
import os
import re
from typing import Any, NamedTuple

from wakeline.producers.python.calls import LibraryCall, flattened
from wakeline.producers.python.data import NOTHING, computed, record_in, rows_of
from wakeline.producers.python.files import read_from, write_to
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.places import csv_header, file_named

_DATA_FILE = re.compile(r"\.(?:csv|tsv|parquet|jsonl|ndjson|avro|orc|feather)(?:\.gz)?$")


class _CsvTarget(NamedTuple):
    path: str
    mode: str
    header: list[str]


def _is_not_data(_trace: object, args: tuple[Any, ...]) -> bool:
    path = str(args[0]) if args and (type(args[0]) is str or isinstance(args[0], os.PathLike)) else ""
    return not _DATA_FILE.search(path) or "site-packages" in path


def _open(call: LibraryCall) -> None:
    """Until a known reader or writer takes the file, nothing is known of its columns."""
    if not call.failed and (file := file_named(call.target or call.args[0])):
        mode = "w" if "write" in call.name else str(call.arg("mode", default="r"))
        call.trace.opened[file] = "read" if "r" in mode else "extend" if "a" in mode else "replace", call.site.own_at
        call.gives(NOTHING)


def _read_csv(call: LibraryCall) -> None:
    file = call.arg("f", 0)
    words = {node.value for node in call.site.invocation.file.parents if isinstance(node, ast.Constant)}
    has_own_names = call.arg("fieldnames") is not None
    names = None if has_own_names else csv_header(file_named(file), words, call.kwargs.get("delimiter", ","))
    data = read_from(call, file, names)
    if data.rest is not None:
        call.escape(data, "it reads rows whose columns can't be seen")
    call.gives(rows_of(data, "row" if call.name == "reader" else "dict"))


def _open_writer(call: LibraryCall) -> None:
    file = call.arg("f", 0)
    if not call.failed and file_named(file):
        mode = "extend" if "a" in str(getattr(file, "mode", "")) else "replace"
        call.trace.tag(call.result or call.target, _CsvTarget(file.name, mode, []))


def _write_dicts(call: LibraryCall) -> None:
    target, given = call.trace.tag_of(call.target), call.value(call.args[0])
    if isinstance(target, _CsvTarget):
        data = call.build(record_in(given)._replace(kind="dict"), list(call.target.fieldnames)).fed_by(given)
        write_to(call, target.path, data, target.mode)


def _write_rows(call: LibraryCall) -> None:
    target, given = call.trace.tag_of(call.target), call.value(call.args[0])
    if not isinstance(target, _CsvTarget):
        call.escape(given, "it writes rows by position")
    elif computed(given).inputs and not computed(given).listed:
        data = call.build(given, target.header, by_position=True)
        write_to(call, target.path, data, target.mode)
    elif not target.header and call.name == "writerow" and isinstance(names := call.args[0], list | tuple):
        spelt = computed(given)  # only what the code spells is a name: anything else may be data
        target.header.extend(names if spelt.listed or spelt.words.issuperset(map(str, names)) else ())


def _make_temporary(call: LibraryCall) -> None:
    made = call.result[1] if isinstance(call.result, tuple) else call.result
    if (file := file_named(made)) and len(call.trace.temporary) < 1000:
        call.trace.temporary.add(file[1])


def _move(call: LibraryCall) -> None:
    source, target = (file_named(each) for each in call.args[:2]) if len(call.args) > 1 else (None, None)
    if source and target and source in call.trace.written and not call.failed:
        is_folder = os.path.isdir(target[1]) and not os.path.isdir(source[1]) and call.name in ("move", "copy", "copy2")
        call.trace.move(source, file_named(call.result) or target if is_folder else target, call.site.at)


def _start_process(call: LibraryCall) -> None:
    """It may read any file that the task has written, and any that its command names."""
    reason = "it hands the data to another process"
    for _, data in call.trace.written.values():
        call.escape(data, reason)
    for argument in call.written_arguments():
        call.escape(argument, reason)
        call.trace.escape(computed(argument).sources, reason, call.site.own_at)
    for word in (word for each in flattened(call.args[:1]) for word in re.split(r"[\s<>|='\"]+", str(each))):
        is_data = (_DATA_FILE.search(word) and os.path.isfile(word)) or os.path.isdir(f"{word}/_delta_log")
        if is_data and (file := file_named(word)) and file not in call.trace.written:
            call.escape(call.trace.read(file, None, call.site.at), reason)


def _busy(rule: Any, **options: Any) -> Watch:
    return Watch(rule, is_needed=False, **options)


HOOKS = {
    "builtins": {"open": _busy(_open, skips=_is_not_data)},
    "pathlib:Path": {"open read_text read_bytes write_text write_bytes": _busy(_open, skips=_is_not_data)},
    "csv": {"reader": _read_csv, "writer": _open_writer},
    "_csv:Writer": {"writerow writerows": _busy(_write_rows, most_calls=100)},
    "csv:DictReader": {"__init__": _read_csv},
    "csv:DictWriter": {"__init__": _open_writer, "writerow writerows": _busy(_write_dicts, most_calls=100)},
    "tempfile": {"mkdtemp mkstemp NamedTemporaryFile": _busy(_make_temporary)},
    "os": {"rename replace": _busy(_move), "system": _start_process},
    "shutil": {"move copy copy2 copyfile": _busy(_move)},
    "subprocess:Popen": {"__init__": _start_process},
}
