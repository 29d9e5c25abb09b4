"""What is stored, shown and passed on of a job's SQL and errors, and of a Delta commit's parameters."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from wakeline.domain.credentials import HIDDEN, names_a_secret, without_secrets
from wakeline.domain.error_text import without_values
from wakeline.domain.names.patterns import matches
from wakeline.domain.sql import dialect_of, mask_credentials, mask_literals
from wakeline.schemas.columns import Column
from wakeline.schemas.commits import IMPERSONAL_PARAMETERS, Commit
from wakeline.schemas.config import Section

_STATEMENT_SUFFIX = re.compile(r"\.(?:query|sql)\.\d+$")
# Spark writes a predicate's strings without quotes, so only what is known not to be a value can stay.
_TERM = re.compile(r"""[^\s()\[\]{},:=<>!"'\\]+""")
_PREDICATE_WORDS = frozenset(
    "and or not in inset is null isnull isnotnull true false like rlike between cast as case when then else end "  # noqa: SIM905
    "tinyint smallint int bigint float double decimal string date timestamp boolean + - * / % "
    "actiontype predicate insert update delete".split()
)
_COLUMN_REFERENCE = re.compile(r"[\w.`]+#\d+L?")
_HIDDEN_RUN = re.compile(r"\*\*\*(?:[\s:]+\*\*\*)+")
_EXPRESSIONS = re.compile(r"(?i).*(?:predicates?|expr|where|condition)")


class PrivacySettings(Section, frozen=True):
    keep_values: tuple[str, ...] = ()  # patterns of jobs and of Delta tables

    def keeps_values(self, namespace: str, name: str) -> bool:
        """A job that stands for one statement of a task goes with that task."""
        names = {name, _STATEMENT_SUFFIX.sub("", name)} if self.keep_values else ()
        return any(matches(self.keep_values, namespace, each) for each in names)


def dialect_among(named: str, namespaces: Iterable[str]) -> str:
    """What counts as a string depends on the dialect: the one that is named, or else that of the job's datasets."""
    return next(filter(None, (dialect_of(named, namespace) for namespace in ("", *sorted(namespaces)))), "")


def shown_sql(text: str, dialect: str, keep_values: bool) -> str:
    return mask_credentials(text, dialect) if keep_values else mask_literals(text, dialect)


def shown_error(text: str, keep_values: bool) -> str:
    """An error may quote any piece of a statement, so one that speaks of a credential loses all its values."""
    return without_secrets(text) if keep_values and not _may_quote_credentials(text) else without_values(text)


def shown_commit(commit: Commit, keep_values: bool, columns: Iterable[Column] = ()) -> Commit:
    """`columns` are the table's, for a commit that no longer has them itself."""
    columns = (commit.state and commit.state.columns) or columns
    known = _PREDICATE_WORDS.union(column.path[-1].lower() for column in columns if commit.parameters)
    parameters = {}
    for name, value in commit.parameters.items():
        if name in IMPERSONAL_PARAMETERS or (keep_values and not names_a_secret(name)):
            parameters[name] = without_secrets(value)
        elif _EXPRESSIONS.fullmatch(name):
            parameters[name] = _predicate(value, known)
        else:
            parameters[name] = value if value.lower() in ("true", "false", "[]", "{}") else HIDDEN
    return replace(commit, parameters=parameters, user=commit.user if keep_values else None)


def _may_quote_credentials(text: str) -> bool:
    return names_a_secret(text) or re.search(r"(?i)\b(?:identified|dblink|user|login|role|options)\s", text) is not None


def _predicate(text: str, known: Collection[str]) -> str:
    def term(found: re.Match[str]) -> str:
        word = found[0].replace("`", "").lower()
        is_column = _COLUMN_REFERENCE.fullmatch(found[0]) or ("@" not in word and word.rpartition(".")[2] in known)
        return found[0] if is_column else HIDDEN

    return _HIDDEN_RUN.sub(HIDDEN, _TERM.sub(term, text))
