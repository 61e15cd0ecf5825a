"""TCP connections: making them, and taking them so that strangers cannot keep anybody out."""

import asyncio
import errno
import logging
import resource
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from ipaddress import ip_address, ip_network
from itertools import chain

from aiohappyeyeballs import AddrInfoType, start_connection
lazy import psutil

from lightbin.node.net.transports import Address

log = logging.getLogger("lightbin")

Greet = Callable[[socket.socket], Awaitable[object]]
"""Owns a new connection, and returns once that has proved itself. If cancelled, it hangs up."""

_HEAD_START_S = 0.25
_ACCEPT_RETRY_S = 0.1
_LEAST_STAY_S = 0.5
_LISTENER_IS_GONE = (errno.EBADF, errno.EINVAL, errno.ENOTSOCK)
_IPV6_SITE_BITS = 48
_WILDCARDS = {"0.0.0.0": socket.AF_INET, "::": socket.AF_INET6}

# A look-up cannot be cancelled. On the loop's own threads, slow ones would hold up the store.
_RESOLVERS = ThreadPoolExecutor(8, "lightbin-resolver")


async def resolve(address: Address) -> Sequence[AddrInfoType]:
    look_up = partial(socket.getaddrinfo, *address, type=socket.SOCK_STREAM)
    with suppress(socket.gaierror):
        return look_up(flags=socket.AI_NUMERICHOST)
    return await asyncio.get_running_loop().run_in_executor(_RESOLVERS, look_up)


async def connect(address: Address) -> socket.socket:
    """To whichever of a name's addresses answers first."""
    return await start_connection(await resolve(address), happy_eyeballs_delay=_HEAD_START_S)


async def accept_connections(listener: socket.socket, greet: Greet, most: int) -> None:
    """Greets up to `most` at a time. It ends only if the listener breaks."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files != resource.RLIM_INFINITY:
        most = min(most, files // 4)
    greetings = _Greetings()
    try:
        while True:
            if len(greetings) > most:
                await greetings.make_room()
            connection, host = await _accept(listener)
            greetings.start(greet, connection, host)
            await asyncio.sleep(0)
    finally:
        await greetings.cancel()


async def _accept(listener: socket.socket) -> tuple[socket.socket, str]:
    while True:
        try:
            connection, (host, *_) = await asyncio.get_running_loop().sock_accept(listener)
        except ConnectionError:  # The caller has gone already.
            await asyncio.sleep(0)
        except OSError as error:
            if error.errno in _LISTENER_IS_GONE:
                raise
            await asyncio.sleep(_ACCEPT_RETRY_S)
        else:
            return connection, host


class _Greetings:
    def __init__(self) -> None:
        self._by_origin: dict[str, dict[asyncio.Task[None], float]] = {}
        """When each began, oldest first."""

    def __len__(self) -> int:
        return sum(map(len, self._by_origin.values()))

    def start(self, greet: Greet, connection: socket.socket, host: str) -> None:
        async def run() -> None:
            try:
                await greet(connection)
            except Exception as error:  # Whatever it is, the caller may have caused it.
                log.debug("hung up on %s: %r", host, error)

        origin, task = origin_of(host), asyncio.create_task(run())
        self._by_origin.setdefault(origin, {})[task] = asyncio.get_running_loop().time()
        task.add_done_callback(partial(self._forget, origin))

    async def make_room(self) -> None:
        """The oldest from the busiest origin gives way, so a crowd displaces only its own.

        It first gets a moment to finish, in case it is a member behind the same address.
        """
        task, began_at = next(iter(max(self._by_origin.values(), key=len).items()))
        await asyncio.wait([task], timeout=began_at + _LEAST_STAY_S - task.get_loop().time())
        task.cancel()
        await asyncio.wait([task])

    async def cancel(self) -> None:
        tasks = [task for crowd in self._by_origin.values() for task in crowd]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _forget(self, origin: str, task: asyncio.Task[None]) -> None:
        del self._by_origin[origin][task]
        if not self._by_origin[origin]:
            del self._by_origin[origin]


def widest(addresses: Iterable[Address]) -> Address | None:
    """Of those at which a peer listens, the first that can be reached from farthest away."""
    return max(chain.from_iterable(map(_without_wildcard, addresses)), key=_reach, default=None)


def _without_wildcard(address: Address) -> list[Address]:
    if not (family := _WILDCARDS.get(address.host)):
        return [address]
    interfaces = psutil.net_if_addrs()
    running = (name for name, state in psutil.net_if_stats().items() if "running" in state.flags)
    own = (each for name in running for each in interfaces.get(name, ()) if each.family == family)
    return [Address(each.address, address.port) for each in own]


def _reach(address: Address) -> tuple[bool, bool, bool]:
    try:
        ip = ip_address(address.host)
    except ValueError:  # A name is there because the application announces it.
        return True, True, True
    return ip.is_global, not ip.is_link_local, not ip.is_loopback


def origin_of(host: str) -> str:
    """One party usually has one IPv4 address, but a whole network of IPv6 ones."""
    is_ipv4 = "." in host
    return host if is_ipv4 else str(ip_network((host, _IPV6_SITE_BITS), strict=False))
