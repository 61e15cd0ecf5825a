"""One testnet process: a node that probes its own row, and follows the launcher's messages."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Set
from contextlib import ExitStack
from multiprocessing.connection import Connection
from random import Random
from typing import BinaryIO

import numpy as np

from lightbin.errors import InputError
from lightbin.node.home.home import Home
from lightbin.node.node import Node
from lightbin.node.scoring.prober import Answer
from lightbin.node.scoring.scores import Scores
from lightbin.protocol.scoring.arrays import Flags, Floats
from lightbin.protocol.scoring.rate import Rate
from lightbin.testnet.adversaries.catalogue import adversary_named
from lightbin.testnet.launcher import control
from lightbin.testnet.launcher.control import LOG_FILE, PROBES_FILE, FromPeer, PeerConfig, ToPeer
from lightbin.testnet.launcher.peer.faulty_transport import FaultInjector
from lightbin.testnet.launcher.peer.hooks import LyingHooks, TestnetHooks
from lightbin.testnet.results.run import Outcome
from lightbin.testnet.results.stream import FirstVerdicts
from lightbin.values import Score

type _Launcher = "Connection[FromPeer, ToPeer]"

log = logging.getLogger("lightbin")


class _PeerRunner:
    def __init__(self, config: PeerConfig, launcher: _Launcher, probes_file: BinaryIO) -> None:
        self._config = config
        self._launcher = launcher
        self._probes_file = probes_file
        group = Home(config.home).group()
        self._group, scale = group, group.scale
        answers = scale.ratings(config.row.astype(np.float64)) if scale else config.row > 0
        self._answers: dict[str, Answer] = {
            name: answer if grade else None
            for name, answer, grade in zip(
                config.objects, answers.tolist(), config.row, strict=True
            )
        }
        self._conditions = config.conditions
        self._conditions_changed = asyncio.Event()
        self._unheard = set(config.exec_peers)
        random = Random(f"link faults {config.seed} {config.player}")
        faults, players = config.conditions.link_faults, group.member_with_key
        self._injector = FaultInjector(faults, players, config.exec_peers, random, self._heard)
        self._reported: control.RoundsSealed | None = None
        self._adversary = None
        self._hooks = TestnetHooks(config, self._injector, self._barrier)
        if role := config.adversary:
            kind = adversary_named(role.part.name, role.part.folder)
            self._adversary = kind(config.player, role.plot)
            self._hooks = LyingHooks(config, self._injector, self._barrier, self._adversary)
        self._hooks.on_older_epoch = self._note_older_epoch
        self._node = Node(config.home, mechanism=config.mechanism, hooks=self._hooks)

    async def serve(self) -> None:
        async with self._node:
            with ExitStack() as stack:
                stack.callback(self._send_counters)
                if (role := self._config.adversary) and self._adversary:
                    self._adversary.start(role.plot_folder, role.timeout_s)
                    stack.callback(self._adversary.stop)
                self._set_conditions(self._conditions)
                self._launcher.send(control.Milestone.LISTENING)
                await self._handle_messages()

    async def _handle_messages(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            jobs: list[asyncio.Task[None]] = []

            def start(job: Awaitable[None]) -> asyncio.Task[None]:
                return tasks.create_task(self._reporting_failure(job))

            while message := await asyncio.to_thread(self._launcher.recv):
                match message:
                    case control.Connect():
                        self._add_addresses(message.by_name)
                        jobs.append(start(self._await_links(message.awaited)))
                    case control.Conditions():
                        self._set_conditions(message)
                    case control.Instruction.START:
                        self._hooks.has_started.set()
                        rate = self._config.rate
                        jobs.append(start(self._follow(rate) if rate else self._score()))
                    case control.AddObjects():
                        jobs.append(start(self._add(message)))
                    case control.SendStanding():
                        jobs.append(start(self._send_standing(message)))
                    case control.Instruction.SEND_STATUS:
                        self._launcher.send(self._node.status())
            for job in jobs:
                job.cancel()

    def _add_addresses(self, by_name: dict[str, str]) -> None:
        """A peer that starts again may know that one of them has been expelled."""
        members = by_name.keys() & {member.name for member in self._node.group.members()}
        self._node.add_addresses({name: by_name[name] for name in members})

    def _set_conditions(self, conditions: control.Conditions) -> None:
        self._conditions, self._injector.link_faults = conditions, conditions.link_faults
        self._hooks.driver.clock.pace = conditions.pace
        self._hooks.driver.wake()
        self._conditions_changed.set()

    async def _await_links(self, awaited: Set[str]) -> None:
        await self._hooks.driver.until(lambda: awaited <= set(self._node.status().linked))
        self._launcher.send(control.Milestone.LINKED)

    def _heard(self, exec_peer: int) -> None:
        if exec_peer in self._unheard:
            self._unheard.remove(exec_peer)
            self._launcher.send(control.ExecPeerHeard(exec_peer))

    def _note_older_epoch(self) -> None:
        log.info("fetching the epochs before a checkpoint")
        self._launcher.send(control.Milestone.OLDER_EPOCH_FETCHED)

    async def _barrier(self, progress: control.RoundsSealed) -> None:
        if progress != self._reported:
            self._reported = progress
            self._send_counters()
            self._launcher.send(progress)
        while progress.rounds in self._conditions.barriers:
            self._conditions_changed.clear()
            await self._conditions_changed.wait()

    async def _probe(self, name: str) -> Answer:
        self._probes_file.write(b".")
        return self._answers.get(name)

    async def _reporting_failure(self, job: Awaitable[None]) -> None:
        try:
            await job
        except Exception as error:
            _report_failure(self._launcher, error)

    async def _score(self) -> None:
        scores = await self._node.score(self._probe, self._config.budget)
        chances, grades, probed = self._columns([scores[name] for name in self._answers])
        outcome = Outcome(
            chances, probed, *self._trust(scores), grades if self._group.scale else None
        )
        log.info("finished; board %s", scores.board_hash)
        self._send_counters()
        self._launcher.send(control.Finished(outcome, scores.board_hash, scores.seed))

    async def _follow(self, rate: Rate) -> None:
        numbers = {name: number for number, name in enumerate(self._answers)}
        async for name, score in self._node.follow(
            self._probe, rate.share, budget=self._config.budget, advance=rate.advance
        ):
            if name in numbers and not self._adversary:
                self._launcher.send(
                    FirstVerdicts(np.array([numbers[name]]), *self._columns([score]))
                )

    async def _add(self, lot: control.AddObjects) -> None:
        if lot.is_first:
            # With nobody to probe them, they would get their verdicts at once.
            await self._hooks.driver.until(lambda: self._hooks.has_followers)
        await self._node.add_objects(lot.names)

    async def _send_standing(self, request: control.SendStanding) -> None:
        hooks, trust = self._hooks, self._trust(await self._node.scores())
        if request.rounds is not None:
            least = request.rounds
            await hooks.driver.until(lambda: hooks.at_rest and hooks.at_rest[0] >= least)
        rounds, board_hash, seed = hooks.at_rest or (0, None, None)
        self._launcher.send(control.PeerStanding(request, rounds, *trust, board_hash, seed))

    def _columns(self, scores: list[Score]) -> tuple[Floats, Floats, Flags]:
        scale, ratings = self._group.scale, np.array([score.rating or 0.0 for score in scores])
        chances = np.array([score.probability for score in scores])
        grades = scale.exact_grades(ratings) if scale else ratings
        return chances, grades, np.array([score.probed for score in scores])

    def _trust(self, scores: Scores) -> tuple[Floats, list[int]]:
        # A member that was exposed has left the group by now, and the view with it.
        view, names = self._node.reputation(), [member.name for member in self._group.members]
        distrusted = [player for player, name in enumerate(names) if name in scores.distrusted]
        return np.array([view.get(name, 0.0) for name in names]), distrusted

    def _send_counters(self) -> None:
        conduct = self._adversary.conduct if self._adversary else None
        sent = self._hooks.driver.connections.bytes_sent
        self._launcher.send(control.Counters(sent, self._hooks.refusals(), conduct))


def main(launcher: _Launcher) -> None:
    config = launcher.recv()
    if not isinstance(config, PeerConfig):
        return
    with (config.home / LOG_FILE).open("a") as log_file:
        os.dup2(log_file.fileno(), 1)
        os.dup2(log_file.fileno(), 2)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        with (config.home / PROBES_FILE).open("ab", buffering=0) as probes_file:
            # Unlike `asyncio.run`, this does not wait for the thread of an adversary that hangs.
            asyncio.Runner().run(_PeerRunner(config, launcher, probes_file).serve())
    except Exception as error:
        _report_failure(launcher, error)


def _report_failure(launcher: _Launcher, error: Exception) -> None:
    log.error("failed", exc_info=error)
    launcher.send(control.Failed(str(error) or type(error).__name__, isinstance(error, InputError)))
