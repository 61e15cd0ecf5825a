"""Small private files, and the form that a key takes in one."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lightbin.crypto.keys import Identity
from lightbin.errors import InputError


def home_path(path: str | os.PathLike[str] | None) -> Path:
    default = os.environ.get("LIGHTBIN_HOME") or platformdirs.user_data_dir("lightbin")
    return Path(default if path is None else path)


def read_private(path: Path) -> bytes:
    with explaining():
        if path.stat().st_mode & 0o077:
            raise InputError(f"others can read {path}; run chmod 600 on it")
        return path.read_bytes()


def write_private(path: Path, content: bytes) -> None:
    """Whole or not at all, and for the owner's eyes only."""
    draft = path.with_name(f".{path.name}.draft")
    with explaining():
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            _sync(file.fileno())
        draft.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            _sync(folder)
        finally:
            os.close(folder)


def _sync(descriptor: int) -> None:
    # On macOS, fsync leaves the data in the drive's cache. Some file systems there offer no more.
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def write_key(identity: Identity) -> bytes:
    return Ed25519PrivateKey.from_private_bytes(identity.private_bytes).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def read_key(pem: bytes, origin: Path) -> Identity:
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except ValueError, TypeError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{origin} is not an unencrypted Ed25519 key in PEM form")
    return Identity(key.private_bytes_raw())


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or 'home'}: {error.strerror}") from error
