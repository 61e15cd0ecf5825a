"""`network.json`: how a peer reaches its group, and is reached."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec

from lightbin.crypto.hashing import digest
from lightbin.errors import InputError
from lightbin.node.net.transports import Address, AddressLike, TransportName
from lightbin.protocol.charter.acts import Name, Voucher
from lightbin.protocol.checkpoints.records import Pin
from lightbin.protocol.group import Member
from lightbin.protocol.link.frames import JoinRequest
from lightbin.protocol.names import canonical, check_names

LOOPBACK = "127.0.0.1:0"

_HexKey = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


class HomeConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal[1]
    transport: TransportName
    name: Name
    """What this peer asks to be called."""
    address: str | None
    """`host:port`, where others can reach this peer. It tells them. Port 0 is any free one."""
    listen: str | None = None
    """Where it listens, if not at that address. With neither, it only dials out."""
    addresses: dict[str, str] = {}
    """Of other members, by name."""
    contacts: dict[_HexKey, str] = {}
    """Of the members named in an invite, by key."""
    observer_pass: Voucher | None = None
    pin: Pin | None = None
    """From the invite, or from when the backup was made."""

    @classmethod
    def from_json(cls, encoded: bytes, origin: Path | str) -> Self:
        try:
            network = msgspec.json.decode(encoded.decode("utf-8-sig"), type=cls)
            for text in (network.listen, *network.addresses.values(), *network.contacts.values()):
                Address.parse(text or LOOPBACK)
            if Address.parse(network.address or LOOPBACK).host in ("0.0.0.0", "::"):
                raise InputError(f"nobody can dial {network.address}: that is one to listen on")
            if not re.fullmatch(r"[!-~]{0,257}", network.address or ""):
                raise InputError("an address is up to 257 ASCII characters, with no spaces")
        except (msgspec.DecodeError, UnicodeDecodeError, InputError) as error:
            raise InputError(f"{origin}: {error}") from None
        return network

    def as_json(self) -> bytes:
        """A `Multiaddr` becomes its text."""
        return msgspec.json.format(msgspec.json.encode(self, enc_hook=str)) + b"\n"

    def checked(self) -> Self:
        check_names("member", [self.name], 1)
        return self.from_json(self.as_json(), "bad settings")

    def listen_address(self) -> Address | None:
        text = self.listen or self.address
        return Address.parse(text) if text else None

    def book(self, members: Sequence[Member]) -> dict[bytes, Address]:
        """A name that this home has yet to hear of gets a made-up key, until somebody answers."""
        unheard_of = names_of_nobody(self.addresses, members)
        guessed = [Member(name, digest("unknown member", name.encode())) for name in unheard_of]
        contacts = {bytes.fromhex(key): Address.parse(text) for key, text in self.contacts.items()}
        return contacts | address_book([*members, *guessed], self.addresses)

    def observer_request(self) -> JoinRequest | None:
        voucher = self.observer_pass
        return JoinRequest(self.name, voucher, b"", wants_genesis=False) if voucher else None


def address_book(
    members: Iterable[Member], addresses: Mapping[str, AddressLike]
) -> dict[bytes, Address]:
    given = {canonical(name): address for name, address in addresses.items()}
    return {
        m.key: Address.parse(given[key]) for m in members if (key := canonical(m.name)) in given
    }


def names_of_nobody(names: Iterable[str], members: Iterable[Member]) -> list[str]:
    known = {canonical(member.name) for member in members}
    return sorted(name for name in names if canonical(name) not in known)
