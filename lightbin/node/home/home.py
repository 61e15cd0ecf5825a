"""A peer's folder: its key, its group, where it and the others listen, and its stores."""

import fcntl
import logging
import os
import secrets
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from lightbin.crypto.keys import KEY_BYTES, Identity
from lightbin.errors import HomeInUseError, InputError
from lightbin.node.home.config import LOOPBACK, HomeConfig, names_of_nobody
from lightbin.node.home.files import (
    explaining,
    home_path,
    read_key,
    read_private,
    write_key,
    write_private,
)
from lightbin.node.home.founding import new_group
from lightbin.node.home.snapshot import Snapshot
from lightbin.node.net.invites import Invite, join_request
from lightbin.node.net.transports import Host, TransportName, default_transport, load_transport
from lightbin.node.store.board import BoardStore
from lightbin.node.store.database import StoreError
from lightbin.node.store.journal import Journal
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.effects import StartConfig, Writes
from lightbin.protocol.epoch import schedule_of
from lightbin.protocol.group import Group, Timing
from lightbin.protocol.history import ScheduleOf
from lightbin.protocol.peer import NewReplica, Peer
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.protocol.wire import Violation

log = logging.getLogger("lightbin")


def new_nonce() -> int:
    return 1 + secrets.randbits(51)


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """By default `$LIGHTBIN_HOME`, or else where the platform keeps a user's data."""
        self.path = home_path(path)
        self.key_file = self.path / "key.pem"
        self.next_key_file = self.path / "next-key.pem"
        self.genesis_file = self.path / "group.genesis"
        self.network_file = self.path / "network.json"
        self.board_file = self.path / "board.db"
        self.snapshot_file = self.path / "group.snapshot"
        self.journal_file = self.path / "journal.db"

    def __fspath__(self) -> str:
        return str(self.path)

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        name: str | None = None,
        address: str | None = LOOPBACK,
        listen: str | None = None,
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
        network = HomeConfig(1, transport or default_transport(), name, address, listen).checked()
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
        addresses: Mapping[str, str] | None = None,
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

    async def accept(
        self, invite: str, *, credentials: bytes = b"", host: Host | None = None
    ) -> None:
        """Come into a group by an invite. Returns once a member has let this peer in."""
        parsed, name = Invite.parse(invite), self.network().name
        if self.has(self.genesis_file) and self.group().id != parsed.group_id:
            raise InputError(f"{self.path} already belongs to another group")
        listen = host.listen if host else load_transport(parsed.transport)
        genesis, pass_ = await join_request(parsed, self.identity(), name, credentials, listen)
        contacts = {key.hex(): address for key, address in parsed.contacts}
        self.configure(transport=parsed.transport, contacts=contacts, observer_pass=pass_)
        self.write(self.genesis_file, Group(genesis).genesis)

    def begin_afresh(self) -> None:
        """Only when it is certain that the key has signed nothing in the group."""
        with closing(self.open_store()) as store:
            if store.incarnation() is None:
                store.save(Writes(0, incarnation=Incarnation()))

    def identity(self) -> Identity:
        return self._read_key(self.key_file)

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

    def snapshot(self) -> Snapshot | None:
        """The group as it stood when the backup was made that this home comes from."""
        if not self.has(self.snapshot_file):
            return None
        snapshot = Snapshot.read(self.read(self.snapshot_file), self.snapshot_file)
        return snapshot if snapshot.group == self.group().id else None

    def latest_snapshot(self, store: BoardStore) -> Snapshot:
        """From the board, unless the home was restored from a backup that went further."""
        found = filter(None, (Snapshot.of(self.group(), store), self.snapshot()))
        return max(found, key=lambda snapshot: snapshot.place)

    def prepare_store(self, store: BoardStore) -> None:
        """Check that it is this group's. One that is new or has lost saves must claim the key."""
        old = store.incarnation()
        if old is None:
            store.save(Writes(0, incarnation=self._new_incarnation()))
        elif store.lost_saves:
            log.warning(
                "%s lacks its last %d saves, and will fetch them", store.path, store.lost_saves
            )
            store.save(Writes(0, incarnation=structs.replace(old, number=new_nonce())))
        store.bind(self.group())

    def recover(
        self,
        store: BoardStore,
        schedule: ScheduleOf = schedule_of,
        new_replica: NewReplica = Replica,
        *,
        stays: bool = True,
    ) -> Peer:
        """The peer as its store left it."""
        founding, network = self.group(), self.network()
        self.prepare_store(store)
        keys = (file for file in (self.key_file, self.next_key_file) if self.has(file))
        identities = [self._read_key(file) for file in keys] or [self.identity()]
        reachable, join_request = network.listen_address() is not None, network.observer_request()
        start = StartConfig(new_nonce(), time.time_ns() // 10**6, reachable, stays, join_request)
        saved = store.recall(founding, schedule)
        try:
            return Peer(founding, identities, schedule, saved, start, new_replica)
        except Violation as violation:
            raise StoreError(f"{store.path} is damaged: {violation}") from None

    def _new_incarnation(self) -> Incarnation:
        now_ms, snapshot = time.time_ns() // 10**6, self.snapshot()
        if not snapshot:
            return Incarnation(new_nonce(), now_ms)
        # It must count as the newer home even if an earlier one had a clock that ran ahead.
        made_at_ms = max(now_ms, snapshot.home_made_at_ms + 1)
        return Incarnation(new_nonce(), made_at_ms, floor=snapshot.place)

    # The rest is all that touches the folder.

    def make_folder(self) -> None:
        with explaining():
            self.path.mkdir(parents=True, exist_ok=True)
            if any(self.path.iterdir()):
                raise InputError(f"{self.path} is not empty")
            self.path.chmod(0o700)

    def has(self, file: Path) -> bool:
        return file.exists()

    def read(self, file: Path, *, secret: bool = False) -> bytes:
        with explaining():
            return read_private(file) if secret else file.read_bytes()

    def write(self, file: Path, content: bytes) -> None:
        write_private(file, content)

    def remove(self, file: Path) -> None:
        file.unlink()

    def open_store(self) -> BoardStore:
        return BoardStore(self.board_file)

    def keep_old_board(self, store: BoardStore, label: bytes) -> None:
        store.export(self.path / f"board-{label.hex()[:16]}.db")

    def open_journal(self) -> Journal:
        return Journal(self.journal_file)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two nodes on one home would sign conflicting posts and votes."""
        with explaining():
            folder = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise HomeInUseError(f"another node is using {self.path}") from None
            yield
        finally:
            os.close(folder)

    def _read_key(self, file: Path) -> Identity:
        return read_key(self.read(file, secret=True), file)
