"""The one exception that the client raises."""

from grpc import StatusCode


class Error(Exception):
    """A failure, whether the server or the client found it.

    If `retry_after` is set, the server was too busy, and the same call may succeed after that many seconds.
    """

    def __init__(self, code: StatusCode, message: str, retry_after: float | None = None) -> None:
        super().__init__(code, message, retry_after)
        self.code = code
        self.message = message
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def invalid(message: str) -> Error:
    return Error(StatusCode.INVALID_ARGUMENT, message)
