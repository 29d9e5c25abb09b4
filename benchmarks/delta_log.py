"""Reading a Delta log with every version's schema: wakeline's reader against deltalake's `load_as_version`.

    python -m benchmarks.delta_log [--commits 2000]

deltalake writes the first commits and every checkpoint. The other commits are copies of its appends under new file
names, since writing 20,000 for real takes hours. Each measurement runs in a process of its own.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

CHECKPOINT_INTERVAL = 100  # deltalake's default
COLUMNS = 20


def write_log(table, commits, checkpoints):
    import pyarrow as pa
    from deltalake import DeltaTable, write_deltalake

    def commit_file(version):
        return table / f"_delta_log/{version:020}.json"

    for _ in range(2):
        write_deltalake(table, pa.table({f"column_{n}": [n + 1, 100 * n] for n in range(COLUMNS)}), mode="append")
    append = commit_file(1).read_text().strip()
    (metadata,) = (line for line in map(json.loads, commit_file(0).read_text().splitlines()) if "metaData" in line)
    schema = json.loads(metadata["metaData"]["schemaString"])
    for version in range(2, commits):
        lines = [append.replace("part-00000", f"part-{version:05}")]
        if version % (commits // 10) == 0:
            schema["fields"].append({"name": f"added_{version}", "type": "long", "nullable": True, "metadata": {}})
            lines.append(json.dumps({"metaData": metadata["metaData"] | {"schemaString": json.dumps(schema)}}))
        commit_file(version).write_text("\n".join(lines))
        if checkpoints and (version + 1) % CHECKPOINT_INTERVAL == 0:
            DeltaTable(table).create_checkpoint()


def with_wakeline(table):
    from wakeline.producers.delta.log import Log
    from wakeline.producers.delta.reader import Reader
    from wakeline.producers.delta.settings import DeltaSettings
    from wakeline.producers.delta.storage import Folder

    return lambda: sum(len(commit.state.columns) for commit in Reader(Log(Folder.at(table, DeltaSettings()))))


def scanning(table, statistics=True):
    """All that `delta scan` does with a commit before Kafka's client has it."""
    from wakeline.producers.delta.log import Log
    from wakeline.producers.delta.reader import Reader
    from wakeline.producers.delta.record import commit_record
    from wakeline.producers.delta.settings import DeltaSettings
    from wakeline.producers.delta.statistics import StatisticsReader
    from wakeline.producers.delta.storage import Folder

    if not statistics:
        StatisticsReader.read = lambda *_: None
    return lambda: sum(len(commit_record(c, 10**6)) for c in Reader(Log(Folder.at(table, DeltaSettings()))))


def with_deltalake(table):
    from deltalake import DeltaTable

    def read():
        handle, columns = DeltaTable(table), 0
        for version in range(handle.version() + 1):
            handle.load_as_version(version)
            columns += len(handle.schema().fields)
        return columns

    return read


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would count the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(reader, table):
    command = [sys.executable, __file__, "--measure", reader, str(table)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commits", type=int, default=2000)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        readers = {"wakeline": with_wakeline, "deltalake": with_deltalake, "scan": scanning}
        read = readers.get(options.measure[0], partial(scanning, statistics=False))(options.measure[1])
        start = time.perf_counter()
        print(json.dumps({"columns": read(), "seconds": time.perf_counter() - start, "mb": peak_megabytes()}))
        return
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short"), Path(folder, "long")
        write_log(short, options.commits, checkpoints=True)
        write_log(long, 10 * options.commits, checkpoints=False)  # wakeline reads none of a whole log's
        ours, theirs, longer = measure("wakeline", short), measure("deltalake", short), measure("wakeline", long)
        scans = [[measure(kind, long)["seconds"] for kind in ("scan", "scan without statistics")] for _ in range(3)]
    if ours["columns"] != theirs["columns"]:
        sys.exit(f"the readers disagree on the schemas: {ours} and {theirs}")
    for name, commits, result in ("deltalake", 1, theirs), ("wakeline", 1, ours), ("wakeline", 10, longer):
        print(f"{name:10}{commits * options.commits:7} commits {result['seconds']:8.2f} s {result['mb']:6.0f} MB peak")
    print(f"wakeline is {theirs['seconds'] / ours['seconds']:.0f} times as fast")
    print(f"statistics make a scan {median(slow / quick for slow, quick in scans):.2f} times as slow")
    print(f"at ten times the commits it takes {longer['mb'] / ours['mb']:.2f} times the memory")


if __name__ == "__main__":
    main()
