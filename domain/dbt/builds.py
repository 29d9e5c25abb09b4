"""What dbt does with the columns that a node selects: those its table ends up with, or why the build fails."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from wakeline.schemas.dbt_manifest import DbtChecksum, DbtConfig, DbtDependencies, DbtManifest, DbtNode

_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


class Build(NamedTuple):
    columns: Sequence[str] | None  # None if they are not known; if the build fails, those that it was to give
    failure: str = ""
    warning: str = ""


def build(node: DbtNode, selected: Sequence[str], existing: Sequence[str] | None, dialect: str) -> Build:
    """`existing` has the columns of the table that the build finds, if it finds one whose columns are known."""
    config = node.config
    if config.contract and config.contract.enforced:
        if missing := without(node.columns, selected):
            return Build(selected, f"its contract has {missing[0]}, which its SQL doesn't give")
        if extra := without(selected, node.columns):
            return Build(selected, f"its SQL gives {extra[0]}, which its contract doesn't have")
    is_snapshot = node.resource_type == "snapshot"
    if not is_snapshot and (config.materialized != "incremental" or config.full_refresh):
        return Build(selected)
    warning = ""
    if missing := without(_named_in_settings(config, existing or ()), selected):
        reason = f"its settings name {missing[0]}, which its SQL doesn't give"
        strategy = config.incremental_strategy or ("delete+insert" if dialect in ("postgres", "redshift") else "merge")
        if is_snapshot or strategy != "delete+insert" or config.on_schema_change != "append_new_columns":
            return Build(selected, reason)
        warning = f"{reason}, so dbt's DELETE takes it for the old table's column, and matches every row"
    if is_snapshot:
        selected = [*selected, *_added_by_snapshot(config)]
    if existing is None:
        return Build(selected)
    lost, gained = without(existing, selected), without(selected, existing)
    how = "append_new_columns" if is_snapshot else config.on_schema_change or "ignore"
    if (lost and how in ("ignore", "fail")) or (gained and how == "fail"):
        what = f"loses {lost[0]}" if lost else f"gains {gained[0]}"
        return Build(selected, f"it is incremental with on_schema_change set to {how}, and {what}")
    return Build({"ignore": existing, "append_new_columns": [*existing, *gained]}.get(how, selected), warning=warning)


def with_version_pointers(manifest: DbtManifest) -> DbtManifest:
    """Add the view that dbt keeps of a model's latest version, as a model. dbt 2 does so unless told not to."""
    by_default, pointers = not manifest.metadata.dbt_version.startswith(("0.", "1.")), {}
    for key, node in manifest.nodes.items():
        setting = node.config.latest_version_pointer
        enabled = by_default if setting is None or setting.enabled is None else setting.enabled
        if enabled and node.version is not None and node.version == node.latest_version and node.is_table:
            pointers[f"model.{node.package_name}.{node.name}"] = replace(
                node,
                alias=(setting and setting.alias) or node.name,
                config=DbtConfig("view", node.config.database, node.config.schema),
                language="sql",
                compiled_code=f"select * from {'.'.join(node.table[-2:])}",
                checksum=DbtChecksum(key),
                depends_on=DbtDependencies((key,)),
            )
    return replace(manifest, nodes=pointers | manifest.nodes)


def _named_in_settings(config: DbtConfig, existing: Sequence[str]) -> list[str]:
    """The columns that dbt's own SQL names. Of an expression's words, those count that the table has."""
    settings = [config.unique_key] if config.incremental_strategy not in ("append", "insert_overwrite") else []
    settings += [config.event_time] if config.incremental_strategy == "microbatch" else []
    settings += [config.updated_at, config.check_cols if config.strategy == "check" else None]
    named: list[str] = []
    for text in (
        str(each) for setting in settings for each in (setting if isinstance(setting, list) else [setting]) if each
    ):
        words = re.findall(r"\w+", text)
        is_column = len(words) == 1 and text != "all"
        named += words if is_column else [name for name in existing if name.lower() in map(str.lower, words)]
    return named


def _added_by_snapshot(config: DbtConfig) -> list[str]:
    names = (*_SNAPSHOT_COLUMNS, *["dbt_is_deleted"] * (config.hard_deletes == "new_record"))
    return [(config.snapshot_meta_column_names or {}).get(name) or name for name in names]


def without(names: Iterable[str], others: Iterable[str]) -> list[str]:
    folded = {name.lower() for name in others}
    return [name for name in names if name.lower() not in folded]
