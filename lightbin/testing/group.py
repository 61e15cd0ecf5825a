"""A whole group in memory: real nodes, but no socket or file."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from lightbin.crypto.hashing import digest
from lightbin.errors import InputError
from lightbin.node.driver.hooks import Hooks
from lightbin.node.driver.membership import RoleName
from lightbin.node.home.founding import new_group
from lightbin.node.home.home import Home
from lightbin.node.net.transports.memory import Switchboard
from lightbin.node.node import Node
from lightbin.node.scoring.prober import ProbeFunction
from lightbin.node.scoring.scores import Scores
from lightbin.node.store.board import BoardStore
from lightbin.node.store.journal import Journal
from lightbin.protocol.group import Role, Timing

# Nothing is in transit, so only a node that is offline or not scoring is ever waited for.
TIMING = Timing(gossip_delay_ms=100, short_round_ms=2_000, work_round_ms=60_000)


class _MemoryHome(Home):
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(path)
        self._files: dict[Path, bytes] = {}
        self._store, self._journal = BoardStore(None), Journal(None)

    def make_folder(self) -> None:
        pass

    def has(self, file: Path) -> bool:
        return file in self._files

    def read(self, file: Path, *, secret: bool = False) -> bytes:
        return self._files[file]

    def write(self, file: Path, content: bytes) -> None:
        self._files[file] = content

    def remove(self, file: Path) -> None:
        del self._files[file]

    def open_store(self) -> BoardStore:
        return self._store

    def keep_old_board(self, store: BoardStore, label: bytes) -> None:
        pass

    def open_journal(self) -> Journal:
        return self._journal

    @contextmanager
    def locked(self) -> Iterator[None]:
        yield


class _SeededHooks(Hooks):
    def __init__(self, seed: int, name: str) -> None:
        self._seed = f"{seed} {name}".encode()

    def new_secret(self, epoch: int) -> bytes:
        return digest("test secret", self._seed, epoch)


class Group(Mapping[str, Node]):
    """The nodes that are online, by name. `options` go to each `Node`.

    The `seed` fixes their private randomness, and with it the leaders and the deals.
    """

    def __init__(
        self,
        names: Sequence[str],
        objects: Sequence[str] = (),
        *,
        sealers: Sequence[str] | None = None,
        timing: Timing = TIMING,
        scale: tuple[float, float] | None = None,
        seed: int = 0,
        **options: Any,
    ) -> None:
        self._seed = seed
        self._switchboard = Switchboard()
        self._options = options
        self._homes: dict[str, Home] = {}
        self._nodes: dict[str, Node] = {}
        keys = {name: self._new_home(name).public_key for name in names}
        genesis = new_group(keys, objects, sealers=sealers, timing=timing, scale=scale)
        for home in self._homes.values():
            home.join(genesis)

    def __getitem__(self, name: str) -> Node:
        return self._nodes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.push_async_exit(self)
            for name in list(self._homes):
                await self.start(name)
            stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*map(self.stop, list(self._nodes)))

    async def start(self, name: str, **options: Any) -> Node:
        """Bring a peer online, with all that it had when it stopped."""
        if name in self._nodes or name not in self._homes:
            raise InputError(f"{name!r} is not a peer that is offline")
        options = {"hooks": _SeededHooks(self._seed, name), **self._options, **options}
        node = Node(self._homes[name], host=self._switchboard, **options)
        self._nodes[name] = await node.__aenter__()
        members = {member.name for member in node.group.members()}
        node.add_addresses(
            {n: self._switchboard.address_of(n) for n in members & self._homes.keys()}
        )
        return node

    async def stop(self, name: str) -> None:
        if name not in self._nodes:
            raise InputError(f"{name!r} is not a peer that is online")
        await self._nodes.pop(name).__aexit__()

    async def join(
        self,
        name: str,
        invite: str | None = None,
        *,
        role: RoleName = "member",
        credentials: bytes = b"",
    ) -> Node:
        """Bring a new peer in and online. With no invite, one is made and approved for it."""
        if name in self._homes:
            raise InputError(f"there is a peer {name!r} already")
        invite = invite or await self.invite(role)
        try:
            home = self._new_home(name)
            await home.accept(invite, credentials=credentials, host=self._switchboard)
        except BaseException:
            self._homes.pop(name, None)
            raise
        node = await self.start(name)
        await node.sync()
        return node

    async def invite(self, role: RoleName = "member", uses: int = 1) -> str:
        """An invite that the sealers who are online have approved."""
        first, *others = (node for node in self.values() if node.role is Role.SEALER)
        before = {motion.id for motion in first.group.motions()}
        invite = await first.group.invite(role, uses)
        for motion in (m for m in first.group.motions() if m.id not in before):
            for sealer in others[: motion.needed]:
                await self.sync()
                await sealer.group.approve(motion.id)
        await self.sync()
        return invite

    async def sync(self) -> None:
        """Until every node that is online has sealed all that any has."""
        while True:
            await asyncio.gather(*(node.sync() for node in self.values()))
            heard = [status for node in self.values() if (status := node.status()).linked]
            if len({(status.epoch, status.height) for status in heard}) <= 1:
                return

    async def score(
        self, probes: ProbeFunction | Mapping[str, ProbeFunction], budget: int, **options: Any
    ) -> dict[str, Scores]:
        """Have the named nodes score together, or with one function, all that are online."""
        by_name = probes if isinstance(probes, Mapping) else dict.fromkeys(self, probes)
        await self.sync()
        calls = [
            asyncio.create_task(self[name].score(probe, budget, **options))
            for name, probe in by_name.items()
        ]
        try:
            return dict(zip(by_name, await asyncio.gather(*calls), strict=True))
        finally:
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)

    def _new_home(self, name: str) -> Home:
        address = self._switchboard.address_of(name)
        home = self._homes[name] = _MemoryHome.create(
            name, name=name, address=address, transport="tls"
        )
        return home
