"""Recognises credentials by the words around them.

A list of words always misses one, so this is the second line of defence: for text whose values are kept.
"""

from __future__ import annotations

import re

from wakeline.domain.lazy_pattern import lazy_pattern
from wakeline.domain.names.datasets import without_credentials

HIDDEN = "***"
_SECRET_WORD = (
    r"(?:passw(?:or)?d|passphrase|pwd|secret|token|credentials?|authorization|signature|jaas\.config"
    r"|(?:api|access|account|private|master|secret|encryption|symmetric|storage)[._-]?key(?:[._-]?id)?)"
)

_SECRET_NAME = lazy_pattern(rf"(?i){_SECRET_WORD}(?![a-z])")
_VALUE = r"""\\?'[^']*'?|\\"[^"]*"?|"[^"]*"?|\{[^{}]*\}|[^\s;&,"'\\()][^\s;&,"'\\)]*"""
_ASSIGNS = r"""(?:\.[\w.-]{1,99})?(?:\\?["']\s?:\s?|=|\s=\s)"""
_BEFORE_SECRET = (
    rf"(?:{_SECRET_WORD}|(?:password|secret)_\w{{1,40}}|_pass){_ASSIGNS}"
    r"|(?:password|[_-](?:token|secret)|api[_-]?key|access_key):[ ](?!YES\)|NO\))"  # but not MySQL's own words
    r"|\bauthorization:\s\w+\s|\bbearer\s(?=[\w.~+/-]{16})"
    rf"|--[a-z-]{{0,30}}{_SECRET_WORD}\s(?!-)"
    r"|\bcurl\s[^\n]{0,300}?(?<=\s)(?:-u|--user)\s|\b(?:mysql\w*|mariadb|sshpass)\s[^\n]{0,300}?(?<=\s)(?-i:-p)\s?"
)
_SETTING = lazy_pattern(rf"(?i)({_BEFORE_SECRET})(?:{_VALUE})")
# Each match of that slow pattern has one of these in it.
_HINT = lazy_pattern("pass|pwd|secret|token|credential|authorization|signature|jaas|key|bearer|curl|mysql|mariadb")
_ORACLE_LOGIN = lazy_pattern(r"(?i)(jdbc:oracle:\w+:)[^\s@/:]+/[^\s@]+(?=@)")


def names_a_secret(text: str) -> bool:
    """Whether a setting's name, or any text, has a word such as `password` in it."""
    return _SECRET_NAME.search(text) is not None


def without_secrets(text: str) -> str:
    """The text with no credentials in its URIs, and with the values of settings such as `password=` hidden."""
    text = without_credentials(text)
    if "@" in text:
        text = _ORACLE_LOGIN.sub(r"\1", text)
    may_have_one = not text.isascii() or _HINT.search(text.lower())
    return _SETTING.sub(_hidden_setting, text) if may_have_one else text


def _hidden_setting(found: re.Match[str]) -> str:
    quote = re.match(r"""\\?['"]|""", found[0][len(found[1]) :])
    assert quote
    return f"{without_secrets(found[1])}{quote[0]}{HIDDEN}{quote[0]}"  # a command may have earlier ones
