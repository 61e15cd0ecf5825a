"""A peer's folder: its key, its group, where it and the others listen, and its stores."""

import os
from collections.abc import Container, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from lightbin.bridges import usable_from_trio
from lightbin.bridges.background import BackgroundCall
from lightbin.crypto.keys import KEY_BYTES, Identity
from lightbin.errors import InputError
from lightbin.node.home.config import LOOPBACK, HomeConfig, names_of_nobody
from lightbin.node.home.files import (
    read_key,
    write_key,
)
from lightbin.node.home.folder import Folder
from lightbin.node.home.founding import new_group
from lightbin.node.net.invites import Invite, ask_to_join
from lightbin.node.net.transports import (
    AddressLike,
    Host,
    TransportName,
    default_transport,
    load_transport,
)
from lightbin.protocol.effects import Writes
from lightbin.protocol.group import Group, Timing
from lightbin.protocol.recovery.incarnation import Incarnation


class Home(Folder):
    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        name: str | None = None,
        address: AddressLike | None = LOOPBACK,
        listen: AddressLike | None = None,
        transport: TransportName | None = None,
        private_key: bytes | None = None,
        key_is_new: bool = False,
    ) -> Self:
        """Make a home in a folder that is empty or absent. `HomeConfig` explains the options.

        A `private_key` that is given may have signed in the group before, so the home counts as
        restored, unless `key_is_new`.
        """
        home = cls(path)
        if private_key is not None and len(private_key) != KEY_BYTES:
            raise InputError(f"an Ed25519 private key has {KEY_BYTES} bytes")
        name = name or home.path.absolute().name
        network = HomeConfig(1, transport or default_transport(), name, None)
        network = structs.replace(network, address=address, listen=listen).checked()
        home.make_folder()
        if private_key is None or key_is_new:
            home.begin_afresh()
        home.write(home.network_file, network.as_json())
        identity = Identity(private_key) if private_key else Identity.generate()
        home.write(home.key_file, write_key(identity))
        return home

    @property
    def public_key(self) -> bytes:
        return self.identity().public_key

    def configure(self, **changes: Any) -> None:
        """Change fields of `HomeConfig`. A node reads them when it opens."""
        network = structs.replace(self.network(), **changes).checked()
        self.write(self.network_file, network.as_json())

    def found(
        self,
        objects: Sequence[str] = (),
        *,
        timing: Timing | None = None,
        scale: tuple[float, float] | None = None,
    ) -> None:
        """Start a group of one, to which this peer can then invite others."""
        members = {self.network().name: self.public_key}
        self.join(new_group(members, objects, timing=timing, scale=scale))
        self.begin_afresh()

    def join(
        self,
        genesis: bytes,
        addresses: Mapping[str, AddressLike] | None = None,
        transport: TransportName | None = None,
    ) -> None:
        """Take up a place in a genesis. Call it again to change addresses or transport."""
        group, network = Group(genesis), self.network()
        if (me := group.member_with_key.get(self.public_key)) is None:
            raise InputError(f"the key in {self.path} is not a member of the group")
        given = dict(network.addresses if addresses is None else addresses)
        if strangers := names_of_nobody(addresses or (), group.members):
            raise InputError(f"there is an address for {min(strangers)!r}, who is not a member")
        if self.has(self.genesis_file) and self.group().id != group.id:
            raise InputError(f"{self.path} already belongs to another group")
        self.configure(
            name=group.name(me),
            address=given.pop(group.name(me), network.address),
            addresses=given,
            transport=transport or network.transport,
        )
        self.write(self.genesis_file, genesis)

    @usable_from_trio
    async def accept(
        self, invite: str, *, credentials: bytes = b"", host: Host | None = None
    ) -> None:
        """Come into a group by an invite. Returns once a member has let this peer in."""
        parsed, name = Invite.parse(invite), self.network().name
        if self.has(self.genesis_file) and self.group().id != parsed.group_id:
            raise InputError(f"{self.path} already belongs to another group")
        listen = host.listen if host else load_transport(parsed.transport)
        genesis, voucher = await ask_to_join(parsed, self.identity(), name, credentials, listen)
        contacts = {key.hex(): address for key, address in parsed.contacts}
        pins = filter(None, (self.network().pin, parsed.pin))
        pin = max(pins, key=lambda pin: pin.epoch, default=None)
        self.configure(
            transport=parsed.transport, contacts=contacts, observer_pass=voucher, pin=pin
        )
        self.write(self.genesis_file, Group(genesis).genesis)

    def accept_blocking(self, invite: str, *, credentials: bytes = b"") -> None:
        """As `accept`, for a program with no event loop."""
        BackgroundCall(lambda: self.accept(invite, credentials=credentials)).wait()

    def begin_afresh(self) -> None:
        """Only when it is certain that the key has signed nothing in the group."""
        with closing(self.open_store()) as store:
            if store.incarnation() is None:
                store.save(Writes(0, incarnation=Incarnation()))

    def identity(self) -> Identity:
        return self._read_key(self.key_file)

    def identities(self) -> list[Identity]:
        """There is a second while the member changes to it."""
        files = filter(self.has, (self.key_file, self.next_key_file))
        return [self._read_key(file) for file in files] or [self.identity()]

    def next_identity(self, unless: Container[bytes]) -> Identity:
        """The key that this member is changing to. It is made anew if it is one of those."""
        if (
            not self.has(self.next_key_file)
            or self._read_key(self.next_key_file).public_key in unless
        ):
            self.write(self.next_key_file, write_key(Identity.generate()))
        return self._read_key(self.next_key_file)

    def adopt_next_key(self) -> None:
        self.write(self.key_file, self.read(self.next_key_file))
        self.remove(self.next_key_file)

    def group(self) -> Group:
        """As it was founded."""
        if not self.has(self.genesis_file):
            raise InputError(f"{self.path} is not the home of a peer that has joined a group")
        return Group(self.read(self.genesis_file))

    def network(self) -> HomeConfig:
        if not self.has(self.network_file):
            raise InputError(f"{self.path} is not a lightbin home: make one with `lightbin init`")
        return HomeConfig.from_json(self.read(self.network_file), self.network_file)

    def _read_key(self, file: Path) -> Identity:
        return read_key(self.read(file, secret=True), file)
