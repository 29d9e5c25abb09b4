import json
import logging
import re
import socket
import subprocess
import threading

import httpx
import pytest

from tests.support import ROOT, program, run_cli
from wakeline.common import gauges, logs, metrics, monitoring, ready
from wakeline.local_state import free_port
from wakeline.schemas.errors import UnreachableError, UsageError

RULES = ROOT / "docs/prometheus-rules.yml"


def test_a_role_is_healthy_at_once_and_ready_when_it_says_so(monkeypatch):
    def unreachable():
        raise UnreachableError("no broker")

    monkeypatch.setattr(ready, "READY", threading.Event())
    monkeypatch.setitem(gauges.READINGS, "lag", unreachable)
    monkeypatch.setitem(gauges.READINGS, "spool_events", lambda: 7)
    port = free_port()
    monitoring.serve(monitoring.MetricsSettings(port=port))
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        assert (client.get("/health").status_code, client.get("/ready").status_code) == (200, 503)
        ready.announce_ready()
        assert client.get("/ready").status_code == 200
        text = client.get("/metrics").text
    assert "wakeline_spool_events 7.0" in text
    assert "wakeline_lag" not in text


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match=r"set metrics\.port"):
        monitoring.serve(monitoring.MetricsSettings(port=taken.getsockname()[1]))


def test_the_manual_lists_every_metric_and_the_rules_use_no_other():
    kept = set(re.findall(r"# TYPE (wakeline_\w+)", metrics.exposition().decode()))
    kept = {name for name in kept if not name.endswith("_created")} | {f"wakeline_{name}" for name in gauges.GAUGES}
    assert set(re.findall(r"wakeline_\w+", (ROOT / "docs/guides/operations.md").read_text())) == kept
    used = RULES.read_text().replace("_bucket", "").replace("_created", "_total")
    assert set(re.findall(r"wakeline_\w+", used)) <= kept


def test_the_rules_fire_on_their_faults_and_not_on_health(tmp_path):
    faults = {
        "WakelineLag": ('wakeline_lag{stage="drift"}', "5+1x60", "600-10x60"),
        "WakelineDeadLetters": ("wakeline_dead_letters_waiting", "1x60", "0x60"),
        "WakelineProducerSilent": ('wakeline_last_sent_timestamp_seconds{namespace="a"}', "-100000x9", "0+60x60"),
        "WakelineWatcherStalled": ("wakeline_delta_staleness_seconds", "0+60x60", "1x60"),
        "WakelineInputExpired": ("wakeline_expired_records_total", "0x9 3x50", "0x60"),
    }
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": series, "values": values}],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{name}", alertstate="firing"}}) or vector(0)',
                    "eval_time": "45m",
                    "exp_samples": [{"labels": "{}", "value": firing}],
                }
            ],
        }
        for name, (series, bad, good) in faults.items()
        for values, firing in ((bad, 1), (good, 0))
    ]
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    done = subprocess.run(
        [program("promtool"), "test", "rules", tmp_path / "tests.yml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_json_logs_blank_secrets_and_hush_a_library_that_repeats_itself(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logs, "_REPEAT_SECONDS", 10**12)
    logs.keep_secret(["a-secret-word"])
    logs.configure_logging(logs.LogSettings(format="json"))
    logging.captureWarnings(False)
    for name in "librdkafka", "wakeline.test":
        for attempt in range(2):
            logging.getLogger(name).error("a-secret-word refused after %d ms", attempt)
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [line["logger"] for line in lines] == ["librdkafka", "wakeline.test", "wakeline.test"]
    assert lines[0]["message"] == "*** refused after 0 ms"


def test_the_doctor_names_each_server_that_is_away_and_still_checks_the_other(kafka):
    env = {"WAKELINE_KAFKA__BOOTSTRAP_SERVERS": kafka.bootstrap_servers, "WAKELINE_KAFKA__PREFIX": kafka.prefix}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env["WAKELINE_NEO4J__URI"] = f"bolt://127.0.0.1:{closed.getsockname()[1]}"
        done = run_cli("doctor", "--format", "json", env=env)
    assert done.returncode == 3
    assert [(finding["check"], finding["status"]) for finding in json.loads(done.stdout)] == [
        ("kafka", "ok"),
        ("topics", "problem"),
        ("neo4j", "unreachable"),
    ]
