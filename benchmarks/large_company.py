"""The events of a made-up company with thousands of jobs, for `benchmarks.estate`.

Each department has 10 source tables, 200 jobs and an application that shows in the query log. Half the jobs are dbt
models, whose events have no schemas. Three in ten are Airflow's SQL tasks, whose events do. The rest are Python tasks
that write Delta tables. Every table has 40 columns, and each job's SQL is about 3.5 KB long.
"""

import random
import uuid
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from benchmarks.workload import PRODUCER, TYPES, facet
from wakeline.schemas.events import CLIENT, QUERY_LOG, job_type

WAREHOUSE, LAKE = "postgres://warehouse.example:5432", "s3://lake"
JOBS_PER_DEPARTMENT, SOURCES, COLUMNS = 200, 10, 40
PRODUCERS = {
    "dbt": "https://github.com/OpenLineage/OpenLineage/tree/1.54.0/integration/dbt",
    "airflow": PRODUCER,
    "python": "urn:wakeline-python",
}
WORDS = ["order", "account", "payment", "session", "refund", "invoice", "balance", "device", "region", "campaign"]


class Table(NamedTuple):
    name: str
    columns: list
    kind: str = "source"
    inputs: tuple = ()

    def dataset(self, typed):
        fields = [{"name": name, "type": TYPES[n % len(TYPES)]} for n, name in enumerate(self.columns)]
        facets = {"schema": facet("SchemaDatasetFacet", fields=fields)} if typed else {}
        return {"namespace": LAKE if self.kind == "python" else WAREHOUSE, "name": self.name, "facets": facets}

    def sources(self):
        """For each column, the input that it comes from and that input's column."""
        rng = random.Random(self.name)
        picked = (rng.randrange(len(self.inputs)) for _ in self.columns)
        return {column: (n, rng.choice(self.inputs[n].columns)) for column, n in zip(self.columns, picked, strict=True)}


