"""A node's predictions: kept for each finished run, and made afresh when they are out of date."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import TypeVar

import numpy as np
from msgspec.msgpack import Decoder

from lightbin.errors import InputError, LightbinError
from lightbin.node.board import Board
from lightbin.node.epochs import Epoch
from lightbin.node.journal import Journal, Leaning
from lightbin.node.results import Reasons, Result
from lightbin.node.runs import Runs, Seat
from lightbin.node.scores import Explanation, Score, Scores
from lightbin.node.status import status_of
from lightbin.protocol.scoring.arrays import Grades
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.protocol.wire import encode

T = TypeVar("T")

_RESULT, _REASONS = Decoder(Result), Decoder(Reasons)


class Scorebook:
    def __init__(self, board: Board, journal: Journal, runs: Runs) -> None:
        self.latest: Result | None = None
        self.leanings: dict[int, Leaning] = {}
        self._board = board
        self._journal = journal
        self._runs = runs
        self._scale = board.founding.scale
        self._worker = ThreadPoolExecutor(1, "lightbin-scores")
        self._scores: dict[str, tuple[int, Score]] = {}
        """With the epoch that each is from."""
        self._is_closed = False
        self._latest_epoch = float("-inf")
        self._predicted: set[int] = set()
        self._predicted_through = -1
        self._interim: tuple[object, Result, Reasons] | None = None

    @property
    def serial(self) -> int | None:
        return me.serial if (me := self._board.peer.me) else None

    async def load(self) -> None:
        def load() -> None:
            self.leanings = self._journal.leanings()
            for number in self._journal.result_epochs():
                self._enter(number, _RESULT.decode(self._journal.result(number, "scores")))

        await self._alone(load)

    async def close(self) -> None:
        """What was asked before this is still done."""
        self._is_closed = True
        await asyncio.to_thread(self._worker.shutdown)

    async def hold(self, grades: Mapping[str, int]) -> None:
        def hold() -> None:
            self._journal.hold(grades, {self._scores[o][0] for o in grades if o in self._scores})

        await self._alone(hold)

    async def lean(self, name: str, leaning: Leaning | None) -> None:
        """A member that has left can be muted too, since its reports still count."""
        members, store = list(self._board.peer.charter.roster.members.values()), self._board.store

        def lean() -> None:
            epochs = reversed(store.epochs_that_scored(-1, self._board.epoch.number + 1))
            everyone = chain(members, (m for epoch in epochs for m in store.run(epoch).members))
            if (serial := next((m.serial for m in everyone if m.name == name), None)) is None:
                raise InputError(f"the group has no member {name!r}")
            self._journal.lean(serial, leaning)
            self.leanings, self._interim = self._journal.leanings(), None

        await self._alone(lean)
        await self.scores()

    async def keep(self, seat: Seat, outcome: Outcome, leanings: object, grades: Grades) -> None:
        """Take a script's outcome, unless the peer's opinions or leanings changed as it ran."""

        def keep() -> None:
            runs = self._runs
            runs.fast_forward(seat)
            notebook, _ = runs.notebook(seat, budget=0, live=())
            is_current = runs.leanings(seat) == leanings and np.array_equal(notebook.grades, grades)
            self._keep(seat, outcome if is_current else runs.predict(seat))
            self._journal.finish(seat.epoch.number)

        await self._alone(keep)

    async def scores(self) -> Scores:
        epoch, charter = self._board.epoch, self._board.peer.charter
        live, waiting_for = dict(charter.objects), status_of(self._board).waiting_for
        unscored = [name for name in (*(epoch.objects or ()), *charter.unscored) if name in live]
        return await self._alone(lambda: self._read(epoch, live, unscored, waiting_for))

    async def explain(self, name: str) -> Explanation:
        if name not in (scores := await self.scores()):
            raise InputError(f"the group has no object {name!r}")

        def reasons_for() -> Reasons | None:
            if name in self._scores:
                return _REASONS.decode(self._journal.result(self._scores[name][0], "reasons"))
            return self._interim[2] if self._interim and name in self._interim[1].objects else None

        reasons = await self._alone(reasons_for)
        return Explanation(name, scores[name], reasons.on(name, self._scale) if reasons else ())

    async def _alone(self, work: Callable[[], T]) -> T:
        """On a thread, and with no other work under way even if its caller has given up."""
        if self._is_closed:
            raise LightbinError("the node is closed")
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)

    def _read(
        self, epoch: Epoch, live: dict[str, None], unscored: list[str], waiting_for: tuple[str, ...]
    ) -> Scores:
        self._refresh(epoch.number, live)
        # A restored peer has results of epochs that its board has yet to reach.
        self._scores = {o: e for o, e in self._scores.items() if o in live or e[0] >= epoch.number}
        scores = {name: score for name, (_, score) in self._scores.items()}
        if epoch.objects:
            so_far = self._so_far(epoch).scores(self._scale)
            scores.update((name, s) for name, s in so_far if s.probed or name not in scores)
        else:
            self._interim = None
        # Inherited objects have no run to predict them again from.
        unpredicted = live.keys() - scores.keys()
        inherited = (name for name, (number, _) in self._scores.items() if number < 0)
        for name, opinion in self._journal.opinions([*unpredicted, *inherited]).items():
            if opinion.grade:
                scores[name] = self._own_score(opinion.grade)
        unknown = replace(self._own_score(-1), value=True, probability=0.5, probed=False)
        latest = self.latest
        return Scores(
            {name: scores.get(name, unknown) for name in live},
            tuple(dict.fromkeys(unscored)),
            waiting_for,
            distrusted=latest.distrusted if latest else (),
            board_hash=latest.board_hash if latest else None,
            seed=latest.seed if latest else None,
        )

    def _refresh(self, before: int, live: dict[str, None]) -> None:
        """Predict the runs that this peer missed, and those that it has changed its mind about."""
        store = self._board.store
        finished = store.epochs_that_scored(self._predicted_through, before)
        stale = (number for number in self._journal.result_epochs(only_stale=True) if number >= 0)
        for number in sorted({*stale, *(set(finished) - self._predicted)}):
            if number < before and not live.keys().isdisjoint(store.run(number).objects):
                seat = self._runs.seat(self._runs.load(number), self.serial)
                self._runs.fast_forward(seat)
                self._keep(seat, self._runs.predict(seat))
        self._predicted_through = max(finished, default=self._predicted_through)
        self._predicted = {number for number in self._predicted if number > self._predicted_through}

    def _so_far(self, epoch: Epoch) -> Result:
        probes = self._journal.opinions(epoch.objects or ())
        state = (epoch.number, len(epoch.rounds), len(epoch.open_entries), probes)
        if not self._interim or self._interim[0] != state:
            seat = self._runs.seat(epoch, self.serial)
            self._runs.fast_forward(seat)
            outcome = self._runs.predict(seat)
            reasons = Reasons.of(seat.public, outcome, seat.me)
            self._interim = (state, Result.of(epoch, seat.public, outcome), reasons)
        return self._interim[1]

    def _keep(self, seat: Seat, outcome: Outcome) -> None:
        result = Result.of(seat.epoch, seat.public, outcome)
        reasons = Reasons.of(seat.public, outcome, seat.me)
        self._journal.keep_result(seat.epoch.number, encode(result), encode(reasons))
        self._enter(seat.epoch.number, result)

    def _enter(self, number: int, result: Result) -> None:
        self._predicted.add(number)
        for name, score in result.scores(self._scale):
            if name not in self._scores or self._scores[name][0] <= number:
                self._scores[name] = (number, score)
        if number >= self._latest_epoch:
            self.latest, self._latest_epoch = result, number

    def _own_score(self, grade: int) -> Score:
        rating = self._scale.ratings(np.array([grade / 1])).item() if self._scale else None
        return Score(grade > 0, float(grade > 0), probed=True, rating=rating)
