"""Whether the cost of a run depends on its job's history, and whether an event's cost is linear in its size.

    python -m benchmarks.shapes [--history 300] [--paths 8000]

Events go through the stream app's steps and the graph writer into real Neo4j, one run to a transaction.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from more_itertools import chunked

from tests import shapes
from tests.events import at
from tests.graphs import Lab
from tests.servers import LocalNeo4j
from tests.stages import Stream
from wakeline.settings.local import LocalSettings

SAMPLES = 30
SHAPES = (*shapes.GROWING, shapes.commits, shapes.late_failures, shapes.tenants)


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def one_more_run(lab, shape, first, last):
    """Play runs up to `last`, and give the median time of the next ones. They go in pairs, as some shapes alternate."""
    for start in range(first, last, 200):
        lab.feed(*(event for n in range(start, min(start + 200, last)) for event in shape(n)))
    times = [seconds(lab.feed, *shape(n)) for n in range(last, last + SAMPLES)]
    return statistics.median(map(statistics.mean, chunked(times, 2)))


def questions(lab, runs):
    """The median times of some questions, about a table with this many commits and a reader of each."""
    lab.reset()
    one_more_run(lab, shapes.commits, 0, runs)
    asked = {
        "an alert's impact": partial(lab.impact, "src", at=at(runs)),
        "show": partial(lab.show, "/lake/t"),
        "recover": partial(lab.recover, "/lake/t", since=at(runs)),
    }
    return {name: statistics.median(seconds(ask) for _ in range(SAMPLES)) for name, ask in asked.items()}


def pruning(lab, runs):
    """The time to prune this many runs, each with a table that it dropped."""
    lab.reset()
    one_more_run(lab, shapes.scratch, 0, runs)
    return {"prune, in all": seconds(lab.prune, runs)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--history", type=int, default=300)
    parser.add_argument("--paths", type=int, default=8000)
    parser.add_argument("--only", nargs="+", metavar="SHAPE", help="only these shapes of a job's history")
    options = parser.parse_args()
    chosen = [shape for shape in SHAPES if shape.__name__ in (options.only or [shape.__name__])]
    short, long = options.history, 10 * options.history
    with tempfile.TemporaryDirectory() as folder, LocalNeo4j(Path(folder), settings=LocalSettings()) as server:
        with Lab(server.settings) as lab:
            for shape in chosen:  # until Neo4j has planned and compiled it all, later runs only get faster
                for n in range(100):
                    lab.feed(*shape(n))
            for shape in chosen:
                lab.reset()
                early = one_more_run(lab, shape, 0, short)
                late = one_more_run(lab, shape, short + SAMPLES, long)
                after = f"{early * 1000:.1f} ms after {short:,} runs, {late * 1000:.1f} ms after {long:,}"
                print(f"{shape.__name__}: {late / early:.2f} times ({after})", flush=True)
            if options.only:
                return
            for measure in (questions, pruning):
                _, early, late = (measure(lab, runs) for runs in (short, short, long))  # the first warms Neo4j
                for name in early:
                    after = f"{early[name] * 1000:.1f} ms after {short:,} runs, {late[name] * 1000:.1f} after {long:,}"
                    print(f"{name}: {late[name] / early[name]:.2f} times ({after})", flush=True)
            lab.reset()
            runs = [seconds(lab.feed, *shapes.sliding(n, options.paths)) for n in range(10)]
            listed = ", ".join(f"{run:.1f}" for run in runs)
            print(f"sliding: the tenth run takes {runs[9] / runs[1]:.2f} times the second ({listed} s)", flush=True)
        server.stop(patience=0)
    few, many = (min(seconds(Stream().feed, *shapes.partitions(n)) for _ in range(3)) for n in (1000, 10_000))
    print(f"partitions: ten times as many take {many / few:.1f} times as long ({few:.2f} s and {many:.2f} s)")


if __name__ == "__main__":
    main()
