"""Records a release's public surface, and what it stores, for the tests in tests/compatibility.

    CHECKOUT/.venv/bin/python scripts/capture_release.py CHECKOUT

Run it once for each release, with that release's own Python. It starts the release's local servers, plays a short
story through its command line, and writes tests/compatibility/released/<commit>/.
"""

import asyncio
import gzip
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import time
import typing
from base64 import b64encode
from contextlib import closing
from datetime import datetime, timedelta, timezone
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

import click
import httpx
import msgspec
import neo4j

import wakeline
from wakeline.api.server import create_app
from wakeline.cli import cli
from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.reading import read_between
from wakeline.installation import Installation
from wakeline.producers.commit_request import CommitRequest
from wakeline.producers.keys import message_key
from wakeline.producers.spool import EVENTS, REQUESTS, Destination, Spool
from wakeline.schemas.codec import versions

RELEASED = Path(__file__).parent.parent / "tests/compatibility/released"
SECRET = "hunter2"  # a value in the story's SQL, error and commits, which an upgrade takes out

# The public surface. Each part of it is described by what it offers, and by what it requires of its caller.

# Those that the docs show, with the records that `Graph` takes and returns.
PUBLIC_MODULES = [
    "wakeline",
    *(f"wakeline.{name}" for name in ("queries.results", "schemas.alerts", "schemas.columns")),
    *(f"wakeline.producers{name}" for name in ("", ".airflow", ".delta")),
]


def part(offers=(), requires=()):
    return {"offers": sorted(set(offers)), "requires": sorted(set(requires))}


def public_names():
    for module in map(import_module, PUBLIC_MODULES):
        own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        yield from (f"{module.__name__}:{name}" for name in getattr(module, "__all__", own) if name[0] != "_")


def python_surface(names):
    """Describe each of the `module:name`s that exists, and the methods of those that are classes."""
    for name in names:
        try:
            value = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            continue
        if not inspect.isclass(value):
            yield name, signature(value) if inspect.isfunction(value) else part(map(repr, typing.get_args(value)))
            continue
        ours = [base for base in value.__mro__ if base.__module__.startswith("wakeline")]
        members = {key for base in ours for key in vars(base) if key[0] != "_" or key in ("__enter__", "__exit__")}
        bases = [f"base {base.__name__}" for base in value.__mro__[1:]]
        keys = [f"JSON key {key}" for key in getattr(value, "__struct_encode_fields__", ())]
        yield name, part([*members, *bases, *keys])
        if not issubclass(value, BaseException):
            yield f"{name}()", signature(value)
        yield from ((f"{name}.{k}", signature(getattr(value, k))) for k in members if callable(getattr(value, k)))


def signature(function):
    offers, requires = [], []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        offers.append(parameter.name)
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            offers.append(f"{parameter.name} at position {position}")
        if parameter.default is parameter.empty and "*" not in str(parameter):
            requires.append(parameter.name)
    return part(offers, requires)


def command_surface(command=cli, name="wakeline"):
    context, offers, requires = click.Context(command), [], []
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        spellings = [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else parameter.opts
        for spelling in spellings:
            offers += [spelling, *(f"{spelling} {choice}" for choice in getattr(parameter.type, "choices", ()))]
            offers += [f"{spelling} repeated"] * (parameter.multiple or parameter.nargs < 0)
            offers += [f"{spelling} without a value"] * getattr(parameter, "is_flag", False)
        requires += spellings[:1] * parameter.required
    yield name, part(offers, requires)
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from command_surface(command.get_command(context, child), f"{name} {child}")


def json_paths(schema, document, path, parents=()):
    """List each path that a JSON Schema allows, and each value of its enumerations."""
    if reference := schema.get("$ref"):
        if reference not in parents:
            target = document
            for step in reference.split("/")[1:]:
                target = target[step]
            yield from json_paths(target, document, path, (*parents, reference))
        return
    yield path
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    children = [(f"{path}.{key}".lstrip("."), child) for key, child in schema.get("properties", {}).items()]
    children += [(path, child) for child in [*schema.get("anyOf", ()), schema.get("items")] if child]
    for child_path, child in children:
        yield from json_paths(child, document, child_path, parents)


def route_surface(installation):
    async def fetch():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(installation))) as client:
            return (await client.get("http://localhost/openapi.json")).json()

    document = asyncio.run(fetch())
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            parameters = route.get("parameters", ())
            schemas = {parameter["name"]: parameter["schema"] for parameter in parameters}
            for name, body in {"body": route.get("requestBody", {}), **route["responses"]}.items():
                schemas[name] = body.get("content", {}).get("application/json", {}).get("schema", {})
            offers = [found for name, schema in schemas.items() for found in json_paths(schema, document, name)]
            yield f"{method.upper()} {path}", part(offers, [p["name"] for p in parameters if p["required"]])


