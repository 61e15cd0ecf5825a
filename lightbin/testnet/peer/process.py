"""One testnet process: a node whose probe function reads its own row, and the launcher's orders."""

import asyncio
import logging
import os
from collections.abc import Set
from contextlib import ExitStack
from multiprocessing.connection import Connection
from random import Random
from typing import BinaryIO

import numpy as np

from lightbin.errors import InputError
from lightbin.node.home import Home
from lightbin.node.prober import Answer
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.testnet import control
from lightbin.testnet.adversaries.catalogue import adversary_named
from lightbin.testnet.control import LOG_FILE, PROBES_FILE, Brief, News, Order
from lightbin.testnet.peer.nodes import ByzantineNode, GatedNode
from lightbin.testnet.peer.weather import Sky

log = logging.getLogger("lightbin")

_LINK_POLL_S = 0.1


class Peer:
    def __init__(self, brief: Brief, launcher: "Connection[News, Order]", tally: BinaryIO) -> None:
        self._brief = brief
        self._launcher = launcher
        self._tally = tally
        group = Home(brief.home).group()
        self._scale = scale = group.scale
        answers = scale.ratings(brief.row.astype(np.float64)) if scale else brief.row > 0
        self._answers: dict[str, Answer] = {
            name: answer if grade else None
            for name, answer, grade in zip(group.objects, answers.tolist(), brief.row, strict=True)
        }
        self._conditions = brief.conditions
        self._conditions_changed = asyncio.Event()
        self._unheard = set(brief.foreigners)
        random = Random(f"weather {brief.seed} {brief.player}")
        self._sky = sky = Sky(brief.conditions.weather, brief.foreigners, random, self._heard)
        role = brief.role
        self._adversary = adversary = role and adversary_named(role.part.name, role.part.folder)(
            brief.player, role.plot
        )
        self._node = (
            ByzantineNode(brief, sky, self._gate, adversary)
            if adversary
            else GatedNode(brief, sky, self._gate)
        )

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
        # A node has no event for this, and it is over before the first round.
        while not awaited <= set(self._node.status().linked):  # noqa: ASYNC110
            await asyncio.sleep(_LINK_POLL_S)
        self._launcher.send(control.Linked())

    def _heard(self, foreigner: int) -> None:
        if foreigner in self._unheard:
            self._unheard.remove(foreigner)
            self._launcher.send(control.Heard(foreigner))

    async def _gate(self, round_number: int) -> None:
        self._report_progress(round_number)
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
        view = self._node.reputation()
        ratings = np.array([score.rating for score in scores.values()])
        outcome = Outcome(
            np.array([score.probability for score in scores.values()]),
            np.array([score.probed for score in scores.values()]),
            np.array(list(view.values())),
            [member for member, name in enumerate(view) if name in scores.distrusted],
            self._scale.exact_grades(ratings) if self._scale else None,
        )
        log.info("finished; board %s", scores.board_hash)
        self._report_progress(len(self._node.sealed))
        self._launcher.send(control.Finished(outcome, scores.board_hash, scores.seed))

    def _report_progress(self, rounds: int) -> None:
        self._give_accounts()
        closing_block = self._node.sealed[rounds - 1].block_hash if rounds else None
        self._launcher.send(control.Progress(rounds, closing_block))

    def _give_accounts(self) -> None:
        conduct = self._adversary.conduct if self._adversary else None
        self._launcher.send(control.Accounts(self._sky.bytes_sent, self._node.refusals(), conduct))


def main(launcher: "Connection[News, Order]") -> None:
    brief = launcher.recv()
    if not isinstance(brief, Brief):
        return
    with (brief.home / LOG_FILE).open("a") as log_file:
        os.dup2(log_file.fileno(), 1)
        os.dup2(log_file.fileno(), 2)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        with (brief.home / PROBES_FILE).open("ab", buffering=0) as tally:
            asyncio.run(Peer(brief, launcher, tally).serve())
    except Exception as error:
        _report_failure(launcher, error)
        raise SystemExit from None


def _report_failure(launcher: "Connection[News, Order]", error: Exception) -> None:
    log.error("failed", exc_info=error)
    launcher.send(control.Failed(str(error) or type(error).__name__, isinstance(error, InputError)))
