"""Encrypted byte streams between peers, with each end bound to its key.

A transport knows nothing of members, frames or gossip. Every failure of a stream is an `OSError`,
and whatever the far end does costs it no more than its own connection.
"""

import asyncio
import re
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, Self

from lightbin.crypto.keys import Identity
from lightbin.errors import InputError, LightbinError

if TYPE_CHECKING:
    from multiaddr import Multiaddr

TransportName = Literal["libp2p", "tls"]

HANDSHAKE_TIMEOUT_S = 30
READ_BYTES = 256 * 1024

_MULTIADDR = re.compile(r"/(?:ip[46]|dns[46]?)/([^/]+)/tcp/([^/]+)(?:/p2p/\w+)?")

type AddressLike = str | Multiaddr
"""`host:port`, or a multiaddr for TCP. Its peer id is not used: a member is known by its key."""


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: AddressLike) -> Self:
        if not (address := cls.read(text)):
            raise InputError(
                f"the address {str(text)!r} is not of the form host:port or /ip4/host/tcp/port"
            )
        return address

    @classmethod
    def read(cls, given: AddressLike) -> Self | None:
        if match := _MULTIADDR.fullmatch(text := str(given).strip()):
            host, port = match.groups()
        else:
            host, _, port = text.rpartition(":")
        host = host.strip("[]")
        is_host = host and host.isprintable() and not host.startswith("/")
        is_port = port.isdecimal() and len(port) <= 5 and int(port) < 2**16
        return cls(host, int(port)) if is_port and is_host else None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class ByteStream(Protocol):
    peer: bytes
    """The public key of the far end."""

    async def read(self) -> bytes:
        """Some bytes, or none at the end of the stream."""

    async def write(self, data: bytes) -> None: ...

    async def close(self) -> None: ...


class Transport(Protocol):
    address: Address | None

    async def dial(self, peer: bytes, address: Address) -> ByteStream:
        """To whoever answers. That need not be `peer`, who may have changed its key."""

    async def failure(self) -> BaseException:
        """The cause, once the transport has died. It never returns otherwise, even on closing.

        Leaving a dead transport raises nothing, and its owner may then listen anew.
        """


Accept = Callable[[ByteStream], None]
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
        raise InputError("py-libp2p is not installed: run scripts/install-libp2p.sh, or use tls")


def load_transport(name: TransportName) -> Listen:
    """It imports nothing yet. Listening does, on a thread, since py-libp2p takes a second."""
    check_installed(name)

    @asynccontextmanager
    async def listen(
        group_id: bytes, identity: Identity, address: Address | None, accept: Accept
    ) -> AsyncIterator[Transport]:
        module = await asyncio.to_thread(import_module, f"{__name__}.{name}")
        async with module.listen(group_id, identity, address, accept) as transport:
            yield transport

    return listen


def bind(address: Address, *, listening: bool = False) -> socket.socket:
    """A socket that has the address to itself."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    # asyncio turns Nagle's delay off only on sockets that name their protocol.
    bound = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
        if listening:
            bound.listen(socket.SOMAXCONN)
            bound.setblocking(False)
    except (OSError, TypeError) as error:
        bound.close()
        why = getattr(error, "strerror", error)
        raise LightbinError(f"cannot listen on {address}: {why}") from error
    return bound
