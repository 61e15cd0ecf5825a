"""The files in a home by which a client finds the API and is let in."""

import hmac
import secrets
from pathlib import Path

from lightbin.errors import InputError
from lightbin.node.home.files import read_private, write_private

URL_FILE = "api-url"
TOKEN_FILE = "api-token"
PID_FILE = "api-pid"

_TOKEN_BYTES = 32
_SHORTEST_TOKEN_CHARS = 16


def token_of(home: Path) -> str:
    """Made on first use, and kept across restarts for the sake of scrapers and scripts."""
    file = home / TOKEN_FILE
    if not file.exists():
        write_private(file, f"{secrets.token_hex(_TOKEN_BYTES)}\n".encode())
    token = read_private(file).strip()
    if len(token) < _SHORTEST_TOKEN_CHARS or not token.isalnum():
        raise InputError(f"{file} holds no sound token: delete it, and restart the node")
    return token.decode()


def proof_of(token: str, nonce: str, port: int) -> str:
    """A server shows that it has the token before a command sends it.

    It covers the port, so a stranger who took over an old one cannot relay the real proof.
    """
    challenge = f"{port} {nonce}".encode(errors="replace")
    return hmac.new(token.encode(), challenge, "sha256").hexdigest()
