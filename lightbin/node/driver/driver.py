"""A `Peer` at work: on real links, a real store and the event loop's clock."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

from lightbin.errors import LightbinError
from lightbin.node.driver.clock import PacedClock
from lightbin.node.driver.connections import Connections
from lightbin.node.driver.epochs import Epoch
from lightbin.node.driver.health import FENCED, ProblemLog, problems_of
from lightbin.node.driver.hooks import Hooks
from lightbin.node.driver.seal_timeout import current_seal_timeout
from lightbin.node.home.boot import new_nonce, recover
from lightbin.node.home.home import Home
from lightbin.node.net.transports import Listen, load_transport
from lightbin.node.store.database import StoreError
from lightbin.node.store.history import Extent
from lightbin.protocol.charter.acts import Act, QueuedAct
from lightbin.protocol.effects import Effects
from lightbin.protocol.link.archive import Lookup, look_up
from lightbin.protocol.link.frames import Mend

log = logging.getLogger("lightbin")

_LONGEST_SLEEP_S = 3600
_LOG_DELAYS = 4
_SLEEP_DELAYS = 4
_LEAST_UPTIME_S = 10


class Driver:
    def __init__(
        self, home: Home, hooks: Hooks, *, listen: Listen | None = None, stays: bool = True
    ) -> None:
        self.home = home
        self.founding = home.group()
        self.delay_s = self.founding.timing.gossip_delay_ms / 1000
        self.clock = PacedClock()
        listen = hooks.wrap_listen(listen or load_transport(home.network().transport))
        self.connections = Connections(listen, self.clock, self.delay_s, self.wake)
        self.watchers: list[Callable[[Effects], None]] = []
        """Each is told of every turn, once that is on disk."""
        self.before_starting_over: list[Callable[[int], Awaitable[None]]] = []
        """Each is told the first epoch of a void branch, before that is dropped."""
        self.troubles: dict[str, str] = {}
        """What is wrong outside the protocol, by the part of the node that it is wrong with."""
        self.extent = Extent()
        """Of the log in the store."""
        self.epochs_filled = 0
        self.is_closed = self.is_starting_over = False
        self._key = home.public_key
        self._hooks = hooks
        self._wake = asyncio.Event()
        self._changed = asyncio.Event()
        self._reading_extent = asyncio.Lock()
        self._turns_begun = 0
        self._turns_done = 0
        self._stays = stays
        self._has_restarted_transport = False
        self._problem_log = ProblemLog(_LOG_DELAYS * self.delay_s)
        self._clock_gap_s = time.time() - time.monotonic()
        self._stopped: BaseException | None = None
        hooks.attach(self)

    @property
    def sync_steps(self) -> int:
        """It rises while a checkpoint or older history is coming in."""
        return self.epochs_filled + self.peer.sync.catch_up.pieces_taken

    async def read_extent(self) -> None:
        async with self._reading_extent:
            self.extent = await asyncio.to_thread(self.store.history.extent)
        self.notify()

    def problems(self) -> list[str]:
        if self._stopped and not self.is_closed:
            return [f"the node has stopped: {self._stopped}"]
        return [*problems_of(self.peer), *self.troubles.values()]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        # The work has a task of its own, so a failure reaches callers as an error, not a cancel.
        task = asyncio.create_task(self._run())
        try:
            await self.until(lambda: self._turns_done > 0)
            yield
        finally:
            self.is_closed = True
            self.stop(LightbinError("the node is closed"))
            await _outlast(task)

    def publish(self, epoch: int, round_number: int, body: bytes) -> None:
        self.raise_if_stopped()
        self.peer.publish(epoch, round_number, body, self.clock.now())
        self._wake.set()

    def act(self, acts: Sequence[Act]) -> list[int]:
        """Returns the nonces. From the next turn on, the acts are sure to be sealed in the end."""
        self.raise_if_stopped()
        queued = [QueuedAct(secrets.randbits(53), act) for act in acts]
        self.peer.outbox.add(queued)
        self._wake.set()
        return [each.nonce for each in queued]

    def is_queued(self, nonce: int) -> bool:
        return nonce in self.peer.outbox.waiting or nonce in self.peer.orphans.waiting

    async def act_and_wait(self, acts: Sequence[Act]) -> None:
        nonces, timeout = self.act(acts), current_seal_timeout()
        if not await self.until(lambda: not any(map(self.is_queued, nonces)), timeout.seconds):
            timeout.ran_out = True
        await self.next_turn()

    def wake(self) -> None:
        self._wake.set()

    def notify(self) -> None:
        """Have those who wait test their conditions, although the board has not changed."""
        self._changed.set()

    def stop(self, why: BaseException | None) -> None:
        self._stopped = self._stopped or why
        self._wake.set()

    async def next_turn(self) -> None:
        self._wake.set()
        turn = self._turns_begun + 1
        await self.until(lambda: self._turns_done >= turn)

    async def until(self, condition: Callable[[], object], within_s: float = math.inf) -> bool:
        """Returns whether the condition came to hold in time. It is tested after every turn."""
        deadline = self.clock.now() + within_s
        while not condition():
            self.raise_if_stopped()
            if (left_s := self.clock.real_seconds_until(deadline)) <= 0:
                return False
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if left_s == math.inf else left_s):
                    await self._changed.wait()
        return True

    def raise_if_stopped(self) -> None:
        if self._stopped:
            raise self._stopped

    async def _run(self) -> None:
        try:
            with closing(self.home.open_store()) as self.store:
                await self._recover()
                while not self._stopped:
                    async with AsyncExitStack() as stack:
                        await self._go_online(stack)
                        mend = await self._turn_while_links_serve()
                    if mend:
                        await self._start_over(mend)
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

    async def _recover(self) -> None:
        new_replica = self._hooks.new_replica
        peer = await asyncio.to_thread(
            recover, self.home, self.store, new_replica, stays=self._stays
        )
        if peer.guard.incarnation.is_fenced:
            raise LightbinError(FENCED)
        await self.read_extent()
        self.peer, self.epoch = peer, Epoch(peer.group)
        self.connections.serve(peer, self.home.network())

    async def _start_over(self, mend: Mend) -> None:
        """Give up a void branch, and fetch the other from the genesis on."""
        log.warning("this node's branch is void from epoch %d on: it fetches the other", mend.epoch)
        peer, self.is_starting_over = self.peer, True
        for step in self.before_starting_over:
            await step(mend.epoch)

        peer.outbox.take_unstored()
        queued = list(peer.outbox.waiting.values())

        def clear_the_store() -> None:
            self.home.keep_old_board(self.store, mend.void[0])
            network = self.home.network()
            pin = network.pin if network.pin and network.pin.epoch <= mend.epoch else None
            self.home.configure(contacts=network.contacts | self.store.contacts(), pin=pin)
            epochs = self.store.epochs(self.founding)
            self.store.start_over(peer.start_over(mend, epochs, queued))

        await asyncio.to_thread(clear_the_store)
        await self._recover()
        # These may have come while the store was being cleared.
        self.peer.outbox.add(peer.outbox.take_unstored())
        self.is_starting_over = False

    def _adopt_next_key(self) -> None:
        if self._key != self.peer.identities[0].public_key:
            self.home.adopt_next_key()
            self._key = self.peer.identities[0].public_key

    async def _go_online(self, stack: AsyncExitStack) -> None:
        self._adopt_next_key()
        self._tasks = await stack.enter_async_context(asyncio.TaskGroup())
        transport = await self.connections.open(stack, self._tasks)
        self._transport_failure = self._tasks.create_task(transport.failure())
        self._transport_failure.add_done_callback(lambda _: self._wake.set())
        stack.callback(self._transport_failure.cancel)

    async def _turn_while_links_serve(self) -> Mend | None:
        """Until the node stops or needs new links. Returns the mend, if that is the cause."""
        loop, identity = asyncio.get_running_loop(), self.peer.link_identity
        began_at = loop.time()
        while self.peer.link_identity is identity:
            self._wake.clear()
            self._turns_begun += 1
            if is_last := self._stopped is not None:
                # Nothing can be held back for later.
                self.peer.flood()
            self._notice_sleep()
            self.connections.begin_turn()
            effects = self.peer.poll(self.clock.now())
            if effects.writes:
                await asyncio.to_thread(self.store.save, effects.writes)
            if effects.writes.cuts:
                await self.read_extent()
            self._carry_out(effects)
            self._turns_done += 1
            self._changed.set()
            if self.peer.guard.incarnation.is_fenced:
                raise LightbinError(FENCED)
            if is_last or effects.disowned_by:
                return effects.disowned_by
            if self._transport_failure.done():
                cause = f"its transport failed: {self._transport_failure.result()!r}"
                if loop.time() - began_at < _LEAST_UPTIME_S and self._has_restarted_transport:
                    raise LightbinError(cause)
                log.error("%s. It is started again", cause)
                self._has_restarted_transport = True
                return None
            wake_at = min(effects.wake_at, self.connections.wake_at, self._problem_log.wake_at)
            sleep_s = min(self.clock.real_seconds_until(wake_at), _LONGEST_SLEEP_S)
            alarm = loop.call_later(sleep_s, self._wake.set)
            try:
                await self._wake.wait()
            finally:
                alarm.cancel()
        return None

    def _notice_sleep(self) -> None:
        """The wall clock leaps ahead when a machine wakes, be it from a snapshot."""
        before, self._clock_gap_s = self._clock_gap_s, time.time() - time.monotonic()
        if self._clock_gap_s - before > max(1, _SLEEP_DELAYS * self.delay_s):
            self.peer.resume(new_nonce())

    def _carry_out(self, effects: Effects) -> None:
        self.connections.carry_out(effects, effects.frames if self._hooks.sends else ())
        for lookup in effects.lookups:
            self._tasks.create_task(self._look_up(lookup))
        self.epoch.blocks += effects.blocks
        if effects.writes.next_anchor or effects.writes.jump:
            self.epoch.is_skipped = bool(effects.writes.jump)
            self.epoch = Epoch(self.peer.group)
            self._adopt_next_key()
        # One that has resigned may be cut off before it sees its last epoch end.
        has_gone = self.peer.has_resigned and not self.peer.is_sealer
        if self._stays and not (self._stopped or has_gone):
            is_urgent = bool(self.peer.monitor.stall or self.peer.forks.record.rival)
            self._problem_log.note(self.problems(), self.clock.now(), is_urgent=is_urgent)
        for watcher in self.watchers:
            watcher(effects)

    async def _look_up(self, lookup: Lookup) -> None:
        peer, started = self.peer, self.clock.now()
        try:
            answer = await asyncio.to_thread(look_up, self.store, lookup.question)
        except StoreError as error:
            # Sealing needs only the latest epoch, and the asker has other peers.
            self.troubles["store"] = f"{error}. To fetch the board anew, delete board.db"
            peer.router.rest(lookup.peer, until=self.clock.now() + self.delay_s)
        else:
            # A search takes as long as the asker makes it, so the disk then rests for as long.
            now = self.clock.now()
            peer.answered(lookup, answer._replace(rest_s=max(answer.rest_s, now - started)), now)
        self._wake.set()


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
