"""One testnet process: a `Node` whose probe function reads its own row."""

import asyncio
import logging
import os
from dataclasses import replace
from multiprocessing.connection import Connection

import numpy as np

from lightbin.node.board import Board
from lightbin.node.home import Home
from lightbin.node.node import Node
from lightbin.protocol.board.replica import Ready
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.group import Group
from lightbin.protocol.schedule import Schedule
from lightbin.protocol.scoring.adaptive import Outcome
from lightbin.protocol.script import Opinion, Script
from lightbin.testnet.adversaries import Adversary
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
from lightbin.testnet.table import opinion_of

log = logging.getLogger("lightbin")

_PROGRESS_INTERVAL_S = 0.1


class MuteBoard(Board):
    def _carry_out(self, ready: Ready) -> None:
        super()._carry_out(replace(ready, frames=[]))


class ByzantineNode(Node):
    def __init__(self, brief: Brief, adversary: Adversary) -> None:
        super().__init__(brief.home, mechanism=brief.mechanism)
        self._adversary = adversary

    def _new_board(self, home: Home, group: Group) -> Board:
        kind = Board if self._adversary.speaks else MuteBoard
        return kind(home, group, Schedule(group).durations_s)

    def _script(self, public: PublicState, secret: bytes, budget: int) -> Script[Outcome]:
        return self._adversary.corrupt(super()._script(public, secret, budget), public)


class Peer:
    def __init__(self, brief: Brief, launcher: "Connection[News, Order]") -> None:
        self._brief = brief
        self._launcher = launcher
        self._cells = dict(zip(Home(brief.home).group().objects, brief.row.tolist(), strict=True))
        self._probes = 0
        self._node = (
            ByzantineNode(brief, brief.adversary)
            if brief.adversary
            else Node(brief.home, mechanism=brief.mechanism)
        )

    async def serve(self) -> None:
        async with self._node as node, asyncio.TaskGroup() as tasks:
            self._launcher.send(Listening(os.getpid(), node.address))
            jobs = [tasks.create_task(self._report_progress())]
            while order := await asyncio.to_thread(self._launcher.recv):
                match order:
                    case Addresses(by_name):
                        node.add_addresses(by_name)
                    case Start():
                        jobs.append(tasks.create_task(self._score()))
            for job in jobs:
                job.cancel()

    async def _probe(self, name: str) -> Opinion:
        self._probes += 1
        return opinion_of(self._cells[name])

    async def _score(self) -> None:
        try:
            scores = await self._node.score(self._probe, self._brief.budget)
        except Exception as error:
            _report_failure(self._launcher, error)
            return
        view = self._node.reputation()
        outcome = Outcome(
            np.array([score.probability for score in scores.values()]),
            np.array([score.probed for score in scores.values()]),
            np.array(list(view.values())),
            [member for member, name in enumerate(view) if name in scores.distrusted],
        )
        log.info("finished with %d probes; board %s", self._probes, scores.board_hash)
        self._launcher.send(Finished(outcome, scores.board_hash, scores.seed, self._probes))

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
    launcher.send(Failed(str(error) or type(error).__name__))
