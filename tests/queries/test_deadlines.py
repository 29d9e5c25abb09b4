"""A slow call starts a probe of the server, which may outlast it."""

import threading

from wakeline.queries.store import deadlines
from wakeline.queries.store.deadlines import Deadlines


def test_the_driver_is_closed_only_once_a_probe_has_finished_with_it(monkeypatch):
    monkeypatch.setattr(deadlines, "_PROBE_EVERY_SECONDS", 0)
    probing, answered, closed = threading.Event(), threading.Event(), threading.Event()

    def answers():
        probing.set()
        return answered.wait(60)

    watcher = Deadlines(answers)
    with watcher.watch(None, timeout=0):
        assert probing.wait(60)
    watcher.close(closed.set)
    assert not closed.is_set()
    answered.set()
    assert closed.wait(60)


def test_with_no_probe_it_is_closed_at_once():
    closed = threading.Event()
    Deadlines(lambda: True).close(closed.set)
    assert closed.is_set()
