"""A stream worker that wakes in the middle of a batch, after its partitions have gone to another."""

import signal
import sys

import psutil
import pytest

from tests.events import NS, done, table
from tests.faults.test_outages import publish
from tests.servers import Process
from tests.support import cli_environ, wait_until
from tests.workers import running_workers
from wakeline.common import barrier, topics
from wakeline.common.reading import read_between
from wakeline.local import pidfile
from wakeline.local.child import Program
from wakeline.schemas.ids import dataset_id
from wakeline.schemas.observations import PENDING_ALERT
from wakeline.stream_app.drift_rows import DriftRows

pytestmark = pytest.mark.slow

# The real role, stopped at the worst moment: its alert is out, and its state is about to be written.
FREEZING = """
import os, signal
from wakeline.cli import main
from wakeline.stream_app.runtime.stages import Stages
deliver = Stages._deliver
def deliver_and_freeze(self, outputs):
    deliver(self, outputs)
    if any(output.topic == "wakeline.changes" for output in outputs):
        Stages._deliver = deliver
        os.kill(os.getpid(), signal.SIGSTOP)
Stages._deliver = deliver_and_freeze
main()
"""


def test_it_overwrites_neither_the_new_owners_drift_state_nor_its_offsets(kafka, neo4j_server, tmp_path):
    with running_workers(tmp_path, kafka, neo4j_server, []) as workers:
        admin = workers.admin

        def load(minute, columns):
            publish(workers, done("load", minute, (), [table("t", columns)]))

        def drain():
            barrier.drain(admin, [barrier.NORMALISE, barrier.DRIFT], 120)

        def read(topic):
            return list(read_between(kafka, admin.starts([topic]), admin.ends([topic])))

        def compacted_state():
            rows = {record.key: record.value for record in read(topics.DRIFT_STATE)}
            return DriftRows({key: value for key, value in rows.items() if value}).state(dataset_id(NS, "t").encode())

        def offsets():
            return admin.committed(topics.STREAM_GROUP, admin.ends([topics.EVENTS, topics.SCHEMAS]))

        command = [sys.executable, "-c", FREEZING, "run", "stream"]
        with Process(Program("frozen", command, cli_environ(workers.env)), tmp_path) as frozen:
            process = psutil.Process(pidfile.holder(frozen.pidfile))
            try:
                load(0, "id int, fax text, phone text")
                drain()
                load(1, "id int, phone text")
                wait_until(lambda: process.status() == psutil.STATUS_STOPPED, "the worker to freeze")
                (owner,) = workers.add("stream")
                load(2, "id int")
                drain()
                state, committed, rows = compacted_state(), offsets(), len(read(topics.DRIFT_STATE))
                assert len(state.schemas) == 3
                workers.remove(owner)
            finally:
                process.send_signal(signal.SIGCONT)
            wait_until(lambda: len(read(topics.DRIFT_STATE)) > rows, "the woken worker's write")
            assert (compacted_state(), offsets()) == (state, committed)

            # It has the partitions again now, and must go on from the other worker's state.
            load(3, "id int, note text")
            drain()
            last = PENDING_ALERT.decode(read(topics.CHANGES)[-1].value)
            assert [(change.kind, change.column) for change in last.changes] == [("added", "note")]
            assert len(compacted_state().schemas) == 4