def departments(jobs):
    """Each one's tables. A job reads one to three earlier tables, and one in fifty also reads another department's."""
    rng, found = random.Random(1), []

    def columns():
        return ["id", *(f"{rng.choice(WORDS)}_{rng.choice(WORDS)}_{n}" for n in range(1, COLUMNS))]

    for department in range(jobs // JOBS_PER_DEPARTMENT):
        tables = [Table(f"wh.raw_{department}.source_{department}_{n}", columns()) for n in range(SOURCES)]
        for number in range(JOBS_PER_DEPARTMENT):
            kind = rng.choices(list(PRODUCERS), (5, 3, 2))[0]
            inputs = rng.sample([table for table in tables if table.kind != "python"], rng.randint(1, 3))
            inputs += [rng.choice(found)[rng.randrange(SOURCES)]] if found and rng.random() < 0.02 else []
            name = f"model_{department}_{number}"
            name = f"team_{department}/{name}" if kind == "python" else f"wh.team_{department}.{name}"
            tables.append(Table(name, columns(), kind, tuple(inputs)))
        found.append(tables)
    return found


def select(table, day):
    sources, ctes, selected = table.sources(), [], []
    for n, source in enumerate(table.inputs):
        used = ",\n    ".join(dict.fromkeys(["id", *(column for of, column in sources.values() if of == n)]))
        where = f"{source.columns[3]} < timestamp '{day:%Y-%m-%d}'"
        ctes.append(f"t{n} as (\n  select\n    {used}\n  from {source.name}\n  where {where}\n)")
    for number, (column, (n, source)) in enumerate(sources.items()):
        value = f"t{n}.{source}"
        forms = (
            value,
            f"coalesce({value}, 0)",
            value,
            f"case when {value} is null then 'unknown' else cast({value} as text) end",
            f"max({value}) over (partition by t0.id)",
        )
        selected.append(f"{forms[number % len(forms)]} as {column}")
    joins = "".join(f"\nleft join t{n} on t{n}.id = t0.id" for n in range(1, len(table.inputs)))
    return "with " + ", ".join(ctes) + "\nselect\n  " + ",\n  ".join(selected) + f"\nfrom t0{joins}"


def python_steps(table):
    steps = [{"step": "read", "namespace": WAREHOUSE, "name": t.name, "columns": t.columns} for t in table.inputs]
    fields = [{"name": column, "made_from": [source]} for column, source in table.sources().items()]
    steps.append({"step": "frame", "fields": fields, "inputs": list(range(len(table.inputs)))})
    steps.append({"step": "write", "namespace": LAKE, "name": table.name, "rows": len(steps) - 1, "mode": "replace"})
    needs = enumerate(table.sources().values(), 10)
    return steps + [{"step": "need", "at": f"task.py:{line}", "of": n, "columns": [c]} for line, (n, c) in needs]


def event(producer, phase, at, job, facets, run, parent=None, inputs=(), outputs=()):
    def run_id(name):
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{name} {run}"))

    above = {"job": {"namespace": "company", "name": parent}, "run": {"runId": run_id(parent)}}
    return {
        "eventType": phase,
        "eventTime": at.isoformat(),
        "producer": producer,
        "run": {"runId": run_id(job), "facets": {"parent": facet("ParentRunFacet", **above)} if parent else {}},
        "job": {"namespace": "company", "name": job, "facets": facets},
        "inputs": list(inputs),
        "outputs": list(outputs),
    }


def run_of(table, department, day, at):
    kind, facets = table.kind, {"ownership": facet("OwnershipJobFacet", owners=[{"name": f"team-{department}"}])}
    job = f"{kind}_{department}.{table.name.rpartition('model_')[2]}"
    inputs, output = [source.dataset(kind != "dbt") for source in table.inputs], table.dataset(kind != "dbt")
    if kind == "python":
        seen = facets | {"wakeline_python": facet("BaseFacet", version=1, steps=python_steps(table))}
        yield event(PRODUCERS[kind], "START", at, job, facets, day)
    else:
        query = select(table, at) if kind == "dbt" else f"insert into {table.name}\n{select(table, at)}"
        its_type = facet("JobTypeJobFacet", integration=kind.upper(), jobType="MODEL" if kind == "dbt" else "TASK")
        seen = facets | {"jobType": its_type, "sql": facet("SQLJobFacet", query=query, dialect="postgres")}
        yield event(PRODUCERS[kind], "START", at, job, seen, day, f"{kind}_{department}", inputs, [output])
    rows = {"outputFacets": {"outputStatistics": facet("OutputStatisticsOutputDatasetFacet", rowCount=10_000 + day)}}
    parent, end = f"{kind}_{department}" if kind != "python" else None, at + timedelta(seconds=1)
    yield (done := event(PRODUCERS[kind], "COMPLETE", end, job, seen, day, parent, inputs, [output | rows]))
    if kind == "python":
        columns = [{"path": [field["name"]], "type": field["type"]} for field in output["facets"]["schema"]["fields"]]
        commit = {"namespace": LAKE, "name": table.name, "version": day, "stamp": done["run"]["runId"]}
        commit |= {"committed_at": int(at.timestamp() * 1e6) + 500_000, "time_source": "commitInfo.timestamp"}
        commit |= {"state": {"table_id": table.name, "columns": columns}, "operation": "WRITE", "data_changed": True}
        yield {"commit": commit}


def application(tables, department, day, at):
    read = [table for table in tables if table.kind != "python"][::10]
    query = ";\n".join(f"select {', '.join(t.columns[:8])} from {t.name} where id = $1" for t in read)
    facets = {
        "jobType": job_type(QUERY_LOG, CLIENT, "SERVICE"),
        "sql": facet("SQLJobFacet", query=query, dialect="postgres"),
        "documentation": facet("DocumentationJobFacet", description=f"{1000 * (day + 1):,} queries"),
    }
    inputs = [table.dataset(False) for table in read]
    return event("urn:wakeline-query-log", "RUNNING", at, f"role app_{department}", facets, 0, inputs=inputs)


def a_day(company, day, days):
    """Every job runs once. The last of `days` is today, so that no table is late."""
    at = datetime.now(timezone.utc).replace(microsecond=0) - timedelta(days=days - day - 1, hours=1)
    for department, tables in enumerate(company):
        for table in tables[:SOURCES] if day == 0 else ():
            yield {"eventTime": at.isoformat(), "producer": "urn:wakeline-catalog", "dataset": table.dataset(True)}
        for number, table in enumerate(tables[SOURCES:]):
            yield from run_of(table, department, day, at + timedelta(seconds=2 * number + 1))
        yield application(tables, department, day, at)
