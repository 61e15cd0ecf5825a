"""A peer's folder: its key, its group, where the others listen, and its stores."""

import fcntl
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, Self

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from lightbin.crypto.keys import Identity
from lightbin.errors import InputError, LightbinError
from lightbin.node.store import BoardStore
from lightbin.node.transports import Address, TransportName, default_transport
from lightbin.protocol.board.replica import FOUNDING_INCARNATION
from lightbin.protocol.group import Group, Member, Timing
from lightbin.protocol.scale import Scale


class Network(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal[1]
    transport: TransportName
    addresses: dict[str, str]
    """By member name, as `host:port`. A peer listens on its own."""


class Home:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.key_file = self.path / "key.pem"
        self.genesis_file = self.path / "group.genesis"
        self.network_file = self.path / "network.json"
        self.board_file = self.path / "board.db"
        self.journal_file = self.path / "journal.db"

    def __fspath__(self) -> str:
        return str(self.path)

    @classmethod
    def create(cls, path: str | os.PathLike[str], identity: Identity | None = None) -> Self:
        """Make a home with a new key, in a folder that is empty or absent."""
        home = cls(path)
        key = Ed25519PrivateKey.from_private_bytes((identity or Identity.generate()).private_bytes)
        with _explaining():
            home.path.mkdir(parents=True, exist_ok=True)
            if any(home.path.iterdir()):
                raise InputError(f"{home.path} is not empty")
            home.path.chmod(0o700)
            # Only now is it certain that the key has signed nothing.
            with closing(BoardStore(home.board_file)) as store:
                store.begin(FOUNDING_INCARNATION)
            _write(
                home.key_file,
                key.private_bytes(
                    serialization.Encoding.PEM,
                    serialization.PrivateFormat.PKCS8,
                    serialization.NoEncryption(),
                ),
            )
        return home

    @property
    def public_key(self) -> bytes:
        return self.identity().public_key

    def join(
        self,
        genesis: bytes,
        addresses: Mapping[str, str] | None = None,
        transport: TransportName | None = None,
    ) -> None:
        """Take up membership of a group. Call it again to change addresses or transport."""
        group = Group(genesis)
        self.member_id(group)
        network = Network(1, transport or default_transport(), dict(addresses or {}))
        encoded = msgspec.json.format(msgspec.json.encode(network))
        address_book(group, self._read_network(encoded).addresses)
        with _explaining():
            if self.genesis_file.exists() and self.genesis_file.read_bytes() != genesis:
                raise InputError(f"{self.path} already belongs to another group")
            _write(self.network_file, encoded + b"\n")
            _write(self.genesis_file, genesis)

    def identity(self) -> Identity:
        with _explaining():
            pem = self.key_file.read_bytes()
            if self.key_file.stat().st_mode & 0o077:
                raise InputError(f"others can read {self.key_file}; run chmod 600 on it")
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise InputError(f"{self.key_file} is not an unencrypted Ed25519 key in PEM form")
        return Identity(key.private_bytes_raw())

    def group(self) -> Group:
        if not self.genesis_file.exists():
            raise InputError(f"{self.path} is not the home of a peer that has joined a group")
        with _explaining():
            return Group(self.genesis_file.read_bytes())

    def member_id(self, group: Group) -> int:
        member = group.member_with_key.get(self.public_key)
        if member is None:
            raise InputError(f"the key in {self.path} is not a member of the group")
        return member

    def network(self) -> Network:
        with _explaining():
            return self._read_network(self.network_file.read_bytes())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two nodes on one home would sign conflicting posts and votes."""
        with _explaining():
            folder = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise LightbinError(f"another node is using {self.path}") from None
            yield
        finally:
            os.close(folder)

    def _read_network(self, encoded: bytes) -> Network:
        try:
            return msgspec.json.decode(encoded.decode("utf-8-sig"), type=Network)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{self.network_file}: {error}") from None


def new_group(
    members: Mapping[str, bytes],
    objects: Sequence[str],
    *,
    sealers: Sequence[str] | None = None,
    timing: Timing | None = None,
    scale: tuple[float, float] | None = None,
) -> bytes:
    """The genesis of a group, from its members' names and public keys. By default, all seal."""
    ids = {name: member for member, name in enumerate(members)}
    if strangers := set(sealers or ()) - ids.keys():
        raise InputError(f"the sealer {min(strangers)!r} is not a member")
    return Group.found(
        secrets.token_bytes(16),
        [Member(name, key) for name, key in members.items()],
        [ids[name] for name in (members if sealers is None else sealers)],
        objects,
        timing or Timing(),
        Scale(*map(float, scale)) if scale else None,
    ).genesis


def address_book(group: Group, addresses: Mapping[str, str]) -> dict[int, Address]:
    ids = {member.name: index for index, member in enumerate(group.members)}
    if strangers := addresses.keys() - ids.keys():
        raise InputError(f"there is an address for {min(strangers)!r}, who is not a member")
    return {ids[name]: Address.parse(address) for name, address in addresses.items()}


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all, and for the owner's eyes only."""
    draft = path.with_suffix(".tmp")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or 'home'}: {error.strerror}") from error
