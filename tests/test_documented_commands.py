"""Each command in the manual is taken as it is written. The questions are really asked, of the shop and brewly."""

import json
import re
import shlex

import click
import pytest
from click.testing import CliRunner

from tests.events import captured, dataset_event, table
from tests.graphs import Lab
from tests.queries.checks.test_pull_requests import edited
from tests.support import DATA, ROOT, neo4j_environ
from wakeline.cli import cli

QUESTIONS = ("check", "upstream", "downstream", "changes", "why", "history", "query", "search", "show", "jobs", "runs")


def documented():
    for page in sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")]):
        for block in re.findall(r"(?s)```sh\n(.*?)```", page.read_text()):
            for line in re.findall(r"""(?m)(?:^|&& |\| )wakeline ((?:'[^']*'|"[^"]*"|\\\n|[^\n'"|&>#])*)""", block):
                yield pytest.param(shlex.split(line.replace("\\\n", "")), id=f"{page.stem}: {line[:60].strip()}")


@pytest.fixture(scope="module")
def project(neo4j_server, tmp_path_factory):
    """A folder with the files that the manual speaks of, beside a graph that has its tables."""
    folder = tmp_path_factory.mktemp("project")
    files = {
        "dbt_project.yml": "",
        "target/manifest.json": (DATA / "brewly/manifest_pr.json").read_text(),
        "prod/manifest.json": (DATA / "brewly/manifest_base.json").read_text(),
        "V42__drop_product_id.sql": "ALTER TABLE raw_products DROP COLUMN product_id;",
        "proposed.json": json.dumps({"order_id": "integer"}),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with Lab(neo4j_server) as lab:
        brewly = (event for event in captured("brewly/events.jsonl") if event["eventTime"] < "2026-12-20")
        lab.feed(*captured("shop/airflow3.jsonl"), *brewly, dataset_event(table("dw.main.my_model"), 0))
        yield folder


@pytest.mark.parametrize("words", list(documented()))
def test_a_documented_command_works(words, project, neo4j_server, monkeypatch):
    monkeypatch.chdir(project)
    if words[0] in QUESTIONS and not {"--url", "--delta"} & set(words):
        done = CliRunner().invoke(cli, words, env=neo4j_environ(neo4j_server), catch_exceptions=False)
        assert done.exit_code in (0, 1), done.output
        return
    command, context = cli, click.Context(cli)
    while isinstance(command, click.Group) and words and (inner := command.get_command(context, words[0])):
        command, words = inner, words[1:]
    assert command is not cli
    command.make_parser(click.Context(command)).parse_args(words)


def test_a_relative_manifest_loses_no_finding(project, neo4j_server, monkeypatch):
    def review(manifest):
        words = ["check", "--dbt", str(manifest), "--base", str(project / "prod/manifest.json"), "--format", "json"]
        return json.loads(CliRunner().invoke(cli, words, env=neo4j_environ(neo4j_server)).stdout)

    file, change = project / "target/leaky.json", ("order_date,", "order_date, max(customer_email) as best,")
    file.write_text(json.dumps(edited((project / "prod/manifest.json").read_text(), daily_revenue=change)))
    monkeypatch.chdir(project)
    assert review("target/leaky.json")["tags"]
    assert review("target/leaky.json") == review(file)
