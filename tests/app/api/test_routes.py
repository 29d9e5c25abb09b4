import inspect
import json
import re

import httpx
import pytest
from click.testing import CliRunner

from tests.app.api.serving import TOKEN, dead_address
from tests.events import done, table
from tests.support import run_cli
from wakeline import Graph
from wakeline.api.operations import OPERATIONS
from wakeline.cli import cli

V1 = "/wakeline/v1"


@pytest.mark.parametrize(
    ("route", "command"),
    [
        ("downstream?name=stg_customers&all=true", "downstream stg_customers --all"),
        ("upstream?name=invoice_contacts&column=contact", "upstream invoice_contacts --column contact"),
        ("history?name=raw_customers", "history raw_customers"),
        ("unused?since=2000-01-01", "unused --since 2000-01-01"),
        ("alerts?severity=breaking", "alerts --severity breaking"),
    ],
)
def test_a_route_answers_as_its_command_does(api, pipeline, route, command):
    answer = api.get(f"{V1}/{route}").json()
    assert answer
    assert answer == pipeline.json(*command.split())


@pytest.mark.parametrize(
    "command",
    [
        "show raw_customers",
        "search raw",
        "runs shop_finance.ledger --state complete",
        "downstream raw_customers --column email --depth 1",
        "changes --since 2000-01-01 --until 2001-01-01 --columns",
        "history customer_revenue --readers --namespace file",
        "why invoice_contacts --since 2000-01-01",
        "alerts --dataset raw_customers",
        "incidents --dataset raw_customers",
        "recover raw_orders --since 2000-01-01",
        "gate shop_finance.ledger --hold stale --hold learned",
        "monitors backtest stg_orders",
        "tags trace none",
        "mutes",
    ],
)
def test_every_question_takes_a_url(api, pipeline, url, command):
    words, env = [*command.split(), "--format", "json"], {name: str(value) for name, value in pipeline.env.items()}
    local = CliRunner().invoke(cli, words, env=env, catch_exceptions=False)
    remote = CliRunner().invoke(
        cli, [*words, "--url", url], env={"WAKELINE_HTTP__TOKEN": TOKEN}, catch_exceptions=False
    )
    assert (remote.exit_code, json.loads(remote.stdout)) == (local.exit_code, json.loads(local.stdout))


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_lists_the_positional_arguments_of_its_method(name):
    _, *parameters = inspect.signature(getattr(Graph, name)).parameters.values()
    positional = [parameter.name for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]
    assert OPERATIONS[name].positional.split() == positional


def test_the_story_can_be_asked_about(api, story):
    def ask(route, **parameters):
        return api.get(f"{V1}/{route}", params=parameters).raise_for_status().json()

    assert "fax" in ask("why", name="invoice_contacts", at=story.failed_at.isoformat())[0]["summary"]
    assert ask("changes", since="30d")["added"]
    assert "shop_finance.invoice_contacts" in {run["job"]["name"] for run in ask("runs", state="fail")}
    assert "shop_finance.invoice_contacts" in {job["name"] for job in ask("jobs")}
    assert "shop.public.stg_customers" in {d["name"] for d in ask("impact", name="raw_customers")["datasets"]}
    alert = ask("alerts")[0]
    assert ask(f"alerts/{alert['id']}") == alert


@pytest.mark.parametrize(
    ("route", "status", "words"),
    [
        ("upstream", 400, "missing required field `name`"),
        ("upstream?name=stg_custmers", 404, "stg_customers"),
        ("upstream?name=stg_customers&at=soon", 400, "is not a time"),
        ("upstream?name=stg_customers&at=1d&all=true", 400, "only one of"),
        ("changes?since=", 400, "is not a time"),
        ("runs?limit=99999999999999999999", 400, "limit"),
        ("alerts?severity=dire", 400, "severity"),
        ("alerts/none", 404, "no alert"),
        ("query?cypher=RETURN+1", 404, "no route"),
    ],
)
def test_a_wrong_question_gets_an_error_that_says_what_is_wrong(api, route, status, words):
    answer = api.get(f"{V1}/{route}")
    assert answer.status_code == answer.json()["code"] == status
    assert words in answer.json()["message"]


@pytest.mark.parametrize("body", [b"", b'{"name": "stg_orders", "dorp": []}', b'{"name": "stg_orders", "schema": 3}'])
def test_a_wrong_proposal_is_refused(api, body):
    assert api.post(f"{V1}/check", content=body).status_code == 400


def test_check_needs_only_a_url_and_a_token(api, url, pipeline, tmp_path):
    (schema := tmp_path / "schema.json").write_text('{"something_else": "text"}')
    change = ["check", "raw_customers", "--schema", schema]
    remote = run_cli(*change, "--url", url, "--format", "json", env={"WAKELINE_HTTP__TOKEN": TOKEN})
    assert remote.returncode == 1
    assert json.loads(remote.stdout) == pipeline.json(*change, status=1)

    unknown = run_cli("check", "nothing", "--drop-table", "--url", url, env={"WAKELINE_HTTP__TOKEN": TOKEN})
    assert (unknown.returncode, "no dataset is called" in unknown.stderr) == (2, True)
    refused = run_cli(*change, "--url", url)
    assert (refused.returncode, "WAKELINE_HTTP__TOKEN" in refused.stderr) == (3, True)
    with dead_address() as nowhere:
        assert run_cli(*change, "--url", f"http://{nowhere}").returncode == 3


def test_a_mute_given_by_url_takes_effect_with_no_restart(api, url, feed):
    feed(done("muting", 1, (), [table("hushed", "a int, b int")]))
    said = run_cli("mute", "hushed", "--until", "2999-01-31", "--url", url, env={"WAKELINE_HTTP__TOKEN": TOKEN}).stderr
    assert said == "Muted the dataset hushed (postgres://db:5432) until 2999-01-31 23:59 UTC.\n"
    feed(done("muting", 2, (), [table("hushed", "a int")]))
    assert [alert["muted"] for alert in api.get(f"{V1}/alerts?dataset=hushed").json()] == [True]
    assert api.get(f"{V1}/mutes").json() == api.post(f"{V1}/unmute", json={"name": "hushed"}).json()
    assert api.get(f"{V1}/mutes").json() == []


def test_all_but_health_and_the_pages_files_need_the_token(api, url):
    paths = [*api.get("/openapi.json").json()["paths"], "/page/overview", "/page/neighbours"]
    with httpx.Client(base_url=url) as stranger:
        assert [path for path in paths if stranger.get(path).status_code != 401] == ["/health"]
        assert stranger.get("/static/main.js").status_code == 200
        assert stranger.get(f"{V1}/jobs", headers={"Authorization": "Bearer wrong"}).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "[::1]:1", "Origin": "http://[::1]:1"}, 200),
    ],
)
def test_foreign_hosts_and_origins_are_refused(api, headers, status):
    assert api.get(f"{V1}/jobs", headers=headers).status_code == status


def test_another_address_needs_a_token():
    done = run_cli("run", "api", env={"WAKELINE_HTTP__HOST": "0.0.0.0"})
    assert (done.returncode, "needs http.token" in done.stderr) == (2, True)


def test_the_openapi_document_defines_all_that_it_refers_to(api):
    answer = api.get("/openapi.json")
    used = set(re.findall(r"#/components/schemas/(\w+)", answer.text))
    assert {"Alert", "Lineage", "CheckRequest", "Review"} <= used <= answer.json()["components"]["schemas"].keys()
