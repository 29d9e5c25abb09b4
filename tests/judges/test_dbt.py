"""Real dbt builds a project before and after a pull request, and `check --dbt` must name just the nodes that fail.

The project has a small pipeline for each change, so that one build judges them all.
"""

# ruff: noqa: E501
import json
import os
import subprocess

import pytest
import yaml

from tests.databases import Postgres
from tests.environments import DBT, environment
from wakeline.schema_files import read_manifest, with_seed_columns

pytestmark = pytest.mark.judge

ALL, FEWER, MORE = "id, a, b, at", "id, a, at", "id, a, b, at, 1 as c"
SOURCE = "{{ source('raw', 'rows') }}"
SETTINGS = ("ignore", "fail", "append_new_columns", "sync_all_columns")


def model(columns, parent=None, **config):
    relation = f"{{{{ ref('@{parent}') }}}}" if parent else SOURCE
    return {"sql": f"select {columns} from {relation}", "config": {"materialized": "table"} | config}


def incremental(columns, how, parent=None, **more):
    return model(columns, parent, materialized="incremental", on_schema_change=how, **more)


def contracted(columns, declared=ALL, **more):
    types = {"at": "timestamp"}
    listed = [{"name": name, "data_type": types.get(name, "integer")} for name in declared.split(", ")]
    return model(columns, contract={"enforced": True}, **more) | {"columns": listed}


def snapshot(columns, parent="m", **config):
    config = {"target_schema": "public", "unique_key": "id"} | (config or {"strategy": "timestamp", "updated_at": "at"})
    return {"snapshot": model(columns, parent)["sql"], "config": config}


def raw(sql, **config):
    return {"sql": sql.replace("<", "{{ ref('@").replace(">", "') }}"), "config": {"materialized": "table"} | config}


def seed(header):
    return {"csv": f"{header}\n{','.join('1' for _ in header.split(','))}\n"}


def versions(latest):
    return {"versions": {1: model(ALL), 2: model(FEWER)}, "latest": latest}


def loses_b(**readers):
    return {"m": model(ALL), **readers}, {"m": model(FEWER)}


def gains_c(**readers):
    return {"m": model(ALL), **readers}, {"m": model(MORE)}


MERGE = {"unique_key": "b", "incremental_strategy": "merge"}
BY_CHECK = {"strategy": "check", "check_cols": ["a", "b"]}
CHANGES = {
    **{f"{kind}_loses": ({"m": model(ALL, materialized=kind), "r": model("b", "m")}, {"m": model(FEWER, materialized=kind)}) for kind in ("table", "view", "ephemeral")},
    **{f"{how}_loses": ({"m": incremental(ALL, how), "r": model("b", "m")}, {"m": incremental(FEWER, how)}) for how in SETTINGS},
    **{f"{how}_gains": ({"m": incremental(ALL, how), "r": model("a", "m")}, {"m": incremental(MORE, how), "r": model("c", "m")}) for how in SETTINGS},
    **{f"star_{how}_loses": loses_b(r=incremental("*", how, "m")) for how in SETTINGS},
    **{f"star_{how}_gains": gains_c(r=incremental("*", how, "m")) for how in SETTINGS},
    "key_lost": ({"m": incremental(ALL, "append_new_columns", unique_key="b")}, {"m": incremental(FEWER, "append_new_columns", unique_key="b")}),
    "merge_key_lost": ({"m": incremental(ALL, "append_new_columns", **MERGE)}, {"m": incremental(FEWER, "append_new_columns", **MERGE)}),
    "always_refreshed": ({"m": incremental(ALL, "fail", full_refresh=True)}, {"m": incremental(FEWER, "fail", full_refresh=True)}),
    "view_to_incremental": ({"m": model(ALL, materialized="view")}, {"m": incremental(FEWER, "fail")}),
    "table_to_incremental": ({"m": model(ALL)}, {"m": incremental(FEWER, "ignore")}),
    "unused": loses_b(r=model("a", "m")),
    "mended": ({"m": model(ALL), "r": model("b", "m")}, {"m": model(FEWER), "r": model("a as b", "m")}),
    "through_a_star": loses_b(s=model("*", "m", materialized="view"), r=model("b", "s"), after=model("b", "r")),
    "unqualified_in_a_join": loses_b(o=model("id, 2 as x"), r=raw("select b, x from <m> m join <o> o on m.id = o.id")),
    "now_ambiguous": gains_c(o=model("id, 2 as c"), r=raw("select c from <m> m join <o> o on m.id = o.id")),
    "now_twice": gains_c(r=model("*, 2 as c", "m")),
    "union_narrower": loses_b(o=model(ALL), r=raw("select * from <m> union all select * from <o>")),
    "union_wider": gains_c(o=model(ALL), r=raw("select * from <m> union all select * from <o>")),
    "own_cte": ({"m": model(ALL), "r": raw("with t as (select a, b from <m>) select a + b as x from t")}, {"r": raw("with t as (select a from <m>) select a + b as x from t")}),
    "new_reader": ({"m": model(ALL)}, {"r": model("nothing", "m")}),
    "contract_gains": ({"m": contracted(ALL)}, {"m": contracted(MORE)}),
    "contract_loses": ({"m": contracted(ALL), "r": model("a", "m")}, {"m": contracted(FEWER)}),
    "contract_follows": ({"m": contracted(ALL)}, {"m": contracted(MORE, f"{ALL}, c")}),
    "snapshot_names": loses_b(s=snapshot(ALL)),
    "snapshot_keeps": loses_b(s=snapshot("*"), r=model("b, dbt_valid_to", "s")),
    "snapshot_gains": ({"m": model(ALL), "s": snapshot("*"), "r": model("a", "s")}, {"m": model(MORE), "r": model("c", "s")}),
    "snapshot_time": ({"m": model(ALL), "s": snapshot("*")}, {"m": model("id, a, b")}),
    "snapshot_check": loses_b(s=snapshot("*", **BY_CHECK)),
    "snapshot_check_all": loses_b(s=snapshot("*", strategy="check", check_cols="all")),
    "snapshot_untouched": ({"m": model(ALL), "s": snapshot("*"), "t": model("*", "s"), "r": model("dbt_valid_to", "t")}, {}),
    "seed_loses": ({"m": seed("id,a,b"), "r": model("b", "m")}, {"m": seed("id,a")}),
    "seed_loses_unused": ({"m": seed("id,a,b"), "r": model("a", "m")}, {"m": seed("id,a")}),
    "latest_version_loses": ({"m": versions(1), "r": model("b", "m")}, {"m": versions(2)}),
    "latest_version_unused": ({"m": versions(1), "r": model("a", "m")}, {"m": versions(2)}),
}  # fmt: skip


