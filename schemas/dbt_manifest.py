"""The parts of dbt's manifest.json that wakeline reads, in dbt's own shape. Encoding one leaves the rest out."""

from __future__ import annotations

import re
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from wakeline.schemas.errors import UsageError

T = TypeVar("T")


class _ManifestPart(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class DbtOwner(_ManifestPart, frozen=True):
    name: str | None = None
    email: str | tuple[str, ...] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        given = self.name or self.email or ()
        return (given,) if isinstance(given, str) else given


class DbtMeta(_ManifestPart, frozen=True):
    owner: Any = None


class DbtSwitch(_ManifestPart, frozen=True):
    """A model's `contract`, or its `latest_version_pointer`."""

    enforced: bool = False
    enabled: bool | None = None
    alias: str | None = None


class DbtConfig(_ManifestPart, frozen=True):
    materialized: str | None = None
    database: str | None = None
    schema: str | None = None
    meta: DbtMeta | None = None
    tags: str | tuple[str, ...] | None = None
    contract: DbtSwitch | None = None
    latest_version_pointer: DbtSwitch | None = None
    full_refresh: bool | None = None
    on_schema_change: str | None = None
    incremental_strategy: str | None = None
    unique_key: Any = None
    event_time: Any = None
    delimiter: str | None = None  # of a seed
    # The rest is a snapshot's.
    strategy: str | None = None
    updated_at: str | None = None
    check_cols: Any = None
    hard_deletes: str | None = None
    snapshot_meta_column_names: dict[str, str | None] | None = None


class DbtDependencies(_ManifestPart, frozen=True):
    nodes: tuple[str, ...] = ()


class DbtChecksum(_ManifestPart, frozen=True):
    checksum: str = ""


class DbtColumn(_ManifestPart, frozen=True):
    description: str | None = None
    data_type: str | None = None
    tags: tuple[str, ...] = ()
    config: DbtConfig | None = None


class DbtNode(_ManifestPart, frozen=True):
    """A model, seed, snapshot, source, test, exposure or group."""

    name: str
    resource_type: str = ""
    package_name: str = ""
    original_file_path: str = ""
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    checksum: DbtChecksum = DbtChecksum()
    config: DbtConfig = DbtConfig()
    language: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None  # before dbt 1.3
    depends_on: DbtDependencies = DbtDependencies()
    columns: dict[str, DbtColumn] = {}
    description: str | None = None
    tags: tuple[str, ...] = ()
    meta: DbtMeta | None = None
    source_meta: DbtMeta | None = None
    group: str | None = None
    column_name: str | None = None  # of a test
    version: str | float | None = None
    latest_version: str | float | None = None
    seed_columns: tuple[str, ...] | None = None  # not dbt's: the header of a seed's file
    owner: DbtOwner | None = None
    type: str | None = None
    url: str | None = None

    @property
    def is_table(self) -> bool:
        kept = self.resource_type in ("model", "seed", "snapshot", "source")
        return kept and self.config.materialized != "ephemeral"

    @property
    def table(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.database, self.schema, self.identifier or self.alias or self.name)))

    @property
    def sql(self) -> str:
        return "" if self.language == "python" else self.compiled_code or self.compiled_sql or ""


class DbtMetadata(_ManifestPart, frozen=True):
    dbt_schema_version: str = ""
    project_name: str | None = None
    project_id: str | None = None
    adapter_type: str | None = None
    dbt_version: str = ""


class _Artifact(_ManifestPart, frozen=True):
    metadata: DbtMetadata


class DbtManifest(_Artifact, frozen=True):
    nodes: dict[str, DbtNode]
    sources: dict[str, DbtNode] = {}
    exposures: dict[str, DbtNode] = {}
    groups: dict[str, DbtNode] = {}

    @property
    def project(self) -> str:
        return self.metadata.project_name or self.metadata.project_id or "dbt"

    @property
    def tables(self) -> dict[str, DbtNode]:
        return {key: node for key, node in (self.sources | self.nodes).items() if node.is_table}

    def tables_under(self, node: DbtNode) -> set[str]:
        """The tables that a node depends on, past any ephemeral models."""
        seen, waiting, found = set(), list(node.depends_on.nodes), set()
        for key in waiting:  # the list grows as it is read
            if key not in seen and (parent := self.nodes.get(key) or self.sources.get(key)):
                seen.add(key)
                if parent.is_table:
                    found.add(key)
                else:
                    waiting += parent.depends_on.nodes
        return found


def parse_manifest(document: object, what: str = "the manifest") -> DbtManifest:
    """Take a manifest as parsed JSON, or as its text. Raises UsageError."""
    if isinstance(document, DbtManifest):
        _require_manifest(document.metadata, what)
        return document
    try:
        _require_manifest(_read(document, _Artifact).metadata, what)
        manifest = _read(document, DbtManifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{what} is not dbt's manifest.json: {error}") from None
    tests = {key: node for key, node in manifest.nodes.items() if node.resource_type == "test"}
    without_sql = {key: replace(test, compiled_code=None, compiled_sql=None) for key, test in tests.items()}
    return replace(manifest, nodes=manifest.nodes | without_sql)


def _read(document: object, kind: type[T]) -> T:
    return msgspec.json.decode(document, type=kind) if isinstance(document, str) else msgspec.convert(document, kind)


def _require_manifest(metadata: DbtMetadata, what: str) -> None:
    """dbt's other files have metadata too, and its catalog.json has nodes."""
    if (kind := re.search(r"/dbt/([\w-]+)/v\d", metadata.dbt_schema_version)) and kind[1] != "manifest":
        raise UsageError(f"{what} is dbt's {kind[1].replace('-', '_')}.json: give the manifest.json beside it")
