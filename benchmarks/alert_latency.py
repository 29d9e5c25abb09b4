"""Measures the time from Kafka's taking an event with a schema change to a webhook's receiving the alert.

python -m benchmarks.alert_latency [--rate 200] [--rounds 10] [--dags 200] [--history 2]
                                   [--baseline PYTHON] [--no-fsync]

Each job has had `--history` runs before the live ones, whose START and end are sent apart. The first live runs have
no schema change. The broker flushes as that of `wakeline up` does.
"""

import argparse
import json
import sys
import time
from datetime import datetime
from functools import partial
from itertools import islice
from statistics import median, quantiles

from confluent_kafka import Producer

from benchmarks.rig import cpu_of, rig, workload
from tests.pipeline import wipe
from tests.receiver import Receiver
from tests.support import wait_until
from wakeline.common import topics
from wakeline.common.reading import read_between
from wakeline.local.flushing import flush_progress_lazily
from wakeline.producers.keys import message_key
from wakeline.schemas.observations import PENDING_ALERT

EVENTS_A_DAG, QUIET_EVENTS, WARM_EVENTS, EVENTS_A_CHANGE = 22, 4_400, 8_800, 80


def replay(bench, lines, rate, apart):
    """Send events at a steady rate, each end `apart` events late. Returns when each was appended, by its eventTime."""
    producer, appended = Producer(bench.kafka.client_config()), {}

    def note(at, _error, message):
        appended[datetime.fromisoformat(at)] = message.timestamp()[1] / 1000

    events = []
    for number, line in enumerate(lines):
        event = json.loads(line)
        due = (number + apart * (event["eventType"] != "START")) / rate
        events.append((due, line.rstrip(), message_key(event), event["eventTime"]))
    start = time.monotonic()
    for due, value, key, at in sorted(events):
        time.sleep(max(0, start + due - time.monotonic()))
        producer.produce(bench.kafka.named(topics.EVENTS), value, key, on_delivery=partial(note, at))
        producer.poll(0)
    producer.flush()
    return appended


def written_at(bench, topic, id_of):
    records = read_between(bench.kafka, bench.admin.starts([topic]), bench.admin.ends([topic]))
    return {id_of(record.value): record.timestamp / 1000 for record in records}


def measure(bench, python, file, truth, loaded, quiet, warming, rate, apart):
    """Print one installation's figures. Returns its median delay and its cores."""
    wipe(bench.neo4j)
    bench.new_topics()
    with (
        Receiver() as receiver,
        file.open("rb") as lines,
        bench.roles(python, WAKELINE_ALERTS__WEBHOOK_URL=f"{receiver.url}/hook", WAKELINE_ALERTS__MAX_AGE=0) as roles,
    ):
        flush_progress_lazily(bench.admin)
        bench.load(islice(lines, loaded))
        bench.drain()

        def live(count):
            before = cpu_of(bench.servers | roles)
            sent = replay(bench, islice(lines, count), rate, apart)
            return sent, {name: used * rate / len(sent) for name, used in cpu_of(bench.servers | roles, before).items()}

        _, quiet_cores = live(quiet)
        live(warming)  # the servers, on alerts
        bench.drain()
        sent, cores = live(None)
        wait_until(lambda: len(receiver.requests) >= len(truth["changes"]), "every alert")
    found = written_at(bench, topics.CHANGES, lambda value: PENDING_ALERT.decode(value).id)
    published = written_at(bench, topics.ALERTS, lambda value: json.loads(value)["id"])
    alerts = [(json.loads(request.body), request.at) for request in receiver.requests]
    reported = [(a["dataset"]["name"], [[c["name"], c["column"]] for c in a["impact"]["columns"]]) for a, _ in alerts]
    assert sorted(reported) == sorted((change["dataset"], change["downstream_columns"]) for change in truth["changes"])
    seen = [(datetime.fromisoformat(alert["at"].replace("Z", "+00:00")), alert["id"], at) for alert, at in alerts]
    times = [(sent[first], found[alert], published[alert], at) for first, alert, at in seen if first in sent]
    delays = [(own[-1] - own[0]) * 1000 for own in times]
    p99 = quantiles(delays, n=100, method="inclusive")[98]
    print(f"{len(delays)} alerts at {rate:g} events/s: median {median(delays):.0f} ms, p99 {p99:.0f} ms")
    for step, name in enumerate(("finding the change", "waiting for the graph, and the impact", "posting")):
        print(f"  {name}: median {median(own[step + 1] - own[step] for own in times) * 1000:.0f} ms")
    for title, used in (("cores", cores), ("cores with no alerts", quiet_cores)):
        each = ", ".join(f"{name} {share:.2f}" for name, share in used.items())
        print(f"  {title}: {each}; in all {sum(used.values()):.2f}", flush=True)
    return median(delays), sum(cores.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--dags", type=int, default=200)
    parser.add_argument("--history", type=int, default=2)
    parser.add_argument("--baseline", metavar="PYTHON", help="then run the wakeline that this Python imports")
    parser.add_argument("--fsync", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    a_round = EVENTS_A_DAG * options.dags
    quiet_rounds, warm_rounds = -(-QUIET_EVENTS // a_round), WARM_EVENTS // a_round
    live_rounds = warm_rounds + options.rounds
    changes = min(live_rounds * a_round // EVENTS_A_CHANGE, 10 * options.dags)
    with rig(options.fsync) as bench:
        steady = options.history + quiet_rounds
        made = workload(
            bench.folder, "bench", dags=options.dags, rounds=steady + live_rounds, changes=changes, steady=steady
        )
        counts = (rounds * a_round for rounds in (options.history, quiet_rounds, warm_rounds))
        plan = *made, *counts, options.rate, 2 * options.dags
        print("While Neo4j's compiler takes more CPU than its queries do:")
        measure(bench, sys.executable, *plan)
        print("Warm:")
        delay, cores = measure(bench, sys.executable, *plan)
        if options.baseline:
            print("The baseline:")
            their_delay, their_cores = measure(bench, options.baseline, *plan)
            print(f"against the baseline: {delay / their_delay:.2f} times the delay, {cores / their_cores:.2f} the CPU")


if __name__ == "__main__":
    main()
