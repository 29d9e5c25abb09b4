"""Puts today's states back into the shape of format 1, so that they can be compared with what a release stored."""

import msgspec

from wakeline.schemas import ids
from wakeline.schemas.definitions import Definition
from wakeline.schemas.node_state import (
    StateDecoder,
    StoredCommit,
    StoredDataset,
    StoredJob,
    StoredLineage,
    StoredRun,
    StoredUse,
    pack,
)
from wakeline.schemas.run_compression import decompress

_KINDS = {
    ids.RUN: StoredRun,
    ids.DECLARATION: StoredRun,
    ids.JOB: StoredJob,
    ids.DERIVATION: StoredJob,
    ids.DATASET: StoredDataset,
    ids.COMMIT: StoredCommit,
    ids.DEFINITION: Definition,
    ids.USE: StoredUse,
    ids.PAST_LINEAGE: StoredLineage,
}


def facts_in_format_1(facts):
    for access in (*facts.get("inputs", {}).values(), *facts.get("outputs", {}).values()):
        observed, checks = access.get("observed", {}), access.get("checks", {})
        access["seen"] = {f"{schema}:{age}": span for schema in observed for age, span in observed[schema].items()}
        access["checks"] = {f"{name}/{column}": c for column in checks for name, c in checks[column].items()}
    if "column_tags" in facts:
        facts["tags"][1] = sorted(facts["tags"][1] + [f"{tag}\n{column}" for column, tag in facts["column_tags"][1]])
    return facts


def as_stored(node, state):
    """Format 1 has no version byte, and compresses nothing."""
    if _is_format_1(state):
        return msgspec.msgpack.decode(state)
    return msgspec.msgpack.decode(decompress(state[1:]) if _KINDS[node[0]] is StoredRun else state[1:])


def _is_format_1(state):
    return state[0] >= 0x80


def reopened(node, state):
    """What is left of a released state once it has been read and stored again."""
    decode = StateDecoder(_KINDS[node[0]]).decode
    fields = msgspec.msgpack.decode(msgspec.msgpack.encode(decode(pack(decode(state)))))
    if not _is_format_1(state):
        return fields
    facts_in_format_1(fields.get("facts", {}))
    if "drops" in fields:
        fields["drops"] = {job: at for job, (at, _) in fields["drops"].items()}
    if uses := fields.get("uses"):
        counts = sorted(count for use in uses.values() for count in use.get("lineages", ()))
        fields["shapes"] = [[output, runs] for output, runs, _ in counts]
        fields["current"] = [output for output, _, current in counts if current]
        fields["reads"] = {dataset: use.get("reading", False) for dataset, use in uses.items() if use.get("read")}
        current = {output[0] for output in fields["current"]}
        fields["writes"] = {dataset: dataset in current for dataset, use in uses.items() if use.get("written")}
    return fields | {"kept": fields.get("latest_runs")}
