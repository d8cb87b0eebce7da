"""Errors that are meant for people, and that keep their kind across the wire."""


class ShoalError(Exception):
    """A failure whose message names the cause and the cure, in one line."""

    status = 500


class InvalidError(ShoalError):
    """The request can never succeed as it stands."""

    status = 400


class DeniedError(ShoalError):
    """The caller has not proved who it is."""

    status = 401


class NotFoundError(ShoalError):
    """The page, source or shard does not exist."""

    status = 404


class ConflictError(ShoalError):
    """The cluster's present state rules the request out."""

    status = 409


class UnavailableError(ShoalError):
    """A node or a server is out of reach or busy. The same request may work later."""

    status = 503


def error_for(status: int, message: str) -> ShoalError:
    """Rebuild an error from the status and message that it travelled as."""
    kinds = (InvalidError, DeniedError, NotFoundError, ConflictError, UnavailableError)
    return next((kind for kind in kinds if kind.status == status), ShoalError)(message)
