"""Connects to Neo4j, and loads the Cypher that is kept in `.cypher` files."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError, TransientError

from wakeline.queries.store.deadlines import PROBE_SECONDS, Call, Deadlines
from wakeline.queries.store.settings import Neo4jSettings
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.schemas.formats import FORMAT, require_known

T = TypeVar("T")

_VERSION = "CYPHER 5"
_CONNECT_SECONDS = 5
_OUT_OF_MEMORY = ("MemoryPoolOutOfMemoryError", "TransactionMemoryLimit", "TransactionOutOfMemoryError")
_STATEMENT_ERRORS = ("Neo.ClientError.Statement.", "Neo.ClientError.Schema.", "Neo.DatabaseError.Statement.")
_UNTIL_MIGRATED = {
    r"\((\w+):Run\)(?: USING [^)]+\))? WHERE \1\._job = ([\w.]+)": r"(:Job {id: \2})<-[:RUN_OF]-(\1:Run) WHERE true",
    r"{_qualified: (\w+)}": r"{_table: split(\1, '.')[-1]}",
}
"""Format 2 lacks two properties that statements seek by, so until a graph is migrated they take the slower way."""


@cache
def cypher(path: str, /, **words: object) -> str:
    """Load a statement: `sinks/graph/lock` is the file `sinks/graph/cypher/lock.cypher`.

    Cypher can't take a label or a depth as a parameter, so the file marks those as `<word>`, and `words` fills them in.
    """
    package, _, name = path.rpartition("/")
    text = (files("wakeline." + package.replace("/", ".")) / "cypher" / f"{name}.cypher").read_text("utf-8")
    return f"{_VERSION}\n" + re.sub(r"<([a-z_]+)>", lambda found: str(words[found[1]]), text)


class TransactionTooLargeError(UnreachableError):
    """Neo4j doesn't have enough memory for a transaction."""


class TransactionTimeoutError(UnreachableError):
    """A transaction ran out of time. That alone doesn't say whether the work is too large or Neo4j too slow."""


class _Parameters(dict[str, Any]):
    def __repr__(self) -> str:
        """The driver formats every parameter for its debug log, even when that is off."""
        return "{…}"


class Transaction:
    """Runs statements, which refer to their parameters as `$p.name`.

    Parameters travel in the one map `p` because Neo4j doesn't look inside a map. Otherwise it would plan a statement
    again, for up to half a second, for each type of a parameter and each order of magnitude of a list's length.
    """

    def __init__(
        self, inner: neo4j.ManagedTransaction, kept_plans: Container[str] = (), is_migrated: bool = True
    ) -> None:
        self._inner, self._is_migrated = inner, is_migrated
        self._kept_plans = kept_plans

    def rows(self, statement: str, **parameters: Any) -> list[dict[str, Any]]:
        return [dict(record) for record in self._run(statement, parameters)]

    def value(self, statement: str, **parameters: Any) -> Any:
        """The first value of the first row. Many rows cost the driver far less when collected into one."""
        return next((record[0] for record in self._run(statement, parameters)), None)

    def plan(self, statement: str) -> None:
        """Have Neo4j plan a statement now, unless its plan is still good."""
        self._run(f"EXPLAIN {statement}", {}).consume()

    def _run(self, statement: str, parameters: dict[str, Any]) -> neo4j.Result:
        if statement in self._kept_plans:
            statement = statement.replace(_VERSION, f"{_VERSION} replan=skip", 1)
        for indexed, unindexed in () if self._is_migrated else _UNTIL_MIGRATED.items():
            statement = re.sub(indexed, unindexed, statement)
        return self._inner.run(statement, {"p": _Parameters(parameters)})


