"""Real servers for the tests: those that WAKELINE_TEST_* name, else containers, else wakeline's local ones."""

import os
import secrets
import signal
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import HealthCheck, settings

from tests.graphs import lab  # noqa: F401
from tests.servers import NEO4J_2026, LocalKafka, LocalNeo4j
from wakeline.common.kafka import KafkaSettings
from wakeline.local.downloads import NEO4J_JARS
from wakeline.producers.transport import DISPOSABLE_MARKS
from wakeline.queries.store.settings import Neo4jSettings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


def pytest_configure():
    """SIGTERM ends a run as Ctrl-C does, so that its servers are stopped too."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share fixtures, and the API's all share one pipeline, so each such group goes to one worker."""
    for item in items:
        path = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("api" if path.startswith("tests/app/api/") else path))


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_users_installation(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WAKELINE_") and "__" in name]:
            patch.delenv(name)
        for name in DISPOSABLE_MARKS:
            patch.delenv(name, raising=False)
        patch.setenv("WAKELINE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # deltalake's AWS SDK would ask for a region there
        patch.setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")  # as would Snowflake's connector, of every cloud
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")  # and wakeline would ask S3
        yield


@pytest.fixture(scope="session")
def docker_answers():
    import docker

    try:
        client = docker.from_env(timeout=5)
    except docker.errors.DockerException:
        return False
    client.close()
    return True


@pytest.fixture(scope="session")
def kafka_server(request, tmp_path_factory):
    """A broker's bootstrap address."""
    if address := os.environ.get("WAKELINE_TEST_KAFKA"):
        yield address
    elif request.getfixturevalue("docker_answers"):
        from testcontainers.kafka import KafkaContainer

        with KafkaContainer().with_kraft().with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false") as container:
            yield container.get_bootstrap_server()
    else:
        with LocalKafka(tmp_path_factory.mktemp("kafka")) as server:
            yield server.bootstrap_servers
            server.stop(patience=0)


@pytest.fixture(scope="session")
def neo4j_server(request, tmp_path_factory):
    """The Neo4jSettings of a database that tests may wipe."""
    if uri := os.environ.get("WAKELINE_TEST_NEO4J"):
        parts = urlsplit(uri)
        user, password = unquote(parts.username or "neo4j"), unquote(parts.password or "")
        yield Neo4jSettings(uri=f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", user=user, password=password)
    elif not os.environ.get("WAKELINE_TEST_NEO4J_2026") and request.getfixturevalue("docker_answers"):
        from testcontainers.neo4j import Neo4jContainer

        with Neo4jContainer("neo4j:5.26-community", password=secrets.token_hex(16)) as container:
            yield Neo4jSettings(uri=container.get_connection_url(), password=container.password)
    else:
        manifest = NEO4J_2026 if os.environ.get("WAKELINE_TEST_NEO4J_2026") else NEO4J_JARS
        with LocalNeo4j(tmp_path_factory.mktemp("neo4j"), manifest) as server:
            yield server.settings
            server.stop(patience=0)


@pytest.fixture
def kafka(kafka_server):
    """KafkaSettings whose topics and groups no other test uses."""
    return KafkaSettings(bootstrap_servers=kafka_server, prefix=f"test-{secrets.token_hex(4)}.", partitions=2)
