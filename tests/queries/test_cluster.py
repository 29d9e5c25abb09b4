"""With a routing address the driver chooses a server by access mode: writes go to the leader, reads to a follower."""

from contextlib import closing

import neo4j
import pytest
from msgspec.structs import replace

from wakeline.queries.graph import Graph
from wakeline.queries.store.bookkeeping import read_bookkeeping
from wakeline.queries.store.database import Database
from wakeline.schemas.errors import UsageError


@pytest.fixture
def routed(neo4j_server):
    with closing(Database(replace(neo4j_server, uri=neo4j_server.uri.replace("bolt", "neo4j")))) as database:
        read_bookkeeping(database)
        yield database


@pytest.fixture
def modes(routed, monkeypatch):
    """The access mode of each connection that is taken."""
    taken, acquire = [], routed._driver._pool.acquire
    monkeypatch.setattr(routed._driver._pool, "acquire", lambda **a: taken.append(a["access_mode"]) or acquire(**a))
    return taken


def test_reads_go_to_the_leader(routed, modes):
    read_bookkeeping(routed)
    assert modes == [neo4j.WRITE_ACCESS]


def test_a_users_query_stays_read_only_and_starts_from_the_leaders_bookmark(routed, modes):
    with pytest.raises(UsageError):
        Graph(routed).query("CREATE (:Intruder)")
    assert modes == [neo4j.WRITE_ACCESS, neo4j.READ_ACCESS]
    assert routed._driver.execute_query_bookmark_manager.get_bookmarks()
