"""The command `demo`, which plays a captured story through the pipeline and prints what wakeline found."""

from __future__ import annotations

import shlex
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import click

from wakeline.cli.history import print_causes
from wakeline.cli.lineage import print_lineage
from wakeline.cli.options import home_option
from wakeline.cli.output import note, print_rows
from wakeline.cli.verdicts import describe, describe_incident, describe_plan
from wakeline.common import topics
from wakeline.common.producer import ConfirmedProducer
from wakeline.demo.story import DELTA_TABLE, Story, story_ending_at
from wakeline.installation import Installation, find_home, open_graph
from wakeline.local import control
from wakeline.ops import pipeline
from wakeline.producers.delta.record import commit_record
from wakeline.producers.publish import Publisher
from wakeline.queries.graph import Graph
from wakeline.schemas.errors import UsageError
from wakeline.schemas.events import load
from wakeline.schemas.times import now, parse_time
from wakeline.settings.loader import Settings

_MARKER = ".wakeline-demo"
_SETTINGS = """# The story is too short to need a durable broker or an optimising compiler.
[local]
kafka_fsync = false
neo4j_java_options = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
"""
_DOWNSTREAM = """MATCH (:Dataset {name: $name})-[:FEEDS|SAME_AS*1.. {current: true}]->(d)
RETURN DISTINCT d.name AS downstream ORDER BY downstream"""
_COMMITS = """MATCH (:Dataset {name: $name})<-[:COMMIT_OF]-(c)<-[:COMMITTED]-(:Run)-[:RUN_OF]->(job)
RETURN c.version AS version, c.rows_inserted AS rows, job.name AS job ORDER BY version"""


@click.command()
@click.option("--exit", "leave", is_flag=True, help="Stop when the story ends, as it does with no terminal.")
@home_option
@click.pass_context
def demo(ctx: click.Context, leave: bool) -> None:
    """Play a captured Airflow story through Kafka, Faust and Neo4j, and show what wakeline makes of it.

    It runs in the folder `demo` of the home, on servers of its own, and starts afresh each time.
    """
    here = _fresh(find_home(ctx.meta.get("wakeline.home")) / "demo")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        control.start(here)
        story = story_ending_at(now())
        _play(here, story)
        with open_graph(here) as graph:
            _print_findings(graph, story)
        if not leave and sys.stdin.isatty() and sys.stdout.isatty():
            _heading(f"See it at {here.http_url}")
            click.echo(
                f"or ask in another terminal:  wakeline --home {shlex.quote(str(here.home))} alerts\nCtrl-C stops it."
            )
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
    finally:
        control.stop(here)


def _fresh(home: Path) -> Installation:
    if home.exists() and any(home.iterdir()):
        if not (home / _MARKER).exists():
            raise UsageError(f"{home} is not the demo's own folder: move it, or give another --home")
        control.stop(Installation(home, Settings()))
        shutil.rmtree(home)
    try:
        home.mkdir(parents=True, exist_ok=True)
        (home / _MARKER).touch()
        (home / "wakeline.toml").write_text(_SETTINGS)
    except OSError as error:
        raise UsageError(f"{home} can't be made: {error.strerror}") from None
    return Installation.open(home, isolated=True)


def _play(here: Installation, story: Story) -> None:
    events = sorted([*story.events, *story.script_events], key=lambda event: parse_time(load(event)["eventTime"]))
    note(f"Sending {len(events)} events and {len(story.commits)} Delta commits down the pipeline")
    publisher, producer = Publisher(here.kafka), ConfirmedProducer(here.kafka)
    for event in events:
        publisher.add(event)
    publisher.flush()
    for key, value in (commit_record(commit, here.kafka.max_message_bytes) for commit in story.commits):
        producer.send(topics.COMMITS, value, key)
    producer.flush()
    pipeline.wait_until_drained(here, timeout=300, is_all=True)


def _print_findings(graph: Graph, story: Story) -> None:
    _heading("Where does raw_customers go?", "wakeline downstream raw_customers")
    lineage = graph.downstream("raw_customers")
    print_lineage(lineage, is_downstream=True)
    _heading("The same, in Cypher", _DOWNSTREAM)
    print_rows("table", graph.query(_DOWNSTREAM, {"name": lineage.start.name}).rows)

    _heading("Between two runs, someone dropped raw_customers.fax", "wakeline alerts --dataset raw_customers")
    alert = graph.alerts("raw_customers")[0]
    click.echo(describe(alert))
    click.echo(
        f"  First seen {(story.failed_at - alert.at).total_seconds():.0f} seconds before the first job failed on it."
    )
    click.echo("  contact_sheet is pandas over SELECT *, run by `wakeline python`. It failed next, on that line.")
    _heading(
        "Why was invoice_contacts not written?", f"wakeline why invoice_contacts --at {story.failed_at.isoformat()}"
    )
    print_causes(graph.why("invoice_contacts", at=story.failed_at))

    for question, table, column in (
        ("Next time, ask first. Would this drop break a job?", "raw_customers", "email"),
        ("And this one?", "raw_orders", "coupon_code"),
    ):
        _heading(question, f"wakeline check {table} --drop {column}")
        click.echo(describe(graph.check(table, drop=[column])))
    _heading("Which task made each version of the Delta table?", _COMMITS)
    print_rows("table", graph.query(_COMMITS, {"name": DELTA_TABLE}).rows)

    since = f"{story.failed_at:%Y-%m-%dT%H:%M:%SZ}"
    _heading(
        "Suppose that the last orders were wrong. What must be done?", f"wakeline recover raw_orders --since {since}"
    )
    click.echo(describe_plan(graph.recover("raw_orders", since=story.failed_at)))

    _heading(
        "The team heard of the drop, and of all that followed, as one incident",
        f"wakeline incidents show {alert.incident}",
    )
    click.echo(describe_incident(graph.incident(alert.incident), graph.alerts(incident=alert.incident)))


def _heading(title: str, command: str = "") -> None:
    click.secho(f"\n{title}", bold=True, underline=True)
    if command:
        click.secho(command + "\n", fg="cyan")
