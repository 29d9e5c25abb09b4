"""Makes the graph again from the input topics. The drift stage is not involved, so nobody is paged."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from more_itertools import chunked

from wakeline.common import topics
from wakeline.common.admin import Admin, Offsets
from wakeline.common.reading import read_between
from wakeline.installation import Installation
from wakeline.ops.renamed_decisions import under_new_names
from wakeline.queries.store import decisions
from wakeline.queries.store.bookkeeping import Bookkeeping, read_bookkeeping
from wakeline.queries.store.database import Database
from wakeline.schemas.facts_codec import FACTS
from wakeline.sinks.graph.changeset import Changeset
from wakeline.sinks.graph.replay import DecisionReplayer, import_again, retire_again
from wakeline.sinks.graph.retention import history
from wakeline.sinks.graph.writer import GraphWriter
from wakeline.stream_app.extract.naming import Namer
from wakeline.stream_app.normalise import Normaliser

INPUTS = (topics.EVENTS, topics.COMMITS)
_BATCH = 2000


def topics_lack_history(admin: Admin, database: Database) -> bool:
    """Whether the graph was made from more than the input topics now hold."""
    bookkeeping = read_bookkeeping(database)
    bookkeeping.follow(admin.topic_id(topics.FACTS), admin.ends([topics.FACTS]))
    return bookkeeping.has_other_facts or any(admin.starts(INPUTS).values())


def rebuild(
    installation: Installation, admin: Admin, database: Database, progress: Callable[[int], None], keep_history: bool
) -> int:
    """Blocks until done, and gives the number of records that were refused.

    The graph sink waits meanwhile. If this is interrupted, the sink goes on waiting until a rebuild has ended.
    """
    kafka, settings = installation.kafka, installation.settings
    writer = GraphWriter(database, settings.graph, settings.rules, rebuilds=True)
    writer.prepare()
    namer = Namer(settings.rules)
    if not read_bookkeeping(database).rebuilding:  # after an interruption the graph no longer says which names exist
        installation.send_decisions(database.read(lambda tx: list(under_new_names(tx, namer))))
    writer.transact(_mark_rebuilding)
    DecisionReplayer(admin, database, writer, rebuilds=True).catch_up()
    history.empty(writer, save=keep_history)
    # Facts that are on their way were made by the old rules, from events that are about to be read again.
    facts_ends, input_ends = admin.ends([topics.FACTS]), admin.ends(INPUTS)
    normaliser, refused = Normaliser(settings.rules, kafka.max_message_bytes, 1), 0
    for batch in chunked(read_between(kafka, admin.starts(INPUTS), input_ends), _BATCH):
        outputs = normaliser.events([r for r in batch if r.topic == kafka.named(topics.EVENTS)]).outputs
        outputs += normaliser.commits([r for r in batch if r.topic == kafka.named(topics.COMMITS)])
        writer.write_all([FACTS.decode(output.value) for output in outputs if output.topic == topics.FACTS])
        refused += sum(output.topic == topics.DEAD_LETTERS for output in outputs)
        progress(len(batch))
    for count in history.write_back(database, writer) if keep_history else ():
        progress(count)
    history.discard(writer)
    # Decision nodes and tombstones have stayed, but retirements and dbt's notes went with the states.
    retirements = database.read(lambda tx: decisions.read(tx, kinds=["retire"]))
    retire_again(writer, [decision for decision in retirements if namer.job(decision.namespace, decision.name)])
    import_again(writer, database.read(lambda tx: decisions.read(tx, kinds=["dbt"])))
    writer.transact(
        partial(_mark_rebuilt, topic_id=admin.topic_id(topics.FACTS), covered=facts_ends, kept=keep_history)
    )
    return refused


def _mark_rebuilding(_changeset: Changeset, bookkeeping: Bookkeeping) -> None:
    bookkeeping.rebuilding = True


def _mark_rebuilt(_changeset: Changeset, bookkeeping: Bookkeeping, topic_id: str, covered: Offsets, kept: bool) -> None:
    bookkeeping.rebuilding, bookkeeping.has_other_facts = False, kept
    bookkeeping.facts_topic, bookkeeping.offsets, bookkeeping.covered = topic_id, covered, covered
