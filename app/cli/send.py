"""The commands `send` and `retire`, which publish events."""

from __future__ import annotations

import json
import sys
from contextlib import closing

import click

from wakeline.cli.options import home_option, installation, namespace_option, wait_options
from wakeline.cli.output import note
from wakeline.domain.plurals import plural
from wakeline.ops import pipeline
from wakeline.producers.files import read_events
from wakeline.producers.publish import Publisher
from wakeline.schemas.decisions import Decision
from wakeline.schemas.events import retirement
from wakeline.schemas.limits import RejectedError
from wakeline.schemas.times import now


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@wait_options
@home_option
def send(paths: tuple[str, ...], wait: bool, timeout: float) -> None:
    """Publish OpenLineage events from files, folders or - for standard input.

    Files may be JSON Lines, an array, or pretty-printed events, gzipped or not. A bad event is named by its file and
    line, the rest are sent, and the exit status is 1.
    """
    here = installation()
    here.require_room()
    admin = pipeline.ready_for_input(here)
    dead_before = pipeline.count_dead_letters(admin) if wait else 0
    publisher, sent, refused = Publisher(here.kafka), 0, 0
    for where, payload, problem in read_events(paths):
        try:
            if problem:
                raise RejectedError(problem)
            if shed := publisher.add(payload):
                note(f"{where}: too large for Kafka, so sent without {', '.join(shed)}")
            sent += 1
        except RejectedError as error:
            note(f"{where}: {error}")
            refused += 1
    publisher.flush()
    note(f"Sent {plural(sent, 'event')}" + (f"; refused {refused:,}." if refused else "."))
    if wait:
        pipeline.wait_until_drained(here, timeout, note)
        if (dead := pipeline.count_dead_letters(admin) - dead_before) > 0:
            note(f"{plural(dead, 'record')} went to the dead-letter topic meanwhile: see `wakeline dlq list`.")
            refused += dead
    sys.exit(1 if refused else 0)


@click.command()
@click.argument("job")
@namespace_option
@click.option("--timeout", type=click.FloatRange(min=0), default=600, show_default=True, metavar="S")
@home_option
def retire(job: str, namespace: str | None, timeout: float) -> None:
    """Take a job's edges, and its children's, out of the current lineage until it runs again. Its history stays."""
    from wakeline.queries.names import find
    from wakeline.queries.store.database import Database
    from wakeline.queries.store.states import States

    here = installation()
    pipeline.ready_for_input(here)
    with closing(Database(here.neo4j)) as database:
        job_id, name = database.read(lambda tx: find(tx, "Job", job, namespace))
        last_at = database.read(lambda tx: States(tx).jobs[job_id].facts.last_at)
    at = max(now(), last_at or 0)  # after the job's last event, even if that is in the future
    here.send_decisions([Decision("retire", at, subject="job", namespace=name.namespace, name=name.name)])
    # It is an event too, which takes effect at once and reaches the forward targets.
    publisher = Publisher(here.kafka)
    publisher.add(json.dumps(retirement(name.namespace, name.name, at)).encode())
    publisher.flush()
    pipeline.wait_until_drained(here, timeout, note)
    note(f"Retired {name.name} ({name.namespace}).")
