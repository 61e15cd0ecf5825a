"""A `Peer` at work: on real links, a real store and the event loop's clock."""

import asyncio
import logging
import math
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial

from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.clock import PacedClock
from lightbin.node.driver.epochs import Epoch
from lightbin.node.driver.health import FENCED, ProblemLog, problems_of
from lightbin.node.driver.seal_timeout import current_seal_timeout
from lightbin.node.home.config import address_book, names_of_nobody
from lightbin.node.home.home import Home, new_nonce
from lightbin.node.net.contacts import Contacts
from lightbin.node.net.links import Links
from lightbin.node.net.transports import Address, Listen, Transport, load_transport
from lightbin.node.store.database import StoreError
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.acts import Act, QueuedAct
from lightbin.protocol.effects import Effects
from lightbin.protocol.epoch import schedule_of
from lightbin.protocol.history import ScheduleOf, fold_epochs
from lightbin.protocol.link.archive import Lookup, look_up
from lightbin.protocol.link.frames import Mend
from lightbin.protocol.peer import NewReplica
from lightbin.protocol.wire import Violation

log = logging.getLogger("lightbin")

_LONGEST_SLEEP_S = 3600
_LOG_DELAYS = 4
_SLEEP_DELAYS = 4
_LEAST_UPTIME_S = 10
_LONGEST_PAUSE_S = 300
_MOST_KINDS_OF_VIOLATION = 1024


