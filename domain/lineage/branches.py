"""Decides which earlier runs of a Python task still count: those of the same code that took another way through it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import json

from wakeline.schemas import ids
from wakeline.schemas.definitions import PYTHON, Definition
from wakeline.schemas.python_facet import Escape, Need, PythonFacet, Query, Read, Step, Write

_NUMBERS = re.compile(r"\d+")


@lru_cache(maxsize=256)
def facet_of(definition: Definition) -> PythonFacet:
    return json.decode(definition.open(PYTHON).facet, type=PythonFacet)


def branch_id(facet: PythonFacet) -> str:
    """Equal for the runs that take the same way through the same code."""
    return ids.make_id(ids.DEFINITION, sorted(facet.code.items()), sorted(_actions(facet)))


def other_branches(own: Sequence[PythonFacet], others: Iterable[PythonFacet]) -> list[PythonFacet]:
    """Those of `others`, given latest first, that ran the same code as a run's `own` steps and did something more."""
    code = {file: digest for facet in own for file, digest in facet.code.items()}
    done = {action for facet in own for action in _actions(facet)}
    found = []
    for facet in others:
        shared = code.keys() & facet.code.keys()
        if shared and all(code[file] == facet.code[file] for file in shared) and not done >= _actions(facet):
            found.append(facet)
            code |= facet.code
            done |= _actions(facet)
    return found


def _actions(facet: PythonFacet) -> set[tuple[str, str, str]]:
    return {(type(step).__name__, step.at, subject) for step in facet.steps for subject in _subjects(step)}


def _subjects(step: Step) -> Sequence[str]:
    """Numbers are left out of names, since a run for another day's file takes the same branch."""
    match step:
        case Read() | Write():
            return [_NUMBERS.sub("", step.name)]
        case Query():
            return [_NUMBERS.sub("", step.text)]
        case Need() | Escape():
            return step.columns or [""]
    return []
