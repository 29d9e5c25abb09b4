"""The observer with the oldest supported libraries, and under pandas' own tests. The other tests have the newest."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from deltalake import DeltaTable

from tests.environments import environment
from tests.producers.airflow.environments import build_wheel
from tests.support import CLI, DATA, ROOT, cli_environ, program
from wakeline.producers.python.libraries import LIBRARIES

pytestmark = [pytest.mark.judge, pytest.mark.timeout(7200)]

RILLWATER = DATA / "rillwater"
OLDEST = {name: ".".join(map(str, library.oldest)) for name, library in LIBRARIES.items() if library.oldest}
_PACKAGES = {"psycopg": "psycopg[binary]", "psycopg2": "psycopg2-binary"}
# These need servers, the network or a desktop.
_PANDAS_LEFT_OUT = ("-m", "not (network or db or clipboard or single_cpu or slow)", "-k", "not s3 and not gcs")


def with_wakeline(folder, extra, *requirements, pins=()):
    """The interpreter of an environment that has this checkout. `pins` go in last, and so overrule what it asks for."""
    path = environment("pytest", "hypothesis", *requirements)
    install = [program("uv"), "pip", "install", "--quiet", "--python", path]
    subprocess.run([*install, "--reinstall-package", "wakeline", f"{build_wheel(folder)}{extra}"], check=True)
    if pins:
        subprocess.run([*install, *pins], check=True)
    return path / "bin/python"


def failures(python, *arguments, cwd):
    """The tests that fail, and pytest's last line."""
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    command = [python, "-m", "pytest", "-q", "-rfE", "--tb=line", *arguments]
    output = subprocess.run(command, cwd=cwd, env=variables, stdout=subprocess.PIPE, text=True).stdout
    print(output[-20_000:])
    return re.findall(r"^(?:FAILED|ERROR) (.*?)(?: - .*)?$", output, re.MULTILINE), output.splitlines()[-1]


def test_the_oldest_supported_versions(tmp_path):
    pins = [f"{_PACKAGES.get(name, name)}=={oldest}.*" for name, oldest in OLDEST.items()]
    python = with_wakeline(tmp_path, "[server]", "--group", f"{ROOT}/pyproject.toml:dev", pins=[*pins, "numpy<2"])
    failed, summary = failures(python, "tests/producers/python", cwd=ROOT)
    assert (failed, " passed" in summary) == ([], True)


def written_by_rillwater(python, folder, postgres):
    """The rows of every table and file, after all its tasks have run."""
    lake, database = shutil.copytree(RILLWATER / "lake", folder), folder.name
    postgres.run(f"CREATE DATABASE {database}", None)
    postgres.run((RILLWATER / "schema.sql").read_text(), database)
    url = f"postgresql://postgres@127.0.0.1:{postgres.port}/{database}"
    variables = {"DATABASE_URL": url, "LAKE": lake, "OPENLINEAGE_DISABLED": "true", "PYTHONDONTWRITEBYTECODE": 1}
    for script in sorted(RILLWATER.glob("tasks/[0-9]*.py")):
        subprocess.run([*python, script], env=cli_environ(variables), check=True)
    rows = {file.name: file.read_text().splitlines() for file in lake.rglob("*.csv")}
    for log in lake.rglob("_delta_log"):
        rows[log.parent.relative_to(lake)] = DeltaTable(log.parent).to_pyarrow_table().to_pylist()
    with postgres.connect(database) as connection:
        for schema, table in connection.execute("SELECT schemaname, relname FROM pg_stat_user_tables").fetchall():
            rows[schema, table] = connection.execute(f"SELECT * FROM {schema}.{table}").fetchall()
    return {name: sorted(map(repr, each)) for name, each in rows.items()}


def test_a_companys_tasks_write_the_same_data_when_observed(tmp_path, postgres_server):
    plain = written_by_rillwater([sys.executable], tmp_path / "plain", postgres_server)
    assert written_by_rillwater([*CLI, "python"], tmp_path / "observed", postgres_server) == plain
    assert len(plain) > 26


@pytest.mark.parametrize("part", ["frame", "reshape", "io"])
@pytest.mark.parametrize("pandas", ["2.3.3", version("pandas")])
def test_pandas_own_tests_fail_no_more_when_observed(tmp_path, pandas, part):
    python = with_wakeline(tmp_path, "", f"pandas=={pandas}", "pyarrow", "pytz")
    arguments = ("--pyargs", f"pandas.tests.{part}", *_PANDAS_LEFT_OUT)
    arguments += ("--rootdir", tmp_path, "-o", f"cache_dir={tmp_path}/cache")
    observed, summary = failures(python, *arguments, "-p", "observing_plugin", cwd=tmp_path)
    plain = failures(python, *arguments, "--last-failed", cwd=tmp_path)[0] if observed else []
    assert (sorted({*observed} - {*plain}), " passed" in summary) == ([], True)