def write_node(folder, prefix, name, node):
    name = prefix + name
    if "csv" in node:
        (folder / f"seeds/{name}.csv").write_text(node["csv"])
    elif "versions" in node:
        for number, version in node["versions"].items():
            write_node(folder, prefix, f"{name.removeprefix(prefix)}_v{number}", version)
        entry = {"name": name, "latest_version": node["latest"], "versions": [{"v": v} for v in node["versions"]]}
        (folder / f"models/{name}.yml").write_text(yaml.safe_dump({"models": [entry]}))
    else:
        settings = ", ".join(f"{key}={value!r}" for key, value in node["config"].items())
        text = f"{{{{ config({settings}) }}}}\n{node.get('sql') or node['snapshot']}".replace("@", prefix)
        if "snapshot" in node:
            (folder / f"snapshots/{name}.sql").write_text(f"{{% snapshot {name} %}}\n{text}\n{{% endsnapshot %}}")
        else:
            (folder / f"models/{name}.sql").write_text(text)
        if "columns" in node:
            entry = {"name": name, "columns": node["columns"]}
            (folder / f"models/{name}.yml").write_text(yaml.safe_dump({"models": [entry]}))


def write_project(folder, server):
    for kind in ("models", "seeds", "snapshots"):
        (folder / kind).mkdir()
    target = {"type": "postgres", "host": "127.0.0.1", "port": server.port, "user": "postgres", "password": ""}
    files = {
        "dbt_project.yml": {"name": "judged", "profile": "judged", "seeds": {"+full_refresh": True}},
        "profiles.yml": {"judged": {"target": "t", "outputs": {"t": target | {"dbname": "dw", "schema": "public"}}}},
        "models/sources.yml": {"sources": [{"name": "raw", "schema": "public", "tables": [{"name": "rows"}]}]},
    }
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content))


def test_check_names_exactly_the_nodes_that_dbt_fails(lab, tmp_path):
    programs = environment(*DBT) / "bin"
    transport = {"type": "file", "log_file_path": str(tmp_path / "events.jsonl"), "append": True}
    variables = {"OPENLINEAGE__TRANSPORT": json.dumps(transport), "DO_NOT_TRACK": "1"}
    variables |= {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "DBT_VERSION_CHECK": "false"}

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)

    def apply(side):
        for case, sides in CHANGES.items():
            for name, node in sides[side].items():
                write_node(tmp_path, f"{case}__", name, node)

    with Postgres() as server:
        server.run("CREATE DATABASE dw", None)
        server.run("CREATE TABLE rows AS SELECT 1 AS id, 2 AS a, 3 AS b, localtimestamp AS at", "dw")
        write_project(tmp_path, server)
        apply(0)
        assert (first := run(programs / "dbt-ol", "build")).returncode == 0, first.stdout[-3000:]
        base = read_manifest(tmp_path / "target/manifest.json")
        apply(1)
        assert (compiled := run(programs / "dbt", "compile")).returncode == 0, compiled.stdout[-3000:]
        proposed = with_seed_columns(read_manifest(tmp_path / "target/manifest.json"), tmp_path)
        run(programs / "dbt", "build")
    results = json.loads((tmp_path / "target/run_results.json").read_text())["results"]
    failed = {result["unique_id"].split(".")[2] for result in results if result["status"] == "error"}
    lab.feed(*map(json.loads, (tmp_path / "events.jsonl").read_text().splitlines()))
    jobs = [job for verdict in lab.check_dbt(proposed, base=base).verdicts for job in verdict.impact.jobs]
    said = {next(p for p in job.name.split(".") if "__" in p) for job in jobs if job.effect in ("fails", "unknown")}
    assert len(failed) > 25
    assert (sorted(said - failed), sorted(failed - said)) == ([], [])
