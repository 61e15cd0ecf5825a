"""Taking part in a run: choosing which, and driving its script on the board."""

import asyncio
import logging
import math
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from lightbin.errors import LightbinError
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.epochs import Epoch
from lightbin.node.driver.status import catch_up, status_of
from lightbin.node.scoring.predictions import Predictions
from lightbin.node.scoring.prober import Prober, Probing, UnderWay
from lightbin.node.scoring.runs import RunContext, RunLoader
from lightbin.node.store.journal import Journal
from lightbin.protocol.epoch import Commitments, phases_of, take_part
from lightbin.protocol.group import Role
from lightbin.protocol.moves import Join, Move, Present, Reveal
from lightbin.protocol.scoring.own_probes import OwnProbes
from lightbin.protocol.scoring.strategy import Outcome, Phase
from lightbin.protocol.script import Probe, Publish, Script, resume
from lightbin.protocol.wire import encode

log = logging.getLogger("lightbin")

# A slow peer hands in what it has when this much of a round's time has gone.
_HAND_IN_AT_SHARE_OF_ROUND = 0.8


class _OthersAreAwaited(Exception):
    pass


class Scorer:
    def __init__(
        self, driver: Driver, journal: Journal, runs: RunLoader, book: Predictions
    ) -> None:
        self.under_way: UnderWay = {}
        self.calls = 0
        self._is_scoring = False
        self._epoch: Epoch | None = None
        self._prober: Prober | None = None
        self._newly_held: dict[str, int] = {}
        self._driver = driver
        self._journal = journal
        self._runs = runs
        self._predictions = book

    def sees_to(self, epoch: Epoch) -> bool:
        """Whether the application is making this epoch's posts, or is about to."""
        return self._is_scoring and self._epoch in (None, epoch)

    def take_opinions(self, grades: Mapping[str, int]) -> None:
        """A run under way must neither probe these, nor report what they have replaced."""
        if self._is_scoring:
            self._newly_held.update(grades)
        if self._prober:
            self._prober.known.update(grades)

    async def score(
        self, probing: Probing, failures: dict[str, BaseException], *, wait: bool
    ) -> None:
        """The budget goes to the newest run that this peer has not been through."""
        self._is_scoring, self.calls = True, self.calls + 1
        try:
            await catch_up(self._driver)
            while epoch := await self._next_run():
                self._epoch = epoch
                if await self._take_part(epoch, probing, wait):
                    return
                self._epoch = None
        finally:
            failures.update(self._prober.failures if self._prober else {})
            self._is_scoring, self._epoch, self._prober, self._newly_held = False, None, None, {}
            self._driver.wake()

    async def until_there_is_work(self) -> None:
        driver = self._driver
        while True:
            epoch = driver.epoch
            if await self._next_run():
                return
            await driver.until(partial(self._has_work_or_is_over, epoch))

    async def _next_run(self) -> Epoch | None:
        while not self._has_work(epoch := self._driver.epoch):
            missed = await asyncio.to_thread(self._newest_missed, epoch.number)
            if missed or (epoch is self._driver.epoch and not self._has_work(epoch)):
                return missed
        return epoch

    def _has_work(self, epoch: Epoch) -> bool:
        return bool(epoch.objects or epoch.has_unscored) and not self._driver.peer.has_left

    def _has_work_or_is_over(self, epoch: Epoch) -> bool:
        return self._has_work(epoch) or epoch.is_over or epoch.is_void

    async def publish(
        self, epoch: Epoch, round_number: int, move: Move, seat: RunContext | None
    ) -> None:
        """There is no seat yet in round 0."""
        await self._driver.publish(epoch, round_number, encode(move))

    def _newest_missed(self, before: int) -> Epoch | None:
        missed = self._driver.store.epochs_that_scored(self._journal.last_finished(), before)
        return self._runs.load(missed[-1]) if missed else None

    async def _take_part(self, epoch: Epoch, probing: Probing, wait: bool) -> bool:
        """Returns `False` if the epoch ended before its run began, as for a change of members."""
        driver, runs, me = self._driver, self._runs, self._driver.peer.me
        if not (wait or epoch.objects or (me and me.role is not Role.GUEST)):
            return True
        secret, budget, spent = await asyncio.to_thread(
            self._journal.begin, epoch.number, secrets.token_bytes(32), probing.budget
        )
        if not epoch.is_over and driver.replica.is_member:
            join = Commitments(phases_of(epoch.group), driver.replica.me, secret).join(budget)
            await self.publish(epoch, 0, join, None)
        await self._until(epoch, lambda: epoch.objects or epoch.is_over or not epoch.has_unscored)
        if not epoch.objects:
            return False

        live = driver.peer.charter.objects
        seat = await asyncio.to_thread(runs.seat, epoch, self._predictions.serial)
        notebook, paid = await asyncio.to_thread(runs.notebook, seat, budget, live, replaying=True)
        leanings = await asyncio.to_thread(runs.leanings, seat)
        script = take_part(
            seat.public, seat.me, secret, budget, runs.mechanism, notebook, *leanings
        )
        self._prober = prober = Prober(
            probing, self._journal, epoch, budget - spent, paid, live, self.under_way
        )
        with suppress(_OthersAreAwaited):
            outcome = await self._play(script, seat, notebook, prober, wait)
            await prober.finish()
            await self._predictions.keep(seat, outcome, leanings, notebook.grades)
        return True

    async def _play(
        self,
        script: Script[Outcome],
        seat: RunContext,
        notebook: OwnProbes,
        prober: Prober,
        wait: bool,
    ) -> Outcome:
        """The script computes on a thread, so that the loop stays free to seal."""
        epoch, public = seat.epoch, seat.public

        def go_on(grades: list[int] | None, held: dict[str, int]) -> Probe | Publish | Outcome:
            for item, name in enumerate(public.objects if held else ()):
                if name in held:
                    notebook.grades[item], notebook.probed[item] = held[name], True
            if grades is None:
                public.absorb(epoch.rounds[public.round])
            return resume(script, grades)

        step = resume(script, None)
        while not isinstance(step, Outcome):
            grades = None
            if isinstance(step, Probe):
                grades = await self._probe(step, seat, prober)
            else:
                await self._post(step.move, seat)
                await self._until_sealed(seat, wait)
                log.info("round %d (%s) is sealed", public.round, public.phase)
            held, self._newly_held = self._newly_held, {}
            step = await asyncio.to_thread(go_on, grades, held)
        return step

    async def _post(self, move: Move, seat: RunContext) -> None:
        """The join is posted already, and only scoring has a use for a late post."""
        is_late = seat.public.round < len(seat.epoch.rounds)
        if not isinstance(move, Join) and not (is_late and isinstance(move, Reveal | Present)):
            await self.publish(seat.epoch, seat.public.round, move, seat)

    async def _probe(self, step: Probe, seat: RunContext, prober: Prober) -> list[int]:
        """Work is of use to others only in its own round. What is left over is spent at the end."""
        epoch, public = seat.epoch, seat.public
        time_is_up: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if not (public.finished or epoch.group.paper or public.phase is not Phase.WORK):
            if public.round < len(epoch.rounds):
                time_is_up.set_result(None)
            else:
                time_is_up = asyncio.create_task(self._until_nearly_over(epoch, public.round))
        try:
            names = [public.objects[item] for item in step.objects]
            return await prober.grades(names, step.foreseen.tolist(), time_is_up)
        finally:
            time_is_up.cancel()
            await asyncio.gather(time_is_up, return_exceptions=True)

    async def _until_nearly_over(self, epoch: Epoch, round_number: int) -> None:
        driver, replica = self._driver, self._driver.replica

        def is_sealed() -> bool:
            return round_number < len(epoch.rounds)

        def started_at() -> float:
            return replica.rounds.started_at(replica.ledger.tip.next_round)

        await driver.until(lambda: is_sealed() or started_at() < math.inf)
        if not is_sealed():
            duration_s = _HAND_IN_AT_SHARE_OF_ROUND * driver.peer.schedule[round_number].duration_s
            await driver.until(is_sealed, started_at() + duration_s - driver.clock.now())

    async def _until_sealed(self, seat: RunContext, wait: bool) -> None:
        epoch, number = seat.epoch, seat.public.round
        may_leave = not wait and seat.public.phase in (Phase.SAMPLE, Phase.WORK)

        def is_handed_in() -> bool:
            own = (entry.round for entry in epoch.open_entries if entry.author == seat.me)
            return seat.me == len(epoch.group.members) or number in own

        await self._until(
            epoch, lambda: number < len(epoch.rounds) or (may_leave and is_handed_in())
        )
        if number == len(epoch.rounds):
            raise _OthersAreAwaited

    async def _until(self, epoch: Epoch, condition: Callable[[], object]) -> None:
        schedule = self._driver.peer.schedule
        duration_s = schedule[min(len(epoch.rounds), len(schedule) - 1)].duration_s
        while not await self._driver.until(lambda: condition() or epoch.is_void, 2 * duration_s):
            status = status_of(self._driver)
            if status.phase != "idle":
                log.warning(
                    "round %d is overdue: no post from %s; no vote from %s; linked to %s",
                    status.round,
                    list(status.waiting_for),
                    list(status.unheard_sealers),
                    list(status.linked),
                )
        if epoch.is_void:
            raise LightbinError("the run was on a branch that is now void: score again")
