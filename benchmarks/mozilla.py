"""What the first load of a real estate costs: the 4,055 BigQuery queries and views of Mozilla's bigquery-etl.

    python -m benchmarks.mozilla CHECKOUT [--baseline PYTHON]

CHECKOUT is that repository at 9a613798a5. Each query becomes one event of an Airflow task, with the declared schemas.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import time
import uuid
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path

import jinja2.sandbox
import yaml

from benchmarks.rig import cpu_of, rig
from benchmarks.throughput import peak_megabytes
from benchmarks.workload import PRODUCER
from tests.support import cli_environ, kafka_environ, neo4j_environ

START = datetime(2026, 12, 1, tzinfo=timezone.utc)
TASK = {"processingType": "BATCH", "integration": "AIRFLOW", "jobType": "TASK"}
DESCRIPTION = re.compile(r"(?m)^( +)description:.*\n(?:\1 .*\n| *\n)*")  # most of a schema's text, and not needed


def name_of(file):
    return ".".join(file.parts[-4:-1])


def fields_of(items):
    return [
        {"name": item["name"], "type": item.get("type", ""), "fields": fields_of(item.get("fields") or ())}
        for item in items
    ]


@cache
def schema_facets(file):
    try:
        declared = yaml.load(DESCRIPTION.sub("", file.read_text() + "\n"), yaml.CBaseLoader)
        return {"schema": {"fields": fields}} if (fields := fields_of(declared["fields"])) else {}
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return {}


def queries(root):
    """Each one's name, with its SQL, inputs and outputs."""
    routines = {name_of(file) for kind in ("udf", "stored_procedure") for file in root.glob(f"*/*/*/{kind}.sql")}
    for file in sorted([*root.glob("*/*/*/query.sql"), *root.glob("*/*/*/view.sql")]):
        sql, described = file.read_text(), file.with_name("metadata.yaml")
        metadata = (described.exists() and yaml.load(described.read_text(), yaml.CBaseLoader)) or {}
        if "{%" in sql:  # the project renders these when it runs them
            template = jinja2.sandbox.SandboxedEnvironment().from_string(sql)
            sql = template.render(is_init=lambda: False, ds="2026-12-01")
        listed = set((metadata.get("references") or {}).get(file.name) or ()) - routines
        table = file.parent.name  # some write to another table than their folder's, or to none
        writes = (metadata.get("scheduling") or {}).get("destination_table", table).startswith(table)
        inputs = sorted(name for name in listed if name.rpartition(".")[2] in sql)
        yield name_of(file), (sql, inputs, [name_of(file)] * writes)


def events(root):
    """Each job comes after those that write its inputs."""
    waiting = dict(queries(root))

    def dataset(name):
        return {
            "namespace": "bigquery",
            "name": name,
            "facets": schema_facets(root.joinpath(*name.split("."), "schema.yaml")),
        }

    def in_order(names):
        for name in names:
            if job := waiting.pop(name, None):
                yield from in_order(job[1])
                yield name, *job

    for number, (name, sql, inputs, outputs) in enumerate(in_order(sorted(waiting))):
        yield {
            "eventTime": (START + timedelta(seconds=10 * number)).isoformat(),
            "eventType": "COMPLETE",
            "producer": PRODUCER,
            "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, name))},
            "job": {"namespace": "mozilla", "name": name, "facets": {"jobType": TASK, "sql": {"query": sql}}},
            "inputs": [*map(dataset, inputs)],
            "outputs": [*map(dataset, outputs)],
        }


def first_load(side, python, root):
    """Gives the CPU seconds of everything, on new servers."""
    with rig(fsync=True) as bench, bench.roles(python) as roles:
        env = cli_environ(kafka_environ(bench.kafka) | neo4j_environ(bench.neo4j) | {"WAKELINE_HOME": bench.folder})

        def wakeline(*args):
            return subprocess.run([python, "-m", "wakeline", *args], env=env, capture_output=True, text=True).stdout

        with (file := bench.folder / "events.jsonl").open("w") as lines:
            lines.writelines(json.dumps(event, separators=(",", ":")) + "\n" for event in events(root))
        start, before, own = time.monotonic(), cpu_of(bench.servers | roles), children_cpu()
        wakeline("send", file)
        wakeline("wait", "--timeout", "3600")
        cpu = cpu_of(bench.servers | roles, before) | {"commands": children_cpu() - own}
        jobs = wakeline("query", "MATCH (j:Job) RETURN count(j)", "--format", "csv").split()[-1]
        each = ", ".join(f"{name} {seconds:.0f}" for name, seconds in cpu.items())
        print(f"{side}: {jobs} jobs in {time.monotonic() - start:.0f} s; CPU s: {each}; in all {sum(cpu.values()):.0f}")
        print("  peak MB: " + ", ".join(f"{name} {peak_megabytes(role)}" for name, role in roles.items()), flush=True)
    return sum(cpu.values())


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--baseline", metavar="PYTHON", help="also run the wakeline that this Python imports")
    options = parser.parse_args()
    ours = first_load("wakeline", sys.executable, options.checkout / "sql")
    if options.baseline:
        theirs = first_load("the baseline", options.baseline, options.checkout / "sql")
        print(f"wakeline takes {ours / theirs:.2f} times the CPU of the baseline")


if __name__ == "__main__":
    main()
