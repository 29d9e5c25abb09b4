"""The fixtures that scripts/capture_release.py made. The files in released/ are never changed, only added to."""

import gzip
import json
from pathlib import Path

import pytest

from scripts.capture_release import SECRET

RELEASED = Path(__file__).with_name("released")
each_release = pytest.mark.parametrize(
    "release", sorted(folder.name for folder in RELEASED.iterdir() if folder.is_dir())
)


def load(*path):
    file = RELEASED.joinpath(*path)
    return json.loads(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())


def losses(new, old, path=""):
    """List what `old` has and `new` lacks. A later release may add keys, and items at the end of a list.

    It must lose the story's secret, so a text that has that may change.
    """
    if isinstance(old, str) and SECRET in old:
        return []
    if isinstance(old, list) and isinstance(new, list | tuple):
        new, old = dict(enumerate(new)), dict(enumerate(old))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if new == old else [f"{path} was {old!r}, and is {new!r}"]
    return [
        loss
        for key, value in old.items()
        if value != SECRET
        for loss in (losses(new[key], value, f"{path}.{key}") if key in new else [f"{path}.{key} is lost"])
    ]


def export_losses(new, old):
    """List the nodes, edges and properties of the export `old` that the export `new` lacks."""

    def name(line):
        return " ".join(line[key] for key in ("label", "id", "edge", "to") if key in line)

    lines = {}
    for line in map(json.loads, new):
        lines.setdefault(name(line), []).append(line)
    return [
        loss
        for line in old
        for loss in min(
            (losses(candidate, line, name(line)) for candidate in lines.get(name(line), ())),
            key=len,
            default=[f"{name(line)} is lost"],
        )
    ]
