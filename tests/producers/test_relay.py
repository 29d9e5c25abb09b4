import json
import os
import signal
import stat
import subprocess
import threading

import psutil
import pytest

from tests.producers.spooling import OURS, Topic, backlog, client, drained, event, kill_relays
from tests.servers import LocalKafka
from tests.support import CLI, run_cli, wait_until
from wakeline.producers import relay
from wakeline.producers.launcher import try_lock
from wakeline.producers.spool import Destination, Spool

PASSWORD = "correct-horse-battery"


def fill(root, topic, payloads):
    """A spool with a backlog and no relay, as after a reboot."""
    destination = Destination(topic.name, "unused", {"bootstrap.servers": topic.servers})
    spool = Spool.of(root, destination)
    for payload in payloads:
        spool.add(destination, "events", None, payload, 2**30)
    return spool


def deliver(spool):
    relay.relay_until_idle(spool, try_lock(spool), idle_seconds=0.01)


def status(root):
    [row] = json.loads(run_cli("relay", "--status", "--spool", root, "--format", "json").stdout)
    return row


def values(topic):
    return [message.value() for message in topic.messages()]


def test_a_backlog_survives_a_wrong_password_an_outage_and_a_killed_relay(tmp_path, spool_root):
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_airflow="{PASSWORD}";'
    properties = {"sasl.enabled.mechanisms": "PLAIN", "listener.name.secure.plain.sasl.jaas.config": login}
    with LocalKafka(tmp_path / "broker", listeners={"SECURE": "SASL_PLAINTEXT"}, properties=properties) as broker:
        topic = Topic(broker.bootstrap_servers, "events").create()

        def emit(name, password):
            config = {"bootstrap.servers": broker.addresses["SECURE"], "security.protocol": "SASL_PLAINTEXT"}
            config |= {"sasl.mechanism": "PLAIN", "sasl.username": "airflow", "sasl.password": password}
            client({"type": OURS, "topic": topic.name, "config": config}).emit(event(name))

        emit("refused", f"not-{PASSWORD}")
        [spool] = Spool.all_in(spool_root)
        wait_until(lambda: "authentication" in spool.last_error().get("message", "").lower(), "the refusal")

        row = status(spool_root)
        process = psutil.Process(row["relay_pid"])
        assert PASSWORD not in f"{row} {process.cmdline()} {process.environ()}"
        files = [file for file in spool.folder.rglob("*") if file.is_file()]
        assert [file.name for file in files if PASSWORD.encode() in file.read_bytes()] == ["destination.json"]
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [spool.folder, *files]} == {0}

        broker.stop()
        kill_relays(spool_root)
        emit("during the outage", PASSWORD)
        broker.restart()
        drained(spool_root)
        assert list(dict.fromkeys(topic.jobs())) == ["refused", "during the outage"]
        wait_until(lambda: not spool.last_error()["ongoing"], "the error to be marked as past")
        broker.stop(patience=0)


def test_events_wait_for_their_topic(kafka, spool_root, transport_settings):
    topic = Topic(kafka.bootstrap_servers, kafka.named("late"))
    config = transport_settings["config"] | {"topic.metadata.propagation.max.ms": 100}
    client(transport_settings | {"topic": topic.name, "config": config}).emit(event())
    error = wait_until(Spool.all_in(spool_root)[0].last_error, "the relay to report")
    assert "Unknown topic" in error["message"]
    topic.create()
    drained(spool_root)
    assert topic.jobs() == ["job"]


def test_refused_settings_are_reported_and_correcting_them_delivers(spool_root, transport_settings, events_topic):
    client(transport_settings | {"config": transport_settings["config"] | {"lingerms": 1}}).emit(event("first"))
    assert "lingerms" in wait_until(Spool.all_in(spool_root)[0].last_error, "the relay to report")["message"]
    client(transport_settings).emit(event("second"))
    drained(spool_root)
    assert events_topic.jobs() == ["first", "second"]


