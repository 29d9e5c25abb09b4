"""Servers of these tests' own, since they get killed."""

from contextlib import ExitStack

import pytest

from tests.servers import LocalKafka, LocalNeo4j


@pytest.fixture(scope="session")
def _mortal_servers(tmp_path_factory):
    servers = LocalKafka(tmp_path_factory.mktemp("kafka")), LocalNeo4j(tmp_path_factory.mktemp("neo4j"))
    with ExitStack() as stack:
        stack.callback(lambda: [server.stop(patience=0) for server in servers])
        yield servers


@pytest.fixture
def servers(_mortal_servers):
    """A broker and a Neo4j, running whatever the test before did to them."""
    for server in _mortal_servers:
        if not server.ready:
            server.stop(patience=0)
            server.start()
    for server in _mortal_servers:
        server.wait_until_ready()
    return _mortal_servers
