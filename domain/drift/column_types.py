"""Normalises each producer's names for column types, and says whether one type can replace another."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from wakeline.domain.drift.engine_types import DEFAULT_SIZES, LADDERS, MAX, ON_PLATFORM, SPELLINGS

_NAMES = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings.split(", ")}
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "integer": 32, "bigint": 64, "hugeint": 128}
_NUMBERS = {*_INTEGER_BITS, "real", "double", "decimal"}
_FAMILIES = {"varchar": "text", "char": "text", "timestamptz": "timestamp", "timestamp_ntz": "timestamp"}
Relation = Literal["same", "widened", "incompatible"]

_PARTS = re.compile(r"\w+(?:\([\d\s,]*\))?")
_POSTGRES_ARRAY = re.compile(r"(.+?)(?:\s*\[\d*\])+|_([a-z]\w+)")
_ARGUMENTS = re.compile(r"\(\s*(\d{1,9})\s*(?:,\s*(\d{1,9})\s*|byte|char)?\)")


class _Type(NamedTuple):
    name: str
    size: tuple[int, ...]


@lru_cache(maxsize=4096)
def _parse(spelling: str, platform: str) -> _Type:
    text, size = spelling.lower().replace("(max)", f"({MAX})"), tuple[int, ...]()
    if array := _POSTGRES_ARRAY.fullmatch(text):
        return _Type(f"array<{normal_type(array[1] or array[2], platform)}>", ())
    if "<" not in text and (found := _ARGUMENTS.search(text)):
        text, size = text.replace(found[0], " ", 1), tuple(int(number) for number in found.groups() if number)
    words = [word for word in text.split() if word not in ("signed", "zerofill")]
    if words[1:] == ["unsigned"]:
        signed = _parse(words[0], platform).name
        return _Type(f"{signed} unsigned", () if signed in _INTEGER_BITS else size)
    text = " ".join(words)
    if text == "float" and len(size) == 1 and platform != "snowflake":  # its size counts bits
        return _Type("real" if size[0] <= 24 else "double", ())
    name = ON_PLATFORM.get(platform, {}).get(text) or _NAMES.get(text, text)
    if name != text and "(" in name:
        return _parse(name, "")
    if name.removesuffix(" unsigned") in _INTEGER_BITS:  # MySQL's int(11) is a display width
        return _Type(name, ())
    return _Type(name, (*size, 0)[:2] if name == "decimal" and size else size)


def normal_type(spelling: str, platform: str = "") -> str:
    name, size = _parse(spelling, platform)
    return f"{name}({','.join(map(str, size))})".replace(str(MAX), "max") if size else name


def lacks_size(known: str, proposed: str, platform: str) -> bool:
    """Whether two spellings name one type, and only the second gives its size."""
    return (
        relate(known, proposed, platform, True) == "same"
        and not _parse(known, platform).size
        and bool(_parse(proposed, platform).size)
    )


def relate(before: str, after: str, platform: str, same_dialect: bool, exact: bool = False) -> Relation:
    """Compare two types. A missing type is no change. Across dialects, only type families are compared.

    Many producers leave sizes out. Where types are `exact`, one with no size has its engine's default, or no limit.
    """
    old, new = _parse(before, platform), _parse(after, platform)
    if not old.name or not new.name or old == new:
        return "same"
    if "<" in old.name and "<" in new.name:
        return _relate_nested(old.name, new.name, platform, same_dialect)
    if exact:
        old, new = (t._replace(size=t.size or DEFAULT_SIZES.get(platform, {}).get(t.name, ())) for t in (old, new))
    if old.name == new.name:
        if old == new or not same_dialect or not (exact or (old.size and new.size)):
            return "same"
        if not (old.size and new.size):
            return "widened" if old.size else "incompatible"
        return "widened" if _holds(new.size, old.size) else "incompatible"
    if _family(old.name) == _family(new.name):
        unbounded_text = {old, new} == {_Type("text", ()), _Type("varchar", ())}
        if unbounded_text or not same_dialect:
            return "same"
    elif not same_dialect and _Type("decimal", ()) in (old, new) and {old.name, new.name} <= _NUMBERS:
        return "same"  # Oracle and Snowflake store every number as NUMBER
    elif not same_dialect and not (_is_known(old.name) and _is_known(new.name)):
        return "same"  # another engine's `string` may well be this one's `uuid`
    elif old.name.partition("<")[0] == new.name or new.name.partition("<")[0] == old.name:
        return "same"
    steps_up = (ladder[ladder.index(old.name) :] for ladder in LADDERS.get(platform, ()) if old.name in ladder)
    return "widened" if _widens(old, new) or any(new.name in wider for wider in steps_up) else "incompatible"


def _relate_nested(before: str, after: str, platform: str, same_dialect: bool) -> Relation:
    """Compare types such as `struct<x:int>`, whose fields are not listed. A new or wider field is a widening."""
    old, new = (_PARTS.findall(text) for text in (before, after))
    if len(old) == len(new):
        relations = {relate(a, b, platform, same_dialect) for a, b in zip(old, new, strict=True)}
        return "incompatible" if "incompatible" in relations else "widened" if "widened" in relations else "same"
    rest = iter(new)
    kept = all(any(relate(part, other, platform, True) != "incompatible" for other in rest) for part in old)
    return "widened" if kept else "incompatible"


def _family(name: str) -> str:
    return _FAMILIES.get(name, name)


def _is_known(name: str) -> bool:
    return name in SPELLINGS or name == "date"


def _holds(new: tuple[int, ...], old: tuple[int, ...]) -> bool:
    if len(new) == len(old) == 2:
        return new[1] >= old[1] and new[0] - new[1] >= old[0] - old[1]
    return new >= old


def _range(name: str) -> range | None:
    """The values of an integer type."""
    if bits := _INTEGER_BITS.get(name.removesuffix(" unsigned")):
        return range(2**bits) if name.endswith(" unsigned") else range(-(2 ** (bits - 1)), 2 ** (bits - 1))
    return None


def _widens(old: _Type, new: _Type) -> bool:
    if (values := _range(old.name)) is not None:
        if new.name == "decimal":
            return not new.size or _holds(new.size, (20 if old.name == "bigint" else len(str(values.stop)), 0))
        wider = range(-(2**53), 2**53) if new.name == "double" else _range(new.name)
        return wider is not None and wider.start <= values.start and values.stop <= wider.stop
    if old.name in ("char", "varchar") and new.name in ("varchar", "text"):
        return not new.size or new.size >= old.size
    if old.name.startswith(("enum(", "set(")):  # MySQL's, with more values at the end
        return new.name.replace(", ", ",").startswith(old.name.replace(", ", ",").removesuffix(")"))
    return old.name == "void" or (old.name, _family(new.name)) in (("real", "double"), ("date", "timestamp"))
