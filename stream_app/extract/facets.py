"""Reads values out of facets. A value of the wrong type counts as absent, so a bad facet never costs the event."""

from __future__ import annotations

from typing import Any

from wakeline.domain.credentials import without_secrets
from wakeline.schemas import limits
from wakeline.schemas.events import Json

EMPTY: Json = {}


def get_dict(value: Any, *path: str) -> Json:
    for key in path:
        if type(value) is not dict or (value := value.get(key)) is None:
            return EMPTY
    return value if type(value) is dict else EMPTY


def get_dicts(value: Json, key: str) -> list[Json]:
    items = value.get(key)
    return [item for item in items if type(item) is dict] if type(items) is list else []


def get_str(value: Json, key: str) -> str:
    """A string, or an integer as a string; otherwise an empty string."""
    found = value.get(key)
    return found if type(found) is str else str(found) if type(found) is int else ""


def get_strs(value: Json, key: str) -> tuple[str, ...]:
    """The distinct strings of a list, or a lone string, in order."""
    found = value.get(key)
    return tuple(sorted({item for item in (found if type(found) is list else [found]) if type(item) is str}))


def get_text(value: Json, key: str) -> str:
    """Free text, cut to the limit and with no credentials."""
    return without_secrets(get_str(value, key)[: 2 * limits.TEXT])[: limits.TEXT]


def get_count(value: Json, key: str) -> int:
    """A number that is not negative; otherwise -1."""
    found = value.get(key)
    if type(found) is str and found.isdecimal() and len(found) < 20:
        found = int(found)
    return int(found) if isinstance(found, int | float) and 0 <= found < 2**63 else -1


def get_facet(facets: Json, name: str) -> Json | None:
    """A job's or dataset's facet. It is None when absent, which changes nothing, and EMPTY when deleted."""
    facet = facets.get(name)
    if type(facet) is not dict:
        return None
    return EMPTY if facet.get("_deleted") is True else facet


def text_of(facets: Json, name: str, key: str) -> str | None:
    facet = get_facet(facets, name)
    return None if facet is None else get_text(facet, key)


def owners_of(facets: Json) -> tuple[str, ...] | None:
    if (facet := get_facet(facets, "ownership")) is None:
        return None
    named = {get_text(owner, "name").strip() for owner in get_dicts(facet, "owners")}
    return tuple(sorted(named - {"", "airflow"}))  # Airflow's default owner is nobody


def tags_of(facets: Json) -> tuple[str, ...] | None:
    """The tags of a job, a run or a whole dataset."""
    tags = _tags(facets)
    return None if tags is None else tuple(tag for column, tag in tags if not column)


def column_tags_of(facets: Json) -> tuple[tuple[str, str], ...] | None:
    tags = _tags(facets)
    return None if tags is None else tuple((column, tag) for column, tag in tags if column)


def _tags(facets: Json) -> list[tuple[str, str]] | None:
    """Each tag's column, which is empty for none, and the tag as `key` or `key=value`."""
    if (facet := get_facet(facets, "tags")) is None:
        return None
    tags = set()
    for tag in get_dicts(facet, "tags"):
        key, value, column = get_str(tag, "key"), get_str(tag, "value"), get_str(tag, "field")
        if key and tag.get("source") != "OPENLINEAGE_CLIENT":
            label = key if value in ("", key) else f"{key}={without_secrets(value[: limits.TEXT])}"
            tags.add((column, label.replace("\n", " ")))
    return sorted(tags)