@pytest.mark.parametrize(("size", "limit"), [(1_150_000, 1_048_588), (60_000, 20_000)])
def test_an_event_too_large_keeps_its_lineage_and_says_what_it_shed(kafka, spool_root, transport_settings, size, limit):
    topic = Topic(kafka.bootstrap_servers, kafka.named("limited")).create(max_message_bytes=limit)
    facets = {"debug": {"text": os.urandom(size // 2).hex()}, "small": {"text": "x" * 1000}}
    client(transport_settings | {"topic": topic.name}).emit(event(facets=facets))
    drained(spool_root)
    [arrived] = topic.events()
    assert arrived["run"]["facets"]["wakeline_shed"]["facets"] == ["debug"]
    assert "small" in arrived["run"]["facets"]
    assert [arrived["inputs"][0]["name"], arrived["outputs"][0]["name"]] == ["a", "b"]


def test_an_event_that_fits_once_compressed_arrives_whole(spool_root, transport_settings, events_topic):
    facets = {"debug": {"text": "the same words " * 200_000}}
    client(transport_settings).emit(event(facets=facets))
    drained(spool_root)
    [arrived] = events_topic.events()
    assert arrived["run"]["facets"]["debug"]["text"] == facets["debug"]["text"]


def test_an_undeliverable_event_is_dead_lettered_and_its_neighbours_arrive(kafka, spool_root):
    topic = Topic(kafka.bootstrap_servers, kafka.named("limited")).create(max_message_bytes=20_000)
    neighbours = [os.urandom(15_000) for _ in range(3)]  # each fits, and no two together
    large = os.urandom(30_000)
    spool = fill(spool_root, topic, [neighbours[0], large, *neighbours[1:]])
    deliver(spool)
    assert values(topic) == neighbours
    [name] = spool.entries("rejected")
    assert spool.read("rejected", name) == (None, large)
    assert "too large" in (spool.folder / f"rejected/{name}.why").read_text()
    assert status(spool_root)["set_aside"] == 1


def test_a_half_written_file_is_never_sent(spool_root, events_topic):
    spool = fill(spool_root, events_topic, [b"cut short", b"emptied", b"whole"])
    cut, emptied, _ = (spool.folder / "events" / name for name in spool.entries("events"))
    cut.write_bytes(cut.read_bytes()[:-1])
    emptied.write_bytes(b"")
    for name in "abandoned", "being written":
        (spool.folder / "tmp" / name).write_bytes(b'{"key": nu')
    os.utime(spool.folder / "tmp/abandoned", (0, 0))
    deliver(spool)
    assert values(events_topic) == [b"whole"]
    assert len(spool.entries("rejected")) == 2
    assert os.listdir(spool.folder / "tmp") == ["being written"]


def test_a_long_backlog_arrives_in_order(spool_root, events_topic):
    payloads = [b"%d" % number for number in range(1200)]
    deliver(fill(spool_root, events_topic, payloads))
    assert values(events_topic) == payloads


def test_an_event_added_as_the_relay_leaves_is_not_stranded(spool_root, events_topic, monkeypatch):
    spool = fill(spool_root, events_topic, [b"first"])
    run, late = relay.Relay.run, [b"late"]

    def run_then_add(*args):
        run(*args)
        fill(spool_root, events_topic, [late.pop()] if late else [])

    monkeypatch.setattr(relay.Relay, "run", run_then_add)
    deliver(spool)
    assert values(events_topic) == [b"first", b"late"]


def test_a_relay_leaves_when_its_spool_is_deleted(spool_root, events_topic):
    spool = fill(spool_root, events_topic, [b"first"])
    thread = threading.Thread(target=relay.relay_until_idle, args=(spool, try_lock(spool), 3600), daemon=True)
    thread.start()
    drained(spool_root)
    spool_root.rename(spool_root.with_name("gone"))
    wait_until(lambda: not thread.is_alive(), "the relay to leave")


def test_the_service_delivers_old_and_new_spools_and_stops_cleanly(kafka, spool_root, events_topic):
    spool = fill(spool_root, events_topic, [b"old"])
    later = Topic(kafka.bootstrap_servers, kafka.named("later")).create()
    with subprocess.Popen([*CLI, "relay"], stderr=subprocess.PIPE) as service:
        try:
            drained(spool_root)
            assert relay.relay_pid(spool) == service.pid
            fill(spool_root, later, [b"new"])
        finally:
            service.send_signal(signal.SIGTERM)
        assert service.wait() == 0
    assert (values(events_topic), values(later)) == ([b"old"], [b"new"])


def test_drain_delivers_and_leaves(spool_root, events_topic):
    fill(spool_root, events_topic, [b"old"])
    assert run_cli("relay", "--drain", 60).returncode == 0
    assert values(events_topic) == [b"old"]


def test_status_and_drain_report_an_outage(spool_root, outage_settings):
    client(outage_settings).emit(event())
    [spool] = Spool.all_in(spool_root)
    wait_until(spool.last_error, "the relay to report")
    row = status(spool_root)
    assert (row["events"], row["topic"]) == (1, "openlineage.events")
    assert row["oldest_seconds"] >= 1
    assert "Connection refused" in row["last_error"]
    done = run_cli("relay", "--drain", 0)
    assert (done.returncode, len(backlog(spool_root))) == (3, 1)
    assert "Connection refused" in done.stderr
    kill_relays(spool_root)
    assert status(spool_root)["relay_pid"] is None


def test_a_missing_or_newer_spool_is_a_clear_error(spool_root):
    assert "there is no spool at" in run_cli("relay", "--status").stderr
    (spool_root / "v2-abc").mkdir(parents=True)
    (spool_root / "v2-abc/destination.json").write_text("{}")
    done = run_cli("relay", "--status")
    assert (done.returncode, "newer wakeline" in done.stderr) == (2, True)
