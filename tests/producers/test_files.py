import gzip
import json

import pytest

from tests.events import done
from wakeline.producers import files
from wakeline.producers.files import read_events
from wakeline.schemas.errors import UsageError

EVENTS = [done(f"jöb\u2028{n}", n, "a b", "c") for n in range(4)]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
PRETTY = [json.dumps(event, indent=2) for event in EVENTS]
LAYOUTS = {
    "lines": "\n".join(LINES) + "\n",
    "blank lines": "\n\n" + "\n \n".join(LINES),
    "no newlines": "".join(LINES),
    "array": json.dumps(EVENTS),
    "pretty array": json.dumps(EVENTS, indent=2),
    "pretty": "\n".join(PRETTY),
    "files joined": "\n\ufeff".join(LINES),
}


@pytest.fixture(autouse=True, params=[7, 1 << 20])
def _chunk(request, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK", request.param)


def read(tmp_path, data):
    file = tmp_path / "events"
    file.write_bytes(data if isinstance(data, bytes) else data.encode())
    found = list(read_events([str(file)]))
    return [json.loads(f.payload) for f in found if not f.problem], [
        f.where.removeprefix(str(file)) for f in found if f.problem
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_as_people_save_them(tmp_path, layout):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"):
        for newline in ("\n", "\r\n", "\r"):
            data = LAYOUTS[layout].replace("\n", newline).encode(encoding)
            assert read(tmp_path, data) == read(tmp_path, gzip.compress(data)) == (EVENTS, [])


@pytest.mark.parametrize(
    "bad", [LINES[0][:50], LINES[0][:-1], '{"inputs": [', "oops", "42", "2026-01-01 INFO started", '"text"', "{"]
)
def test_a_bad_line_is_named_and_costs_no_other(tmp_path, bad):
    assert read(tmp_path, "\n".join([*LINES[:2], bad, *LINES[2:], bad, bad])) == (EVENTS, [":3", ":6", ":7"])


def test_a_bad_pretty_printed_event_is_named_by_the_line_at_fault(tmp_path):
    broken = PRETTY[0].replace('"test",', "test,")
    assert read(tmp_path, "\n".join([broken, *PRETTY[1:]])) == (EVENTS[1:], [":3"])
    assert read(tmp_path, json.dumps(EVENTS, indent=2).replace('"test",', "test,", 1)) == (EVENTS[1:], [":4"])


def test_a_bad_element_of_a_one_line_array_costs_no_other(tmp_path):
    assert read(tmp_path, json.dumps([EVENTS[0], 5, *EVENTS[1:]])) == (EVENTS, [":1"])


def test_a_line_in_another_encoding_is_refused_not_garbled(tmp_path):
    assert read(
        tmp_path, json.dumps(done("é", 1), ensure_ascii=False).encode("cp1252") + b"\n" + LINES[0].encode()
    ) == (EVENTS[:1], [":1"])


def test_a_gzip_that_is_cut_short_gives_what_it_has_and_says_so(tmp_path):
    events, problems = read(tmp_path, gzip.compress("\n".join(LINES * 2000).encode(), 0)[:-100_000])
    assert len(events) > 7000
    assert problems[-1] == ""


def test_a_folder_gives_its_event_files_in_order_and_nothing_else(tmp_path):
    for name, text in {
        "b/2.JSON": LINES[2],
        "a.jsonl": LINES[0],
        "a.log": LINES[1],
        "README.md": "# no",
        "._a.jsonl": "\0",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [json.loads(found.payload) for found in read_events([str(tmp_path)])] == EVENTS[:3]
    with pytest.raises(UsageError, match="no such file"):
        next(read_events([str(tmp_path), str(tmp_path / "missing")]))


def test_an_event_of_too_many_values_is_refused_once_and_the_next_is_read(tmp_path):
    file = tmp_path / "events.jsonl"
    file.write_text('{"x": [' + "[]," * 4_000_000 + '[]]}\n{"text": "' + '{,\\"' * 2_500_000 + '"}\n{"a": 1}\n')
    dense, long, last = read_events([str(file)])
    assert "JSON values" in dense.problem
    assert (long.problem, last.payload, last.where) == ("", b'{"a": 1}', f"{file}:3")
