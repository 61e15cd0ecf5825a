"""Encrypted byte streams between peers, with each end bound to its key.

A transport knows nothing of members, frames or gossip. Every failure of a stream is an `OSError`.
"""

import socket
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib import import_module
from importlib.util import find_spec
from typing import Literal, NamedTuple, Protocol, Self

from lightbin.crypto.keys import Identity
from lightbin.errors import InputError, LightbinError

TransportName = Literal["libp2p", "tls"]

HANDSHAKE_TIMEOUT_S = 30
READ_BYTES = 256 * 1024


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (address := cls.read(text)):
            raise InputError(f"the address {text!r} is not of the form host:port")
        return address

    @classmethod
    def read(cls, text: str) -> Self | None:
        host, _, port = text.strip().rpartition(":")
        host = host.strip("[]")
        is_port = port.isdecimal() and len(port) <= 5 and int(port) < 2**16
        return cls(host, int(port)) if is_port and host and host.isprintable() else None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Stream(Protocol):
    peer: bytes
    """The public key of the far end."""

    async def read(self) -> bytes:
        """Some bytes, or none at the end of the stream."""

    async def write(self, data: bytes) -> None: ...

    async def close(self) -> None: ...


class Transport(Protocol):
    address: Address | None

    async def dial(self, peer: bytes, address: Address) -> Stream:
        """To whoever answers. That need not be `peer`, who may have changed its key."""


Accept = Callable[[Stream], None]
Listen = Callable[[bytes, Identity, Address | None, Accept], AbstractAsyncContextManager[Transport]]
"""Takes the group id. With no address, the transport only dials out."""


class Host(Protocol):
    """Something other than the home's own transport, on which a node is to link."""

    has_key: bool
    """Whether it has a key of its own, which must then be the peer's."""

    def listen(
        self, group_id: bytes, identity: Identity, address: Address | None, accept: Accept
    ) -> AbstractAsyncContextManager[Transport]: ...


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
    except (OSError, TypeError) as error:
        bound.close()
        why = getattr(error, "strerror", error)
        raise LightbinError(f"cannot listen on {address}: {why}") from error
    return bound
