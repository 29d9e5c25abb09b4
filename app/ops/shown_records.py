"""Hides the credentials and values in a refused record, whatever state it is in, before a person sees it."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from wakeline.domain.credentials import HIDDEN, without_secrets
from wakeline.domain.privacy import shown_commit
from wakeline.domain.sql.literals import without_bare_secrets
from wakeline.schemas.codec import MalformedRecordError, NewerFormatError
from wakeline.schemas.commits import COMMIT
from wakeline.schemas.limits import check_json
from wakeline.sinks.forward.cleaning import EventCleaner
from wakeline.stream_app.settings import Rules

_SQL_STRING = re.compile(r"(?<!\w\w)(?:'|\\u0027).*?(?:'|\\u0027|\Z)", re.DOTALL)
_SQL_COMMENT = re.compile(r'(--|/\*)(?:[^"\\\n]|\\[^n])*')  # to the end of its line or its JSON string


def shown_record(value: bytes, rules: Rules) -> bytes:
    """A record with nothing to hide keeps its bytes."""
    with suppress(ValueError, RecursionError):
        check_json(value)
        if isinstance(event := json.loads(value), dict):
            cleaned = EventCleaner(rules).cleaned(event)
            return value if cleaned == event else json.dumps(cleaned).encode()
    with suppress(MalformedRecordError, NewerFormatError):
        commit = COMMIT.decode(value)
        return COMMIT.encode(shown_commit(commit, rules.privacy.keeps_values(commit.namespace, commit.name)))
    # Nothing tells SQL from other text here, so all that looks like a string or a comment goes.
    text = _SQL_STRING.sub(f"'{HIDDEN}'", value.decode("latin-1"))
    text = _SQL_COMMENT.sub(rf"\1 {HIDDEN}", text)
    return without_secrets(without_bare_secrets(text, f"'{HIDDEN}'")).encode("latin-1")
