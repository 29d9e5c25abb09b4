"""Plans are judged by following them in a lake that really copies rows, beside one in which nothing went wrong."""

import os
import random

import pytest

from tests.queries.recovery.lake import Job, Lake

SEEDS = int(os.environ.get("WAKELINE_TEST_SEEDS", 12))
pytestmark = pytest.mark.timeout(600 + 5 * SEEDS)


def random_jobs(chance, prefix):
    jobs, tables = [], []
    for number in range(chance.randint(4, 9)):
        inputs = chance.sample(tables, min(len(tables), chance.randint(1, 2))) if number > 1 else []
        outputs = {}
        for part in range(chance.choice([1, 1, 1, 2])):
            mode = chance.choice(["overwrite", "overwrite", "append", "update"])
            is_delta = mode != "overwrite" or number < 2 or chance.random() < 0.5
            outputs[f"{'/' * is_delta}{prefix}t{number}_{part}"] = mode
        jobs.append(Job(f"{prefix}j{number}", tuple(inputs), outputs))
        tables += outputs
    return jobs


def play(seed):
    """Gives the lake with the fault, the one without it, and the bad table and version."""
    chance = random.Random(seed)
    jobs, reports_versions = random_jobs(chance, f"s{seed}"), chance.random() < 0.5
    lake, healthy = Lake(*jobs, reports_versions=reports_versions), Lake(*jobs)
    runs = [(job.name, day) for day in range(4) for job in jobs if day < 2 or chance.random() < 0.8]
    culprit = chance.choice(jobs[:2])
    table, is_by_hand = next(iter(culprit.outputs)), len(culprit.outputs) > 1 or chance.random() < 0.5
    for name, day in runs:
        is_fault = (name, day) == (culprit.name, 1)
        lake.run(name, day, is_bad=is_fault and not is_by_hand)
        healthy.run(name, day)
        if is_fault:
            version = lake.spoil(table) if is_by_hand else lake.version(table)
    return chance, lake, healthy, table, version


def test_following_a_plan_mends_every_table_and_repeats_nothing_that_was_right(lab):
    with_reruns = 0
    for seed in range(SEEDS):
        chance, lake, healthy, table, version = play(seed)
        plan = lab.feed(*lake.news()).recover(table, version=version)
        wrong = {name for name, rows in lake.contents().items() if rows != healthy.contents()[name]}
        assert {dataset.name for dataset in plan.datasets} == wrong, seed
        restored = {restore.name for restore in plan.restore}
        assert all(not (wrong | restored).isdisjoint(lake.jobs[r.job.name].outputs) for r in plan.rerun), seed
        assert plan.complete, (seed, plan.notes)
        with_reruns += bool(plan.rerun)

        lake.follow(plan, steps=chance.randint(0, len(plan.rerun)))
        lake.follow(lab.feed(*lake.news()).recover(table, version=version))
        assert lake.contents() == healthy.contents(), seed
        left = lab.feed(*lake.news()).recover(table, version=version)
        assert (left.restore, left.rerun, left.datasets) == ((), (), ()), seed
    assert with_reruns > SEEDS / 3
