"""Settings of the Superset reader."""

from wakeline.producers.catalog.address import parse_address
from wakeline.producers.delta.settings import Interval
from wakeline.producers.superset.address import parse_superset_url
from wakeline.schemas.config import Secret, Section


class SupersetSettings(Section, frozen=True):
    url: Secret = ""
    password: Secret = ""
    databases: dict[str, Secret] = {}  # a URL for each name that Superset has for a database
    poll_seconds: Interval = 300

    def __post_init__(self) -> None:
        if self.url:
            parse_superset_url(self.url)
        for url in self.databases.values():
            parse_address(url)
