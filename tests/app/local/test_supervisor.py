"""The supervisor's decisions, on real processes that are small scripts."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from tests.servers import Process
from tests.support import wait_until
from wakeline.local import child, pidfile
from wakeline.local.child import Program
from wakeline.local.supervisor import Supervisor, back_off, child_files, end_children
from wakeline.schemas.errors import UnreachableError, UsageError

WORK = "announce_ready(); signal.pause()"


def script(name, body, home):
    head = "import os, signal, sys; from pathlib import Path; from wakeline.common.ready import announce_ready\n"
    return Program(name, [sys.executable, "-u", "-c", head + body], os.environ, home)


def pids(home):
    return {file.stem: pid for file in child_files(home) if (pid := pidfile.holder(file))}


@contextmanager
def supervised(home, roles, servers=(), timeout=60):
    supervisor = Supervisor(home, roles, servers)
    thread = threading.Thread(target=supervisor.keep_up)
    try:
        supervisor.bring_up(timeout)
        thread.start()
        yield supervisor
    finally:
        supervisor.stopping = True
        if thread.ident:
            thread.join()
        supervisor.stop()


def test_roles_start_after_the_servers_and_stop_before_them(tmp_path):
    def diarist(name):
        say = f"say = lambda what: print('{name}', what, file=open('order', 'a'), flush=True)\n"
        return script(name, say + "signal.signal(15, lambda *_: sys.exit(say('down'))); say('up');" + WORK, tmp_path)

    with supervised(tmp_path, [diarist("stream")], [diarist("kafka")]):
        assert list(pids(tmp_path)) == ["kafka", "stream"]
    assert (tmp_path / "order").read_text().splitlines() == ["kafka up", "stream up", "stream down", "kafka down"]
    assert pids(tmp_path) == {}


def test_what_dies_is_restarted_and_the_rest_is_left_alone(tmp_path):
    with supervised(tmp_path, [script("a", WORK, tmp_path), script("b", WORK, tmp_path)]):
        before = pids(tmp_path)
        os.kill(before["a"], signal.SIGKILL)
        wait_until(lambda: pids(tmp_path).get("a") not in (None, before["a"]), "a new process")
        assert pids(tmp_path)["b"] == before["b"]


def test_the_wait_between_restarts_doubles_up_to_a_limit():
    assert [back_off(failures) for failures in (1, 2, 3, 6, 10_000)] == [0.5, 1, 2, 15, 15]


def test_wrong_settings_fail_the_start_at_once_with_the_roles_last_line(tmp_path):
    wrong = script("stream", "print('starting'); print('wakeline: no such owner'); sys.exit(2)", tmp_path)
    with (
        pytest.raises(UsageError, match=r"^stream did not start: no such owner \(see .*stream.log\)$"),
        supervised(tmp_path, [script("api", WORK, tmp_path), wrong]),
    ):
        pass
    assert (tmp_path / "logs/stream.log").read_text().count("starting") == 1
    assert pids(tmp_path) == {}


def test_a_role_that_keeps_failing_fails_the_start(tmp_path):
    broken = script("stream", "raise RuntimeError('no broker')", tmp_path)
    with pytest.raises(UnreachableError, match="RuntimeError: no broker"), supervised(tmp_path, [broken]):
        pass


def test_one_stumble_does_not_fail_the_start(tmp_path):
    body = "if not Path('tried').exists(): Path('tried').touch(); sys.exit(1)\n" + WORK
    with supervised(tmp_path, [script("stream", body, tmp_path)]):
        assert list(pids(tmp_path)) == ["stream"]


def test_a_role_that_never_gets_ready_fails_the_start(tmp_path):
    silent = script("stream", "signal.pause()", tmp_path)
    with pytest.raises(UnreachableError, match="stream was not ready"), supervised(tmp_path, [silent], timeout=0):
        pass
    assert pids(tmp_path) == {}


def test_a_child_that_ignores_sigterm_is_killed(tmp_path):
    with Process(script("stubborn", "signal.signal(15, signal.SIG_IGN);" + WORK, tmp_path), tmp_path) as stubborn:
        stubborn.stop(patience=0.1)
        assert stubborn.exit_status == -signal.SIGKILL


def test_a_stale_pid_file_never_ends_the_process_that_now_has_the_number(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        (tmp_path / "run").mkdir()
        (tmp_path / "run/stream.pid").write_text(str(bystander.pid))
        assert pids(tmp_path) == {}
        end_children(tmp_path)
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


def test_a_full_log_is_rotated_while_its_writer_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(child, "LOG_BYTES", 100)
    body = "signal.signal(signal.SIGUSR1, lambda *_: print('more')); print('x' * 200); announce_ready()\n"
    log = tmp_path / "logs/talker.log"
    with supervised(tmp_path, [script("talker", body + "while True: signal.pause()", tmp_path)]):
        wait_until(lambda: log.stat().st_size == 0, "the log to be emptied")
        os.kill(pids(tmp_path)["talker"], signal.SIGUSR1)
        wait_until(lambda: log.read_text() == "more\n", "the next line")
    assert (tmp_path / "logs/talker.log.1").read_text() == "x" * 200 + "\n"
