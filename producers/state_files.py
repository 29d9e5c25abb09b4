"""Stores what a watcher last read, so that a change made while it was stopped is found afterwards."""

from __future__ import annotations

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from wakeline.schemas.errors import UsageError

log = logging.getLogger(__name__)
T = TypeVar("T", bound=msgspec.Struct)


@dataclass(frozen=True)
class StateFile(Generic[T]):
    """A version byte, and then MessagePack. Its methods raise UsageError."""

    path: Path
    kind: type[T]
    format: int
    loss: str  # what follows if the file is damaged

    def load(self) -> T:
        """An empty state if the file is missing or damaged."""
        try:
            stored = self.path.read_bytes()
            if stored and stored[0] > self.format:
                raise UsageError(
                    f"{self.path} has format {stored[0]}, and this wakeline reads {self.format}: upgrade it"
                )
            return msgspec.msgpack.decode(stored[1:], type=self.kind)
        except FileNotFoundError:
            return self.kind()
        except OSError as error:
            raise UsageError(f"{self.path} can't be read: {error.strerror}") from None
        except (msgspec.DecodeError, ValueError) as error:
            log.warning("%s is damaged, so %s: %s", self.path, self.loss, error)
            return self.kind()

    def save(self, state: T) -> None:
        partial = self.path.with_name(f"{self.path.name}.{os.getpid()}")  # a scan may run beside the watcher
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial.write_bytes(bytes([self.format]) + msgspec.msgpack.encode(state))
            partial.replace(self.path)
        except OSError as error:
            raise UsageError(f"{self.path} can't be written: {error.strerror}") from None


def file_name(*identity: object) -> str:
    return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:32]
