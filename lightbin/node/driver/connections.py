"""A peer's transport and links, and what has passed over them."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, suppress

from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.clock import PacedClock
from lightbin.node.home.config import LOOPBACK, HomeConfig, address_book, names_of_nobody
from lightbin.node.net.contacts import Contacts
from lightbin.node.net.links import Links
from lightbin.node.net.transports import Address, AddressLike, Listen, Transport
from lightbin.protocol.effects import Effects
from lightbin.protocol.peer import Peer
from lightbin.protocol.wire import Violation

log = logging.getLogger("lightbin")

_MOST_KINDS_OF_VIOLATION = 1024


class Connections:
    def __init__(
        self, listen: Listen, clock: PacedClock, delay_s: float, wake: Callable[[], None]
    ) -> None:
        self.address: Address | None = None
        """Where others can reach this node."""
        self.bytes_sent = self.bytes_received = 0
        self.violations: Counter[tuple[bytes, str]] = Counter()
        """What ended a link, by the key at its far end."""
        self._listen = listen
        self._clock = clock
        self._delay_s = delay_s
        self._wake = wake
        self._given: dict[bytes, Address] = {}
        self._relinked: set[bytes] = set()
        """Since the turn began. Its effects were meant for their earlier links."""

    @property
    def wake_at(self) -> float:
        return self._contacts.wake_at

    def serve(self, peer: Peer, config: HomeConfig) -> None:
        """In place of any peer before it."""
        self._peer, self._config = peer, config
        self._given |= config.book(peer.group.members)
        self._contacts = Contacts(peer, self._given, self._delay_s)
        self._given = self._contacts.given

    async def open(self, stack: AsyncExitStack, tasks: asyncio.TaskGroup) -> Transport:
        peer, identity = self._peer, self._peer.link_identity
        self._links = Links(
            identity.public_key, self._delay_s, self, self._contacts, tasks, self._is_member
        )
        self._links.transport = transport = await self._start_listening(stack)
        stack.push_async_callback(self._links.close)
        self.address = transport.address
        if self._config.address and transport.address:
            # With the default settings, the transport knows best: it may be a lent host.
            if self._config.address != LOOPBACK or self._config.listen:
                host, port = Address.parse(self._config.address)
                self.address = Address(host, port or transport.address.port)
            # The wall clock only orders this peer's own announcements, even across a lost store.
            peer.directory.announce(identity, str(self.address), int(time.time()))
        return transport

    def add_addresses(self, addresses: Mapping[str, AddressLike]) -> None:
        members = (*self._peer.group.members, *self._peer.charter.roster.members.values())
        if strangers := names_of_nobody(addresses, members):
            raise InputError(f"there is an address for {min(strangers)!r}, who is not a member")
        for key, address in address_book(members, addresses).items():
            if self._given.get(key) != address:
                self._given[key] = address
                self._links.redial(key)
        self._wake()

    def begin_turn(self) -> None:
        self._relinked.clear()

    def carry_out(self, effects: Effects, frames: Iterable[tuple[bytes, bytes]]) -> None:
        for key, frame in frames:
            if key not in self._relinked:
                self.bytes_sent += len(frame)
                self._links.send(key, frame)
        for key in set(effects.hang_ups) - self._relinked:
            self._links.hang_up(key)
        self._links.want(self._contacts.wanted(effects.links, self._clock.now()))
        for record in effects.writes.addresses:
            self._links.redial(record.key)

    def addresses_of(self, key: bytes) -> list[Address]:
        return self._contacts.addresses_of(key)

    def name_of(self, key: bytes) -> str:
        member = self._peer.group.member_with_key.get(key)
        return key.hex()[:16] if member is None else self._peer.group.name(member)

    def link_up(self, peer: bytes, *, dialled: bool) -> None:
        self._relinked.add(peer)
        self._peer.link_up(peer, dialled=dialled, now=self._clock.now())
        self._wake()

    def link_down(self, peer: bytes) -> None:
        self._peer.router.link_down(peer)
        self._wake()

    def frame_limit(self, peer: bytes) -> int:
        return self._peer.router.frame_limit(peer)

    def receive(self, peer: bytes, frame: bytes) -> None:
        self._wake()
        self.bytes_received += len(frame)
        self._peer.router.receive(peer, frame, self._clock.now())

    def dropped(self, peer: bytes, violation: Violation) -> None:
        level = logging.WARNING if self._is_member(peer) else logging.DEBUG
        log.log(level, "dropped %r: %s", self.name_of(peer), violation)
        if self._is_member(peer) and len(self.violations) < _MOST_KINDS_OF_VIOLATION:
            self.violations[peer, str(violation)] += 1

    def _is_member(self, key: bytes) -> bool:
        return key in self._peer.link_table.member_keys

    async def _start_listening(self, stack: AsyncExitStack) -> Transport:
        peer, wanted = self._peer, self._config.listen_address()

        def listen(address: Address | None) -> Awaitable[Transport]:
            listening = self._listen(peer.group.id, peer.link_identity, address, self._links.accept)
            return stack.enter_async_context(listening)

        # Where any port will do, the best is the one at which the others last found this peer.
        record = peer.directory.records.get(peer.link_identity.public_key)
        last = self.address or (record and Address.read(record.address))
        if wanted and last and not wanted.port:
            with suppress(LightbinError, OSError):
                return await listen(wanted._replace(port=last.port))
        return await listen(wanted)
