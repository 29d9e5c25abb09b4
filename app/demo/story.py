"""The demo's story: three runs of three real Airflow DAGs and of a Python script, and the Delta table of one DAG."""

from __future__ import annotations

import gzip
import re
from datetime import datetime
from importlib.resources import as_file, files
from typing import NamedTuple

from msgspec.structs import replace

from wakeline.producers.delta.log import Log
from wakeline.producers.delta.reader import Reader
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.commits import Commit
from wakeline.schemas.events import load
from wakeline.schemas.times import SECOND, parse_time, to_datetime

DELTA_TABLE = "/opt/airflow/data/shop/delta/customer_revenue"
_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?\+00:00")


class Story(NamedTuple):
    events: list[bytes]
    commits: list[Commit]
    failed_at: datetime  # the last failure of a task that writes a table
    script_events: list[bytes]  # from scripts/capture_demo_task.py


def story_ending_at(end: int) -> Story:
    folder = files(__package__) / "captured"
    lines = gzip.decompress((folder / "shop.jsonl.gz").read_bytes()).splitlines()
    shift = (end - max(parse_time(load(line)["eventTime"]) for line in lines)) // SECOND * SECOND

    def shifted(found: re.Match[bytes]) -> bytes:
        return to_datetime(parse_time(found[0].decode()) + shift).isoformat().encode()

    events = [_TIME.sub(shifted, line) for line in lines]
    with as_file(folder / "_delta_log" / f"{0:020}.json") as first_commit:
        table = str(first_commit.absolute().parent.parent)
        commits = list(Reader(Log(Folder.at(table, DeltaSettings(known_as={table: DELTA_TABLE})))))
    failures = [event for event in map(load, events) if event["eventType"] == "FAIL" and event["inputs"]]
    return Story(
        events,
        [replace(commit, committed_at=commit.committed_at + shift) for commit in commits],
        to_datetime(parse_time(failures[-1]["eventTime"])),
        [_TIME.sub(shifted, line) for line in (folder / "contact_sheet.jsonl").read_bytes().splitlines()],
    )
