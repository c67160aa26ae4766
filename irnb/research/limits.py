"""The check of a `timeout` option."""

from __future__ import annotations

from irnb.support.diagnostics import Error

_MAX_SECONDS = 1e6  # timers overflow on much more


def checked_timeout(seconds: object) -> float:
    if not isinstance(seconds, int | float) or not seconds > 0:
        raise Error(f"timeout must be a number of seconds above zero, not {seconds!r}")
    return min(seconds, _MAX_SECONDS)
