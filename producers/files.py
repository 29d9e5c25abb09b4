"""Finds OpenLineage events in files as people save them: JSON Lines, arrays, pretty-printed, gzipped, any Unicode."""

from __future__ import annotations

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from wakeline.schemas.errors import UsageError
from wakeline.schemas.limits import JSON_VALUES, TOO_DEEP, RejectedError, check_json

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BETWEEN = re.compile(r"[\s,\[\]\ufeff\x1a\x1e]*")
_LINE_OF_EVENT = re.compile(r"^([ \t]*)\{", re.MULTILINE)
_CHUNK = 1 << 20
_decoder = json.JSONDecoder(object_pairs_hook=lambda _: None)  # it only finds where a value ends


class FoundEvent(NamedTuple):
    """An event's JSON, or the reason that the text at `where` is not an event."""

    where: str
    payload: bytes
    problem: str = ""


def read_events(paths: Iterable[str]) -> Iterator[FoundEvent]:
    """Yield the events in files, folders or `-` (standard input).

    Raises UsageError, before the first event, if a path doesn't exist.
    """
    for file in [file for path in paths for file in _files(path)]:
        name = "<stdin>" if file is None else str(file)
        try:
            with open(sys.stdin.fileno() if file is None else file, "rb", closefd=file is not None) as stream:
                for line, text, problem in _values(_text(stream)):
                    yield _found(f"{name}:{line}", text, problem)
        except (OSError, EOFError, zlib.error, UnicodeError) as error:
            yield FoundEvent(name, b"", f"can't be read to its end: {getattr(error, 'strerror', None) or error}")


def _found(where: str, text: str, problem: str) -> FoundEvent:
    try:
        return FoundEvent(where, text.encode(), problem)
    except UnicodeEncodeError:
        return FoundEvent(where, b"", "not valid UTF-8: save the file as UTF-8")


def _files(path: str) -> list[Path | None]:
    if path == "-":
        return [None]
    root = Path(path).expanduser()
    if not root.exists():
        raise UsageError(f"{path}: no such file or folder")
    if not root.is_dir():
        return [root]
    visible = (file for file in root.rglob("*") if not any(part[0] in "._" for part in file.relative_to(root).parts))
    files = sorted(file for file in visible if file.is_file() and _holds_events(file))
    if not files:
        raise UsageError(f"{path} holds no {', '.join(_SUFFIXES)} files")
    return list(files)


def _holds_events(file: Path) -> bool:
    if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES):
        return True
    try:  # OpenLineage's file transport can give its files any name
        with file.open("rb") as stream:
            head = _text(stream).read(65_536)
    except (OSError, EOFError, zlib.error, UnicodeError):
        return False
    return head.lstrip()[:1] in ("{", "[") and '"eventTime"' in head


def _text(stream: io.BufferedReader) -> IO[str]:
    source: io.BufferedReader | gzip.GzipFile = stream
    if stream.peek(2)[:2] == b"\x1f\x8b":
        source = gzip.GzipFile(fileobj=stream)
    encoding = json.detect_encoding(source.peek(4)[:4])
    return io.TextIOWrapper(source, encoding, errors="surrogateescape" if "8" in encoding else "replace")


def _next_event(text: str, start: int, indent: int) -> re.Match[str] | None:
    return next((found for found in _LINE_OF_EVENT.finditer(text, start) if len(found[1]) <= indent), None)


def _values(stream: IO[str]) -> Iterator[tuple[int, str, str]]:
    """Yield the line, text and problem of each top-level object or array element.

    After an error, reading resumes at the next line that opens an object with no more indentation, so that one bad
    event loses no other.
    """
    text, at, line, counted = "", 0, 1, 0

    def read_more() -> bool:
        nonlocal text, at, line, counted
        more = stream.read(min(max(_CHUNK, len(text) - at), JSON_VALUES))
        keep = max(text.rfind("\n", 0, at) + 1, at - 200)  # from the start of the line, for its indentation
        line += text.count("\n", counted, at)
        text, at = text[keep:] + more, at - keep
        counted = at
        return bool(more)

    def skip_value(indent: int) -> None:
        """Read on, keeping nothing, to the next line that opens an object with no more indentation."""
        nonlocal at
        while not (resume := _next_event(text, at + 1, indent)):
            at = max(at, len(text) - indent - 2)
            if not read_more():
                at = len(text)
                return
        at = resume.start()

    ended = False
    while True:
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        if at == len(text):
            if ended or not read_more():
                return
            continue
        line, counted = line + text.count("\n", counted, at), at
        try:
            _, end = _decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            fault = getattr(error, "pos", at)
            indent = at - text.rfind("\n", 0, at) - 1
            resume = _next_event(text, at + 1, indent)
            if not ended and ("\n" not in text[fault:] or resume is None):
                try:
                    check_json(text[at:].encode(errors="replace"))
                except RejectedError as refusal:
                    yield line, "", str(refusal).replace("it has", "it has at least")
                    skip_value(indent)
                    continue
                ended = not read_more()
                continue
            end = resume.start() if resume else len(text)
            if text[at] != "{":
                end = min(end, text.find("\n", at) % (len(text) + 1))
            where = line + (text.count("\n", at, fault) if fault < end else 0)
            yield (
                where,
                "",
                TOO_DEEP if isinstance(error, RecursionError) else f"not JSON: {getattr(error, 'msg', error)}",
            )
        else:
            if text[at] == "{":
                yield line, text[at:end], ""
            else:
                yield line, "", "an event must be a JSON object"
                end = text.find("\n", at) % (len(text) + 1) if text[end:].lstrip(" ")[:1] not in ",]" else end
        at = end
