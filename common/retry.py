"""Tries something again until it works, the time is up, or the process is told to stop."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Callable
from typing import TypeVar

import tenacity

from wakeline.schemas.errors import UnreachableError

log = logging.getLogger(__name__)

T = TypeVar("T")


class Stopped(Exception):
    """The process is stopping, so the work in hand is left uncommitted."""


class RetryLaterError(UnreachableError):
    """A destination has failed, and wants at least `seconds` before the next attempt."""

    def __init__(self, problem: str, seconds: float = 0) -> None:
        super().__init__(problem)
        self.seconds = seconds


def pause(stop: threading.Event, seconds: float) -> None:
    """Sleep. Raises Stopped as soon as `stop` is set."""
    if stop.wait(seconds):
        raise Stopped


def retry(
    attempt: Callable[[], T],
    *,
    what: str = "",
    stop: threading.Event | None = None,
    longest_pause: float = 60,
    timeout: float = math.inf,
) -> T:
    """Call `attempt` until it no longer raises UnreachableError, with ever longer pauses. Blocks meanwhile.

    Each failure is logged if `what` is given. Raises Stopped, or the last error after `timeout` seconds.
    """
    back_off = tenacity.wait_exponential(multiplier=0.5, max=longest_pause)

    def wait(state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        seconds = max(back_off(state), error.seconds if isinstance(error, RetryLaterError) else 0)
        if what:
            log.warning("%s: %s; trying again in %.1f s", what, error, seconds)
        return seconds

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(UnreachableError),
        wait=wait,
        stop=tenacity.stop_after_delay(timeout),
        sleep=lambda seconds: pause(stop or threading.Event(), seconds),
        reraise=True,
    )(attempt)
