"""Reads wakeline.toml and the WAKELINE_<SECTION>__<KEY> variables into typed settings."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from wakeline.common.airflow_api import AirflowSettings
from wakeline.common.kafka import KafkaSettings
from wakeline.common.logs import LogSettings, keep_secret
from wakeline.common.monitoring import MetricsSettings
from wakeline.common.text import decode_text
from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.domain.privacy import PrivacySettings
from wakeline.producers.catalog.settings import CatalogSettings
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.superset.settings import SupersetSettings
from wakeline.queries.store.settings import Neo4jSettings
from wakeline.schemas.config import Section
from wakeline.schemas.errors import UsageError
from wakeline.settings.http import HttpSettings
from wakeline.settings.integrity import IntegritySettings
from wakeline.settings.local import LocalSettings
from wakeline.sinks.alerts.settings import AlertSettings
from wakeline.sinks.forward.settings import ForwardSettings
from wakeline.sinks.graph.settings import GraphSettings
from wakeline.stream_app.settings import ExcludeSettings, NamingSettings, OwnerSettings, Rules, StreamSettings

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1


class Settings(Section, frozen=True):
    version: int = FORMAT
    kafka: KafkaSettings = KafkaSettings()
    neo4j: Neo4jSettings = Neo4jSettings()
    local: LocalSettings = LocalSettings()
    log: LogSettings = LogSettings()
    delta: DeltaSettings = DeltaSettings()
    stream: StreamSettings = StreamSettings()
    naming: NamingSettings = NamingSettings()
    exclude: ExcludeSettings = ExcludeSettings()
    owners: OwnerSettings = OwnerSettings()
    graph: GraphSettings = GraphSettings()
    alerts: AlertSettings = AlertSettings()
    monitors: MonitorSettings = MonitorSettings()
    integrity: IntegritySettings = IntegritySettings()
    metrics: MetricsSettings = MetricsSettings()
    forward: ForwardSettings = ForwardSettings()
    http: HttpSettings = HttpSettings()
    catalog: CatalogSettings = CatalogSettings()
    airflow: AirflowSettings = AirflowSettings()
    superset: SupersetSettings = SupersetSettings()
    privacy: PrivacySettings = PrivacySettings()

    @property
    def rules(self) -> Rules:
        return Rules(self.stream, self.naming, self.exclude, self.owners, self.privacy)


def load_settings(file: Path, environ: Mapping[str, str]) -> Settings:
    """Variables outrank the file. Raises UsageError, naming the setting that is wrong."""
    values = _read(file)
    for variable, text in sorted(environ.items()):
        if variable.startswith("WAKELINE_") and "__" in variable:
            section, _, key = variable.removeprefix("WAKELINE_").lower().partition("__")
            if isinstance(table := values.setdefault(section, {}), dict):
                table[key] = _from_variable(variable, _type_of(variable, section, key), text)
    if isinstance(version := values.get("version"), int) and version > FORMAT:
        raise UsageError(f"{file} has format {version}, and this wakeline reads {FORMAT}: upgrade wakeline")
    try:
        settings = msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"wrong setting, in {file} or a variable: {str(error).replace('`$.', '`')}") from None
    keep_secret(_secrets(settings, inspect.type_info(Settings)))
    return settings


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(file.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UsageError(f"{file} can't be read: {error}") from None


def _type_of(variable: str, *path: str) -> inspect.Type:
    kind = inspect.type_info(Settings)
    for name in path:
        fields = {field.encode_name: field.type for field in getattr(kind, "fields", ())}
        if name not in fields:
            raise UsageError(f"{variable} is not a setting: {name!r} is not one of {', '.join(fields)}")
        kind = fields[name]
    return kind


def _from_variable(variable: str, kind: inspect.Type, text: str) -> object:
    """Lists and tables are JSON; a list of words may also be separated by commas."""
    if isinstance(kind, inspect.CollectionType) and not text.lstrip().startswith("["):
        return [word.strip() for word in text.split(",") if word.strip()]
    if isinstance(kind, inspect.CollectionType | inspect.DictType):
        try:
            return json.loads(text)
        except ValueError as error:
            raise UsageError(f"{variable} must be JSON: {error}") from None
    return text


def _secrets(value: Any, kind: inspect.Type) -> Iterator[str]:
    if isinstance(kind, inspect.Metadata) and (kind.extra or {}).get("secret"):
        yield value
    elif isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield from _secrets(getattr(value, field.name), field.type)
    elif isinstance(kind, inspect.CollectionType):
        for item in value:
            yield from _secrets(item, kind.item_type)
    elif isinstance(kind, inspect.DictType):
        for item in value.values():
            yield from _secrets(item, kind.value_type)
