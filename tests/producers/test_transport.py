import json
import os
import shutil
import subprocess
import sys
import textwrap

import pytest
from openlineage.client import event_v2
from openlineage.client.facet_v2 import parent_run

from tests.producers.spooling import Topic, backlog, client, drained, event, kill_relays
from tests.support import wait_until
from wakeline.producers.relay import relay_pid
from wakeline.producers.spool import Spool
from wakeline.schemas.errors import UnreachableError, UsageError

RUN_ID = "0197ba00-0000-7000-8000-000000000000"


def run_python(script, settings):
    """Run a script that has `client`, `event` and `settings`, in a process of its own."""
    prelude = f"import os, threading\nfrom tests.producers.spooling import client, event\nsettings = {settings!r}\n"
    subprocess.run([sys.executable, "-c", prelude + textwrap.dedent(script)], check=True, capture_output=True)


def parent(root=None):
    root = root and parent_run.Root(parent_run.RootRun(RUN_ID), parent_run.RootJob("other", root))
    return {"parent": parent_run.ParentRunFacet(parent_run.Run(RUN_ID), parent_run.Job("tests", "dag"), root)}


@pytest.mark.parametrize("extra", [{}, {"messageKey": "fixed"}, {"message_key": 7}])
def test_keys_bytes_and_partitions_are_the_stock_transports(kafka, spool_root, transport_settings, extra):
    static = {"eventTime": "2026-06-29T06:00:00Z", "producer": "urn:tests"}
    events = [
        event("alone"),
        event("tâche 任务"),
        event("dag.task", facets=parent()),
        event("dag.other", facets=parent(root="upstream")),
        event_v2.JobEvent(job=event_v2.Job("tests", "declared"), **static),
        event_v2.DatasetEvent(dataset=event_v2.StaticDataset("db", "table"), **static),
    ]
    seen = {}
    for kind in ("kafka", transport_settings["type"]):
        topic = Topic(kafka.bootstrap_servers, kafka.named(kind)).create(partitions=5)
        sender = client(transport_settings | extra | {"type": kind, "topic": topic.name})
        for each in events:
            sender.emit(each)
        assert sender.close(60)
        seen[kind] = sorted((m.partition(), m.offset(), m.key(), m.value()) for m in topic.messages())
    stock, ours = seen.values()
    assert ours == stock
    assert len(ours) == len(events)


