"""Settings of the Delta log reader."""

from wakeline.common.config import Section


class DeltaSettings(Section, frozen=True):
    watch: tuple[str, ...] = ()
