"""What a pull request's check costs in a large dbt project, and with a large seed file.

    python -m benchmarks.checks [--models 5000] [--megabytes 6]

Each time is that of the check itself, on real Neo4j and with none of its SQL resolved before.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from benchmarks.shapes import seconds
from tests.events import done, table
from tests.graphs import Lab
from tests.servers import LocalNeo4j
from wakeline.settings.local import LocalSettings

LAYERS, COLUMNS = 10, [f"c{n}" for n in range(40)]


def name_of(number):
    return f"shop.public.m{number}"


def parents_of(number, models):
    """Two models of the layer before, from the same part of the project."""
    width, rng = models // LAYERS, random.Random(number)
    before = number - number % width - width
    return [before + (number + step) % width for step in rng.sample(range(-9, 9), 2)] if before >= 0 else []


def model(number, models, columns):
    parents = parents_of(number, models)
    selected = ",\n  ".join(f"coalesce(a.{c}, b.{c}) as {c}" if parents else f"1 as {c}" for c in columns)
    joined = "\nfrom {} a join {} b on a.c0 = b.c0".format(*map(name_of, parents)) if parents else ""
    return {
        "resource_type": "model",
        "package_name": "shop",
        "name": f"m{number}",
        "database": "shop",
        "schema": "public",
        "original_file_path": f"models/m{number}.sql",
        "checksum": {"checksum": str(len(columns))},
        "config": {"materialized": "table"},
        "depends_on": {"nodes": [f"model.shop.m{parent}" for parent in parents]},
        "compiled_code": f"select {selected}{joined}",
    }


def manifest(models, changed=None):
    nodes = {f"model.shop.m{n}": model(n, models, COLUMNS[: -1 if n == changed else None]) for n in range(models)}
    metadata = {"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "postgres"}
    return json.dumps({"metadata": metadata, "nodes": nodes})


def seeds(megabytes):
    rows = [f"({n}, 'name {n}', 'it''s; fine', -{n}.5, NULL, '2026-01-01')" for n in range(megabytes * 15_000)]
    yield "one INSERT", "INSERT INTO m0 VALUES\n" + ",\n".join(rows) + ";\n"
    each = (f"INSERT INTO public.m0 (c0, c1, c2) VALUES {row.replace(';', ',')};\n" for row in rows)
    yield "an INSERT for each row", "".join(each)[: megabytes * 10**6].rpartition("\n")[0] + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=5000)
    parser.add_argument("--megabytes", type=int, default=6)
    options = parser.parse_args()
    models = options.models
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalNeo4j(Path(folder), settings=LocalSettings()) as server,
        Lab(server.settings) as lab,
    ):
        for start in range(0, models, 100):
            built = range(start, min(start + 100, models))
            inputs = ([table(name_of(parent)) for parent in parents_of(n, models)] for n in built)
            outputs = ([table(name_of(n), ", ".join(COLUMNS))] for n in built)
            lab.feed(*map(done, map(name_of, built), built, inputs, outputs))
        lab.check_dbt(manifest(10 * LAYERS, 50), base=manifest(10 * LAYERS))  # Neo4j plans its queries
        base, changed = manifest(models), manifest(models, models // 2)
        reviews = []
        one = seconds(lambda: reviews.append(lab.check_dbt(changed, base=base)))
        whole = seconds(lab.check_dbt, changed)
        assert reviews[0].severity == "breaking"
        print(f"one model changed in {models:,}: {one:.1f} s, {one / whole:.2f} of the {whole:.0f} s with no base")
        for kind, seed in seeds(options.megabytes):
            took = seconds(lab.check_sql, {"seed.sql": seed + "ALTER TABLE m0 ADD COLUMN note text;"})
            print(f"a seed of {len(seed) / 1e6:.1f} MB, {kind}: {took:.2f} s")


if __name__ == "__main__":
    main()
