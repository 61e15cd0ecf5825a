"""A `Replica` at work: on real links, a real store and the event loop's clock."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from typing import TypeVar

from lightbin.errors import LightbinError
from lightbin.node.database import StoreError
from lightbin.node.home import Home, address_book
from lightbin.node.links import Links
from lightbin.node.store import BoardStore
from lightbin.node.transports import Address, load_transport
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.replica import Ready, Replica
from lightbin.protocol.group import Group
from lightbin.protocol.wire import Violation

T = TypeVar("T")

log = logging.getLogger("lightbin")

_ANY_LOOPBACK_PORT = Address("127.0.0.1", 0)
_LONGEST_SLEEP_S = 3600


@dataclass(frozen=True)
class Status:
    round: int
    """The open round, which is also the number of rounds sealed."""
    linked: tuple[str, ...]
    """Peers heard on a link that is up."""
    waiting_for: tuple[str, ...]
    """Members whose post the open round still lacks."""
    unheard_sealers: tuple[str, ...]
    """While sealing is stuck: the sealers that have not voted to move on."""


class Board:
    def __init__(self, home: Home, group: Group, durations_s: Sequence[float]) -> None:
        self.group = group
        self.rounds: list[SealedRound] = []
        """Sealed, and on disk."""
        self._home = home
        self._durations_s = durations_s
        self._loop = asyncio.get_running_loop()
        self._disk = ThreadPoolExecutor(1, "lightbin-disk")
        self._wake = asyncio.Event()
        self._changed = asyncio.Event()
        self._turns_begun = 0
        self._turns_done = 0
        self._stopped: BaseException | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        # The work has a task of its own, so a failure reaches callers as an error, not a cancel.
        task = asyncio.create_task(self._run())
        try:
            await self.until(lambda: self._turns_done > 0)
            yield
        finally:
            self._stopped = self._stopped or LightbinError("the node is closed")
            self._wake.set()
            await _outlast(task)

    async def publish(self, round_number: int, body: bytes) -> None:
        """Returns once the post is on disk, or is found to be needless."""
        self._raise_if_stopped()
        self.replica.publish(round_number, body, self._loop.time())
        if self.replica.pool.next_round_of(self.replica.me) <= round_number:
            excluded = self.replica.me in self.replica.ledger.tip.exposed
            why = "this member's feed forked" if excluded else "too many of its posts are unsealed"
            log.warning("nothing was posted in round %d: %s", round_number, why)
        self._wake.set()
        turn = self._turns_begun + 1
        await self.until(lambda: self._turns_done >= turn)

    async def sealed(self, round_number: int) -> SealedRound:
        await self.until(lambda: round_number < len(self.rounds))
        return self.rounds[round_number]

    async def on_disk_thread(self, function: Callable[..., T], *arguments: object) -> T:
        self._raise_if_stopped()
        return await self._loop.run_in_executor(self._disk, function, *arguments)

    def add_addresses(self, addresses: Mapping[str, str]) -> None:
        self._links.add_addresses(address_book(self.group, addresses))

    def status(self) -> Status:
        replica = self.replica
        awaited = replica.rounds.awaited(replica.ledger.tip.next_round)
        return Status(
            len(self.rounds),
            tuple(map(self.group.name, sorted(replica.gossip.speaking))),
            tuple(map(self.group.name, sorted(awaited))),
            tuple(map(self.group.name, replica.simplex.unheard_sealers())),
        )

    def link_up(self, peer: int) -> None:
        self.replica.link_up(peer)
        self._wake.set()

    def link_down(self, peer: int) -> None:
        self.replica.link_down(peer)

    def receive(self, peer: int, frame: bytes) -> None:
        self._wake.set()
        self.replica.receive(peer, frame, self._loop.time())

    async def _run(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                await self._turn_until_stopped(await self._open(stack))
        except BaseException as error:
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            self._stopped = error
            if not isinstance(error, Exception):
                raise
            if self._turns_done:
                log.error("the node stopped: %s", error)
        finally:
            self._changed.set()

    async def _open(self, stack: AsyncExitStack) -> BoardStore:
        identity, network = self._home.identity(), self._home.network()
        addresses = address_book(self.group, network.addresses)
        listen = load_transport(network.transport)
        store = stack.enter_context(closing(BoardStore(self._home.board_file)))
        stack.enter_context(self._disk)
        self.replica = await self.on_disk_thread(self._recover, store)

        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        self._links = Links(self.group, self.replica.me, self, tasks)
        own_address = addresses.get(self.replica.me, _ANY_LOOPBACK_PORT)
        transport = await stack.enter_async_context(
            listen(self.group, identity, own_address, self._links.accept)
        )
        self.address = transport.address
        self._links.start(transport)
        self._links.add_addresses(addresses)
        stack.push_async_callback(self._links.close)
        return store

    def _recover(self, store: BoardStore) -> Replica:
        # Only a store that was lost gets this number. It is too large to be an earlier one.
        incarnation = store.begin(2**32 + secrets.randbelow(2**52))
        store.bind(self.group)
        store.check_nothing_is_lost()
        stored = store.load(self.group)
        try:
            identity = self._home.identity()
            return Replica(self.group, identity, self._durations_s, stored, incarnation)
        except Violation as violation:
            raise StoreError(f"{store.path} is damaged: {violation}") from None

    async def _turn_until_stopped(self, store: BoardStore) -> None:
        while not self._stopped:
            self._wake.clear()
            self._turns_begun += 1
            ready = self.replica.poll(self._loop.time())
            if ready.store:
                await self.on_disk_thread(store.save, ready.store)
            self._carry_out(ready)
            self._turns_done += 1
            self._changed.set()
            wake_at = min(ready.wake_at, self._loop.time() + _LONGEST_SLEEP_S)
            alarm = self._loop.call_at(wake_at, self._wake.set)
            try:
                await self._wake.wait()
            finally:
                alarm.cancel()

    def _carry_out(self, ready: Ready) -> None:
        for peer, frame in ready.frames:
            self._links.send(peer, frame)
        self._links.want(ready.links)
        self.rounds += ready.rounds

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._raise_if_stopped()
            self._changed.clear()
            await self._changed.wait()

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise self._stopped


async def _outlast(task: asyncio.Task[None]) -> None:
    """Wait even if cancelled: the home must stay locked until the last write is done."""
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled
