"""The standard library: data files that are opened by hand, temporary files, and other processes."""

from __future__ import annotations

import ast
import csv
import os
import re
from typing import Any, NamedTuple

from wakeline.producers.python.calls import LibraryCall, flattened
from wakeline.producers.python.data import NOTHING, computed, list_of, record_in, rows_of
from wakeline.producers.python.files import read_from, write_to
from wakeline.producers.python.hooks import Watch
from wakeline.producers.python.places import file_named

_DATA_FILE = re.compile(r"\.(?:csv|tsv|parquet|jsonl|ndjson|avro|orc|feather)(?:\.gz)?$")
_LONGEST_HEADER = 65_536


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


def _header(file: object, options: dict[str, Any]) -> list[str] | None:
    """From a handle of our own, since to ask the task's reader would move it on."""
    dataset = file_named(file)
    if not dataset or dataset[0] != "file" or not os.path.isfile(dataset[1]) or dataset[1].endswith(".gz"):
        return None
    with open(dataset[1], encoding=getattr(file, "encoding", None), errors="replace", newline="") as again:
        first = again.readline(_LONGEST_HEADER) if os.path.getsize(dataset[1]) else ""
    return next(
        csv.reader([first], **{name: options[name] for name in ("delimiter", "dialect") if name in options}), None
    )


def _read_dicts(call: LibraryCall) -> None:
    file = call.arg("f")
    names = None if call.arg("fieldnames") else _header(file, call.kwargs)
    data = read_from(call, file, None)
    # A first line that isn't a header is data, so only the names that the code uses are recorded.
    words = {node.value for node in call.site.invocation.file.parents if isinstance(node, ast.Constant)}
    if names and words.intersection(names):
        data = read_from(call, file, names)
    elif data.rest is not None:
        call.escape(data, "it reads rows whose columns can't be seen")
    call.gives(rows_of(data, "dict"))


def _read_rows(call: LibraryCall) -> None:
    data = read_from(call, call.args[0], None)
    call.escape(data, "it picks columns by position")
    call.gives(list_of(computed(data)))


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
    "csv": {"reader": _read_rows, "writer": _open_writer},
    "_csv:Writer": {"writerow writerows": _busy(_write_rows, most_calls=100)},
    "csv:DictReader": {"__init__": _read_dicts},
    "csv:DictWriter": {"__init__": _open_writer, "writerow writerows": _busy(_write_dicts, most_calls=100)},
    "tempfile": {"mkdtemp mkstemp NamedTemporaryFile": _busy(_make_temporary)},
    "os": {"rename replace": _busy(_move), "system": _start_process},
    "shutil": {"move copy copy2 copyfile": _busy(_move)},
    "subprocess:Popen": {"__init__": _start_process},
}
