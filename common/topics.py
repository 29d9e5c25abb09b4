"""The topics and consumer groups of an installation, named without their prefix."""

EVENTS = "openlineage.events"
COMMITS = "delta.commits"
FACTS = "wakeline.facts"
SCHEMAS = "wakeline.schemas"
CHANGES = "wakeline.changes"
ALERTS = "wakeline.alerts"
INCIDENTS = "wakeline.incidents"
DECISIONS = "wakeline.decisions"
DEAD_LETTERS = "wakeline.dlq"
SEEN_STATE = "wakeline.state.seen"
DRIFT_STATE = "wakeline.state.drift"

STREAM_GROUP = "wakeline.stream"
GRAPH_GROUP = "wakeline.graph-sink"
DECISION_GROUP = "wakeline.decision-store"
ALERT_GROUP = "wakeline.alert-sink"
REPLAY_GROUP = "wakeline.dlq-replay"
FORWARD_GROUP = "wakeline.forward"

CONTENTS = {
    EVENTS: "OpenLineage events (JSON)",
    COMMITS: "Delta commits (Avro)",
    FACTS: "facts for the graph (Avro)",
    SCHEMAS: "schemas seen, by dataset (Avro)",
    CHANGES: "alerts that await their impact (Avro)",
    ALERTS: "alerts (JSON)",
    INCIDENTS: "news of incidents, for the routes (JSON)",
    DECISIONS: "what people have decided (Avro)",
    DEAD_LETTERS: "refused records (Avro)",
    SEEN_STATE: "hashes of recent events",
    DRIFT_STATE: "each dataset's recent schemas",
}

CHANGELOGS = {SEEN_STATE: EVENTS, DRIFT_STATE: SCHEMAS}
"""Each topic of the stream app's state, and the topic whose partition count it must have."""

COMPACTED = (*CHANGELOGS, DECISIONS)
"""Topics that keep the last record of each key for ever."""

ORDERED = (FACTS, CHANGES, ALERTS, INCIDENTS, DECISIONS, DEAD_LETTERS)
"""Topics with one partition: each has one active reader, and further workers stand by."""

ROUTED = (ALERTS, INCIDENTS)
"""The topics that each route reads."""


def route_group(route: str) -> str:
    """Each alert route reads at its own pace, so a dead endpoint delays no other."""
    return f"wakeline.route.{route}"
