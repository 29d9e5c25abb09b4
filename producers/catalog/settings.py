"""Settings of the catalogue watcher."""

from wakeline.producers.catalog.address import parse_address
from wakeline.producers.delta.settings import Interval
from wakeline.schemas.config import Secret, Section, seconds_of


class CatalogSettings(Section, frozen=True):
    urls: tuple[Secret, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    poll_seconds: Interval = 1
    query_log: bool = True
    query_log_seconds: Interval = 30
    warehouse_seconds: Interval = 60
    query_history: bool = False  # a warehouse's, which can cost money
    query_history_seconds: Interval = 3600
    quiet_after: float | str = "35d"

    def __post_init__(self) -> None:
        seconds_of(self.quiet_after)
        for url in self.urls:
            parse_address(url)
