"""The health checks of `wakeline doctor`. They change nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from wakeline import disk
from wakeline.common import barrier, topics
from wakeline.common.admin import Admin
from wakeline.common.logs import redact
from wakeline.common.watchdog import expired
from wakeline.domain.impact.text import describe_owners
from wakeline.domain.plurals import plural
from wakeline.installation import Installation
from wakeline.local import control
from wakeline.ops import growth, pipeline
from wakeline.ops.alias_suggestions import AliasCandidate, alias_setting, suggest_aliases
from wakeline.queries.impact.reach import unseen_jobs
from wakeline.queries.query_logs import watched_logs
from wakeline.queries.store.database import Database, Transaction, cypher
from wakeline.queries.store.states import States
from wakeline.schemas.config import seconds_of
from wakeline.schemas.errors import UnreachableError
from wakeline.schemas.times import DAY, SECOND, now, to_datetime
from wakeline.sinks.graph.indexes import INDEXES

_LISTED = 10
_HOW_TO_SEE = (
    "Install wakeline where Airflow runs them, start a script with `wakeline python`, "
    "or name their tables with `declare` or as inlets and outlets"
)


class Diagnosis(NamedTuple):
    check: str
    status: Literal["ok", "hint", "problem", "unreachable"]
    detail: str
    setting: str | None = None  # for wakeline.toml


def examine(installation: Installation, timeout: float) -> list[Diagnosis]:
    """Run every check. Blocks for up to `timeout` seconds on each stage with lag, to see whether it is stuck."""
    findings = list(examine_home(installation))
    for server, checks in (("kafka", _kafka(installation, timeout)), ("neo4j", _neo4j(installation))):
        try:
            findings += checks
        except UnreachableError as error:
            findings.append(Diagnosis(server, "unreachable", redact(str(error))))
    return findings


def examine_home(installation: Installation) -> Iterator[Diagnosis]:
    """Check the disk and the supervisor. These come first, since they explain other findings."""
    home, settings = installation.home, installation.settings
    if not (settings.kafka.bootstrap_servers and settings.neo4j.uri):
        try:
            disk.require_room(home)
        except UnreachableError as error:
            yield Diagnosis("disk", "problem", str(error))
        else:
            free = disk.free_bytes(home)
            if free < disk.LOW_BYTES:
                advice = f"it counts as full at {disk.FULL_BYTES >> 20} MiB"
                yield Diagnosis("disk", "hint", f"the disk of {home} is nearly full ({free >> 20} MiB free): {advice}")
            else:
                yield Diagnosis("disk", "ok", f"{free / 2**30:,.1f} GiB free")
    if control.is_unsupervised(installation):
        detail = "the supervisor is not running, so nothing would be restarted: run `wakeline up`"
        yield Diagnosis("supervisor", "problem", detail)
    elif control.is_up(installation):
        yield Diagnosis("supervisor", "ok", "running")


def _growth(installation: Installation, tx: Transaction) -> Diagnosis:
    home, settings = installation.home, installation.settings
    text, is_soon = growth.forecast(
        stored=sum(file.stat().st_size for file in home.glob("neo4j/data/databases/*/neostore*")),
        recent_runs=tx.value(cypher("queries/recent_runs"), since=now() - growth.DAYS_MEASURED * DAY),
        cache=settings.local.neo4j_page_cache_mb << 20,
        free=disk.free_bytes(home),
        retention_days=seconds_of(settings.graph.retention) * SECOND / DAY,
    )
    return Diagnosis("growth", "hint" if is_soon else "ok", text)


def _kafka(installation: Installation, timeout: float) -> Iterator[Diagnosis]:
    admin = Admin(installation.kafka, timeout=5)
    missing = [admin.kafka.named(topic) for topic in topics.CONTENTS if not admin.partitions(topic)]
    yield Diagnosis("kafka", "ok", admin.kafka.bootstrap_servers)
    if missing:
        yield Diagnosis("topics", "problem", f"missing: {', '.join(missing)}. A role creates them when it starts")
        return
    wrong = [
        Diagnosis("topics", "problem", fault) for topic in topics.CONTENTS for fault in _topic_faults(admin, topic)
    ]
    yield from wrong or [Diagnosis("topics", "ok", f"all {len(topics.CONTENTS)} are as needed")]
    working = admin.active_groups("")
    for stage in pipeline.stages(installation, admin) + pipeline.forwarding(installation.settings):
        for (topic, partition), offsets in expired(admin, stage.group, stage.topics).items():
            yield Diagnosis(
                stage.name, "problem", f"{plural(len(offsets), 'record')} of {topic}[{partition}] expired unread"
            )
        yield _stage(admin, stage, stage.group in working, timeout)
    if count := pipeline.count_dead_letters(admin):
        yield Diagnosis("dead letters", "problem", f"{count:,} waiting: see `wakeline dlq list`")
    else:
        yield Diagnosis("dead letters", "ok", "none")


def _topic_faults(admin: Admin, topic: str) -> Iterator[str]:
    name, config, count = admin.kafka.named(topic), admin.config(topic), admin.partitions(topic)
    policy = "compact" if topic in topics.COMPACTED else "delete"
    if config["cleanup.policy"] != policy:
        yield f"{name} needs cleanup.policy={policy}, not {config['cleanup.policy']}"
    if (source := topics.CHANGELOGS.get(topic)) and count != admin.partitions(source):
        yield f"{name} needs as many partitions as {admin.kafka.named(source)}: {admin.partitions(source)}, not {count}"
    if topic in topics.ORDERED and count > 1:
        yield f"{name} needs one partition, not {count}"
    if int(config["max.message.bytes"]) < admin.kafka.max_message_bytes:
        yield f"{name} takes {config['max.message.bytes']} bytes to a record, less than kafka.max_message_bytes"


def _stage(admin: Admin, stage: barrier.Stage, has_worker: bool, timeout: float) -> Diagnosis:
    ends = admin.ends(stage.topics)
    behind = admin.behind(stage.group, ends)
    if not has_worker:
        return Diagnosis(stage.name, "problem", f"no worker is running; lag {behind:,}")
    if behind and not barrier.moves(admin, stage, ends, timeout):
        return Diagnosis(stage.name, "problem", f"stuck for {timeout:g} s with lag {behind:,}: see its log")
    return Diagnosis(stage.name, "ok", f"working; lag {behind:,}" if behind else "up to date")


def _neo4j(installation: Installation) -> Iterator[Diagnosis]:
    with closing(Database(installation.neo4j)) as database:
        online = database.read(lambda tx: tx.value(cypher("queries/online_indexes")))
        yield Diagnosis("neo4j", "ok", redact(installation.neo4j.uri))
        if missing := [name for name in INDEXES if name not in online]:
            advice = "The graph sink creates them when it starts"
            yield Diagnosis("constraints", "problem", f"missing or not online: {', '.join(missing)}. {advice}")
        else:
            yield Diagnosis("constraints", "ok", f"all {len(INDEXES)} constraints and indexes are online")
        if not installation.settings.neo4j.uri:
            yield database.read(lambda tx: _growth(installation, tx), timeout=300)
        yield from database.read(_producers)
        yield from database.read(_sql_coverage)
        yield from database.read(_unseen)
        yield from database.read(examine_logs)
        tables = [
            AliasCandidate(*row)
            for row in database.read(lambda tx: tx.value(cypher("queries/twin_candidates")), timeout=300)
        ]
    if not (suggested := [[(table.namespace, table.name) for table in group] for group in suggest_aliases(tables)]):
        yield Diagnosis("names", "ok", "no table seems to have two names")
        return
    kept = [[(member.namespace, member.name) for member in group] for group in installation.settings.graph.aliases]
    setting = alias_setting(kept + [group for group in suggested if group not in kept])
    yield Diagnosis("names", "hint", f"{len(suggested):,} of the tables may be known under two names", setting)


def _producers(tx: Transaction) -> list[Diagnosis]:
    last: dict[str, int] = {}
    for job in States(tx).jobs.all(tx.value(cypher("queries/job_ids"))):
        if job.facts.last_at:
            last[job.facts.namespace] = max(job.facts.last_at, last.get(job.facts.namespace, 0))
    latest = [(f"{namespace}: last event", at) for namespace, at in sorted(last.items())]
    if read_at := tx.value(cypher("queries/last_commit")):
        latest.append(("Delta logs: last commit read", read_at))
    found = [Diagnosis("producers", "ok", f"{what} at {to_datetime(at):%Y-%m-%d %H:%M:%S}Z") for what, at in latest]
    return found or [Diagnosis("producers", "hint", "nothing has been sent yet")]


def _sql_coverage(tx: Transaction) -> list[Diagnosis]:
    jobs = tx.value(cypher("queries/sql_coverage"))
    unclear = [Diagnosis("sql", "hint", f"{job}: {' '.join(problems)}") for job, problems in jobs if problems]
    detail = f"the SQL of {len(jobs) - len(unclear):,} of {len(jobs):,} jobs is fully understood"
    if len(unclear) > _LISTED:
        detail += f"; {_LISTED} of the others follow, and each job's `sql_problems` has the rest"
    return [Diagnosis("sql", "hint" if unclear else "ok", detail), *unclear[:_LISTED]] if jobs else []


def examine_logs(tx: Transaction) -> list[Diagnosis]:
    return [Diagnosis("clients", "hint" if log.problem else "ok", str(log)) for log in watched_logs(tx)]


def _unseen(tx: Transaction) -> list[Diagnosis]:
    unseen = unseen_jobs(tx)
    if not unseen.total:
        return [Diagnosis("unseen", "ok", "every job that runs code reports its tables")]
    listed = [f"{job.name} ({describe_owners(job.owners)})" for job in unseen.jobs]
    listed += [f"and {unseen.total - len(listed):,} more"] * (unseen.total > len(listed))
    summary = f"jobs that run code and report no tables, so that no check or alert can name them: {unseen.total:,}"
    return [Diagnosis("unseen", "hint", detail) for detail in (f"{summary}. {_HOW_TO_SEE}", *listed)]