def test_the_transport_loads_nothing_heavy(outage_settings):
    script = f"""
        import sys
        from openlineage.client import OpenLineageClient, event_v2 as e
        client = OpenLineageClient(config={{"transport": {outage_settings!r}}})
        client.emit(e.JobEvent(eventTime="2026-06-29T06:00:00Z", job=e.Job("n", "j")))
        print(*{{"confluent_kafka", "msgspec", "click", "fastavro", "obstore"}} & set(sys.modules))
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True, capture_output=True, text=True)
    assert done.stdout.split() == []


@pytest.mark.parametrize("flush", [True, False])
def test_forks_and_threads_that_end_in_os_exit_lose_nothing(spool_root, transport_settings, events_topic, flush):
    script = """
        inherited = client(settings)
        inherited.emit(event("parent"))

        def emit_some(name):
            for number in range(10):
                inherited.emit(event(f"{name}.{number}"))

        busy = threading.Thread(target=emit_some, args=["beside the forks"])
        busy.start()
        for child in range(6):
            if os.fork() == 0:
                threads = [threading.Thread(target=emit_some, args=[f"{child}.{n}"]) for n in range(3)]
                [thread.start() for thread in threads]
                [thread.join() for thread in threads]
                os._exit(0)
        assert not any(os.wait()[1] for child in range(6))
        busy.join()
        os._exit(0)
    """
    run_python(script, transport_settings | {"flush": flush})
    drained(spool_root)
    jobs = events_topic.jobs()
    assert len(jobs) == len(set(jobs)) == 1 + 10 + 6 * 3 * 10  # a second relay would send some twice
    assert [job for job in jobs if job.startswith("0.0.")] == [f"0.0.{number}" for number in range(10)]


def test_with_the_broker_down_emit_returns_and_then_warns(spool_root, outage_settings, caplog):
    sender = client(outage_settings)
    sender.emit(event())
    wait_until(Spool.all_in(spool_root)[0].last_error, "the relay to report")
    sender.emit(event())
    assert len(backlog(spool_root)) == 2
    assert "Lineage is waiting" in caplog.text
    assert "Connection refused" in caplog.text
    assert sender.close() is True
    assert sender.close(3600) is False  # dbt-ol passes a timeout, and must not sit it out


def test_transports_that_share_a_folder_keep_their_events_apart(
    kafka, spool_root, transport_settings, outage_settings, events_topic
):
    staging = Topic(kafka.bootstrap_servers, kafka.named("staging")).create()
    client(outage_settings | {"topic": events_topic.name}).emit(event("another cluster"))
    for name, topic in ("production", events_topic), ("staging", staging):
        sender = client(transport_settings | {"topic": topic.name})
        sender.emit(event(name))
        assert sender.close(60)
    assert (events_topic.jobs(), staging.jobs(), len(backlog(spool_root))) == (["production"], ["staging"], 1)


def test_it_works_inside_a_composite(spool_root, transport_settings, events_topic):
    client({"type": "composite", "transports": {"ours": transport_settings, "log": {"type": "console"}}}).emit(event())
    drained(spool_root)
    assert events_topic.jobs() == ["job"]


@pytest.mark.parametrize("part", ["", "*/events", "*/tmp", "*/destination.json"])
def test_a_deleted_spool_is_made_again(spool_root, transport_settings, events_topic, part):
    sender = client(transport_settings)
    sender.emit(event("before"))
    drained(spool_root)
    doomed = next(spool_root.glob(part)) if part else spool_root
    shutil.rmtree(doomed) if doomed.is_dir() else doomed.unlink()
    sender.emit(event("after"))
    drained(spool_root)
    assert events_topic.jobs() == ["before", "after"]


def test_an_unwritable_spool_sends_directly_and_says_so(tmp_path, transport_settings, events_topic, caplog):
    (tmp_path / "file").touch()
    client(transport_settings | {"spool": tmp_path / "file/spool"}).emit(event())
    assert events_topic.jobs() == ["job"]
    assert [record.levelname for record in caplog.records if "straight to Kafka" in record.message] == ["ERROR"]


def test_a_full_spool_in_an_outage_keeps_what_it_has_and_raises(spool_root, outage_settings, caplog):
    sender = client(outage_settings | {"spool_max_bytes": 3 * 4096, "wait_seconds": 0.5})
    for _ in range(3):
        sender.emit(event(state="START"))
    with pytest.raises(UnreachableError, match="neither the spool nor Kafka"):
        sender.emit(event(state="START"))
    assert len(backlog(spool_root)) == 3
    assert "limit of 12,288 bytes (spool_max_bytes)" in caplog.text


def test_delivery_makes_room_in_the_spool(spool_root, transport_settings, events_topic, caplog):
    sender = client(transport_settings | {"spool_max_bytes": 4096})
    for _ in range(3):
        sender.emit(event())
        drained(spool_root)
        wait_until(lambda: next(spool_root.glob("*/usage")).stat().st_size == 0, "the count to fall")
    assert len(events_topic.jobs()) == 3
    assert "straight to Kafka" not in caplog.text


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_folder_is_not_given_our_settings(spool_root, transport_settings, events_topic):
    client(transport_settings).emit(event("first"))
    drained(spool_root)
    kill_relays(spool_root)
    [spool] = Spool.all_in(spool_root)
    (spool.folder / "destination.json").unlink()
    os.chown(spool.folder, 12345, -1)
    client(transport_settings).emit(event("second"))
    assert events_topic.jobs() == ["first", "second"]
    assert not (spool.folder / "destination.json").exists()
    assert relay_pid(spool) is None


def test_in_a_pod_a_runs_last_event_waits_for_delivery(spool_root, transport_settings, events_topic, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    assert client(transport_settings).transport._config.wait_seconds == 5
    patient = transport_settings | {"wait_seconds": 60}
    client(patient).emit(event("start", "START"))
    client(patient).emit(event("end"))
    kill_relays(spool_root)
    assert events_topic.jobs() == ["start", "end"]


@pytest.mark.parametrize("variable", ["KUBERNETES_SERVICE_HOST", "ECS_CONTAINER_METADATA_URI_V4", "CI", "TF_BUILD"])
def test_a_pod_an_ecs_task_and_a_ci_job_wait_unless_told_not_to(spool_root, outage_settings, monkeypatch, variable):
    def wait_seconds(**more):
        return client(outage_settings | {"spool": str(spool_root)} | more).transport._config.wait_seconds

    monkeypatch.setenv(variable, "false")
    assert wait_seconds() == 0
    monkeypatch.setenv(variable, "true")
    assert (wait_seconds(), wait_seconds(wait_seconds=0)) == (5, 0)


def test_a_wait_that_runs_out_is_an_error_and_is_not_repeated(outage_settings, caplog):
    sender = client(outage_settings | {"wait_seconds": 0.2})
    sender.emit(event(state="START"))
    sender.emit(event())
    sender.emit(event())
    errors = [record.message.split(",")[0] for record in caplog.records if record.levelname == "ERROR"]
    assert errors == ["Lineage was not delivered within 0.2 s", "Lineage was not delivered within 0 s"]
    assert sender.close() is False


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"topic": None}, "`topic`"),
        ({"config": "kafka:9092"}, "`config`"),
        ({"config": {}}, "`bootstrap.servers`"),
        ({"config": {"oauth_cb": json.loads}}, "module:function"),
        ({"wait_seconds": "soon"}, "`wait_seconds`"),
        ({"spool_max_bytes": -1}, "`spool_max_bytes`"),
    ],
)
def test_a_wrong_setting_is_named(outage_settings, wrong, named):
    with pytest.raises(UsageError, match=named):
        client(outage_settings | wrong)
