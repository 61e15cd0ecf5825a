"""One testnet process: a node whose probe function reads its own row, and the launcher's orders."""

import asyncio
import logging
import os
from collections.abc import Sequence, Set
from contextlib import ExitStack
from multiprocessing.connection import Connection
from random import Random
from typing import BinaryIO

import numpy as np

from lightbin.errors import InputError
from lightbin.node.home.home import Home
from lightbin.node.scoring.prober import Answer
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.epoch import phases_of
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.testnet.adversaries.catalogue import adversary_named
from lightbin.testnet.launcher import control
from lightbin.testnet.launcher.control import LOG_FILE, PROBES_FILE, News, Order, PeerConfig
from lightbin.testnet.launcher.peer.faulty_transport import FaultyTransport
from lightbin.testnet.launcher.peer.nodes import GatedNode

log = logging.getLogger("lightbin")


class Peer:
    def __init__(
        self, brief: PeerConfig, launcher: "Connection[News, Order]", tally: BinaryIO
    ) -> None:
        self._brief = brief
        self._launcher = launcher
        self._tally = tally
        group = Home(brief.home).group()
        self._group, scale = group, group.scale
        answers = scale.ratings(brief.row.astype(np.float64)) if scale else brief.row > 0
        self._answers: dict[str, Answer] = {
            name: answer if grade else None
            for name, answer, grade in zip(
                group.terms.objects, answers.tolist(), brief.row, strict=True
            )
        }
        self._conditions = brief.conditions
        self._conditions_changed = asyncio.Event()
        self._unheard = set(brief.foreigners)
        random = Random(f"weather {brief.seed} {brief.player}")
        self._sky = sky = FaultyTransport(
            brief.conditions.weather, group.member_with_key, brief.foreigners, random, self._heard
        )
        self._adversary = None
        if role := brief.role:
            kind = adversary_named(role.part.name, role.part.folder)
            self._adversary = kind(brief.player, role.plot)
        self._node = GatedNode(brief, sky, self._gate, self._adversary)

    async def serve(self) -> None:
        async with self._node:
            with ExitStack() as ending:
                ending.callback(self._give_accounts)
                if (role := self._brief.role) and self._adversary:
                    self._adversary.start(role.plot_folder, role.patience_s)
                    ending.callback(self._adversary.stop)
                self._adopt(self._conditions)
                self._launcher.send(control.Listening())
                await self._obey()

    async def _obey(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            jobs = []
            while order := await asyncio.to_thread(self._launcher.recv):
                match order:
                    case control.Addresses():
                        self._node.add_addresses(order.by_name)
                        jobs.append(tasks.create_task(self._await_links(order.awaited)))
                    case control.Conditions():
                        self._adopt(order)
                    case control.Start():
                        jobs.append(tasks.create_task(self._score()))
                    case control.AskStatus():
                        self._launcher.send(self._node.status())
            for job in jobs:
                job.cancel()

    def _adopt(self, conditions: control.Conditions) -> None:
        self._conditions, self._sky.weather = conditions, conditions.weather
        self._node.set_pace(conditions.pace)
        self._conditions_changed.set()

    async def _await_links(self, awaited: Set[str]) -> None:
        await self._node.until_it_hears(awaited)
        self._launcher.send(control.Linked())

    def _heard(self, foreigner: int) -> None:
        if foreigner in self._unheard:
            self._unheard.remove(foreigner)
            self._launcher.send(control.Heard(foreigner))

    async def _gate(self, round_number: int, sealed: Sequence[SealedRound]) -> None:
        closing_block = sealed[round_number - 1].block_hash if round_number else None
        self._report_progress(round_number, closing_block)
        while round_number in self._conditions.gates:
            self._conditions_changed.clear()
            await self._conditions_changed.wait()

    async def _probe(self, name: str) -> Answer:
        self._tally.write(b".")
        return self._answers[name]

    async def _score(self) -> None:
        try:
            scores = await self._node.score(self._probe, self._brief.budget)
        except Exception as error:
            _report_failure(self._launcher, error)
            return
        # A member that was exposed has left the group by now, and the view with it.
        view, names = self._node.reputation(), [member.name for member in self._group.members]
        ratings = np.array([score.rating for score in scores.values()])
        outcome = Outcome(
            np.array([score.probability for score in scores.values()]),
            np.array([score.probed for score in scores.values()]),
            np.array([view.get(name, 0.0) for name in names]),
            [member for member, name in enumerate(names) if name in scores.distrusted],
            self._group.scale.exact_grades(ratings) if self._group.scale else None,
        )
        log.info("finished; board %s", scores.board_hash)
        assert scores.board_hash
        assert scores.seed
        self._report_progress(len(phases_of(self._group)), bytes.fromhex(scores.board_hash))
        self._launcher.send(control.Finished(outcome, scores.board_hash, scores.seed))

    def _report_progress(self, rounds: int, closing_block: bytes | None) -> None:
        self._give_accounts()
        self._launcher.send(control.Progress(rounds, closing_block))

    def _give_accounts(self) -> None:
        conduct = self._adversary.conduct if self._adversary else None
        self._launcher.send(control.Accounts(self._node.bytes_sent, self._node.refusals(), conduct))


def main(launcher: "Connection[News, Order]") -> None:
    brief = launcher.recv()
    if not isinstance(brief, PeerConfig):
        return
    with (brief.home / LOG_FILE).open("a") as log_file:
        os.dup2(log_file.fileno(), 1)
        os.dup2(log_file.fileno(), 2)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        with (brief.home / PROBES_FILE).open("ab", buffering=0) as tally:
            # Unlike `asyncio.run`, this does not wait for the thread of an adversary that hangs.
            asyncio.Runner().run(Peer(brief, launcher, tally).serve())
    except Exception as error:
        _report_failure(launcher, error)


def _report_failure(launcher: "Connection[News, Order]", error: Exception) -> None:
    log.error("failed", exc_info=error)
    launcher.send(control.Failed(str(error) or type(error).__name__, isinstance(error, InputError)))