class Database:
    """Threads may share it. Raises UnreachableError when Neo4j is away for longer than `retry_seconds` seconds.

    Every call ends at its timeout, or within about ten seconds if Neo4j hangs. `advice` follows the cause when Neo4j
    can't be reached.

    The statements in `kept_plans` run on the plans that they have, however old: the caller renews those.
    """

    def __init__(
        self, settings: Neo4jSettings, retry_seconds: float = 0, kept_plans: Container[str] = (), advice: str = ""
    ) -> None:
        self._advice = advice
        self.settings = settings
        self._kept_plans = kept_plans
        self._format_checked = False
        self._is_routed = settings.uri.lower().startswith("neo4j")
        self._deadlines = Deadlines(self._answers)
        logging.getLogger("neo4j").setLevel(logging.WARNING if retry_seconds else logging.CRITICAL)
        try:
            self._driver = neo4j.GraphDatabase.driver(
                settings.uri,
                auth=(settings.user, settings.password) if settings.password else None,
                connection_timeout=_CONNECT_SECONDS,
                connection_acquisition_timeout=PROBE_SECONDS,
                max_transaction_retry_time=retry_seconds,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (ConfigurationError, ValueError) as error:
            raise UsageError(f"neo4j.uri {settings.uri!r} can't be used: {error}") from None

    def close(self) -> None:
        self._deadlines.close(self._driver.close)

    def read(self, work: Callable[[Transaction], T], timeout: float = 60) -> T:
        """Run `work`, which only reads. Blocks, and raises UnreachableError."""
        if self._is_routed:  # a follower may lack what another process has just written, and has plans of its own
            return self.write(work, timeout)
        with self._call(neo4j.READ_ACCESS, timeout) as call:
            return call.session.execute_read(self._unit(work, call))

    def write(self, work: Callable[[Transaction], T], timeout: float = 60) -> T:
        """Run `work`, perhaps more than once, in a write transaction. The timeout frees a frozen worker's locks."""
        with self._call(neo4j.WRITE_ACCESS, timeout) as call:
            return call.session.execute_write(self._unit(work, call))

    @contextmanager
    def session(self, mode: str, timeout: float = 0) -> Iterator[neo4j.Session]:
        """Errors in a statement pass through; all others become UnreachableError. A `timeout` of 0 sets no limit."""
        if self._is_routed and mode == neo4j.READ_ACCESS:
            self.write(lambda _: None)  # gets the leader's bookmark, which a follower then waits for
        with self._call(mode, timeout) as call:
            yield call.session

    def _unit(self, work: Callable[[Transaction], T], call: Call) -> Callable[[neo4j.ManagedTransaction], T]:
        @neo4j.unit_of_work(timeout=call.timeout)
        def attempt(tx: neo4j.ManagedTransaction) -> T:
            if call.ended_as:  # the driver takes a closed socket as a reason to try again
                raise ConnectionAbortedError
            return work(Transaction(tx, self._kept_plans, self._format_checked))

        return attempt

    @contextmanager
    def _call(self, mode: str, timeout: float) -> Iterator[Call]:
        # The shared bookmarks let a read on a cluster see this process's own writes.
        bookmarks = self._driver.execute_query_bookmark_manager
        session = self._driver.session(
            database=self.settings.database, default_access_mode=mode, bookmark_manager=bookmarks
        )
        with self._deadlines.watch(session, timeout) as call, self._explaining(call), session:
            if not self._format_checked:
                stored = session.execute_read(lambda tx: Transaction(tx).value(cypher("queries/format")))
                found, is_migrating = stored or (FORMAT, False)
                require_known(found, "the graph")
                self._format_checked = found == FORMAT and not is_migrating
            yield call

    @contextmanager
    def _explaining(self, call: Call) -> Iterator[None]:
        where = f"Neo4j at {self.settings.uri}"
        late = f"{where} did not finish within {call.timeout:g} s"
        try:
            yield
        except AuthError as error:
            advice = "check neo4j.user and neo4j.password"
            raise UnreachableError(f"{where} refused the user or password ({error.message}): {advice}") from None
        except Neo4jError as error:
            if call.overdue:
                raise TransactionTimeoutError(late) from None
            if (error.code or "").startswith(_STATEMENT_ERRORS) and not isinstance(error, TransientError):
                raise
            kind = TransactionTooLargeError if (error.code or "").endswith(_OUT_OF_MEMORY) else UnreachableError
            raise kind(f"{where} failed: {_first_line(error.message or error)}") from None
        except (DriverError, OSError, ValueError) as error:
            if call.ended_as == "late":
                raise TransactionTimeoutError(late) from None
            if call.ended_as == "hung":
                raise UnreachableError(f"{where} has stopped answering: it is hung or overloaded") from None
            if isinstance(error, ValueError) and "resolve address" not in str(error):
                raise
            problem = f"{where} can't be reached: {_first_line(error)}"
            raise UnreachableError(f"{problem}; {self._advice}" if self._advice else problem) from None

    def _answers(self) -> bool:
        """Whether Neo4j replies at all. A prompt refusal counts: the calls under way may yet succeed."""
        started = time.monotonic()
        try:
            probe = self._driver.session(database=self.settings.database, default_access_mode=neo4j.READ_ACCESS)
            with self._deadlines.watch(probe, PROBE_SECONDS), probe:
                probe.begin_transaction().close()  # no query: a cold server takes seconds to plan its first
        except (DriverError, Neo4jError, OSError, ValueError):
            return time.monotonic() - started < _CONNECT_SECONDS
        return True


def _first_line(error: object) -> str:
    return str(error).partition("\n")[0].rstrip(":")
