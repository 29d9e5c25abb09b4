"""`wakeline python`, as a user runs it."""

import json
import signal
import subprocess
import sys

import pytest

from tests.pipeline import running_pipeline
from tests.producers.python.shop import steps_of
from tests.support import CLI, cli_environ, run_cli

SHOWS_ITS_WORLD = """
import atexit, os, sys, threading
import helper
print(__name__, __file__, sys.argv, sys.path[0], sorted(globals()), sys.stdin.read(), os.getcwd() in sys.path)
atexit.register(print, "at exit")
threading.Thread(target=lambda: (threading.main_thread().join(), print("in a thread"))).start()
"""


@pytest.fixture
def to_a_file(tmp_path):
    settings = {"TYPE": "file", "LOG_FILE_PATH": tmp_path / "events.jsonl", "APPEND": "true"}
    return {f"OPENLINEAGE__TRANSPORT__{name}": value for name, value in settings.items()}


def events(folder):
    return [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("ending", "last", "error"),
    [
        ("", "COMPLETE", None),
        ("sys.exit(3)", "FAIL", "exit status 3"),
        ("{}['secret']", "FAIL", "KeyError at task.py:7"),
        ("sys.stdout.flush(); os.kill(os.getpid(), 9)", "FAIL", "ended by signal 9"),
        ("1 +", "FAIL", "SyntaxError"),
    ],
)
def test_a_script_runs_as_under_python(tmp_path, to_a_file, ending, last, error):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/helper.py").touch()
    (tmp_path / "code/task.py").write_text(SHOWS_ITS_WORLD + ending)
    options = {"cwd": tmp_path, "input": "typed", "capture_output": True, "text": True, "env": cli_environ(to_a_file)}
    plain, observed = (
        subprocess.run([*python, "code/task.py", "--job", "-h"], **options)
        for python in ([sys.executable], [*CLI, "python"])
    )
    assert (observed.returncode, observed.stdout, observed.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    start, end = events(tmp_path)
    assert (start["eventType"], end["eventType"], end["job"]["name"]) == ("START", last, "task")
    assert end["run"]["facets"].get("errorMessage", {}).get("message") == error


def test_a_signal_reaches_the_script(tmp_path, to_a_file):
    (tmp_path / "task.py").write_text(
        "import signal, sys\nsignal.signal(15, lambda *_: sys.exit(7))\nprint(flush=True)\nsignal.pause()"
    )
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "env": cli_environ(to_a_file)}
    with subprocess.Popen([*CLI, "python", tmp_path / "task.py"], **options) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 7


def test_a_failed_run_tells_what_it_read_and_is_a_child_of_its_task(tmp_path, to_a_file):
    (tmp_path / "orders.csv").write_text("id\n1\n")
    (tmp_path / "task.py").write_text(
        "import csv, sys\nrows = list(csv.DictReader(open('orders.csv')))\nsys.exit(rows[0]['id'])"
    )
    parent = {"OPENLINEAGE_PARENT_ID": "prod/dag.pod/0192d2f4-7a34-7000-8000-000000000001"}
    assert run_cli("python", "task.py", env=to_a_file | parent, cwd=tmp_path).returncode == 1
    end = events(tmp_path)[-1]
    assert (end["job"]["namespace"], end["job"]["name"]) == ("prod", "dag.pod.task")
    assert end["run"]["facets"]["parent"]["job"] == {"namespace": "prod", "name": "dag.pod"}
    assert [each["name"] for each in end["inputs"]] == [str(tmp_path / "orders.csv")]
    assert [(step.columns, step.at) for step in steps_of(end["job"]["facets"])[1:]] == [(("id",), "task.py:3")]


def test_the_script_runs_though_its_lineage_has_nowhere_to_go(tmp_path):
    (tmp_path / "task.py").write_text("print('ran')")
    done = run_cli("python", "--home", tmp_path, tmp_path / "task.py")
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "has never been started" in done.stderr


def test_a_missing_script_is_a_wrong_use():
    done = run_cli("python", "nowhere.py")
    assert (done.returncode, "nowhere.py" in done.stderr) == (2, True)


@pytest.mark.slow
def test_the_local_installation_names_the_line_that_a_drop_breaks(tmp_path, shop, kafka_server, neo4j_server):
    (tmp_path / "clean.py").write_text(
        "import sys, pandas, deltalake\n"
        "df = pandas.read_csv(sys.argv[1])\n"
        "df['state'] = df.pop('status').str.upper()\n"
        "deltalake.write_deltalake(sys.argv[2], df, mode='overwrite', schema_mode='overwrite')\n"
    )
    with running_pipeline(tmp_path / "home", kafka_server, neo4j_server) as pipeline:
        pipeline.run("python", "--job", "nightly.clean", tmp_path / "clean.py", shop.csv, shop.out_delta)
        pipeline.run("wait")
        assert "clean.py:3" in pipeline.run("check", shop.csv, "--drop", "status", status=1).stdout
        assert [job["effect"] for job in pipeline.json("check", shop.csv, "--drop", "note")["impact"]["jobs"]] == [
            "changes"
        ]
        made = pipeline.query("MATCH (c:Commit)--(r:Run) RETURN c.version AS version")
        assert made == [{"version": 0}]
