"""Reads a folder on a local disk or in an object store. Only this and `aws` use obstore."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from wakeline.domain.names.datasets import canonical, dataset_of_location, platform_of
from wakeline.producers.delta import aws
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.schemas.errors import UnreachableError, UsageError

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

_CHUNK = 1 << 20
_OPTION_PREFIXES = {"s3": "aws_", "gs": "google_"} | dict.fromkeys(("abfss", "az", "adl"), "azure_")
# obstore's default of 30 s covers a whole download, which a large checkpoint exceeds. Only silence is a fault.
_TIMEOUTS = {"timeout": timedelta(hours=6), "read_timeout": timedelta(seconds=30)}
_CLIENT_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "proxy_url", "proxy_ca_certificate", "proxy_excludes", "user_agent"),
    *("timeout", "read_timeout", "connect_timeout", "pool_idle_timeout", "pool_max_idle_per_host"),
    *("http1_only", "http2_only", "http2_keep_alive_interval", "http2_keep_alive_timeout", "randomize_addresses"),
)


def locate(location: str) -> tuple[str, str]:
    """The canonical namespace and name of a location as a user types it."""
    namespace, name = dataset_of_location(location)
    if namespace in ("file", "file://localhost"):
        return "file", os.path.abspath(os.path.expanduser(name))
    return namespace, name


def storage_options(settings: DeltaSettings, namespace: str) -> dict[str, str]:
    """Return one store's options as obstore and deltalake take them. An `http://` endpoint implies `allow_http`."""
    foreign = tuple({*_OPTION_PREFIXES.values()} - {_OPTION_PREFIXES.get(platform_of(namespace), "")})
    given = {key.lower(): value for key, value in settings.storage_options.items()}
    options = {key: value for key, value in given.items() if not key.startswith(foreign)}
    for spelling in "aws_allow_http", "azure_allow_http":
        if spelling in options:
            options["allow_http"] = options.pop(spelling)
    if any("endpoint" in key and value.startswith("http://") for key, value in options.items()):
        options.setdefault("allow_http", "true")
    return options


@dataclass(frozen=True)
class Folder:
    """A folder to read. It is thread-safe. Every method may block, and raises UnreachableError."""

    store: ObjectStore
    namespace: str
    path: str
    settings: DeltaSettings

    @classmethod
    def at(cls, location: str, settings: DeltaSettings) -> Folder:
        if not location:
            raise UsageError("a table's location is empty")
        namespace, name = locate(location)
        store = _store(namespace, tuple(storage_options(settings, namespace).items()))
        return cls(store, namespace, name.strip("/"), settings)

    def __truediv__(self, name: str) -> Folder:
        return replace(self, path=self._path(name))

    def __str__(self) -> str:
        return f"/{self.path}" if self.is_local else f"{self.namespace}/{self.path}"

    @property
    def is_local(self) -> bool:
        return self.namespace == "file"

    @property
    def dataset(self) -> tuple[str, str]:
        """The namespace and name by which jobs know this folder, after the longest `known_as` prefix is applied."""
        covers = [
            (name.strip("/"), other)
            for place, other in self.settings.known_as.items()
            for namespace, name in [locate(place)]
            if namespace == self.namespace and f"/{self.path}/".startswith(f"/{name.strip('/')}/".replace("//", "/"))
        ]
        if not covers:
            return canonical(self.namespace, f"/{self.path}")
        prefix, other = max(covers, key=lambda cover: len(cover[0]))
        namespace, name = locate(other)
        return canonical(namespace, f"{name.rstrip('/')}/{self.path[len(prefix) :].lstrip('/')}")

    def open(self, name: str) -> tuple[ObjectMeta, Iterator[bytes]] | None:
        """A file's details and its bytes in pieces, or None if there is no such file."""

        def chunks() -> Iterator[bytes]:
            with self._storage_errors():
                yield from map(bytes, [result.bytes()] if meta["size"] <= _CHUNK else result.stream(_CHUNK))

        with self._storage_errors():
            result = self.store.get(self._path(name))
            meta = result.meta
            return meta, chunks()
        return None

    def files(self, after: str, before: str) -> Iterator[tuple[str, ObjectMeta]]:
        """The files directly inside whose names sort between these two, in any order.

        A listing from an offset takes in subfolders too, so it is ended early where the store lists in order.
        """
        is_sorted = not self.is_local and not self.namespace.endswith("--x-s3")  # an S3 Express bucket is not
        with self._storage_errors(absent_is_empty=self.is_local):
            for page in self.store.list(self.path, offset=self._path(after) if after else None, chunk_size=500):
                for meta in page:
                    if (name := meta["path"][len(self.path) + 1 :]) < before and "/" not in name:
                        yield name, meta
                    elif name >= before and is_sorted:
                        return

    def folders(self) -> list[str]:
        with self._storage_errors(absent_is_empty=self.is_local):
            prefixes = self.store.list_with_delimiter(self.path or None)["common_prefixes"]
            return sorted(prefix.rpartition("/")[2] for prefix in prefixes)
        return []

    def _path(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    @contextmanager
    def _storage_errors(self, absent_is_empty: bool = True) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            absent = isinstance(error, FileNotFoundError) or (self.is_local and "Not a directory" in str(error))
            if not (absent and absent_is_empty):
                raise UnreachableError(f"{self} can't be read: {one_line(error)}") from None


def one_line(error: BaseException) -> str:
    """A storage error without its Rust dump, its timings or a URL's query, where a signature may be."""
    text = str(error).partition("\n\nDebug source")[0]
    text = re.sub(r"(https?://[^\s?]*)\?\S*", r"\1", text)
    return " ".join(re.sub(r" in [\d.]+[µmn]?s\b", "", text).split())[:600]


@lru_cache(maxsize=64)
def _store(namespace: str, options: tuple[tuple[str, str], ...]) -> ObjectStore:
    """Open one store for each bucket, so that its tables share connections and credentials. Raises UsageError."""
    if namespace == "file":
        return LocalStore()
    if platform_of(namespace) not in _OPTION_PREFIXES:
        raise UsageError(f"{namespace} can't be read directly: mount it, and give its own location with --as")
    config: Any = dict(options)
    client: Any = dict(_TIMEOUTS)
    # Once obstore is given one option of its HTTP client, it ignores those in the environment.
    prefix = _OPTION_PREFIXES[platform_of(namespace)]
    for key in _CLIENT_OPTIONS:
        given = config.pop(key, None), config.pop(prefix + key, None), os.environ.get((prefix + key).upper())
        if value := next(filter(None, given), None):
            client[key] = value
    retries: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=30)}
    config, provider = aws.complete(namespace, config) if platform_of(namespace) == "s3" else (config, None)
    try:
        return from_url(
            namespace, config=config, client_options=client, retry_config=retries, credential_provider=provider
        )
    except (BaseError, ValueError) as error:
        raise UsageError(f"{namespace} can't be opened with these delta.storage_options: {one_line(error)}") from None
