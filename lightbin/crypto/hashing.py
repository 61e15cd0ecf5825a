"""SHA-256, with a label for each purpose."""

from hashlib import sha256

DIGEST_BYTES = 32


def digest(label: str, *parts: bytes | int) -> bytes:
    """Hash the label and parts, each behind its length, so that no two lists collide."""
    state = sha256()
    for part in (label.encode(), *parts):
        data = part.to_bytes(8) if isinstance(part, int) else part
        state.update(len(data).to_bytes(4))
        state.update(data)
    return state.digest()
