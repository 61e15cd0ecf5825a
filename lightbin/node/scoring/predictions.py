"""A node's predictions: kept for each finished run, and made afresh when they are out of date."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.msgpack import Decoder

from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.epochs import Epoch
from lightbin.node.driver.status import status_of
from lightbin.node.scoring.results import StoredReasons, StoredScores
from lightbin.node.scoring.runs import RunContext, RunLoader
from lightbin.node.scoring.scores import Explanation, Score, Scores
from lightbin.node.store.journal import Journal, Leaning
from lightbin.protocol.names import canonical
from lightbin.protocol.scoring.arrays import Grades
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.protocol.wire import encode

T = TypeVar("T")

_RESULT, _REASONS = Decoder(StoredScores), Decoder(StoredReasons)


class _Interim(NamedTuple):
    """Of the run under way. It holds for as long as `state` is the same."""

    state: object
    scores: dict[str, Score]
    reasons: StoredReasons


class Predictions:
    def __init__(self, driver: Driver, journal: Journal, runs: RunLoader) -> None:
        self.leanings: dict[int, Leaning] = {}
        self._driver = driver
        self._journal = journal
        self._runs = runs
        self._scale = driver.founding.scale
        self._worker = ThreadPoolExecutor(1, "lightbin-scores")
        self._is_closed = False
        self._clear()
        driver.before_starting_over.append(self._forget_from)

    def _clear(self) -> None:
        self.latest: StoredScores | None = None
        self._scores: dict[str, tuple[int, Score]] = {}
        """With the epoch that each is from."""
        self._latest_epoch = float("-inf")
        self._predicted: set[int] = set()
        self._predicted_through = -1
        self._interim: _Interim | None = None

    @property
    def serial(self) -> int | None:
        return me.serial if (me := self._driver.peer.me) else None

    async def load(self) -> None:
        def load() -> None:
            self.leanings = self._journal.leanings()
            for number in self._journal.result_epochs():
                self._enter(number, _RESULT.decode(self._journal.result(number, "scores")))

        await self._alone(load)

    async def _forget_from(self, epoch: int) -> None:
        await self._alone(partial(self._journal.forget_from, epoch))
        await self._alone(self._clear)
        await self.load()

    async def close(self) -> None:
        """What was asked before this is still done, but for predicting old runs."""
        self._is_closed = True
        await asyncio.to_thread(self._worker.shutdown)

    async def hold(self, grades: Mapping[str, int]) -> None:
        def hold() -> None:
            self._journal.hold(grades, {self._scores[o][0] for o in grades if o in self._scores})

        await self._alone(hold)

    async def lean(self, name: str, leaning: Leaning | None) -> None:
        """A member that has left can be muted too, since its reports still count."""
        members, store = list(self._driver.peer.charter.roster.members.values()), self._driver.store

        def lean() -> None:
            epochs = reversed(store.epochs_that_scored(-1, self._driver.epoch.number + 1))
            key = canonical(name)
            everyone = chain(members, (m for epoch in epochs for m in store.run(epoch).members))
            if (
                serial := next((m.serial for m in everyone if canonical(m.name) == key), None)
            ) is None:
                raise InputError(f"the group has no member {name!r}")
            if self.leanings.get(serial) != leaning:
                self._journal.lean(serial, leaning)
                self.leanings, self._interim = self._journal.leanings(), None
                # The view comes from this run. Older ones can wait until their scores are wanted.
                if 0 <= self._latest_epoch < self._driver.epoch.number:
                    self._predict(int(self._latest_epoch))

        await self._alone(lean)

    async def keep(
        self, seat: RunContext, outcome: Outcome, leanings: object, grades: Grades
    ) -> None:
        """Take a script's outcome, unless the peer's opinions or leanings changed as it ran."""

        def keep() -> None:
            if self._driver.epoch.is_void or seat.epoch.is_void:
                return
            runs = self._runs
            runs.fast_forward(seat)
            notebook, _ = runs.notebook(seat, budget=0, live=())
            is_current = runs.leanings(seat) == leanings and np.array_equal(notebook.grades, grades)
            self._keep(seat, outcome if is_current else runs.predict(seat))
            self._journal.finish(seat.epoch.number)

        await self._alone(keep)

    async def scores(self, deadline: float = math.inf) -> Scores:
        """Runs that are not predicted by `deadline`, on the monotonic clock, stay as they were."""
        epoch, charter = self._driver.epoch, self._driver.peer.charter
        live, waiting_for = dict.fromkeys(charter.objects), status_of(self._driver).waiting_for
        to_be_scored = {*epoch.objects, *charter.objects.unscored}

        def read() -> Scores:
            self._refresh(epoch.number, live, deadline)
            # A restored peer has results of epochs that its board has yet to reach.
            self._scores = {
                o: e for o, e in self._scores.items() if o in live or e[0] >= epoch.number
            }
            latest = self.latest
            return Scores(
                self._look_up(live, epoch),
                tuple(name for name in live if name in to_be_scored or name not in self._scores),
                waiting_for,
                distrusted=latest.distrusted if latest else (),
                board_hash=latest.board_hash if latest else None,
                seed=latest.seed if latest else None,
            )

        return await self._alone(read)

    async def explain(self, name: str) -> Explanation:
        epoch, objects = self._driver.epoch, self._driver.peer.charter.objects
        if name not in objects:
            raise InputError(f"the group has no object {name!r}")
        name, live = objects.spelling(name) or name, dict.fromkeys(objects)

        def explain() -> Explanation:
            self._refresh(epoch.number, live, math.inf)
            score, reasons = self._look_up([name], epoch)[name], None
            if name in self._scores:
                reasons = _REASONS.decode(self._journal.result(self._scores[name][0], "reasons"))
            elif self._interim and name in self._interim.scores:
                reasons = self._interim.reasons
            return Explanation(name, score, reasons.on(name, self._scale) if reasons else ())

        return await self._alone(explain)

    async def _alone(self, work: Callable[[], T]) -> T:
        """On a thread, and with no other work under way even if its caller has given up."""
        if self._is_closed:
            raise LightbinError("the node is closed")
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)

    def _look_up(self, names: Iterable[str], epoch: Epoch) -> dict[str, Score]:
        """A finished run's score stands until the peer has probed the object in the next."""
        so_far, scores, unscored = self._so_far(epoch), {}, []
        unknown = replace(self._own_score(-1), value=True, probability=0.5, probed=False)
        for name in names:
            number, score = self._scores.get(name, (-1, unknown))
            if name in so_far and (score is unknown or so_far[name].probed):
                score = so_far[name]
            elif number < 0:
                unscored.append(name)
            scores[name] = score
        # No run here has these, as they are new or inherited, so an opinion counts as it stands.
        for name, opinion in self._journal.opinions(unscored).items():
            if opinion.grade:
                scores[name] = self._own_score(opinion.grade)
        return scores

    def _refresh(self, before: int, live: dict[str, None], deadline: float) -> None:
        """Predict the runs that this peer missed, and those that it has changed its mind about."""
        store = self._driver.store
        finished = store.epochs_that_scored(self._predicted_through, before)
        for number in sorted({*self._journal.stale_epochs(), *(set(finished) - self._predicted)}):
            if self._is_closed or time.monotonic() > deadline:
                return
            if number < before and not live.keys().isdisjoint(store.run(number).objects):
                self._predict(number)
        self._predicted_through = max(finished, default=self._predicted_through)
        self._predicted = {number for number in self._predicted if number > self._predicted_through}

    def _predict(self, number: int) -> None:
        seat = self._runs.seat(self._runs.load(number), self.serial)
        self._runs.fast_forward(seat)
        self._keep(seat, self._runs.predict(seat))

    def _so_far(self, epoch: Epoch) -> Mapping[str, Score]:
        if not epoch.objects:
            self._interim = None
            return {}
        probes = self._journal.opinions(epoch.objects)
        state = (epoch.number, len(epoch.rounds), len(epoch.open_entries), probes)
        if not self._interim or self._interim.state != state:
            seat = self._runs.seat(epoch, self.serial)
            self._runs.fast_forward(seat)
            outcome = self._runs.predict(seat)
            scores = dict(StoredScores.of(epoch, seat.public, outcome).scores(self._scale))
            self._interim = _Interim(state, scores, StoredReasons.of(seat.public, outcome, seat.me))
        return self._interim.scores

    def _keep(self, seat: RunContext, outcome: Outcome) -> None:
        result = StoredScores.of(seat.epoch, seat.public, outcome)
        reasons = StoredReasons.of(seat.public, outcome, seat.me)
        self._journal.keep_result(seat.epoch.number, encode(result), encode(reasons))
        self._enter(seat.epoch.number, result)

    def _enter(self, number: int, result: StoredScores) -> None:
        self._predicted.add(number)
        for name, score in result.scores(self._scale):
            if name not in self._scores or self._scores[name][0] <= number:
                self._scores[name] = (number, score)
        if number >= self._latest_epoch:
            self.latest, self._latest_epoch = result, number

    def _own_score(self, grade: int) -> Score:
        rating = self._scale.ratings(np.array([grade / 1])).item() if self._scale else None
        return Score(grade > 0, float(grade > 0), probed=True, rating=rating)
