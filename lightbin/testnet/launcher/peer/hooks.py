"""How a testnet reaches into its nodes: faulty links, the launcher's barriers, and lies."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from random import Random

from lightbin.node.driver.driver import Driver
from lightbin.node.driver.epochs import Epoch, NotHeldError, next_to_score
from lightbin.node.driver.hooks import Hooks
from lightbin.node.net.transports import Listen
from lightbin.node.store.history import Extent
from lightbin.protocol.charter.acts import Notice
from lightbin.protocol.group import Group
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.moves import Move, Report, read_move
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.public import PublicState
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.adversaries.knowledge import Situation, epoch_secret
from lightbin.testnet.adversaries.notes import NoteRewriter
from lightbin.testnet.launcher.control import PeerConfig, RoundsSealed
from lightbin.testnet.launcher.peer.faulty_transport import FaultInjector
from lightbin.testnet.recording import Recording

Barrier = Callable[[RoundsSealed], Awaitable[None]]
"""Returns when the node may post in the open round."""


class TestnetHooks(Hooks):
    def __init__(self, config: PeerConfig, injector: FaultInjector, barrier: Barrier) -> None:
        self.on_older_epoch: Callable[[], None] = lambda: None
        """Called as an epoch that the node has skipped comes in."""
        self.has_started = asyncio.Event()
        self.progress = RoundsSealed(0, None)
        self.has_followers = False
        self.at_rest: tuple[int, str | None, str | None] | None = None
        """While no round is wanted: how many are sealed, the board's hash, and the seed."""
        self._secret = config.secret
        self._injector = injector
        self._barrier = barrier
        self._epoch: Epoch | None = None
        self._number = self._height = 0
        """The epoch and height from which blocks are yet to be read."""

    def attach(self, driver: Driver) -> None:
        self.driver = driver

    def wrap_listen(self, listen: Listen) -> Listen:
        return self._injector.wrap_listen(listen)

    def new_secret(self, epoch: int) -> bytes:
        return epoch_secret(self._secret, epoch)

    async def before_turn(self, public: PublicState) -> None:
        async for group, block in self._new_blocks(public):
            await self._take(group, block)
        agenda, self.has_followers = public.agenda, bool(public.offers.shares)
        board_hash, seed = (
            each.hex() if each else None for each in (public.board_hash, public.seed)
        )
        is_resting = agenda.phase is Phase.IDLE or not (agenda.round or public.survey.wants_deal)
        self.at_rest = (self.progress.rounds, board_hash, seed) if is_resting else None
        await self.has_started.wait()
        if self.progress.rounds:
            await self._barrier(self.progress)

    async def rewrite(self, move: Move, public: PublicState) -> Move | None:
        """The first round's barrier is here, so that it opens when everybody's post is ready."""
        await self._barrier(self.progress)
        return move

    async def rewrite_notice(self, notice: Notice, public: PublicState) -> Notice | None:
        await self._barrier(self.progress)
        return notice

    def refusals(self) -> Counter[tuple[int, str]]:
        counts: Counter[tuple[int, str]] = Counter()
        for (key, why), count in self.driver.peer.router.refusals.items():
            counts[self._injector.player_with(key), why] += count
        for (key, why), count in self.driver.connections.violations.items():
            # Without the particulars, which would make each one a kind of its own.
            kind = re.sub(r"\b\d[\d,]*\b", "N", why.partition(":")[0])
            counts[self._injector.player_with(key), f"{kind}, which ended a link"] += count
        return counts

    async def _take(self, group: Group, block: SealedBlock) -> None:
        if block.closes:
            self.progress = RoundsSealed(self.progress.rounds + 1, block.hash)

    async def _new_blocks(self, public: PublicState) -> AsyncIterator[tuple[Group, SealedBlock]]:
        """From the genesis on, also after a restart, and as far as the public state has got."""
        last = public.group.epoch
        while True:
            if not self._epoch or self._epoch.is_skipped:
                self._epoch = await self._first_epoch_from(self._number)
            if (epoch := self._epoch).number > last:
                return
            if epoch.number > self._number:
                self._number, self._height = epoch.number, 0
            end = public.height if epoch.number == last else None
            for block in epoch.blocks[self._height : end]:
                self._height += 1
                yield epoch.group, block
            if epoch.number == last:
                return
            if not epoch.is_skipped:
                self._epoch, self._number, self._height = None, epoch.number + 1, 0

    async def _first_epoch_from(self, first: int) -> Epoch:
        """Rounds are counted from the genesis, so a node that has jumped to a checkpoint waits here
        until it has fetched what it skipped.
        """
        driver = self.driver
        while first < (current := driver.epoch).number:
            before = driver.extent, driver.epochs_filled
            find = partial(next_to_score, driver.store, driver.founding, first, current.number)
            try:
                return await asyncio.to_thread(find) or current
            except NotHeldError:
                await driver.until(partial(self._has_more_history_than, before))
                self.on_older_epoch()
        return current

    def _has_more_history_than(self, before: tuple[Extent, int]) -> bool:
        return (self.driver.extent, self.driver.epochs_filled) != before


