"""Installs each Airflow in an environment of its own, and runs it on loopback."""

import hashlib
import json
import os
import secrets
import shutil
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.environments import CACHE
from tests.support import ROOT, program, wait_until
from wakeline.local_state import free_port

PROVIDER = "apache-airflow-providers-openlineage"
COSMOS = "astronomer-cosmos==1.15.1"


@dataclass(frozen=True)
class Release:
    version: str
    requirements: tuple
    as_of: str  # Airflow works with the libraries of its day, and this date pins them all
    celery: bool = False
    later: tuple = ()  # installed on top, with no date


RELEASES = [
    Release("3.3.2", (f"{PROVIDER}==2.20.3", "apache-airflow-providers-celery", "redis"), "2026-12-24", celery=True),
    Release("2.11.2", (f"{PROVIDER}==2.20.3", "cryptography<47"), "2026-12-24"),
    # The provider of 2.7.0's own day reports no mapped task, and gives a failure the wrong run id.
    Release("2.7.0", (), "2023-08-31", later=(f"{PROVIDER}==1.6.0", "openlineage-integration-common==1.10.2")),
]
WITH_POSTGRES = Release(
    "2.11.2",
    (f"{PROVIDER}==2.20.3", "apache-airflow-providers-postgres", "cryptography<47", "pandas<2.2", COSMOS),
    "2026-12-24",
)
LIBRARIES = ("pandas", "polars", "duckdb", "pyarrow", "psycopg[binary]")
PROVIDERS = (f"{PROVIDER}==2.20.3", "apache-airflow-providers-postgres", "apache-airflow-providers-apache-spark")
WITH_LIBRARIES = Release("3.3.2", (*PROVIDERS, *LIBRARIES), "2026-12-24")


def _run(*command, status=0, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options)
    assert done.returncode == status, done.stdout[-5000:]
    return done.stdout


