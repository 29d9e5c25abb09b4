"""Names datasets and jobs, applying the user's naming, exclusion and ownership rules after the built-in ones."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from wakeline.domain.credentials import without_secrets
from wakeline.domain.names import datasets, spellings
from wakeline.domain.names.patterns import matches
from wakeline.schemas import ids
from wakeline.schemas.limits import checked_name
from wakeline.stream_app.settings import Rules


class CanonicalName(NamedTuple):
    id: str
    namespace: str
    name: str
    owners: tuple[str, ...]
    partition: str = ""  # the partition segments that were removed from the name
    spelling: str = ""  # the producer's spelling, where a naming rule changed it
    folded: bool = False


class Namer:
    """`dataset` and `job` are cached. They give None for what the user has excluded."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self.privacy = rules, rules.privacy
        self.rules_hash = xxh3_64_intdigest(msgspec.json.encode(rules))
        self.dataset = lru_cache(maxsize=30_000)(self._dataset)
        self.job = lru_cache(maxsize=30_000)(self._job)

    def namespace(self, raw: str) -> str:
        """The namespace that a server's datasets have."""
        return spellings.without_options(self._namespace(datasets.canonical_namespace(checked_name(raw))))

    def _job(self, namespace: str, name: str) -> CanonicalName | None:
        namespace, name = (datasets.without_credentials(checked_name(part)) for part in (namespace, name))
        if self._is_excluded(self._rules.exclude.jobs, namespace, name):
            return None
        return CanonicalName(
            ids.job_id(namespace, name), namespace, name, _owners(self._rules.owners.jobs, namespace, name)
        )

    def _dataset(self, raw_namespace: str, raw_name: str, is_table_root: bool = False) -> CanonicalName | None:
        naming = self._rules.naming
        namespace, name = datasets.canonical(without_secrets(checked_name(raw_namespace)), checked_name(raw_name))
        namespace = self._namespace(namespace)
        is_path = datasets.is_path(namespace)
        if (
            name.lstrip(".").count(".") == 1
            and not is_path
            and (database := _first(naming.default_databases, namespace))
        ):
            name = f"{database}.{name.lstrip('.')}"
        folded = not is_path and any(fnmatchcase(namespace, pattern) for pattern in naming.fold_case)
        name = name.replace('"', "").lower() if folded else name
        respelled, partition = (namespace, name) != (raw_namespace, raw_name), ""
        if is_path and not is_table_root:
            name, partition = self._cut(name)
        given = namespace, name  # the user's patterns may be written for this spelling
        namespace = spellings.without_options(namespace)
        joined, decorator = spellings.table_spelling(namespace, name, naming.cut_dates)
        name = joined.lower() if folded else joined
        if any(self._is_excluded(self._rules.exclude.datasets, *form) for form in {given, (namespace, name)}):
            return None
        partition, spelling = partition or decorator, ""
        whole = not (partition or (is_path and name != given[1]))
        if respelled or namespace != given[0] or (whole and name != given[1]):
            # Without the partition or file, or there would be one spelling a day.
            spelling = " ".join(map(without_secrets, (raw_namespace, raw_name if whole else name)))
        owners = _owners(self._rules.owners.datasets, namespace, name) or _owners(self._rules.owners.datasets, *given)
        return CanonicalName(ids.dataset_id(namespace, name), namespace, name, owners, partition, spelling, folded)

    def _namespace(self, namespace: str) -> str:
        naming = self._rules.naming
        scheme, separator, rest = namespace.partition("://")
        if separator:
            scheme = naming.schemes.get(scheme, scheme)
            host, slash, path = rest.partition("/")
            host = datasets.with_port(host, port) if (port := naming.default_ports.get(scheme)) else host
            namespace = f"{scheme}://{host}{slash}{path}"
        return _first(naming.namespaces, namespace) or namespace

    def _cut(self, path: str) -> tuple[str, str]:
        naming = self._rules.naming
        name, dates = datasets.without_dates(path) if naming.cut_dates else (path, "")
        segments = name.split("/")
        cut = [s for s in segments if "=" in s and any(fnmatchcase(s.partition("=")[0], k) for k in naming.cut_keys)]
        kept = "/".join(segment for segment in segments if segment not in cut)
        return (kept, "/".join(filter(None, [dates, *cut]))) if kept.strip("/") else (name, dates)

    def _is_excluded(self, patterns: tuple[str, ...], namespace: str, name: str) -> bool:
        in_namespace = any(fnmatchcase(namespace, pattern) for pattern in self._rules.exclude.namespaces)
        return in_namespace or matches(patterns, namespace, name)


def _first(by_pattern: Mapping[str, str], namespace: str) -> str:
    return next((value for pattern, value in by_pattern.items() if fnmatchcase(namespace, pattern)), "")


def _owners(by_pattern: Mapping[str, str | tuple[str, ...]], namespace: str, name: str) -> tuple[str, ...]:
    found = next((owners for pattern, owners in by_pattern.items() if matches((pattern,), namespace, name)), ())
    return (found,) if isinstance(found, str) else found
