"""Jobs whose every run names something new, as real platforms have them. Each function gives the events of run `n`."""

import random

from tests.events import AIRFLOW_TASK, STREAMING, at, commit, done, event, lifecycle, table

COLUMNS = "id int, a int, b int, c int, fax int"
LAKE = "s3://lake"


def copy_of(source, name, namespace=None):
    lineage = {column: f"{source}.{column}" for column in ("id", "a", "b", "c", "fax")}
    return table(name, COLUMNS, lineage=lineage, **({"namespace": namespace} if namespace else {}))


def files(n):
    """An export to a new file."""
    return [done("files", n, [table("src", COLUMNS)], [copy_of("src", f"orders_{n}.csv", LAKE)])]


def dated_files(n):
    """An export to a file that has a day in its name."""
    return [done("files", n, "src", [table(f"orders_{at(n * 1440):%Y-%m-%d}.csv", COLUMNS, namespace=LAKE)])]


def imports(n):
    """A load from a new file."""
    return [done("imports", n, [table(f"in_{n}", COLUMNS)], [copy_of(f"in_{n}", "imported")])]


def scratch(n):
    """A new table is filled, merged into a target and dropped."""
    name, parent = f"tmp_{n}", ("scratch", f"d{n}")
    return [
        done("scratch.stage", n, [table("src", COLUMNS)], [copy_of("src", name)], parent=parent),
        done("scratch.merge", n + 0.1, [table(name, COLUMNS)], [copy_of(name, "target")], parent=parent),
        done("scratch.clean", n + 0.2, (), [lifecycle(name, "DROP")], parent=parent),
    ]


def mapped(n):
    """One more instance of a task, under one DAG run."""
    sides = [table("src", COLUMNS)], [copy_of("src", "dst")]
    phases = (("START", n), ("COMPLETE", n + 0.5))
    return [event(phase, f"m{n}", "dag.task", minute, *sides, ("dag", "d"), AIRFLOW_TASK) for phase, minute in phases]


def subsets(n):
    """A query that reports some of a wide table's columns."""
    columns = ", ".join(f"c{number} int" for number in sorted(random.Random(n).sample(range(40), 6)))
    return [done("subsets", n, [table("wide", columns)], "report")]


def stream(n):
    """A stream's next hourly partition."""
    path = table(f"events/dt={at(60 * n):%Y-%m-%d/hour=%H}", namespace=LAKE)
    return [event("RUNNING", "forever", "stream", n, "topic", [path], facets=STREAMING)]


def sliding(n, width=20, outputs=10):
    """A read of a set of paths that moves by one."""
    paths = [table(f"sales/store={k}", namespace=LAKE) for k in range(n, n + width)]
    return [done("sliding", n, paths, [table(f"out{k}", COLUMNS) for k in range(outputs)])]


def commits(n):
    """A run that appends to a Delta table, and a commit that only its time ties to the run."""
    output = [table("/lake/t", namespace="file")]
    run = [
        event(phase, f"c{n}", "appender", n + later, "src", output)
        for phase, later in (("START", 0), ("COMPLETE", 0.5))
    ]
    return [*run, commit("/lake/t", n, n + 0.2), done("reader", n + 0.6, output, "report")]


def late_failures(n):
    """A run's success, and then the news that it had failed."""
    return [done("flaky", n, "src", "dst"), event("FAIL", f"flaky@{n - 1}", "flaky", n - 0.5, "src", "dst")][
        : 1 + n % 2
    ]


def tenants(n):
    """One more schema with tables of the same names, filled by a hook's SQL."""
    tables, task = [table(f"app.s{n}.{name}", COLUMNS) for name in ("orders", "report")], f"s{n}.report"
    query = {"sql": {"query": f"INSERT INTO s{n}.report SELECT * FROM s{n}.orders"}}
    return [
        done(f"s{n}.load", n, (), tables, parent=(f"s{n}", "d")),
        done(f"{task}.query.1", n + 0.1, parent=(task, f"{task}@{n + 0.2}"), facets=query),
        done(task, n + 0.2, parent=(f"s{n}", "d"), facets=AIRFLOW_TASK),
    ]


def partitions(count):
    """One run that reads this many hourly partitions."""
    hours = [table(f"events/dt={at(60 * n):%Y-%m-%d/hour=%H}", namespace=LAKE) for n in range(count)]
    return [done("partitions", 0, hours, "out")]


GROWING = files, imports, scratch, mapped, subsets, stream