def build_wheel(folder):
    """From a copy, since setuptools would pack whatever an earlier build left in the checkout."""
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "tests")
    source = shutil.copytree(ROOT, folder / "source", ignore=ignored)
    _run(program("uv"), "build", "--wheel", "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


def install(release, wheel):
    """Airflow is kept between runs. The bare wakeline goes in afresh, as a user would add it."""
    environment = CACHE / f"airflow-{release.version}-{hashlib.sha256(repr(release).encode()).hexdigest()[:8]}"
    pip = (program("uv"), "pip", "install", "--python", environment, f"apache-airflow=={release.version}")
    if not (environment / "complete").exists():
        _run(program("uv"), "venv", "--clear", "--python", "3.11", environment)
        _run(*pip, "--exclude-newer", release.as_of, *release.requirements)
        (environment / "complete").touch()
    _run(*pip, "--reinstall-package", "wakeline", wheel, "deltalake", *release.later)
    return environment


class Airflow(ExitStack):
    """A scheduler and what it needs, running for as long as this is entered."""

    def __init__(self, release, environment, home, variables):
        super().__init__()
        self.release, self.home = release, home
        self._processes, self._has_api = [], not release.version.startswith("2.")
        self._command = environment / "bin/airflow"
        self._api_port, self._redis_port = free_port(), free_port()
        settings = {
            "CORE__DAGS_FOLDER": Path(__file__).parent / "dags",
            "CORE__LOAD_EXAMPLES": False,
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
            "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "CORE__DAGBAG_IMPORT_TIMEOUT": 300,
            "SCHEDULER__MIN_FILE_PROCESS_INTERVAL": 3600,
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.3,
            "SCHEDULER__SCHEDULE_AFTER_TASK_EXECUTION": False,
        }
        if self._has_api:
            settings["CORE__EXECUTION_API_SERVER_URL"] = f"http://127.0.0.1:{self._api_port}/execution/"
            settings["API_AUTH__JWT_SECRET"] = secrets.token_hex(32)
            settings["CORE__SIMPLE_AUTH_MANAGER_USERS"] = "tester:admin"
        else:
            settings["API__AUTH_BACKENDS"] = "airflow.api.auth.backend.basic_auth"
        if release.celery:
            redis = f"redis://127.0.0.1:{self._redis_port}"
            settings |= {
                "CORE__EXECUTOR": "CeleryExecutor",
                "CELERY__BROKER_URL": f"{redis}/0",
                "CELERY__RESULT_BACKEND": f"{redis}/1",
                "CELERY__OPERATION_TIMEOUT": 60,
                "CELERY__SYNC_PARALLELISM": 1,
            }
        self.environ = {
            "PATH": f"{environment}/bin{os.pathsep}{os.defpath}",
            "HOME": home,
            "AIRFLOW_HOME": home,
            "PYTHONPYCACHEPREFIX": environment / "bytecode",
            **{f"AIRFLOW__{name}": value for name, value in settings.items()},
            **variables,
        }

    def __enter__(self):
        super().__enter__()
        with ExitStack() as guard:
            guard.push(self)
            self.cli("db", "migrate")
            if self._has_api:
                self._start("api", self._command, "api-server", "--host", "127.0.0.1", "--port", self._api_port)
            if self.release.celery:
                redis = ("--bind", "127.0.0.1", "--port", self._redis_port, "--save", "")
                self._start("redis", program("redis-server"), *redis)
                self._start("worker", self._command, "celery", "worker", "--skip-serve-logs", "--concurrency", 1)
            self.cli("dags", "reserialize")
            if self._has_api:
                self._wait_for(lambda: "Uvicorn running" in self.log("api"), "the API server")
            self._start("scheduler", self._command, "scheduler", "--skip-serve-logs")
            guard.pop_all()
        return self

    def start_api_and_triggerer(self):
        """Gives the variables that point wakeline at the REST API."""
        self._start("triggerer", self._command, "triggerer", "--skip-serve-logs")
        if self._has_api:
            password = json.loads((self.home / "simple_auth_manager_passwords.json.generated").read_text())["tester"]
        else:
            password = secrets.token_hex(8)
            names = ("-u", "tester", "-f", "Test", "-l", "User", "-e", "tester@example.com")
            self.cli("users", "create", "--role", "Admin", "--password", password, *names)
            address = ("--hostname", "127.0.0.1", "--port", self._api_port)
            self._start("api", self._command, "webserver", "--workers", 1, *address)
            self._wait_for(lambda: "Listening at" in self.log("api"), "the web server")
        url = f"http://127.0.0.1:{self._api_port}"
        return {
            "WAKELINE_AIRFLOW__URL": url,
            "WAKELINE_AIRFLOW__USER": "tester",
            "WAKELINE_AIRFLOW__PASSWORD": password,
        }

    def cli(self, *args, status=0, **variables):
        return _run(self._command, *args, status=status, env=self._environ(variables), cwd=self.home)

    def wakeline(self, *args):
        return _run(self._command.with_name("wakeline"), *args, env=self._environ({}), cwd=self.home)

    def run_dag(self, dag_id, run_id, *options):
        self.cli("dags", "trigger", dag_id, "--run-id", run_id, *options)
        ended = "SELECT state FROM dag_run WHERE run_id = ? AND state IN ('success', 'failed')"
        state = self._wait_for(lambda: self.query(ended, run_id), f"the DAG run {run_id}")
        assert state == [("success",)], self.task_logs(run_id)[-20_000:]

    def query(self, sql, *parameters):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            return database.execute(sql, parameters).fetchall()

    def log(self, name):
        return (self.home / f"{name}.out").read_text(errors="replace")

    def task_logs(self, run_id):
        return "".join(file.read_text() for file in sorted(self.home.glob(f"logs/*/run_id={run_id}/**/*.log")))

    def _environ(self, variables):
        merged = self.environ | variables
        return {name: json.dumps(value) if isinstance(value, dict) else str(value) for name, value in merged.items()}

    def _start(self, name, *command):
        with open(self.home / f"{name}.out", "wb") as out:
            process = subprocess.Popen(
                list(map(str, command)), env=self._environ({}), cwd=self.home, stdout=out, stderr=out
            )
        self._processes.append((name, process))
        self.callback(_kill_tree, process)

    def _wait_for(self, condition, what):
        def check():
            for name, process in self._processes:
                assert process.poll() is None, f"{name} died: {self.log(name)[-5000:]}"
            return condition()

        return wait_until(check, f"{what} (logs are in {self.home})", timeout=400)


def _kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        process.send_signal(signal.SIGSTOP)  # so that it starts no more
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
    process.kill()
    process.wait()
