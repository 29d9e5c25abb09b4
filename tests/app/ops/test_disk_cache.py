"""The cache on disk saves work, and nothing that happens to it changes a result."""

import os
import sqlite3
from contextlib import closing

import pytest

from wakeline import disk
from wakeline.domain import result_cache
from wakeline.domain.result_cache import recall
from wakeline.ops import disk_cache
from wakeline.ops.disk_cache import DiskStore, empty_cache, keep_results_in


@pytest.fixture(autouse=True)
def _own_store(monkeypatch):
    monkeypatch.setattr(result_cache, "store", result_cache.MemoryStore())


def after_a_restart(home, result):
    keep_results_in(home)
    return recall("question", lambda: result)


def test_a_result_outlives_a_restart_but_not_an_upgrade(tmp_path, monkeypatch):
    assert [after_a_restart(tmp_path, result) for result in ("first", "second")] == ["first", "first"]
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
    monkeypatch.setattr(disk_cache, "version", lambda _: "newer")
    assert after_a_restart(tmp_path, "third") == "third"


def test_emptying_it_leaves_nothing_on_disk_while_a_role_has_it_open(tmp_path):
    empty_cache(tmp_path)
    keep_results_in(tmp_path)
    result_cache.store.put(b"key", b"a forgotten table")
    empty_cache(tmp_path)
    assert not [file for file in tmp_path.glob("cache/*") if b"forgotten" in file.read_bytes()]
    assert [recall("question", lambda: "new"), after_a_restart(tmp_path, "newer")] == ["new", "new"]


def test_a_damaged_result_is_worked_out_again(tmp_path):
    after_a_restart(tmp_path, "first")
    with closing(sqlite3.connect(next(tmp_path.glob("cache/*.sqlite")))) as database, database:
        database.execute("UPDATE results SET packed = x'78010203'")
    assert [after_a_restart(tmp_path, result) for result in ("second", "third")] == ["second", "second"]


@pytest.mark.parametrize("in_the_way", ["cache", "cache/results-v1.sqlite"])
def test_without_a_usable_file_results_are_kept_in_memory(tmp_path, caplog, in_the_way):
    (tmp_path / in_the_way).parent.mkdir(exist_ok=True)
    (tmp_path / in_the_way).write_text("not a database" * 100)
    assert [after_a_restart(tmp_path, "first"), recall("question", lambda: "second")] == ["first", "first"]
    assert "safe to delete" in caplog.text


@pytest.mark.parametrize(("max_bytes", "free_bytes"), [(1 << 20, 1 << 40), (1 << 40, 0)])
def test_the_file_stops_growing_at_its_limit_and_when_the_disk_is_short(tmp_path, monkeypatch, max_bytes, free_bytes):
    monkeypatch.setattr(disk, "free_bytes", lambda _: free_bytes)
    store = DiskStore(file := tmp_path / "results", max_bytes)
    for number in range(8000):
        store.put(b"%d" % number, os.urandom(1000))
    assert file.stat().st_size < 3 << 20
    assert (store.get(b"0"), len(store.get(b"7999"))) == (None, 1000)
