"""The testnet's nodes. All that it needs to know of a node's insides is here."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence, Set
from functools import partial
from random import Random
from typing import Any

from lightbin.node.driver.driver import Driver
from lightbin.node.driver.epochs import Epoch
from lightbin.node.net.transports import load_transport
from lightbin.node.node import Node
from lightbin.node.scoring.predictions import Predictions
from lightbin.node.scoring.runs import RunContext, RunLoader
from lightbin.node.scoring.scorer import Scorer
from lightbin.node.store.journal import Journal
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.messages import Flood
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Move, read_move
from lightbin.protocol.peer import NewReplica
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.adversaries.knowledge import Situation
from lightbin.testnet.launcher.control import PeerConfig
from lightbin.testnet.launcher.peer.faulty_transport import FaultInjector

Barrier = Callable[[int, Sequence[SealedRound]], Awaitable[None]]
"""Returns when the node may post in a round."""


class _BarrierScorer(Scorer):
    def __init__(self, barrier: Barrier, *parts: Any) -> None:
        super().__init__(*parts)
        self._barrier = barrier

    async def publish(
        self, epoch: Epoch, round_number: int, move: Move, context: RunContext | None
    ) -> None:
        await self._barrier(round_number, epoch.rounds)
        await super().publish(epoch, round_number, move, context)


class _LyingScorer(_BarrierScorer):
    def __init__(self, adversary: Adversary, barrier: Barrier, *parts: Any) -> None:
        super().__init__(barrier, *parts)
        self._adversary = adversary

    async def publish(
        self, epoch: Epoch, round_number: int, move: Move, context: RunContext | None
    ) -> None:
        public = context.public if context else PublicState(epoch.group)
        loop = asyncio.get_running_loop()

        def overhear() -> dict[int, Move]:
            return asyncio.run_coroutine_threadsafe(self._overhear(epoch, public), loop).result()

        situation = Situation(self._adversary.plot, public, epoch.rounds, overhear)
        # On a thread, so that a slow program does not keep the node from sealing. And before the
        # barrier, so that one which is slow to start has its first post ready in time.
        if lie := await asyncio.to_thread(self._adversary.rewrite, move, public.phase, situation):
            await super().publish(epoch, round_number, lie, context)
        else:
            await self._barrier(round_number, epoch.rounds)

    async def _overhear(self, epoch: Epoch, public: PublicState) -> dict[int, Move]:
        """Wait for the honest posts, for as long as this peer can still be in time with its own."""
        driver, replica, number = self._driver, self._driver.replica, public.round
        accomplices = set(self._adversary.plot.accomplices)

        def all_have_posted() -> bool:
            awaited = replica.rounds.awaited(replica.ledger.tip.next_round)
            return len(epoch.rounds) > number or awaited <= accomplices

        await self._barrier(number, epoch.rounds)
        if len(epoch.rounds) == number:
            replica.relay.take_flood(Flood(number), source=None)
            driver.wake()
            await driver.until(all_have_posted, public.durations_s[number] / 2)
        entries = [post.entry for post in replica.pool.posts.values()]
        entries += [*epoch.open_entries, *(e for one in epoch.rounds[number:] for e in one.entries)]
        return {
            e.author: move for e in entries if e.round == number and (move := read_move(e.body))
        }


class _MuteDriver(Driver):
    def _send(self, frames: Sequence[tuple[bytes, bytes]]) -> None:
        pass


class TestnetNode(Node):
    """A node that has faulty links, waits at the launcher's barriers, and may be an adversary's."""

    def __init__(
        self,
        config: PeerConfig,
        injector: FaultInjector,
        barrier: Barrier,
        adversary: Adversary | None,
    ) -> None:
        super().__init__(config.home, mechanism=config.mechanism)
        self._random = Random(f"replica {config.seed} {config.player}")
        self._injector = injector
        self._barrier = barrier
        self._adversary = adversary

    @property
    def bytes_sent(self) -> int:
        return self._driver.bytes_sent

    def refusals(self) -> Counter[tuple[int, str]]:
        counts: Counter[tuple[int, str]] = Counter()
        for (key, why), count in self._driver.peer.router.refusals.items():
            counts[self._injector.player_with(key), why] += count
        for (key, why), count in self._driver.violations.items():
            # Without the particulars, which would make each one a kind of its own.
            kind = re.sub(r"\b\d[\d,]*\b", "N", why.partition(":")[0])
            counts[self._injector.player_with(key), f"{kind}, which ended a link"] += count
        return counts

    def set_pace(self, pace: float) -> None:
        self._driver.clock.pace = pace
        self._driver.wake()

    async def until_it_hears(self, names: Set[str]) -> None:
        await self._driver.until(lambda: names <= set(self.status().linked))

    def _new_driver(self) -> Driver:
        adversary, new_replica = self._adversary, self._new_replica()
        listen = self._injector.wrap_listen(load_transport(self.home.network().transport))
        kind = _MuteDriver if adversary and not adversary.speaks else Driver
        return kind(self.home, listen=listen, new_replica=new_replica)

    def _new_replica(self) -> NewReplica:
        if not (self._adversary and (kind := self._adversary.replica)):
            return Replica
        victim, conduct = int(self._adversary.plot.victims[0]), self._adversary.conduct
        return partial(kind, random=self._random, victim=victim, record=conduct.note_misbehaviour)

    def _new_scorer(
        self, driver: Driver, journal: Journal, runs: RunLoader, predictions: Predictions
    ) -> Scorer:
        if self._adversary:
            return _LyingScorer(self._adversary, self._barrier, driver, journal, runs, predictions)
        return _BarrierScorer(self._barrier, driver, journal, runs, predictions)
