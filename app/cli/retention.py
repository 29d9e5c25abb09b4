"""The commands `prune`, `forget` and `rebuild`. Each says what it would do before it does it."""

from __future__ import annotations

import logging
import sys
from contextlib import closing
from datetime import datetime
from functools import partial

import click

from wakeline.cli.options import home_option, installation, time_option
from wakeline.cli.output import note
from wakeline.common.drift_state import delete_drift_state
from wakeline.domain.names.spellings import namespace_spellings
from wakeline.domain.plurals import plural
from wakeline.ops import pipeline
from wakeline.ops import rebuild as rebuilding
from wakeline.ops.disk_cache import empty_cache
from wakeline.queries.names import find, names_of
from wakeline.queries.store.database import Database
from wakeline.schemas.config import seconds_of
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.times import SECOND, now, to_datetime, to_micros
from wakeline.sinks.graph.retention import forget as forgetting
from wakeline.sinks.graph.retention import history
from wakeline.sinks.graph.retention import prune as pruning
from wakeline.sinks.graph.writer import GraphWriter

yes_option = click.option("-y", "--yes", is_flag=True, help="Go ahead without asking.")


def _confirm(yes: bool) -> None:
    """Exits unless the user agrees, so that no script takes doing nothing for success."""
    if not (yes or sys.stdin.isatty()):
        raise UsageError("nothing was changed, as there is no terminal to ask at: --yes goes ahead")
    if not (yes or click.confirm("Go ahead?", err=True)):
        note("Nothing was changed.")
        sys.exit(1)


@click.command()
@time_option("--before", help="A time, or an age such as 90d. [default: graph.retention]")
@yes_option
@home_option
def prune(before: datetime | None, yes: bool) -> None:
    """Delete old runs, commits, resolved incidents, dated files and dropped tables.

    The lineage and schema history of what is still in use don't change.
    """
    here = installation()
    retention = seconds_of(here.settings.graph.retention)
    if not (before or retention):
        raise UsageError("no age limit is set: give --before, or set graph.retention")
    cutoff = to_micros(before) if before else now() - int(retention * SECOND)
    with closing(Database(here.neo4j, retry_seconds=20)) as database:
        plan = pruning.plan(database, cutoff)
        note(f"From before {to_datetime(cutoff):%Y-%m-%d %H:%M} UTC, this can be deleted: {plan}.")
        if plan.size:
            _confirm(yes)
            writer = GraphWriter(database, here.settings.graph, here.settings.rules)
            with click.progressbar(length=plan.size, file=sys.stderr) as bar:
                for count in pruning.carry_out(database, writer, plan, partial(delete_drift_state, here.kafka)):
                    bar.update(count)
            note("Deleted." + " There may be more: run it again." * plan.more)


@click.command()
@click.option("--job", metavar="NAME", help="A job, with its children and their runs.")
@click.option("--dataset", metavar="NAME", help="A dataset, with its columns, commits and alerts.")
@click.option("--namespace", metavar="NS", help="NAME's namespace or, alone, every job and dataset in it.")
@yes_option
@home_option
def forget(job: str | None, dataset: str | None, namespace: str | None, yes: bool) -> None:
    """Remove a job, a dataset or a namespace. Replaying old events doesn't bring it back; a new event does."""
    if (job and dataset) or not (job or dataset or namespace):
        raise UsageError("give one of --job and --dataset, or --namespace alone")
    here = installation()
    with closing(Database(here.neo4j, retry_seconds=20)) as database:
        if name := job or dataset:
            node = database.read(lambda tx: find(tx, "Job" if job else "Dataset", name, namespace))[0]
            what = database.read(lambda tx: forgetting.plan_deletion(tx, node, None))
        else:
            spellings = namespace_spellings(str(namespace))
            found = database.read(lambda tx: [forgetting.plan_deletion(tx, None, spelling) for spelling in spellings])
            what = max(found, key=lambda plan: len(plan.jobs + plan.datasets))
        names = sorted(database.read(lambda tx: names_of(tx, what.jobs + what.datasets)).values())
        if not names:
            raise UsageError(f"no job or dataset is in the namespace {namespace!r}")
        counts = {"job": len(what.jobs), "run": what.runs, "dataset": len(what.datasets), "commit": what.commits}
        note("This removes " + ", ".join(plural(count, noun) for noun, count in counts.items() if count) + ":")
        for listed in names[:20]:
            note(f"  {listed.name}  ({listed.namespace})")
        if len(names) > 20:
            note(f"  and {len(names) - 20:,} more")
        _confirm(yes)
        decided = database.read(lambda tx: forgetting.as_decisions(tx, what))
        here.send_decisions(decided)
        delete_drift_state(here.kafka, database.read(lambda tx: names_of(tx, what.datasets)).values())
        forgetting.forget(GraphWriter(database, here.settings.graph, here.settings.rules), what, decided)
        empty_cache(here.home)
        note("Forgotten.")


@click.command()
@click.option("--lose-history", is_flag=True, help="Keep nothing of the graph that the topics no longer hold.")
@yes_option
@home_option
def rebuild(lose_history: bool, yes: bool) -> None:
    """Empty the graph and make it again from the input topics, as after a change of naming rules.

    What has expired from them is kept, as are alerts and decisions, and nobody is paged. Restart the roles first, so
    that they have the same settings.
    """
    here = installation()
    admin = pipeline.ready_for_input(here)
    logging.getLogger("wakeline").setLevel(logging.ERROR)  # dead letters were reported when they were new
    with closing(Database(here.neo4j, retry_seconds=20)) as database:
        total = sum(admin.ends(rebuilding.INPUTS).values()) - sum(admin.starts(rebuilding.INPUTS).values())
        note(f"The graph will be emptied and made again from {plural(total, 'record')}.")
        if older := rebuilding.topics_lack_history(admin, database):
            note(
                f"What the topics no longer hold will be {'lost' if lose_history else 'kept, under the present rules'}."
            )
        keep_history = older and not lose_history
        total += database.read(history.size) if keep_history else 0
        _confirm(yes)
        with click.progressbar(length=total, show_pos=True, file=sys.stderr) as bar:
            try:
                refused = rebuilding.rebuild(here, admin, database, bar.update, keep_history)
            except UnreachableError as error:
                raise UnreachableError(f"{error}; the graph sink waits until `wakeline rebuild` succeeds") from None
        note("Rebuilt." + f" {plural(refused, 'record')} could not be used." * bool(refused))
