"""The testnet's nodes. All that it needs to know of a node's insides is here."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from random import Random

from lightbin.node import board as board_module
from lightbin.node.board import Board
from lightbin.node.node import Node
from lightbin.node.transports import load_transport
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.messages import Flood
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Move, read_move
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.adversaries.situation import Situation
from lightbin.testnet.control import Brief
from lightbin.testnet.peer.weather import Sky

Gate = Callable[[int], Awaitable[None]]
"""Returns when the node may post in a round."""


class GatedNode(Node):
    """An honest node, out in the weather."""

    def __init__(self, brief: Brief, sky: Sky, gate: Gate) -> None:
        super().__init__(brief.home, mechanism=brief.mechanism)
        self._gate = gate
        board_module.load_transport = lambda name: sky.over(load_transport(name))

    @property
    def sealed(self) -> Sequence[SealedRound]:
        return self._open_board().rounds

    def refusals(self) -> Counter[tuple[int, str]]:
        return Counter()

    def set_pace(self, pace: float) -> None:
        self._open_board().pace = pace

    async def _publish(self, move: Move, public: PublicState, board: Board) -> None:
        # In this order, a program that is slow to start has its first post ready in time.
        chosen = await self._choose(move, public, board)
        await self._gate(public.round)
        if chosen:
            await super()._publish(chosen, public, board)

    async def _choose(self, move: Move, public: PublicState, board: Board) -> Move | None:
        return move


class ByzantineNode(GatedNode):
    def __init__(self, brief: Brief, sky: Sky, gate: Gate, adversary: Adversary) -> None:
        super().__init__(brief, sky, gate)
        self._adversary = adversary
        if kind := adversary.replica:
            random, victim = Random(f"{brief.seed} {brief.player}"), int(adversary.plot.victims[0])
            board_module.Replica = lambda g, i, d, s, _: kind(g, i, d, s, random, victim)

    async def _choose(self, move: Move, public: PublicState, board: Board) -> Move | None:
        loop = asyncio.get_running_loop()

        def overhear() -> dict[int, Move]:
            return asyncio.run_coroutine_threadsafe(self._overhear(public, board), loop).result()

        situation = Situation(self._adversary.plot, public, self.sealed, overhear)
        # On a thread, so that a slow program does not keep the node from sealing.
        return await asyncio.to_thread(self._adversary.rewrite, move, public.phase, situation)

    async def _overhear(self, public: PublicState, board: Board) -> dict[int, Move]:
        """Wait for the honest posts, for as long as this peer can still be in time with its own."""
        replica, number = board.replica, public.round
        await self._gate(number)
        accomplices = set(self._adversary.plot.accomplices)

        def all_have_posted() -> bool:
            awaited = replica.rounds.awaited(replica.ledger.tip.next_round)
            return len(self.sealed) > number or awaited <= accomplices

        replica.relay.take_flood(Flood(number), source=None)
        board._wake.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(public.durations_s[number] / 2 / board.pace):
                await board.until(all_have_posted)
        entries = [post.entry for post in replica.pool.posts.values()]
        entries += [entry for sealed in self.sealed[number:] for entry in sealed.entries]
        return {
            e.author: move for e in entries if e.round == number and (move := read_move(e.body))
        }
