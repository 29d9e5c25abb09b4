"""Real engines. Each is a context manager that gives a function, which runs a statement and says whether it could."""

import json
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.databases import MariaDb
from tests.environments import CACHE, environment
from tests.support import program, wait_until
from wakeline.local_state import free_port

# Spark and Trino only analyse the statements that are judged, which finds every missing column and is far quicker.
_SPARK = """
import json, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").config(
    "spark.driver.host", "127.0.0.1").config("spark.sql.sources.default", "parquet").getOrCreate()
spark.sparkContext.setLogLevel("OFF")
state, skip = spark._jsparkSession.sessionState(), spark._jvm.org.apache.spark.sql.execution.CommandExecutionMode.SKIP()
for line in sys.stdin:
    statement, is_judged = json.loads(line)
    try:
        if is_judged:
            state.executePlan(state.sqlParser().parsePlan(statement), skip).assertAnalyzed()
        else:
            spark.sql(statement)
        print("ran", flush=True)
    except Exception:
        print("failed", flush=True)
"""


@contextmanager
def mysql():
    with MariaDb() as server:
        server.run("CREATE DATABASE shop", None)
        yield lambda statement, _is_judged: not server.refuses(f"DROP TABLE IF EXISTS made; {statement}", "shop")


@contextmanager
def spark():
    command = [environment("pyspark==4.0.*") / "bin/python", "-c", _SPARK]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, cwd=folder, **pipes) as process:

        def run(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return {"ran\n": True, "failed\n": False}[process.stdout.readline()]

        yield run


@contextmanager
def trino(port=None):
    home, port = CACHE / "trino", port or free_port()
    if not (home / "opt/trino-server").exists():
        subprocess.run(
            [program("micromamba"), "create", "-qy", "-p", home, "-c", "conda-forge", "trino-server=434"], check=True
        )
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)
    client.headers.update({"X-Trino-User": "judge", "X-Trino-Catalog": "memory", "X-Trino-Schema": "default"})

    def run(statement, is_judged):
        answer = client.post("/v1/statement", content="EXPLAIN (TYPE VALIDATE) " * is_judged + statement).json()
        while "nextUri" in answer:
            answer = client.get(answer["nextUri"]).json()
        return "error" not in answer

    def is_ready():
        with suppress(httpx.HTTPError, ValueError):
            return run("CREATE TABLE ready AS SELECT 1 AS one", False)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "etc/catalog").mkdir(parents=True)
        Path(folder, "etc/catalog/memory.properties").write_text("connector.name=memory")
        settings = {"node.environment": "test", "node.bind-ip": "127.0.0.1", "node.internal-address": "127.0.0.1"}
        settings |= {"http-server.http.port": port, "discovery.uri": client.base_url, "plugin.dir": f"{folder}/plugin"}
        Path(folder, "etc/config.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        Path(folder, "plugin").mkdir()
        Path(folder, "plugin/memory").symlink_to(home / "opt/trino-server/plugin/memory")
        java = [home / "bin/java", "-Xmx2g", "-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"]
        command = [*java, "-cp", f"{home}/opt/trino-server/lib/*", "io.trino.server.TrinoServer"]
        with subprocess.Popen(command, cwd=folder) as process, client:
            try:
                wait_until(lambda: process.poll() is not None or is_ready(), "Trino's start", timeout=180)
                yield run
            finally:
                process.kill()
