"""PostgreSQL and MariaDB servers of a test's own, on loopback. Each is a context manager that gives itself."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, suppress
from glob import glob
from pathlib import Path

import psycopg
import pymysql
from pymysql.constants import CLIENT

from tests.support import program, wait_until
from wakeline.local_state import free_port

PASSWORD = "watcher-p@ss/word"
_ENCODED_PASSWORD = "watcher-p%40ss%2Fword"
_USER = {"user": "nobody"} if os.getuid() == 0 else {}  # neither server will run as root


class _Database:
    def __init__(self, *settings):
        self.settings = settings
        self.port = free_port()
        self.namespace = f"{self.platform}://127.0.0.1:{self.port}"

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="wakeline-database-"))  # pytest's folders are closed to others
        if _USER:
            shutil.chown(self.folder, **_USER)
        subprocess.run(self._install(), check=True, capture_output=True, cwd=self.folder, **_USER)
        self.start()
        self.run(self._watcher, database=None)
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(self._serve(), stdout=log, stderr=log, cwd=self.folder, **_USER)
        wait_until(self._answers, f"{self.platform} to start")

    def stop(self):
        self.process.send_signal(self._stop_signal)
        self.process.wait()

    def url(self, database):
        """For the user `watcher`, who may read no data."""
        return f"{self.platform}://watcher:{_ENCODED_PASSWORD}@127.0.0.1:{self.port}/{database}"

    def run(self, script, database):
        with closing(self.connect(database)) as connection, connection.cursor() as cursor:
            cursor.execute(script)
            while cursor.nextset():
                pass

    def refuses(self, statement, database):
        try:
            self.run(statement, database)
        except (psycopg.DatabaseError, pymysql.DatabaseError):
            return True
        return False

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError, pymysql.OperationalError):
            self.connect(None).close()
            return True


class Postgres(_Database):
    platform, _stop_signal = "postgres", signal.SIGINT
    _watcher = f"CREATE ROLE watcher LOGIN PASSWORD '{PASSWORD}'"

    def connect(self, database):
        return psycopg.connect(
            host="127.0.0.1", port=self.port, user="postgres", dbname=database or "postgres", autocommit=True
        )

    def _program(self, name):
        return max(glob(f"/usr/lib/postgresql/*/bin/{name}"), default=None) or program(name)

    def _install(self):
        return [self._program("initdb"), "-D", "data", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]

    def _serve(self):
        (self.folder / "hba").write_text("host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n")
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", f"port={self.port}"]
        settings += [f"hba_file={self.folder}/hba", "shared_preload_libraries=pg_stat_statements", *self.settings]
        return [self._program("postgres"), "-D", "data", *(f"--{setting}" for setting in settings)]


class MariaDb(_Database):
    platform, _stop_signal = "mysql", signal.SIGTERM
    _watcher = f"CREATE USER watcher@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'"

    def connect(self, database):
        options = {"autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS}
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", database=database, **options)

    def _options(self):
        small = ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"]
        return ["--no-defaults", f"--datadir={self.folder}/data", "--skip-name-resolve", *small]

    def _install(self):
        return [program("mariadb-install-db"), *self._options(), "--auth-root-authentication-method=normal"]

    def _serve(self):
        address = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        settings = [f"--{setting}" for setting in self.settings]
        return [program("mariadbd"), *self._options(), *address, "--performance-schema=ON", *settings]
