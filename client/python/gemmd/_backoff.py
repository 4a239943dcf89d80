"""Which failures are worth another attempt, and when.

gRPC's own retry policy stops at five attempts, gives up on a call once it has sent 256 KiB or had a response,
and cannot see the failure of one request on a stream.
"""

import random

from grpc import StatusCode

from gemmd._error import Error

_IMMEDIATE_RETRIES = 2  # The next replica is probably well.
_FIRST_PAUSE_SECONDS = 0.004
_MOST_DOUBLINGS = 6
_RANDOM = random.SystemRandom()  # The program may have seeded the module's own.


def was_dropped(code: StatusCode, message: str) -> bool:
    """Whether a server or a proxy dropped a call that its caller did not cancel."""
    if code in (StatusCode.INTERNAL, StatusCode.UNKNOWN):
        return "RST_STREAM" in message or "Stream removed" in message
    return code in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)


class Backoff:
    """The pauses between one call's attempts."""

    _failures = 0
    _waited = 0.0

    def next(self, error: Error, patience: float) -> float | None:
        """None unless `error` is UNAVAILABLE or has a hint, and the pauses add up to less than `patience`."""
        if error.retry_after is None and error.code != StatusCode.UNAVAILABLE:
            return None
        pause = error.retry_after or 0
        if (doublings := self._failures - _IMMEDIATE_RETRIES) >= 0:
            # At random, so that callers who failed together do not return together.
            pause += _FIRST_PAUSE_SECONDS * (1 << min(doublings, _MOST_DOUBLINGS)) * _RANDOM.uniform(0.5, 1)
        self._failures += 1
        self._waited += pause
        return pause if self._waited < patience else None
