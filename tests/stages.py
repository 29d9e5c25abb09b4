"""The pipeline's pure stages joined without Kafka, for tests of what they compute."""

from collections import defaultdict

from tests.events import Record
from wakeline.common import topics
from wakeline.schemas.dead_letters import DEAD_LETTER
from wakeline.schemas.facts import merge_facts
from wakeline.schemas.facts_codec import FACTS
from wakeline.schemas.observations import DRIFT_STATE, OBSERVATIONS, DriftState
from wakeline.schemas.times import parse_time, to_datetime
from wakeline.stream_app.drift import detect_drift
from wakeline.stream_app.normalise import Normaliser
from wakeline.stream_app.settings import Rules


def again(item, number, later):
    """The same event, but later and of another run. A commit stays as it is."""
    if not isinstance(item, dict):
        return item

    def renamed(value):
        if isinstance(value, dict):
            return {key: f"{inner}-{number}" if key == "runId" else renamed(inner) for key, inner in value.items()}
        return value

    return renamed(item) | {"eventTime": (to_datetime(parse_time(item["eventTime"])) + later).isoformat()}


def merged(batch):
    """Each run, job and dataset of some facts records by its id, and their definitions."""
    whole = merge_facts(batch)
    return {record.id: record for record in (*whole.runs, *whole.jobs, *whole.datasets)}, set(whole.definitions)


class Stream:
    """Each call to `feed` is one batch. Nothing is deduplicated across batches."""

    def __init__(self, rules=None, max_bytes=1_000_000):
        self.normaliser = Normaliser(rules or Rules(), max_bytes, 2)
        self.drift_states = defaultdict(lambda: DRIFT_STATE.encode(DriftState()))
        self.pending_alerts, self.dead = [], []

    def feed(self, *items):
        """Gives the batch's facts."""
        records = list(map(Record.of, items))
        outputs = self.normaliser.events([record for record in records if record.topic != topics.COMMITS]).outputs
        outputs += self.normaliser.commits([record for record in records if record.topic == topics.COMMITS])
        for output in outputs:
            if output.topic == topics.DEAD_LETTERS:
                self.dead.append(DEAD_LETTER.decode(output.value))
            for seen in OBSERVATIONS.decode(output.value).datasets if output.topic == topics.SCHEMAS else ():
                memory, pending_alerts = detect_drift(
                    DRIFT_STATE.decode(self.drift_states[seen.namespace, seen.name]), seen
                )
                self.drift_states[seen.namespace, seen.name] = DRIFT_STATE.encode(memory)
                self.pending_alerts += pending_alerts
        return [FACTS.decode(output.value) for output in outputs if output.topic == topics.FACTS]

    def feed_each(self, items):
        for item in items:
            self.feed(item)
        return self

    @property
    def changes(self):
        """Each change that was told, as (table's last name, kind, column), sorted."""
        told = (
            (n.name.replace("/", ".").rpartition(".")[2], c.kind, c.column)
            for n in self.pending_alerts
            for c in n.changes
        )
        return sorted(told, key=str)
