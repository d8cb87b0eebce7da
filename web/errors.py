"""Refusals that only a web node gives."""

from common.errors import ShoalError


class ForbiddenError(ShoalError):
    """The caller is known, and may not do this."""

    status = 403


class TooOftenError(ShoalError):
    """The caller must wait before it asks again."""

    status = 429

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(f"{message} Try again in {seconds} s.")
        self.seconds = seconds


def headers_for(error: ShoalError) -> list[tuple[str, str]]:
    if isinstance(error, TooOftenError):
        return [("Retry-After", str(error.seconds))]
    return [("WWW-Authenticate", "Bearer")] if error.status == 401 else []