class LyingHooks(TestnetHooks):
    """The adversary runs on a thread, so that a slow program does not hold up sealing."""

    def __init__(
        self, config: PeerConfig, injector: FaultInjector, barrier: Barrier, adversary: Adversary
    ) -> None:
        super().__init__(config, injector, barrier)
        self._adversary, self.sends = adversary, adversary.speaks
        self._notes = NoteRewriter(adversary)
        if kind := adversary.replica:
            random = Random(f"replica {config.seed} {config.player}")
            victim, record = int(adversary.plot.victims[0]), adversary.conduct.note_misbehaviour
            self.new_replica = partial(kind, random=random, victim=victim, record=record)

    def attach(self, driver: Driver) -> None:
        super().attach(driver)
        self._recording = Recording(driver.founding, len(self._adversary.plot.objects))

    async def rewrite(self, move: Move, public: PublicState) -> Move | None:
        phase, situation = public.agenda.phase, self._situation(public)
        lie = await asyncio.to_thread(self._adversary.rewrite, move, phase, situation)
        await self._barrier(self.progress)
        return lie

    async def rewrite_notice(self, notice: Notice, public: PublicState) -> Notice | None:
        lie = await asyncio.to_thread(self._notes.notice, notice, self._situation(public))
        await self._barrier(self.progress)
        return lie

    async def publication(self, late: Report | None, public: PublicState) -> Report | None:
        return await asyncio.to_thread(self._notes.publication, late, self._situation(public))

    async def _take(self, group: Group, block: SealedBlock) -> None:
        await super()._take(group, block)
        self._enter(group)
        await asyncio.to_thread(self._recording.absorb, block)

    def _enter(self, group: Group) -> None:
        if group.epoch != self._recording.group.epoch:
            self._recording.begin_epoch(group)

    def _situation(self, public: PublicState) -> Situation:
        loop = asyncio.get_running_loop()

        def overhear() -> dict[int, Move]:
            return asyncio.run_coroutine_threadsafe(self._overhear(public), loop).result()

        self._enter(public.group)
        return Situation(self._adversary.plot, self._recording, overhear)

    async def _overhear(self, public: PublicState) -> dict[int, Move]:
        """Wait for the honest posts, for as long as this peer can still be in time with its own."""
        driver, group, number = self.driver, public.group, public.agenda.round
        accomplices = group.ids(self._adversary.plot.accomplices)

        def all_have_posted() -> bool:
            now = driver.peer.progress
            return (now.epoch, now.round) != (group.epoch, number) or now.awaited <= accomplices

        await self._barrier(self.progress)
        if public.plan and not all_have_posted():
            driver.peer.flood()
            driver.wake()
            await driver.until(all_have_posted, public.plan.duration_s / 2)
        entries = driver.peer.overheard(number) if driver.epoch.number == group.epoch else []
        moves = ((group.members[entry.author].serial, read_move(entry.body)) for entry in entries)
        return {player: move for player, move in moves if move}
