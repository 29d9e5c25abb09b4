"""Matches dataset and job names against the shell-style patterns in the settings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache

from wakeline.domain.names.datasets import platform_of
from wakeline.domain.names.spellings import UPPER_CASE_PLATFORMS


@lru_cache(maxsize=1024)
def _compiled(patterns: tuple[str, ...], any_case: bool) -> re.Pattern[str]:
    return re.compile("|".join(translate(pattern) for pattern in patterns), re.IGNORECASE if any_case else 0)


def matches(patterns: Sequence[str], namespace: str, name: str) -> bool:
    """Whether a shell-style pattern fits `name` or `namespace/name`, in any case where the platform ignores case."""
    if not patterns:
        return False
    fits = _compiled(tuple(patterns), platform_of(namespace) in UPPER_CASE_PLATFORMS).match
    return bool(fits(name) or fits(f"{namespace}/{name.removeprefix('/')}"))
