"""Matches the words and names of a statement."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from wakeline.domain.sql.dialects import Dialect
from wakeline.domain.sql.names import path_in
from wakeline.domain.sql.results import TableName
from wakeline.domain.sql.rewrites import NAME, PART
from wakeline.domain.sql.source_file import quoted, split_at_commas

_INNERMOST = re.compile(r"(?i)\([^()]*\)|\b(?:struct|array|map)\s*<[^<>]*>")
_MAX_NESTING = 50


@cache
def pattern(text: str) -> re.Pattern[str]:
    """A space stands for any white space."""
    return re.compile(text.replace(" ", r"\s+"), re.IGNORECASE | re.DOTALL)


def match(words: str, text: str) -> re.Match[str] | None:
    return pattern(words).fullmatch(text)


@dataclass(frozen=True)
class WordReader:
    rules: Dialect

    def bare(self, text: str) -> str:
        """The text with its strings emptied."""
        marks = re.compile(quoted(self.rules), re.IGNORECASE | re.DOTALL)
        return marks.sub(lambda found: "''" if found[0][0] in "'$" else found[0], text)

    def top_level(self, text: str) -> str:
        """The text with # for each character in quotes or brackets, so that no word there is taken for a keyword."""
        text = re.sub(quoted(self.rules), _blanked, text, flags=re.IGNORECASE | re.DOTALL)
        for _ in range(_MAX_NESTING):
            text, count = _INNERMOST.subn(_blanked, text)
            if not count:
                break
        return text

    def names(self, text: str) -> list[TableName]:
        listed = split_at_commas(text, self.rules)
        return list(map(self.name, listed)) if all(re.fullmatch(NAME, name) for name in listed) else []

    def name(self, text: str) -> TableName:
        parts = [_unquoted(part) for part in re.findall(PART, text)]
        if path := path_in([part for part, _ in parts]):
            return (path,)
        if self.rules.name in ("bigquery", "") and len(parts) == 1:  # BigQuery quotes a whole name at once
            parts = [(part, parts[0][1]) for part in parts[0][0].split(".")]
        return tuple(self.rules.table(*part) for part in parts)

    def column(self, text: str) -> str:
        return self.rules.column(*_unquoted(text))


def _blanked(found: re.Match[str]) -> str:
    return "#" * len(found[0])


def _unquoted(part: str) -> tuple[str, bool]:
    return (part[1:-1], True) if part[0] in '"`[' else (part, False)
