"""`wakeline mcp`, as the SDK's own client finds it."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from tests.app.api.serving import dead_address
from tests.support import CLI, cli_environ
from wakeline.agents.answers import MOST_CHARACTERS, shortened

# Each tool's arguments, and something that its answer must have.
CALLS = {
    "search": ({"text": "raw", "limit": 2}, "cut: there are more than 2"),
    "show": ({"name": "raw_customers"}, '"readers"'),
    "upstream": ({"name": "stg_orders"}, "raw_orders"),
    "downstream": ({"name": "raw_customers", "column": "email", "depth": 1}, "invoice_contacts"),
    "check": ({"name": "raw_products", "drop": ["product_id"]}, '"effect":"fails"'),
    "check_sql": ({"files": {"1.sql": "ALTER TABLE raw_products DROP product_id"}}, '"effect":"fails"'),
    "why": ({"name": "invoice_contacts", "since": "2000-01-01T00:00:00Z"}, "fax removed"),
    "history": ({"name": "raw_customers"}, '"removed"'),
    "incidents": ({"dataset": "raw_customers"}, "fax removed"),
    "unused": ({"since": "2000-01-01T00:00:00Z"}, "No query log is read"),
    "recover": ({"name": "raw_customers", "since": "2000-01-01T00:00:00Z"}, "shop_finance.ledger"),
    "gate": ({"job": "shop_finance.ledger"}, "shop_finance.ledger"),
    "trace_tag": ({"tag": "for-agents"}, "invoice_contacts"),
}


def call_each(env, arguments, calls):
    async def session():
        command = StdioServerParameters(command=CLI[0], args=[*CLI[1:], "mcp", *arguments], env=cli_environ(env))
        async with Client(command) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(CALLS, True)
            return [await client.call_tool(name, given) for name, given in calls]

    return [(bool(result.is_error), result.content[0].text) for result in asyncio.run(session())]


@pytest.mark.parametrize("remote", [False, True], ids=["local", "url"])
def test_each_tool_answers_and_names_what_it_does_not_know(api, pipeline, url, remote):
    tag = {"name": "raw_customers", "column": "email", "tag": "for-agents"}
    assert api.post("/wakeline/v1/tags/add", json=tag).status_code == 200
    right = [(tool, given) for tool, (given, _) in CALLS.items()]
    wrong = [
        (tool, given | {key: "raw_custmers"}) for tool, given in right for key in given.keys() & {"name", "dataset"}
    ]
    answers = call_each(pipeline.env, ["--url", url] * remote, right + wrong)
    for (failed, text), expected in zip(answers, [text for _, text in CALLS.values()], strict=False):
        assert not failed, text
        assert expected in text
    assert [(failed, "raw_customers" in text) for failed, text in answers[len(right) :]] == [(True, True)] * len(wrong)


@pytest.mark.parametrize("remote", [False, True], ids=["local", "url"])
def test_each_tool_says_when_the_server_is_away(remote):
    with dead_address() as address:
        env, arguments = {"WAKELINE_NEO4J__URI": f"bolt://{address}"}, ["--url", f"http://{address}"] * remote
        answers = call_each(env, arguments, [(tool, given) for tool, (given, _) in CALLS.items()])
    assert {(failed, "can't be reached" in text) for failed, text in answers} == {(True, True)}


def test_a_long_answer_is_cut_says_so_and_keeps_the_jobs_that_fail():
    jobs = [{"name": "x" * 400, "effect": "stale"}] * 5000 + [{"name": "worst", "effect": "fails", "owners": []}]
    text = shortened({"jobs": jobs})
    first, *kept, note = json.loads(text)["jobs"]
    assert len(text) <= MOST_CHARACTERS
    assert (first, note) == ({"name": "worst", "effect": "fails"}, f"cut: {5000 - len(kept):,} more of 5,001")
