"""What an application asks of scoring: to score, to follow, or to read what there is."""

import logging
import math
import time
from collections.abc import AsyncGenerator, Iterable, Mapping
from functools import partial

from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.status import catch_up, status_of
from lightbin.node.scoring.consensus import Consensus
from lightbin.node.scoring.prober import Probing
from lightbin.node.scoring.reports import Reported, reported_on
from lightbin.node.scoring.scorer import Following, Scorer, Scoring
from lightbin.node.scoring.scores import Explanation, Scores
from lightbin.node.store.journal_format import Leaning
from lightbin.protocol.names import canonical
from lightbin.protocol.scoring.rate import Rate
from lightbin.values import Score, Status

log = logging.getLogger("lightbin")


class Calls:
    def __init__(self, driver: Driver, scorer: Scorer) -> None:
        self._driver = driver
        self._scorer = scorer
        self._handed_out = 0
        """The last verdict that `follow` has yielded. The journal's cursor is one behind."""

    def status(self) -> Status:
        return status_of(self._driver, self._scorer.phase, self._scorer.unscored)

    async def until_there_is_work(self) -> None:
        await self._scorer.next_turn()
        await self._driver.until(lambda: self._scorer.has_work and not self._driver.peer.has_left)

    async def score(self, probing: Probing, budget: int, *, wait: bool) -> None:
        driver, scorer = self._driver, self._scorer
        await self._catch_up()
        begin = partial(scorer.session.begin_call, budget, self._repeats(probing))
        if (driver.peer.has_left and scorer.unscored) or not await scorer.on_its_thread(begin):
            return
        scorer.scoring = call = Scoring(probing, budget)
        scorer.wake()
        try:
            while not await driver.until(
                lambda: call.is_done or probing.error or (call.is_waiting and not wait),
                2 * driver.founding.timing.work_round_ms / 1000,
            ):
                self._warn_if_overdue()
        finally:
            scorer.scoring = None
            scorer.prober.rest()
            scorer.wake()
        if probing.error:
            raise probing.error

    async def follow(self, probing: Probing, rate: Rate) -> AsyncGenerator[tuple[str, Score]]:
        driver, scorer = self._driver, self._scorer
        await self._catch_up()
        if earlier := scorer.following:
            earlier.probing.error = LightbinError("a later call of `follow` has taken over")
        session, following = scorer.session, Following(probing, rate)
        state = session.state
        next_old: int | None = 0
        self.note_all_received()
        await scorer.on_its_thread(partial(session.repeat_interrupted, self._repeats(probing)))
        scorer.following = following
        try:
            await scorer.next_turn()
            while not (probing.error or driver.is_closed):
                if state.sequence > state.cursor:
                    latest = state.sequence
                    news = await scorer.on_its_thread(partial(session.news, state.cursor))
                    for sequence, name, score in news:
                        if name and not (probing.error or driver.is_closed):
                            self._handed_out = sequence
                            yield name, score
                        if probing.error or driver.is_closed:
                            break
                        state.cursor = sequence
                    state.cursor = max(state.cursor, latest * (not news))
                elif next_old is not None and self._may_decide_old():
                    next_old = await scorer.on_its_thread(partial(session.decide_old, next_old))
                else:
                    await driver.until(partial(self._has_news, probing, next_old is not None))
        finally:
            if scorer.following is following:
                scorer.following = None
                self.note_all_received()
                scorer.wake()
            await scorer.prober.abandon(probing)
        if probing.error and not driver.is_closed:
            raise probing.error

    def note_all_received(self) -> None:
        """Only after a crash does a follower get a verdict that it has had."""
        if session := self._scorer.last_session:
            session.state.cursor = max(session.state.cursor, self._handed_out)

    async def scores(self, deadline: float = math.inf) -> Scores:
        """What is not predicted by `deadline`, on the monotonic clock, stays as it was."""
        await self._scorer.next_turn(deadline - time.monotonic())
        objects, session = self._driver.peer.charter.objects, self._scorer.session
        live, waiting_for = objects.numbered(), self.status().waiting_for

        def read() -> Scores:
            scores, unscored = session.verdicts.scores(live, deadline)
            session.review_standing()
            if not (standing := session.standing):
                return Scores(scores, tuple(unscored), waiting_for)
            latest = standing.distrusted, standing.board_hash, standing.seed
            return Scores(scores, tuple(unscored), waiting_for, {}, *latest)

        return await self._scorer.on_its_thread(read)

    async def consensus(self) -> Consensus:
        if self._driver.founding.paper:
            raise InputError("the paper's strategy gives each peer its own scores, and no more")
        await self._scorer.next_turn()
        live, session = self._driver.peer.charter.objects.numbered(), self._scorer.session
        return await self._scorer.on_its_thread(partial(session.consensus, live))

    async def explain(self, name: str) -> Explanation:
        await self._scorer.next_turn()
        objects = self._driver.peer.charter.objects
        if (number := objects.number(name)) is None:
            raise InputError(f"the group has no object {name!r}")
        name = objects.names[number]
        explain = partial(self._scorer.session.verdicts.explain, name, number)
        return Explanation(name, *await self._scorer.on_its_thread(explain))

    async def reported(self, names: Iterable[str]) -> dict[str, Reported]:
        peer, replay = self._driver.peer, self._scorer.session.replay
        numbers = {n: at for n in names if (at := peer.charter.objects.number(n)) is not None}
        me = peer.me.serial if peer.me else None
        return await self._scorer.on_its_thread(partial(reported_on, replay, numbers, me))

    def revision(self) -> object:
        if not (session := self._scorer.last_session):
            return None
        return session.replay.place, session.state.generation, session.opinions.version

    async def hold(self, grades: Mapping[str, int]) -> None:
        await self._scorer.on_its_thread(partial(self._scorer.session.hold, grades))
        self._scorer.wake()

    async def lean(self, name: str, leaning: Leaning | None) -> None:
        """A member that has left can be muted too, since its reports still count."""
        await self._scorer.next_turn()
        session, key = self._scorer.session, canonical(name)
        members = self._driver.peer.charter.roster.members.values()
        names = {**session.replay.names, **{member.serial: member.name for member in members}}
        if (serial := max((s for s in names if canonical(names[s]) == key), default=-1)) < 0:
            raise InputError(f"the group has no member {name!r}")
        await self._scorer.on_its_thread(partial(session.lean, serial, leaning))

    async def _catch_up(self) -> None:
        await catch_up(self._driver)
        await self._scorer.next_turn()

    def _repeats(self, probing: Probing) -> frozenset[str] | None:
        return frozenset(self._scorer.prober.under_way) if probing.repeat_interrupted else None

    def _has_news(self, probing: Probing, has_old: bool) -> bool:
        scorer = self._scorer
        if probing.error or self._driver.is_closed:
            return True
        state = scorer.session.state
        return state.sequence > state.cursor or (has_old and self._may_decide_old())

    def _may_decide_old(self) -> bool:
        return self._scorer.prober.is_idle and not self._scorer.session.replay.skipped_to

    def _warn_if_overdue(self) -> None:
        if (status := self.status()).phase != "idle":
            log.warning(
                "round %d is overdue: no post from %s; no vote from %s; linked to %s",
                *(status.round, list(status.waiting_for)),
                *(list(status.unheard_sealers), list(status.linked)),
            )
