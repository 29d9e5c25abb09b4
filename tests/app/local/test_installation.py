import pytest

from wakeline.installation import Installation
from wakeline.local_state import edit_state
from wakeline.schemas.errors import UnreachableError, UsageError


@pytest.mark.parametrize("server", ["kafka", "neo4j"])
def test_a_home_that_never_ran_says_how_to_start_it(tmp_path, server):
    with pytest.raises(UnreachableError, match="run `wakeline up`"):
        getattr(Installation.open(tmp_path), server)


def test_each_server_is_the_local_one_unless_a_setting_replaces_it(tmp_path, monkeypatch):
    with edit_state(tmp_path) as state:
        state.ports, state.neo4j_password = {"kafka": 20001, "neo4j": 20002}, "generated"
    monkeypatch.setenv("WAKELINE_KAFKA__BOOTSTRAP_SERVERS", "broker.invalid:9092")
    installation = Installation.open(tmp_path)
    assert installation.kafka.bootstrap_servers == "broker.invalid:9092"
    assert (installation.neo4j.uri, installation.neo4j.password) == ("bolt://127.0.0.1:20002", "generated")


def test_an_isolated_home_and_its_children_ignore_the_callers_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("WAKELINE_NEO4J__URI", "bolt://graph.invalid")
    monkeypatch.setenv("WAKELINE_LOCAL__CACHE", "/srv/cache")
    installation = Installation.open(tmp_path, isolated=True)
    assert installation.settings.neo4j.uri == ""
    assert [name for name in installation.environ if name.startswith("WAKELINE_")] == ["WAKELINE_LOCAL__CACHE"]


def test_a_home_keeps_its_http_port_in_a_private_file(tmp_path):
    port = Installation.open(tmp_path).http_port
    assert Installation.open(tmp_path).http_url == f"http://127.0.0.1:{port}"
    assert (tmp_path / "local.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(("text", "problem"), [('{"version": 2}', "upgrade wakeline"), ("{", "can't be read")])
def test_state_that_cannot_be_read_is_refused(tmp_path, text, problem):
    (tmp_path / "local.json").write_text(text)
    with pytest.raises(UsageError, match=problem):
        _ = Installation.open(tmp_path).kafka