def graph_surface(page):
    """Read the labels, edges and properties from the diagram and the property table of graph.md."""
    yield "graph", part(re.findall(r"\w+", " ".join(re.findall(r"[(\[]:[^)\]]*", page))))
    for labels, properties in re.findall(r"^\| (`[A-Z].*?) \| (.*) \|$", page, re.MULTILINE):
        for label in re.findall(r"`(\w+)`", labels):
            yield f"graph {label}", part(re.findall(r"`(\w+)`", properties))


def surface(checkout, names):
    """Describe the wakeline that this Python imports. This connects to no server."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "local.json").write_text('{"ports": {"kafka": 1, "neo4j": 1}}')
        installation = Installation.open(home, isolated=True)
        routes = dict(route_surface(installation))
    settings = msgspec.json.schema(type(installation.settings))
    return {
        "entry points": part(f"{e.group} {e.name} = {e.value}" for e in distribution("wakeline").entry_points),
        "settings": part(filter(None, json_paths(settings, settings, ""))),
        **dict(python_surface(names)),
        **dict(command_surface()),
        **routes,
        **dict(graph_surface(next(checkout.glob("docs/**/graph.md")).read_text())),
    }


# The story. Each day, the table raw.customers changes and two tasks run.

PREFIX = "released."
DATABASE = "postgres://db:5432"
START = datetime(2026, 6, 1, tzinfo=timezone.utc)
SETTINGS = """version = 1
[kafka]
prefix = "released."
partitions = 2
[local]
kafka_fsync = false
neo4j_java_options = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
[delta]
watch = ["{home}/lake"]
known_as = { "{home}/lake" = "s3://lake" }
poll_seconds = 0.2
[naming]
cut_keys = ["region"]
[exclude]
jobs = ["*.healthcheck"]
[owners]
datasets = { "shop.raw.*" = "backend" }
[graph]
aliases = [[{ namespace = "s3://lake", name = "contacts" }, { namespace = "trino://trino:443", name = "contacts" }]]
[alerts]
graph_wait = "60s"
mutes = [{ dataset = "raw.customers", column = "zip", until = 2999-01-31, reason = "planned" }]
[[integrity.tables]]
location = "s3://lake/contacts"
primary_key = ["id"]
"""


def at(day, minute):
    return START + timedelta(days=day, minutes=minute)


def table(name, columns, source=None, **facets):
    facets["schema"] = {"fields": [{"name": column, "type": kind} for column, kind in columns.items()]}
    if source:
        fields = {c: {"inputFields": [{"namespace": DATABASE, "name": source, "field": c}]} for c in columns}
        facets["columnLineage"] = {"fields": fields}
    return {"namespace": DATABASE, "name": name, "facets": facets}


def run_events(job, day, minute, inputs=(), outputs=(), end="COMPLETE", sql=None, **run_facets):
    dag, _, task = job.partition(".")
    facets = {
        "jobType": {"integration": "AIRFLOW", "jobType": "TASK" if task else "DAG", "processingType": "BATCH"},
        "ownership": {"owners": [{"name": "analytics"}]},
        "documentation": {"description": f"The job {job}"},
        "sourceCodeLocation": {"type": "git", "url": "https://example.com/dags", "path": "shop.py", "version": "1"},
        **({"sql": {"query": sql}} if sql else {}),
    }
    if task:
        run_facets["parent"] = {"job": {"namespace": "airflow", "name": dag}, "run": {"runId": f"{dag}-{day}"}}
    run_facets["nominalTime"] = {"nominalStartTime": at(day, 0).isoformat()}
    return [
        {
            "eventType": state,
            "eventTime": at(day, when).isoformat(),
            "producer": "https://example.com/story",
            "run": {"runId": f"{job}-{day}", "facets": run_facets},
            "job": {"namespace": "airflow", "name": job, "facets": facets},
            "inputs": list(inputs),
            "outputs": list(outputs),
        }
        for state, when in (("START", minute), (end, minute + (1 if task else 30)))
    ]


def day_events(day):
    """One more column is gone on each of days 1 to 5, and `email` changes its type on day 6."""
    used = {"id": "int4", "email": "text"}
    columns = used | dict.fromkeys(["fax", "phone", "city", "zip", "note"][day:], "text")
    raw = table("shop.raw.customers", columns | ({"email": "uuid"} if day == 6 else {}))
    staged = table("shop.stg.customers", used, raw["name"], documentation={"description": "Customers"})
    staged["outputFacets"] = {"outputStatistics": {"rowCount": 100 + day, "size": 4096, "fileCount": 1}}
    failed = {"assertions": [{"assertion": "not_null", "column": "email", "success": False}]}
    checked = table(staged["name"], used) | {"inputFacets": {"dataQualityAssertions": failed}}
    sql = "INSERT INTO shop.stg.customers (id, email) SELECT id, email FROM shop.raw.customers"
    sql += f" WHERE email <> '{SECRET}-{day}'"
    return [
        *run_events("shop", day, 0),
        *run_events("shop.stage", day, 1, [raw], [staged], sql=sql),
        *run_events("shop.export", day, 5, [checked], [{"namespace": "s3://lake", "name": "contacts"}]),
    ]


def other_events():
    """A failure, a job to forget, a job to retire, a JobEvent, a DatasetEvent and a `dbt import`."""
    contacts = {"namespace": "trino://trino:443", "name": "contacts"}
    failure = {"message": f"Duplicate entry '{SECRET}' for key 'email'"}
    notes = {"wakeline_dbt": {"version": 1, "project": "shop", "exposures": [["board", "dashboard", "", ["sales"]]]}}
    common = {"eventTime": at(0, 40).isoformat(), "producer": "https://example.com/story"}
    report = {"job": {"namespace": "bi", "name": "report"}, "inputs": [contacts], "outputs": [table("shop.kpi", {})]}
    view = table("shop.stg.emails", {"email": "text"}, "shop.stg.customers")
    return [
        *run_events("shop.mail", 0, 10, [contacts], [table("shop.mailed", {})], "FAIL", errorMessage=failure),
        *run_events("scratch", 0, 40),
        *run_events("legacy", 0, 40, [contacts], [table("shop.old", {"id": "int4"})]),
        common | report,
        common | {"dataset": view},
        common | {"dataset": {"namespace": view["namespace"], "name": "shop.kpi", "facets": notes}},
    ]


def delta_commit(version, day):
    """The path and text of a commit file. Each version adds a column."""
    names = ["id", "email", "opted_in"][: version + 1]
    fields = [{"name": name, "type": "string", "nullable": True, "metadata": {}} for name in names]
    info = {"timestamp": int(at(day, 5.5).timestamp() * 1000), "operation": "WRITE", "engineInfo": "story"}
    info |= {"operationMetrics": {"numOutputRows": "100"}, "openlineage.runId": f"shop.export-{day}"}
    info |= {"operationParameters": {"predicate": f"id = '{SECRET}'"}, "userName": SECRET}
    actions = {
        "commitInfo": info,
        "protocol": {"minReaderVersion": 1, "minWriterVersion": 2},
        "metaData": {"id": "contacts-1", "schemaString": json.dumps({"type": "struct", "fields": fields})},
        "add": {"path": f"part-{version}.parquet", "size": 4096, "dataChange": True},
    }
    text = "".join(json.dumps({kind: action}) + "\n" for kind, action in actions.items())
    return f"lake/contacts/_delta_log/{version:020}.json", text


# What the release stores. Each topic is cut after one day, and its readers after an earlier one, so that the saved
# installation has unread records at every stage. Day 5 is in the spool, and the tests send day 6.

CUTS = {
    # topic: (the last day on it, the last day that each group has read, its Avro record)
    topics.ALERTS: (1, {}, None),
    topics.DEAD_LETTERS: (1, {}, "dead_letter"),
    topics.CHANGES: (2, {topics.ALERT_GROUP: 1}, "notice"),
    topics.DRIFT_STATE: (2, {}, None),
    topics.SCHEMAS: (3, {topics.STREAM_GROUP: 2}, "observations"),
    topics.FACTS: (3, {topics.GRAPH_GROUP: 1}, "facts"),
    topics.SEEN_STATE: (3, {}, None),
    topics.EVENTS: (4, {topics.STREAM_GROUP: 3}, None),
    topics.COMMITS: (4, {topics.STREAM_GROUP: 3}, "commit"),
}


def text_of(data):
    return None if data is None else b64encode(data).decode()


def dump_graph(settings):
    def tagged(value):
        if isinstance(value, neo4j.time.DateTime):
            return {"datetime": value.to_native().isoformat()}
        return {"bytes": text_of(value)} if isinstance(value, bytes) else value

    def properties(entity):
        return {key: tagged(value) for key, value in sorted(entity.items())}

    with neo4j.GraphDatabase.driver(settings.uri, auth=(settings.user, settings.password)) as driver:
        nodes = [node for (node,) in driver.execute_query("MATCH (n) RETURN n ORDER BY n.id").records]
        edges = [edge for (edge,) in driver.execute_query("MATCH ()-[e]->() RETURN e").records]
    number = {node.element_id: n for n, node in enumerate(nodes)}
    return {
        "nodes": [[sorted(node.labels), properties(node)] for node in nodes],
        "edges": [
            [number[e.start_node.element_id], e.type, number[e.end_node.element_id], properties(e)] for e in edges
        ],
    }


def dump_topic(admin, topic, ends_by_day):
    last_day, groups, record = CUTS[topic]
    ends = {place: end for place, end in ends_by_day[last_day].items() if place[0] == PREFIX + topic}
    return {
        "records": [
            [r.partition, text_of(r.key), text_of(r.value)]
            for r in read_between(admin.kafka, admin.starts([topic]), ends)
        ],
        "offsets": {group: [ends_by_day[day][place] for place in sorted(ends)] for group, day in groups.items()},
        "schema": record and versions(record)[-1],
    }


class Story:
    def __init__(self, home):
        self.home = home
        self.write_commit(0, day=0)
        (home / "wakeline.toml").write_text(SETTINGS.replace("{home}", str(home)))

    def run(self, *arguments, events=()):
        command = [sys.executable, "-m", "wakeline", "--home", self.home, *arguments]
        lines = "\n".join(map(json.dumps, events))
        return subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout

    def write_commit(self, version, day):
        name, text = delta_commit(version, day)
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / "commit").write_text(text)
        (self.home / "commit").rename(self.home / name)

    def wait_for_commit(self, version):
        while [json.loads(f.read_text())["cursor"]["version"] for f in self.home.glob("delta/*.json")] != [version]:
            time.sleep(0.1)

    def answers(self):
        with closing(wakeline.connect(self.home)) as graph:
            export, alerts = [json.loads(line) for line in graph.export()], msgspec.to_builtins(graph.alerts())
        return {"export": export, "alerts": alerts, "duplicates": self.json("status")["duplicates"]}

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--format", "json"))

    def files(self):
        """The home's files, with a day's events and a request for commits in its spool."""
        destination = Destination(PREFIX + topics.EVENTS, PREFIX + topics.COMMITS, {"bootstrap.servers": "{kafka}"})
        spool = Spool.of(self.home / "spool", destination)
        for event in day_events(5):
            spool.add(destination, EVENTS, message_key(event), json.dumps(event).encode(), 2**20)
        spool.add(destination, REQUESTS, None, CommitRequest("/no/such/table", "run", 1, 2, True, True).encode(), 2**20)
        password = Installation.open(self.home).neo4j.password
        patterns = "wakeline.toml", "local.json", "delta/*.json", "lake/**/*", "spool/**/*"
        files = sorted(file for pattern in patterns for file in self.home.glob(pattern) if file.is_file())
        texts = {str(file.relative_to(self.home)): file.read_text() for file in files}
        return {name: t.replace(str(self.home), "{home}").replace(password, "example") for name, t in texts.items()}

    def play(self):
        self.wait_for_commit(0)
        installation = Installation.open(self.home)
        admin, ends_by_day = Admin(installation.kafka), {}
        first = [*day_events(0), *other_events(), *day_events(1)]
        self.run("send", "-", "--wait", events=[*first, first[0]])
        self.run("send", "-", events=[first[0] | {"eventTime": "2999-01-01T00:00:00Z"}])  # becomes a dead letter
        self.run("forget", "--job", "scratch", "--yes")
        self.run("retire", "legacy")
        stored = {"prefix": PREFIX, "graph": dump_graph(installation.neo4j), "before": self.answers()}
        stored["dead_letters"] = [letter["reason"] for letter in self.json("dlq", "list")]
        ends_by_day[1] = admin.ends(CUTS)
        for day in 2, 3, 4:
            if day == 4:
                self.write_commit(1, day)
                self.wait_for_commit(1)
            self.run("send", "-", "--wait", events=day_events(day))
            ends_by_day[day] = admin.ends(CUTS)
        stored["topics"] = {topic: dump_topic(admin, topic, ends_by_day) for topic in CUTS}
        stored["files"] = self.files()
        stored["next"] = {"events": [*first, *day_events(6)], "files": dict([delta_commit(2, day=6)])}
        self.write_commit(2, day=6)
        self.wait_for_commit(2)
        self.run("send", "-", "--wait", events=[*day_events(5), *stored["next"]["events"]])
        return stored | {"after": self.answers()}


def main(checkout):
    for name in [name for name in os.environ if name.startswith("WAKELINE_") and "_LOCAL__" not in name]:
        del os.environ[name]
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=checkout, text=True).strip()
    described = surface(checkout, public_names())
    with tempfile.TemporaryDirectory() as home:
        story = Story(Path(home))
        try:
            story.run("up", "--detach")
            stored = story.play()
        finally:
            story.run("down")
    (RELEASED / commit).mkdir()
    lines = (f"{json.dumps(name)}: {json.dumps(described[name])}" for name in sorted(described))
    (RELEASED / commit / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (RELEASED / commit / "stored.json.gz").write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
