import pytest

from tests.databases import MariaDb, Postgres
from tests.producers.spooling import OURS, Topic, kill_relays, refusing_address


@pytest.fixture
def spool_root(tmp_path, monkeypatch):
    monkeypatch.setenv("WAKELINE_HOME", str(tmp_path))
    yield tmp_path / "spool"
    kill_relays(tmp_path / "spool")


@pytest.fixture
def events_topic(kafka):
    return Topic(kafka.bootstrap_servers, kafka.named("openlineage.events")).create()


@pytest.fixture
def transport_settings(spool_root, events_topic):
    """A transport to a live broker, with its default spool at `spool_root`."""
    return {"type": OURS, "topic": events_topic.name, "config": {"bootstrap.servers": events_topic.servers}}


@pytest.fixture
def outage_settings(spool_root):
    """A transport to a broker that is down."""
    with refusing_address() as address:
        yield {"type": OURS, "topic": "openlineage.events", "config": {"bootstrap.servers": address}}
        kill_relays(spool_root)


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with MariaDb() as server:
        yield server
