import pytest

from tests.support import run_cli
from wakeline.common.logs import redact
from wakeline.common.parse_time import parse_user_time
from wakeline.schema_files import read_schema_file
from wakeline.schemas.errors import UsageError
from wakeline.settings.loader import load_settings


def load(tmp_path, text="", encoding="utf-8", **variables):
    (tmp_path / "wakeline.toml").write_text(text, encoding)
    return load_settings(tmp_path / "wakeline.toml", {f"WAKELINE_{name}": value for name, value in variables.items()})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_variable_outranks_the_file_however_that_was_saved(tmp_path, encoding):
    settings = load(
        tmp_path,
        '[kafka]\r\nprefix = "file."\r\npartitions = 8\r\n',
        encoding,
        KAFKA__PREFIX="123",
        NAMING__CUT_DATES="false",
        EXCLUDE__JOBS="a*, b",
        NAMING__DEFAULT_PORTS='{"trino": 443}',
        ALERTS__MAX_AGE="0",
    )
    assert (settings.kafka.prefix, settings.kafka.partitions, settings.naming.cut_dates) == ("123", 8, False)
    assert (settings.exclude.jobs, settings.naming.default_ports) == (("a*", "b"), {"trino": 443})


@pytest.mark.parametrize(
    ("text", "variables", "message"),
    [
        ("[kafka]\nprefx = 1", {}, "prefx"),
        ("[kafka", {}, "can't be read"),
        ("version = 2", {}, "upgrade wakeline"),
        ("", {"KAFKA__PREFX": "a"}, "WAKELINE_KAFKA__PREFX is not a setting"),
        ("", {"KAFKA__PARTITIONS": "many"}, "kafka.partitions"),
        ("", {"KAFKA__SECURITY_PROTOCOL": "SASL_SSL"}, "needs sasl_username"),
        ("", {"ALERTS__MAX_AGE": "a while"}, "not a duration"),
        ("", {"ALERTS__WEBHOOK_URL": "hooks.example/s3cret"}, "must start with https://"),
        ("[[alerts.mutes]]\ndataset = 't'\nuntil = 'soon'", {}, "alerts.mutes"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, variables, message):
    with pytest.raises(UsageError, match=message) as raised:
        load(tmp_path, text, **variables)
    assert "s3cret" not in str(raised.value)


def test_secrets_are_blanked_wherever_they_appear(tmp_path):
    route = '[[alerts.routes]]\nname = "r"\nkind = "slack"\nurl = "https://hooks.example/T1/abc"'
    settings = load(tmp_path, route, NEO4J__PASSWORD="correct horse")
    assert redact("correct horse https://hooks.example/T1/abc bolt://u:pw@h") == "*** *** bolt://u:***@h"
    assert "horse" not in repr(settings) + repr(settings.neo4j)


@pytest.mark.parametrize("command", [["status"], ["wait"], ["send", "-"], ["query", "RETURN 1"], ["alerts"]])
def test_a_home_that_was_never_started_says_what_to_do(tmp_path, command):
    done = run_cli(*command, "--home", tmp_path)
    assert (done.returncode, done.stdout) == (3, "")
    assert "wakeline up" in done.stderr


def test_text_that_is_not_utf8_is_a_wrong_use(tmp_path):
    assert run_cli("query", "-", "--home", tmp_path, input=b"RETURN 'caf\xe9'").returncode == 2


def test_times_as_people_type_them():
    assert (
        parse_user_time("2026-12-01")
        == parse_user_time("2026-12-01 01:00+01:00")
        == parse_user_time("2026-12-01t00:00:00z")
    )
    assert round((parse_user_time("now") - parse_user_time("3d")).total_seconds() / 3600) == 72
    assert parse_user_time("2 weeks ago") < parse_user_time("yesterday") < parse_user_time("today")
    for unclear in ("01/02/2026", "3", "3 months", "9" * 30 + "d"):
        with pytest.raises(UsageError, match="not a time"):
            parse_user_time(unclear)


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "int", "price": "decimal(10,2)"}',
        '[{"name": "id", "type": "int"}, {"name": "price", "type": "decimal(10,2)"}]',
        '{"type": "struct", "fields": [{"name": "id", "type": "int"}, {"name": "price", "type": "decimal(10,2)"}]}',
        'name,type\nid,int\nprice,"decimal(10,2)"\n',
        "Orders\n\nColumn Name, Data Type, Note\nid, int, key\n,,\nprice, decimal(10,2), net\n",
        "type\tname\r\nint\tid\r\ndecimal(10,2)\tprice",
    ],
)
def test_a_proposed_schema_in_each_form(tmp_path, text):
    (tmp_path / "schema").write_text(text, "utf-8-sig")
    assert [(c.name, c.type) for c in read_schema_file(tmp_path / "schema")] == [
        ("id", "int"),
        ("price", "decimal(10,2)"),
    ]


@pytest.mark.parametrize("text", ["", "[]", "[1]", "{", "id,price\n1,2", '{"id": 5}'])
def test_what_is_no_schema_is_refused(tmp_path, text):
    (tmp_path / "schema").write_text(text)
    with pytest.raises(UsageError, match="is not a schema"):
        read_schema_file(tmp_path / "schema")
