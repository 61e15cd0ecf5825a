"""One testnet process: a `Node` whose probe function reads its own row."""

import asyncio
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

import numpy as np

from lightbin.errors import InputError
from lightbin.node.board import Board
from lightbin.node.epochs import Epoch
from lightbin.node.home import Home
from lightbin.node.journal import Journal
from lightbin.node.node import Node
from lightbin.node.prober import Answer
from lightbin.node.runs import Runs, Seat
from lightbin.node.scorebook import Scorebook
from lightbin.node.scorer import Scorer
from lightbin.protocol.board.messages import Flood
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.moves import Move, read_move
from lightbin.protocol.scoring.strategy import Outcome, Phase
from lightbin.testnet.adversaries.base import Adversary, Plot, Situation
from lightbin.testnet.control import (
    Addresses,
    Brief,
    Failed,
    Finished,
    Listening,
    News,
    Order,
    Progress,
    Start,
)

log = logging.getLogger("lightbin")

_PROGRESS_INTERVAL_S = 0.1


class MuteBoard(Board):
    def _send(self, frames: Sequence[tuple[bytes, bytes]]) -> None:
        pass


class LyingScorer(Scorer):
    adversary: Adversary

    async def publish(self, epoch: Epoch, round_number: int, move: Move, seat: Seat | None) -> None:
        public = seat.public if seat else PublicState(epoch.group)
        adversary, overheard = self.adversary, {}
        if adversary.listens and public.phase is Phase.WORK:
            overheard = await _overhear(adversary.plot, public, self._board)
        move = adversary.rewrite(move, public.phase, Situation(adversary.plot, public, overheard))
        await super().publish(epoch, round_number, move, seat)


class ByzantineNode(Node):
    def __init__(self, brief: Brief, adversary: Adversary) -> None:
        super().__init__(brief.home, mechanism=brief.mechanism)
        self._adversary = adversary

    def _new_board(self) -> Board:
        return (Board if self._adversary.speaks else MuteBoard)(self.home)

    def _new_scorer(self, board: Board, journal: Journal, runs: Runs, book: Scorebook) -> Scorer:
        scorer = LyingScorer(board, journal, runs, book)
        scorer.adversary = self._adversary
        return scorer


async def _overhear(plot: Plot, public: PublicState, board: Board) -> dict[int, Move]:
    """Wait for the victims' posts, for as long as this peer can still be in time with its own."""
    pool, victims = board.replica.pool, set(plot.victims.tolist())
    board.replica.relay.take_flood(Flood(public.round), source=None)
    with suppress(TimeoutError):
        async with asyncio.timeout(public.durations_s[public.round] / 2):
            await board.until(lambda: victims <= pool.authors_of_round[public.round])
    entries = (post.entry for post in pool.posts.values() if post.entry.round == public.round)
    return {entry.author: move for entry in entries if (move := read_move(entry.body))}


class Peer:
    def __init__(self, brief: Brief, launcher: "Connection[News, Order]") -> None:
        self._brief = brief
        self._launcher = launcher
        group = Home(brief.home).group()
        self._scale = scale = group.scale
        answers = scale.ratings(brief.row.astype(np.float64)) if scale else brief.row > 0
        self._answers: dict[str, Answer] = {
            name: answer if grade else None
            for name, answer, grade in zip(
                group.terms.objects, answers.tolist(), brief.row, strict=True
            )
        }
        self._probes = 0
        self._node = (
            ByzantineNode(brief, brief.adversary)
            if brief.adversary
            else Node(brief.home, mechanism=brief.mechanism)
        )

    async def serve(self) -> None:
        async with self._node as node, asyncio.TaskGroup() as tasks:
            self._launcher.send(Listening(os.getpid(), str(node.address)))
            jobs = [tasks.create_task(self._report_progress())]
            while order := await asyncio.to_thread(self._launcher.recv):
                match order:
                    case Addresses(by_name):
                        node.add_addresses(by_name)
                    case Start():
                        jobs.append(tasks.create_task(self._score()))
            for job in jobs:
                job.cancel()

    async def _probe(self, name: str) -> Answer:
        self._probes += 1
        return self._answers[name]

    async def _score(self) -> None:
        try:
            scores = await self._node.score(self._probe, self._brief.budget)
        except Exception as error:
            _report_failure(self._launcher, error)
            return
        view = self._node.reputation()
        ratings = np.array([score.rating for score in scores.values()])
        outcome = Outcome(
            np.array([score.probability for score in scores.values()]),
            np.array([score.probed for score in scores.values()]),
            np.array(list(view.values())),
            [member for member, name in enumerate(view) if name in scores.distrusted],
            self._scale.exact_grades(ratings) if self._scale else None,
        )
        log.info("finished with %d probes; board %s", self._probes, scores.board_hash)
        self._launcher.send(
            Finished(outcome, str(scores.board_hash), str(scores.seed), self._probes)
        )

    async def _report_progress(self) -> None:
        reported = None
        while True:
            if (progress := Progress(self._node.status(), self._probes)) != reported:
                self._launcher.send(reported := progress)
            await asyncio.sleep(_PROGRESS_INTERVAL_S)


def main(launcher: "Connection[News, Order]") -> None:
    brief = launcher.recv()
    if not isinstance(brief, Brief):
        return
    with brief.log_file.open("a") as log_file:
        os.dup2(log_file.fileno(), 1)
        os.dup2(log_file.fileno(), 2)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        asyncio.run(Peer(brief, launcher).serve())
    except Exception as error:
        _report_failure(launcher, error)


def _report_failure(launcher: "Connection[News, Order]", error: Exception) -> None:
    log.error("failed", exc_info=error)
    launcher.send(Failed(str(error) or type(error).__name__, isinstance(error, InputError)))