class Driver:
    def __init__(
        self,
        home: Home,
        *,
        listen: Listen | None = None,
        schedule: ScheduleOf = schedule_of,
        new_replica: NewReplica = Replica,
        stays: bool = True,
    ) -> None:
        self.home = home
        self.founding = home.group()
        self.delay_s = self.founding.timing.gossip_delay_ms / 1000
        self.clock = PacedClock()
        self.address: Address | None = None
        """Where others can reach this node."""
        self.watchers: list[Callable[[Effects], None]] = []
        """Each is told of every turn, once that is on disk."""
        self.before_starting_over: list[Callable[[int], Awaitable[None]]] = []
        """Each is told the first epoch of a void branch, before that is dropped."""
        self.troubles: dict[str, str] = {}
        """What is wrong outside the protocol, by the part of the node that it is wrong with."""
        self.is_closed = False
        self.bytes_sent = self.bytes_received = 0
        self.violations: Counter[tuple[bytes, str]] = Counter()
        """What ended a link, by the key at its far end."""
        self._key = home.public_key
        self._network = home.network()
        self._listen = listen or load_transport(self._network.transport)
        self._schedule = schedule
        self._new_replica = new_replica
        self._wake = asyncio.Event()
        self._changed = asyncio.Event()
        self._turns_begun = 0
        self._turns_done = 0
        self._stays = stays
        self._has_restarted_transport = False
        self._problem_log = ProblemLog(_LOG_DELAYS * self.delay_s)
        self._clock_gap_s = time.time() - time.monotonic()
        self._stopped: BaseException | None = None

    @property
    def replica(self) -> Replica:
        return self.peer.replica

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

    async def publish(self, epoch: Epoch, round_number: int, body: bytes) -> None:
        """Returns once the post is on disk, or is found to be needless."""
        self.raise_if_stopped()
        replica = self.replica
        if epoch.group is not replica.group or not replica.is_member:
            return
        replica.publish(round_number, body, self.clock.now())
        if replica.pool.next_round_of(replica.me) <= round_number:
            excluded = replica.me in replica.ledger.tip.exposed | replica.pool.revoked
            why = "this key may not post" if excluded else "too many of its posts are unsealed"
            log.warning("nothing was posted in round %d: %s", round_number, why)
        await self.next_turn()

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
        nonces, patience = self.act(acts), current_seal_timeout()
        if not await self.until(lambda: not any(map(self.is_queued, nonces)), patience.seconds):
            patience.ran_out = True
        await self.next_turn()

    def add_addresses(self, addresses: Mapping[str, str]) -> None:
        members = (*self.peer.group.members, *self.peer.charter.roster.members.values())
        if strangers := names_of_nobody(addresses, members):
            raise InputError(f"there is an address for {min(strangers)!r}, who is not a member")
        for key, address in address_book(members, addresses).items():
            if self.contacts.given.get(key) != address:
                self.contacts.given[key] = address
                self._links.redial(key)
        self._wake.set()

    def name_of(self, key: bytes) -> str:
        member = self.peer.group.member_with_key.get(key)
        return key.hex()[:16] if member is None else self.peer.group.name(member)

    def wake(self) -> None:
        self._wake.set()

    def stop(self, why: BaseException | None) -> None:
        self._stopped = self._stopped or why
        self._wake.set()

    async def keep_trying(self, task: str, duty: Callable[[], Awaitable[None]]) -> None:
        """Start a duty again whenever it fails, so that it cannot stop the sealing."""
        pause_s, loop = 0.0, asyncio.get_running_loop()
        while True:
            began_at = loop.time()
            recovery = loop.call_later(_LEAST_UPTIME_S, self.troubles.pop, task, None)
            try:
                return await duty()
            except Exception as error:
                self.raise_if_stopped()
                log.debug("%s failed", task, exc_info=True)
                self.troubles[task] = (
                    f"{task} failed, and is tried again: {str(error) or repr(error)}"
                )
                self.wake()
            finally:
                recovery.cancel()
            has_lasted = loop.time() - began_at > _LONGEST_PAUSE_S
            pause_s = min(max(1, 2 * pause_s * (not has_lasted)), _LONGEST_PAUSE_S)
            await asyncio.sleep(pause_s)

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

    def link_up(self, peer: bytes, *, dialled: bool) -> None:
        self.peer.link_up(peer, dialled=dialled, now=self.clock.now())
        self._wake.set()

    def link_down(self, peer: bytes) -> None:
        self.peer.router.link_down(peer)
        self._wake.set()

    def frame_limit(self, peer: bytes) -> int:
        return self.peer.router.frame_limit(peer)

    def receive(self, peer: bytes, frame: bytes) -> None:
        self._wake.set()
        self.bytes_received += len(frame)
        self.peer.router.receive(peer, frame, self.clock.now())

    def dropped(self, peer: bytes, violation: Violation) -> None:
        is_member = peer in self.peer.link_table.member_keys
        level = logging.WARNING if is_member else logging.DEBUG
        log.log(level, "dropped %r: %s", self.name_of(peer), violation)
        if is_member and len(self.violations) < _MOST_KINDS_OF_VIOLATION:
            self.violations[peer, str(violation)] += 1

    async def _run(self) -> None:
        try:
            with closing(self.home.open_store()) as self.store:
                await self._recover({})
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

    async def _recover(self, known: Mapping[bytes, Address]) -> None:
        recover = partial(self.home.recover, stays=self._stays)
        peer = await asyncio.to_thread(recover, self.store, self._schedule, self._new_replica)
        if peer.guard.incarnation.is_fenced:
            raise LightbinError(FENCED)
        self.peer, self.epoch = peer, Epoch(peer.group)
        given = {**known, **self._network.book(peer.group.members)}
        self.contacts = Contacts(peer, given, self.delay_s)

    async def _start_over(self, mend: Mend) -> None:
        """Give up a void branch, and fetch the other from the genesis on."""
        log.warning("this node's branch is void from epoch %d on: it fetches the other", mend.epoch)
        peer, self.epoch.is_void = self.peer, True
        self._changed.set()
        for step in self.before_starting_over:
            await step(mend.epoch)

        peer.outbox.take_unstored()
        queued = list(peer.outbox.waiting.values())

        def clear_the_store() -> None:
            self.home.keep_old_board(self.store, mend.void[0])
            self.home.configure(contacts=self.home.network().contacts | self.store.contacts())
            epochs = fold_epochs(self.founding, self.store.load, self._schedule)
            self.store.start_over(peer.start_over(mend, epochs, queued))

        await asyncio.to_thread(clear_the_store)
        self._network = self.home.network()
        await self._recover(self.contacts.given)
        # These may have come while the store was being cleared.
        self.peer.outbox.add(peer.outbox.take_unstored())

    def _is_member(self, key: bytes) -> bool:
        return key in self.peer.link_table.member_keys

    def _adopt_next_key(self) -> None:
        if self._key != self.peer.identities[0].public_key:
            self.home.adopt_next_key()
            self._key = self.peer.identities[0].public_key

    async def _go_online(self, stack: AsyncExitStack) -> None:
        identity, network = self.peer.link_identity, self._network
        self._adopt_next_key()
        self._tasks = await stack.enter_async_context(asyncio.TaskGroup())
        self._links = Links(
            identity.public_key, self.delay_s, self, self.contacts, self._tasks, self._is_member
        )
        self._links.transport = transport = await self._start_listening(stack)
        stack.push_async_callback(self._links.close)
        self._transport_failure = self._tasks.create_task(transport.failure())
        self._transport_failure.add_done_callback(lambda _: self._wake.set())
        stack.callback(self._transport_failure.cancel)
        self.address = transport.address
        if network.address and transport.address:
            host, port = Address.parse(network.address)
            self.address = Address(host, port or transport.address.port)
            # The wall clock only orders this peer's own announcements, even across a lost store.
            self.peer.directory.announce(identity, str(self.address), int(time.time()))

    async def _start_listening(self, stack: AsyncExitStack) -> Transport:
        identity, wanted = self.peer.link_identity, self._network.listen_address()

        def listen(address: Address | None) -> Awaitable[Transport]:
            listening = self._listen(self.founding.id, identity, address, self._links.accept)
            return stack.enter_async_context(listening)

        # Where any port will do, the best is the one at which the others last found this peer.
        record = self.peer.directory.records.get(identity.public_key)
        last = self.address or (record and Address.read(record.address))
        if wanted and last and not wanted.port:
            with suppress(LightbinError, OSError):
                return await listen(wanted._replace(port=last.port))
        return await listen(wanted)

    async def _turn_while_links_serve(self) -> Mend | None:
        """Until the node stops or needs new links. Returns the mend, if that is the cause."""
        loop, identity = asyncio.get_running_loop(), self.peer.link_identity
        began_at = loop.time()
        while self.peer.link_identity is identity:
            self._wake.clear()
            self._turns_begun += 1
            if is_last := self._stopped is not None:
                # Nothing can be held back for later.
                self.replica.gossip.flood()
            self._notice_sleep()
            effects = self.peer.poll(self.clock.now())
            if effects.writes:
                await asyncio.to_thread(self.store.save, effects.writes)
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
            wake_at = min(effects.wake_at, self.contacts.wake_at, self._problem_log.wake_at)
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
        self._send(effects.frames)
        for key in effects.hang_ups:
            self._links.hang_up(key)
        self._links.want(self.contacts.wanted(effects.links, self.clock.now()))
        for record in effects.writes.addresses:
            self._links.redial(record.key)
        for lookup in effects.lookups:
            self._tasks.create_task(self._look_up(lookup))
        self._note_progress(effects)
        if self._stays and not (self._stopped or (self.peer.has_resigned and self.peer.has_left)):
            is_urgent = bool(self.peer.monitor.stall or self.peer.forks.record.rival)
            self._problem_log.note(self.problems(), self.clock.now(), is_urgent=is_urgent)
        for watcher in self.watchers:
            watcher(effects)

    def _send(self, frames: Sequence[tuple[bytes, bytes]]) -> None:
        for key, frame in frames:
            self.bytes_sent += len(frame)
            self._links.send(key, frame)

    def _note_progress(self, effects: Effects) -> None:
        epoch, charter = self.epoch, self.peer.charter
        epoch.rounds += effects.rounds
        epoch.open_entries = effects.open_entries
        epoch.run = effects.writes.run or epoch.run
        if effects.writes.next_anchor:
            epoch.is_over = True
            self.epoch = epoch = Epoch(self.peer.group)
            self._adopt_next_key()
        epoch.run, epoch.has_unscored = self.peer.run, bool(charter.objects.unscored)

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
