"""Everything that writes events and commits to Kafka.

The public names load on first use, because Airflow imports this package in a new fork for every event.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wakeline.producers.transport import KafkaTransport

__all__ = ["KafkaTransport"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.transport"), name)
