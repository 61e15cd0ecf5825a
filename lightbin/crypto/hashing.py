"""SHA-256, with a label for each purpose."""

from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _hashlib import HASH

DIGEST_BYTES = 32


def digest(label: str, *parts: bytes | int) -> bytes:
    """Hash the label and parts, each behind its length, so that no two lists collide."""
    state = _begun_with(label).copy()
    for part in parts:
        data = part.to_bytes(8) if isinstance(part, int) else part
        state.update(len(data).to_bytes(4) + data)
    return state.digest()


@cache
def _begun_with(label: str) -> HASH:
    return sha256(len(label.encode()).to_bytes(4) + label.encode())
