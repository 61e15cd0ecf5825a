"""The node that applications embed."""

import asyncio
import logging
import os
import secrets
from collections.abc import Mapping
from contextlib import AsyncExitStack, closing
from numbers import Integral
from typing import Self

from lightbin.errors import InputError, LightbinError
from lightbin.node.board import Board, Status
from lightbin.node.home import Home
from lightbin.node.journal import Journal
from lightbin.node.prober import ProbeFunction, Prober
from lightbin.node.scores import Scores
from lightbin.protocol.epoch import PublicState, take_part
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.protocol.moves import Move
from lightbin.protocol.reputation.mechanisms import DEFAULT_MECHANISM, mechanism_named
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.protocol.script import Probe, Publish, Script, resume
from lightbin.protocol.wire import encode

log = logging.getLogger("lightbin")


class Node:
    """A member of a group, on the caller's asyncio loop. While open, it gossips and seals."""

    def __init__(self, home: str | os.PathLike[str], *, mechanism: str = DEFAULT_MECHANISM) -> None:
        self._home = Home(home)
        self._mechanism = mechanism_named(mechanism)
        self._group = self._home.group()
        self._me = self._home.member_id(self._group)
        self._board: Board | None = None
        self._scoring = asyncio.Lock()
        self._view = [float(member == self._me) for member in range(len(self._group.members))]

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.enter_context(self._home.locked())
            journal = Journal(self._home.journal_file, self._group.epoch)
            self._journal = stack.enter_context(closing(journal))
            board = self._new_board(self._home, self._group)
            await stack.enter_async_context(board.running())
            self._board, self._resources = board, stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._board = None
        await self._resources.aclose()

    @property
    def name(self) -> str:
        return self._group.name(self._me)

    @property
    def address(self) -> str:
        """Where this node listens, as `host:port`."""
        return str(self._open_board().address)

    def add_addresses(self, addresses: Mapping[str, str]) -> None:
        """Learn where members listen, by name. They are kept until the node closes."""
        self._open_board().add_addresses(addresses)

    def status(self) -> Status:
        return self._open_board().status()

    def reputation(self) -> dict[str, float]:
        """This peer's view of each member, from 0 to 1. Until a run ends, it trusts no other."""
        return {self._group.name(member): score for member, score in enumerate(self._view)}

    async def score(self, probe: ProbeFunction, budget: int) -> Scores:
        """Take part in the group's run, calling `probe` at most `budget` times.

        After an error, a cancellation or a restart, another call goes on from where this stopped.
        """
        if not isinstance(budget, Integral) or not 1 <= budget <= MAX_OBJECTS:
            raise InputError(f"the budget must be a whole number from 1 to {MAX_OBJECTS:,}")
        board, budget = self._open_board(), int(budget)
        async with self._scoring:
            journal = self._journal
            secret = await board.on_disk_thread(journal.begin, secrets.token_bytes(32), budget)
            prober = Prober(
                probe, budget, board, journal, await board.on_disk_thread(journal.probes)
            )
            public = PublicState(self._group)
            script = take_part(public, self._me, secret, budget, self._mechanism)
            outcome = await self._play(script, public, board, prober)
            return await asyncio.to_thread(self._conclude, public, outcome, board)

    async def _play(
        self, script: Script[Outcome], public: PublicState, board: Board, prober: Prober
    ) -> Outcome:
        """Drive the script. It computes on a thread, so that the loop stays free to seal."""
        answer: list[int] | None = None
        while True:
            match await asyncio.to_thread(resume, script, answer):
                case Probe(objects):
                    answer = await prober.grades(objects)
                case Publish(move):
                    await self._publish(move, public, board)
                    await _wait_for_round(board, public)
                    log.info("round %d (%s) is sealed", public.round, public.phase)
                    await asyncio.to_thread(public.absorb, board.rounds[public.round])
                    answer = None
                case outcome:
                    return outcome

    async def _publish(self, move: Move, public: PublicState, board: Board) -> None:
        await board.publish(public.round, encode(move))

    def _conclude(self, public: PublicState, outcome: Outcome, board: Board) -> Scores:
        self._view = outcome.view.tolist()
        return Scores(public, outcome, board.rounds[public.round - 1].block_hash)

    def _new_board(self, home: Home, group: Group) -> Board:
        return Board(home, group, PublicState(group).durations_s)

    def _open_board(self) -> Board:
        if self._board is None:
            raise LightbinError("the node is not open: use it in an `async with` block")
        return self._board


async def _wait_for_round(board: Board, public: PublicState) -> None:
    while True:
        try:
            async with asyncio.timeout(2 * public.durations_s[public.round]):
                await board.sealed(public.round)
                return
        except TimeoutError:
            status = board.status()
            log.warning(
                "round %d is overdue: no post from %s; no vote from %s; linked to %s",
                status.round,
                list(status.waiting_for),
                list(status.unheard_sealers),
                list(status.linked),
            )
