"""Settings of the stream app. Patterns are shell-style, and fit a name or `namespace/name`."""

from __future__ import annotations

from typing import NamedTuple

from wakeline.domain.privacy import PrivacySettings
from wakeline.domain.producer_profiles import Trust
from wakeline.schemas.config import Positive, Seconds, Section


class NamingSettings(Section, frozen=True):
    cut_dates: bool = True
    cut_keys: tuple[str, ...] = ()
    fold_case: tuple[str, ...] = ()
    schemes: dict[str, str] = {}
    default_ports: dict[str, int] = {}
    namespaces: dict[str, str] = {}
    default_databases: dict[str, str] = {}


class ExcludeSettings(Section, frozen=True):
    namespaces: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()


class OwnerSettings(Section, frozen=True):
    jobs: dict[str, str | tuple[str, ...]] = {}
    datasets: dict[str, str | tuple[str, ...]] = {}


class StreamSettings(Section, frozen=True):
    remembered_events: Positive = 50_000
    max_future_seconds: Seconds = 86_400
    trust: dict[str, Trust] = {}


class Rules(NamedTuple):
    """Everything that decides what facts an event gives."""

    stream: StreamSettings = StreamSettings()
    naming: NamingSettings = NamingSettings()
    exclude: ExcludeSettings = ExcludeSettings()
    owners: OwnerSettings = OwnerSettings()
    privacy: PrivacySettings = PrivacySettings()
