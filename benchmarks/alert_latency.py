"""From Kafka's taking the event that shows a change to a webhook's receiving its alert, impact included.

python -m benchmarks.alert_latency [--rate 200] [--rounds 3]
"""

import argparse
import json
import time
from datetime import datetime
from itertools import islice
from statistics import median, quantiles

from confluent_kafka import Producer

from benchmarks.rig import rig, workload
from tests.receiver import Receiver
from tests.support import wait_until
from wakeline.common import topics
from wakeline.producers.keys import message_key

EVENTS_A_ROUND, LOADED_ROUNDS, CHANGES_A_ROUND = 4400, 4, 35


def replay(bench, lines, rate):
    """Gives when each event, by its eventTime, was handed to Kafka."""
    producer, sent = Producer(bench.kafka.client_config() | {"linger.ms": 0}), {}
    events = [(line.rstrip(), message_key(event := json.loads(line)), event["eventTime"]) for line in lines]
    start = time.monotonic()
    for number, (value, key, at) in enumerate(events):
        time.sleep(max(0, start + number / rate - time.monotonic()))
        sent[datetime.fromisoformat(at)] = time.time()
        producer.produce(bench.kafka.named(topics.EVENTS), value, key)
        producer.poll(0)
    producer.flush()
    return sent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rate", type=float, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = LOADED_ROUNDS + 1 + options.rounds
    with rig() as bench, Receiver() as receiver:
        file, truth = workload(bench.folder, "bench", rounds=rounds, changes=CHANGES_A_ROUND * (rounds - 1))
        with (
            file.open("rb") as lines,
            bench.roles(WAKELINE_ALERTS__WEBHOOK_URL=f"{receiver.url}/hook", WAKELINE_ALERTS__MAX_AGE=0),
        ):
            bench.load(islice(lines, LOADED_ROUNDS * EVENTS_A_ROUND))
            bench.drain()
            replay(bench, islice(lines, EVENTS_A_ROUND), options.rate)  # warms the servers on small batches
            bench.drain()
            sent = replay(bench, lines, options.rate)
            wait_until(lambda: len(receiver.requests) >= len(truth["changes"]), "every alert")
    alerts = [(json.loads(request.body), request.at) for request in receiver.requests]
    told = [(a["dataset"]["name"], [[c["name"], c["column"]] for c in a["impact"]["columns"]]) for a, _ in alerts]
    assert sorted(told) == sorted((change["dataset"], change["downstream_columns"]) for change in truth["changes"])
    seen = [(datetime.fromisoformat(alert["at"].replace("Z", "+00:00")), at) for alert, at in alerts]
    delays = [(at - sent[first]) * 1000 for first, at in seen if first in sent]
    p99 = quantiles(delays, n=100, method="inclusive")[98]
    print(f"{len(delays)} alerts at {options.rate:g} events/s: median {median(delays):.0f} ms, p99 {p99:.0f} ms")


if __name__ == "__main__":
    main()
