"""Regular expressions that are compiled on first use, for modules that every Python task imports."""

from __future__ import annotations

import re
from typing import cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self._arguments = pattern, flags

    def __getattr__(self, name: str) -> object:
        member = vars(self)[name] = getattr(re.compile(*self._arguments), name)  # so later uses cost nothing more
        return member


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use it by its methods. The functions of `re` don't take it."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))
