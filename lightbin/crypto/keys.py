"""Ed25519 signatures.

Every signature on the board is checked here, by libsodium. Libraries disagree about edge cases
such as weak keys, so a second one could make replicas disagree about a post.
"""

import secrets
from typing import Self

from nacl import bindings
from nacl.exceptions import BadSignatureError

KEY_BYTES = 32
SIGNATURE_BYTES = 64


class Identity:
    """A private key."""

    def __init__(self, private_bytes: bytes) -> None:
        self.private_bytes = private_bytes
        self.public_key, self._signing_key = bindings.crypto_sign_seed_keypair(private_bytes)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(KEY_BYTES))

    def sign(self, message: bytes) -> bytes:
        return bindings.crypto_sign(message, self._signing_key)[:SIGNATURE_BYTES]


def is_signed_by(public_key: bytes, message: bytes, signature: bytes) -> bool:
    if len(signature) != SIGNATURE_BYTES or len(public_key) != KEY_BYTES:
        return False
    try:
        bindings.crypto_sign_open(signature + message, public_key)
    except BadSignatureError:
        return False
    return True


def is_strong_key(public_key: bytes) -> bool:
    """Whether the key is a canonical point of the main subgroup."""
    return len(public_key) == KEY_BYTES and bindings.crypto_core_ed25519_is_valid_point(public_key)
