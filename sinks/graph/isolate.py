"""Takes a batch of facts apart, so that only the pieces that Neo4j refuses become dead letters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from wakeline.schemas import ids
from wakeline.schemas.codec import MalformedRecordError
from wakeline.schemas.definitions import LINEAGE, Definition
from wakeline.schemas.facts import CommitFact, DatasetFacts, Facts, JobFacts, RunFacts

Piece = RunFacts | JobFacts | DatasetFacts | Definition | CommitFact


def pieces_of(facts: Facts) -> list[Piece]:
    return [*facts.datasets, *facts.definitions, *facts.jobs, *facts.runs, *facts.commits]


def only(facts: Facts, pieces: Sequence[Piece]) -> Facts:
    """Make Facts of just these pieces, with the definitions and the bare runs, jobs and datasets that they refer to."""
    others = {piece.id: piece for piece in pieces_of(facts)}
    for piece in pieces:
        others.pop(piece.id, None)
    found = list(pieces)
    for piece in found:  # the list grows as it is read
        found += [_bare(others.pop(node_id)) for node_id in _references(piece) if node_id in others]
    return Facts.of(found, has_values=facts.has_values)


def _bare(piece: Piece) -> Piece:
    if isinstance(piece, RunFacts):
        return RunFacts(piece.id, piece.job, piece.run_id)
    return type(piece)(piece.id, piece.namespace, piece.name) if isinstance(piece, JobFacts | DatasetFacts) else piece


def _references(piece: Piece) -> Iterator[str]:
    """The ids of the nodes that must exist before this piece can be written."""
    yield from ids.named_in(piece)
    if isinstance(piece, CommitFact):
        yield piece.dataset
    elif isinstance(piece, Definition) and piece.kind == LINEAGE.name:
        with suppress(MalformedRecordError):  # writing it will fail, and say so
            yield from ids.named_in(piece.open(LINEAGE))
