"""Encrypted byte streams between members, with each end bound to its member key.

A transport knows nothing of frames or gossip. Every failure of a stream is an `OSError`.
"""

import socket
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib import import_module
from importlib.util import find_spec
from typing import Literal, NamedTuple, Protocol, Self

from lightbin.crypto.keys import Identity
from lightbin.errors import InputError, LightbinError
from lightbin.protocol.group import Group

TransportName = Literal["libp2p", "tls"]

HANDSHAKE_TIMEOUT_S = 30
READ_BYTES = 256 * 1024


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        host, _, port = text.strip().rpartition(":")
        if not (host and port.isdecimal() and int(port) < 2**16):
            raise InputError(f"the address {text!r} is not of the form host:port")
        return cls(host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Stream(Protocol):
    peer: int

    async def read(self) -> bytes:
        """Some bytes, or none at the end of the stream."""

    async def write(self, data: bytes) -> None: ...

    async def close(self) -> None: ...


class Transport(Protocol):
    address: Address

    async def dial(self, peer: int, address: Address) -> Stream: ...


Accept = Callable[[Stream], None]
Listen = Callable[[Group, Identity, Address, Accept], AbstractAsyncContextManager[Transport]]


def default_transport() -> TransportName:
    return "libp2p" if find_spec("libp2p") else "tls"


def check_installed(name: TransportName) -> None:
    if name == "libp2p" and not find_spec("libp2p"):
        raise InputError("py-libp2p is not installed: add lightbin's libp2p extra, or use tls")


def load_transport(name: TransportName) -> Listen:
    check_installed(name)
    listen: Listen = import_module(f"{__name__}.{name}").listen
    return listen


def bind(address: Address) -> socket.socket:
    """A socket that has the address to itself."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    bound = socket.socket(family)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except OSError as error:
        bound.close()
        raise LightbinError(f"cannot listen on {address}: {error.strerror}") from error
    return bound
