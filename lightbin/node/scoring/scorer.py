"""The one task that folds the board, tells it what each round is for, and posts in the rounds."""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from lightbin.errors import InputError, LightbinError
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.epochs import Epoch, NotHeldError, next_to_score
from lightbin.node.driver.events import EventSource
from lightbin.node.driver.hooks import Hooks
from lightbin.node.scoring.prober import Prober, Probing
from lightbin.node.scoring.replay import Replay
from lightbin.node.scoring.session import ScoringSettings, Session, TurnInput
from lightbin.node.store.database import StoreError
from lightbin.node.store.journal import Journal
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.charter.acts import Notice
from lightbin.protocol.charter.outbox import publications_of
from lightbin.protocol.effects import Effects
from lightbin.protocol.scoring.participant import QUICK_DELAYS
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.rate import Rate
from lightbin.protocol.scoring.turn import Turn
from lightbin.protocol.wire import encode


@dataclass(eq=False)
class Scoring:
    """A call of `score` that is under way."""

    probing: Probing
    budget: int
    is_done: bool = False
    is_waiting: bool = False


@dataclass(eq=False)
class Following:
    probing: Probing
    rate: Rate


class Scorer:
    def __init__(
        self,
        driver: Driver,
        journal: Journal,
        events: EventSource,
        hooks: Hooks,
        settings: ScoringSettings,
    ) -> None:
        self.scoring: Scoring | None = None
        self.following: Following | None = None
        """While both are given, it probes for `scoring`."""
        self.prober = Prober(journal, driver.founding.scale, driver.clock, self._note_answer)
        self.phase = Phase.IDLE
        self.unscored = 0
        self.has_work = False
        """Whether anything is new to this peer."""
        self.failure: Exception | None = None
        self._driver = driver
        self._journal = journal
        self._events = events
        self._hooks = hooks
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "lightbin-scoring")
        self._session: Session | None = None
        self._is_closed = self._is_heard = False
        self._wake = asyncio.Event()
        self._wake_at = math.inf
        self._turns_begun = self._turns_done = 0
        self._posted = self._reached = (-1, -1)
        self._seen_posted = 0
        self._answers_alarm: asyncio.TimerHandle | None = None
        self._lock = asyncio.Lock()
        driver.watchers.append(self._watch)
        driver.before_starting_over.append(self._forget_from)

    @property
    def session(self) -> Session:
        if not self._session:
            raise self.failure or LightbinError("the node is fetching its board anew: try again")
        return self._session

    @property
    def last_session(self) -> Session | None:
        return self._session

    async def run(self) -> None:
        """If it fails, it can be run again, and goes on from the journal."""
        try:
            while True:
                self._wake.clear()
                async with self._lock:
                    await self._take_a_turn()
                self._driver.notify()
                with suppress(TimeoutError):
                    sleep_s = self._driver.clock.real_seconds_until(self._wake_at)
                    async with asyncio.timeout(None if sleep_s == math.inf else sleep_s):
                        await self._wake.wait()
        except Exception as error:
            self._fail(error)
            raise

    async def read_skipped(self) -> None:
        """Once the log is whole again, find the reports on old objects in what was skipped."""
        driver = self._driver

        def is_due() -> bool:
            return (
                bool(self._session and self._session.replay.skipped_to)
                and not driver.extent.has_gap
            )

        while await driver.until(is_due):
            session, replay = self.session, self.session.replay
            epochs = replay.skipped_epochs()
            while (skipped := await asyncio.to_thread(next, epochs, None)) and self._is_on(replay):
                await self.on_its_thread(partial(session.take_skipped, *skipped))
            if self._is_on(replay):
                await self.on_its_thread(replay.note_nothing_is_skipped)
                driver.notify()

    def wake(self) -> None:
        self._wake.set()

    async def next_turn(self, within_s: float = math.inf) -> bool:
        """Until all that is sealed and answered by now is taken in. Returns whether it was."""
        self._wake.set()
        turn = self._turns_begun + 1
        return await self._driver.until(lambda: self._turns_done >= turn or self.failure, within_s)

    async def until_level(self) -> None:
        """Until the public state has all that is sealed by now."""
        place = self._driver.epoch.number, len(self._driver.epoch.blocks)
        await self._driver.until(lambda: self._reached >= place or self.failure)

    async def on_its_thread[T](self, work: Callable[[], T]) -> T:
        """With no other work under way, even if the caller of that has given up."""
        if self._is_closed:
            raise LightbinError("the node is closed")
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def close(self) -> None:
        """What was asked before this is still done."""
        await self.prober.abandon()
        if self._session:
            self._thread.submit(self._session.save)
        self._is_closed = True
        await asyncio.to_thread(self._thread.shutdown)

    def _is_on(self, replay: Replay) -> bool:
        return bool(self._session and self._session.replay is replay)

    async def _take_a_turn(self) -> None:
        driver, turn_number = self._driver, self._turns_begun + 1
        self._turns_begun, self._wake_at = turn_number, math.inf
        if driver.is_starting_over:
            return
        is_heard = self._is_heard
        session = self._session or await self._open_session()
        await self._catch_up(session)
        public, agenda = session.public, session.public.agenda
        self.phase, self.unscored = agenda.phase, public.waiting_count
        self._reached = public.group.epoch, public.height
        driver.notify()
        await self._hooks.before_turn(public)
        driver.peer.take_plan(public.group.epoch, public.plan, is_batch=agenda.is_batch)
        driver.wake()

        scoring, following, moment = self.scoring, self.following, self._moment(is_heard)
        try:
            turn = await self.on_its_thread(partial(session.turn, moment))
        except InputError as error:
            if not scoring:
                raise
            turn, scoring.probing.error = Turn(), error
        self.prober.answered.difference_update(moment.answered)
        self._want_probes(session, turn, scoring, following)
        await self._post(session, turn)
        if scoring:
            scoring.is_done |= turn.is_done
            scoring.is_waiting = turn.is_waiting
        self.has_work = session.has_work()
        self._wake_at = min(self._wake_at, turn.wake_at)
        self._turns_done, self.failure = turn_number, None

    async def _open_session(self) -> Session:
        driver = self._driver
        parts = driver.founding, driver.store, self._journal, driver.peer.charter.objects
        self._epoch: Epoch | None = None
        self._is_heard = self._has_no_notices()
        self._session = await self.on_its_thread(
            partial(Session, *parts, driver.epoch.number, self._settings)
        )
        return self._session

    async def _catch_up(self, session: Session) -> None:
        """With the epoch under way, as far as it is on disk."""
        driver = self._driver
        while True:
            if self._epoch and self._epoch.is_skipped:
                await self._resume(session)
            is_new = not self._epoch or session.public.agenda.is_over
            self._epoch = epoch = await self._next_epoch(session) if is_new else self._epoch
            assert epoch
            public = session.public
            if is_new:
                await self._complete_checkpoint(session, epoch.number)
            if not ((blocks := epoch.blocks[0 if is_new else public.height :]) or is_new):
                return
            self._events.note_epoch(epoch.number)
            for event in await self.on_its_thread(partial(session.absorb, epoch, blocks)):
                self._events.note_round(event)
            if epoch is driver.epoch and not public.agenda.is_over:
                return

    async def _next_epoch(self, session: Session) -> Epoch:
        driver = self._driver
        while True:
            current, first = driver.epoch, session.replay.next_epoch
            if first >= current.number:
                return current
            find = partial(next_to_score, driver.store, driver.founding, first, current.number)
            try:
                epoch = await self.on_its_thread(find)
            except NotHeldError:
                await self._resume(session)
                if session.replay.next_epoch <= first:
                    await self._until_the_store_has_more(first)
                continue
            if epoch or current is driver.epoch:
                return epoch or current

    async def _until_the_store_has_more(self, epoch: int) -> None:
        driver, before = self._driver, self._driver.extent
        if not before.has_gap and before.oldest.epoch > epoch:
            raise StoreError(
                f"{driver.store.path} has lost its checkpoint: delete it to fetch anew"
            )
        await driver.until(lambda: driver.extent != before, driver.delay_s)

    async def _resume(self, session: Session) -> None:
        self._epoch = None
        await self.on_its_thread(partial(session.resume, self._driver.epoch.number))

    async def _complete_checkpoint(self, session: Session, next_scored: int) -> None:
        """Epochs that do not concern scoring leave its state as it was."""
        peer = self._driver.peer
        draft = peer.sync.endorser.record.draft
        if draft and session.replay.next_epoch <= draft.epoch <= next_scored:
            scoring = await self.on_its_thread(session.public.checkpoint)
            peer.sync.endorser.complete(draft.epoch, scoring, peer.identities)
            self._driver.wake()

    def _moment(self, is_heard: bool) -> TurnInput:
        driver, prober, scoring, following = self._driver, self.prober, self.scoring, self.following
        now, slow_at = driver.clock.now(), prober.slow_at(QUICK_DELAYS * driver.delay_s)
        progress = driver.peer.progress
        if self._posted == (progress.epoch, progress.round):
            progress = replace(progress, may_post=False)
        is_live = scoring and not (scoring.is_done or scoring.probing.error)
        return TurnInput(
            now,
            driver.clock.wall_time(),
            progress,
            me.serial if (me := driver.peer.me) else None,
            scoring.budget if scoring and is_live else None,
            following.rate if following and not following.probing.error else None,
            frozenset(prober.under_way),
            frozenset(prober.answered),
            now < slow_at,
            is_heard and self._is_heard,
        )

    def _want_probes(
        self, session: Session, turn: Turn, scoring: Scoring | None, following: Following | None
    ) -> None:
        driver, caller = self._driver, scoring or following
        if not caller or caller not in (self.scoring, self.following):
            self.prober.rest()
            return
        rate = caller.rate if isinstance(caller, Following) else None

        async def pay(names: list[str]) -> list[str]:
            return await self.on_its_thread(partial(session.pay, names, rate))

        names = filter(None, map(driver.peer.charter.objects.live_name, turn.probes))
        self.prober.want(names, caller.probing, pay)
        if (slow_at := self.prober.slow_at(QUICK_DELAYS * driver.delay_s)) > driver.clock.now():
            self._wake_at = slow_at if rate is not None else math.inf

    async def _post(self, session: Session, turn: Turn) -> None:
        driver, public, hooks = self._driver, session.public, self._hooks
        if turn.move:
            self._posted = where = public.group.epoch, public.agenda.round
            if move := await hooks.rewrite(turn.move, public):
                driver.publish(*where, encode(move))
        if report := await hooks.publication(turn.late, public):
            names = map(driver.peer.charter.objects.live_name, report.objects)
            grades = {name: grade for name, grade in zip(names, report.grades, strict=True) if name}
            driver.act(publications_of(grades))
        for notice in turn.notices:
            if said := await hooks.rewrite_notice(notice, public):
                self._is_heard = False
                driver.act([said])

    def _watch(self, effects: Effects) -> None:
        driver = self._driver
        if effects.writes.own_sealed:
            self._is_heard = self._has_no_notices()
        progress = driver.peer.progress if self.phase is Phase.JOIN else None
        is_asked = progress and progress.may_post and len(progress.posted) != self._seen_posted
        self._seen_posted = len(progress.posted) if progress else 0
        if (
            effects.blocks
            or effects.writes.jump
            or is_asked
            or not self._session
            or driver.clock.now() >= self._wake_at
        ):
            self._wake.set()

    def _has_no_notices(self) -> bool:
        return not any(isinstance(q.act, Notice) for q in self._driver.peer.outbox.waiting.values())

    def _note_answer(self) -> None:
        """A turn costs as much as the hand is long, so a busy prober gets one only now and then."""
        driver = self._driver
        if self.prober.is_idle or any(
            c and c.probing.error for c in (self.scoring, self.following)
        ):
            self._wake.set()
        elif self._answers_alarm is None:
            loop = asyncio.get_running_loop()
            self._answers_alarm = loop.call_later(QUICK_DELAYS * driver.delay_s, self._ring)

    def _ring(self) -> None:
        self._answers_alarm = None
        self._wake.set()

    def _end_calls(self, error: Exception) -> None:
        for caller in (self.scoring, self.following):
            if caller:
                caller.probing.error = caller.probing.error or error

    def _fail(self, error: Exception) -> None:
        driver, peer = self._driver, self._driver.peer
        self.failure, self._session = error, None
        self.prober.rest()
        self._end_calls(error)
        # Whatever ails scoring must not keep the group from changing its members.
        progress = peer.progress
        if progress.round and peer.charter.wants_to_end:
            plan = RoundPlan(progress.round, frozenset(), 0, is_last=True)
            peer.take_plan(progress.epoch, plan, is_batch=False)
        driver.notify()

    async def _forget_from(self, epoch: int) -> None:
        async with self._lock:
            await self.prober.abandon()
            self._session, self._posted, self._reached = None, (-1, -1), (-1, -1)
            self._end_calls(LightbinError("the board was on a branch that is now void: call again"))
            await self.on_its_thread(partial(self._journal.forget_from, epoch))
        self._driver.notify()
