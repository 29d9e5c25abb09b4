"""Settings of the local servers."""

from wakeline.common.config import Section


class LocalSettings(Section, frozen=True):
    pass
