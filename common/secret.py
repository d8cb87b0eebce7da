"""Uses of the cluster secret. Each has a key of its own, and none reveals the secret."""

import base64
import hmac
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from common.codec import pack, unpack
from common.errors import InvalidError
from common.source import Secrets

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def derive(secret: str, purpose: str, *parts: bytes) -> bytes:
    return hmac.digest(secret.encode(), b"\0".join([purpose.encode(), *parts]), "sha256")


def seal(secret: str, secrets: Secrets) -> bytes:
    return b"" if secrets == Secrets() else _cipher(secret).encrypt(pack(secrets))


def unseal(secret: str, sealed: bytes) -> Secrets:
    if not sealed:
        return Secrets()
    from cryptography.fernet import InvalidToken

    try:
        return unpack(_cipher(secret).decrypt(sealed), Secrets)
    except InvalidToken as error:
        raise InvalidError(
            "The source's credentials were stored under another cluster secret. "
            "Seed it again with its credentials."
        ) from error


def renewed(secret: str, old: bytes, new: bytes) -> bytes:
    """Take the new secrets, and keep each old one that they leave out."""
    if not old or not new:
        return new or old
    try:
        kept = unseal(secret, old)
    except InvalidError:
        return new  # The old ones came with a backup of another cluster.
    given = {name: value for name, value in asdict(unseal(secret, new)).items() if value}
    return seal(secret, replace(kept, **given))


def _cipher(secret: str) -> "Fernet":
    # Most clusters hold no credentials, and need not pay for loading OpenSSL's bindings.
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(derive(secret, "credentials")))
