"""All of a node's scoring that computes or reads the disk. It runs on one thread."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache, partial

from lightbin.node.driver.epochs import Epoch
from lightbin.node.driver.events import RoundSealed
from lightbin.node.scoring.consensus import Consensus, consensus_of
from lightbin.node.scoring.opinions import Opinions
from lightbin.node.scoring.replay import Replay
from lightbin.node.scoring.verdicts import PAGE, VerdictKeeper
from lightbin.node.store.board import BoardStore
from lightbin.node.store.journal import Journal
from lightbin.node.store.journal_format import Leaning, Standing, place_of
from lightbin.protocol.charter.objects import ObjectSet
from lightbin.protocol.effects import Progress
from lightbin.protocol.group import Group
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.reputation.mechanisms import Mechanism
from lightbin.protocol.scoring.adaptive.survey import Changes
from lightbin.protocol.scoring.own_view import OwnView
from lightbin.protocol.scoring.participant import Participant
from lightbin.protocol.scoring.rate import Rate
from lightbin.protocol.scoring.turn import Call, Means, Turn
from lightbin.values import Score

# While a node follows, its view of the others is made again after so many verdicts.
_VERDICTS_A_STANDING = 32


@dataclass(frozen=True)
class ScoringSettings:
    mechanism: Mechanism
    new_secret: Callable[[int], bytes]
    stands_in: bool
    may_score: bool


@dataclass(frozen=True)
class TurnInput:
    """What the loop's side knows as a turn begins."""

    now: float
    wall_time: float
    progress: Progress
    serial: int | None
    budget: int | None
    """Of a call of `score` that is under way."""
    rate: Rate | None
    under_way: Set[str]
    answered: Collection[str]
    is_quick: bool
    is_heard: bool


class Session:
    def __init__(
        self,
        founding: Group,
        store: BoardStore,
        journal: Journal,
        objects: ObjectSet,
        epoch: int,
        settings: ScoringSettings,
    ) -> None:
        """`objects` may be ahead of the public state, but no number ever changes its name."""
        self.state = journal.state()
        self.standing = journal.standing()
        self._founding = founding
        self._store = store
        self._journal = journal
        self._objects = objects
        self._settings = settings
        self._most_spent = 0
        self._repeats: set[str] = set()
        self._decided_since_standing = 0
        self.resume(epoch)

    def resume(self, epoch: int) -> None:
        """From what is stored, as after a jump to a checkpoint. Calls under way go on."""
        journal, objects, settings, state = self._journal, self._objects, self._settings, self.state
        self.replay = replay = Replay(self._founding, self._store, journal, epoch)
        self.public = public = replay.public
        self.opinions = opinions = Opinions(journal, objects, public.survey.state)
        self.view = view = OwnView(public, None, opinions.grades, settings.mechanism)
        self.verdicts = VerdictKeeper(journal, state, replay, view, opinions, objects)
        secret_of = lru_cache(1)(partial(journal.secret, make=settings.new_secret))
        self._participant = Participant(
            view, secret_of, stands_in=settings.stands_in, may_score=settings.may_score
        )
        self._conclusion = self._participant.conclusion
        self._epoch: Epoch | None = None
        self._is_following = False
        self._consensus = -1, Consensus({})
        self._take_leanings()
        if replay.has_skipped:
            self.verdicts.outdate(public.survey.state.objects.number.tolist())

    def take_skipped(self, changes: Iterable[Changes], names: dict[int, str]) -> None:
        self.replay.learn_names(names)
        for each in changes:
            self.replay.archive.take(each)
            self.verdicts.outdate(each.objects)
        self._consensus = -1, Consensus({})

    def absorb(self, epoch: Epoch, blocks: Sequence[SealedBlock]) -> list[RoundSealed]:
        public, replay = self.public, self.replay
        if epoch is not self._epoch:
            self._epoch = epoch
            replay.begin_epoch(epoch.group)
        first = public.agenda.round
        for block in blocks:
            changed = replay.absorb(block)
            if self._is_following:
                self._conclusion.due.update(changed)
        if public.agenda.is_over and blocks:
            self._end_epoch(blocks[-1].hash)
        phases = enumerate(public.agenda.phases[first:], first)
        return [RoundSealed(epoch.number, number, phase.value) for number, phase in phases]

    def turn(self, moment: TurnInput) -> Turn:
        state, public = self.state, self.public
        self.view.serial = moment.serial
        if self._is_following != (moment.rate is not None):
            self._is_following, window = not self._is_following, public.survey.state.objects
            numbers = window.number[~window.is_open].tolist() if self._is_following else []
            self._conclusion.due = set(self.verdicts.lacking(numbers))
        repeats = self._repeats if moment.budget is not None or moment.rate is not None else set()
        under_way = {*moment.under_way, *repeats}
        self.opinions.follow_the_window(under_way)
        self.opinions.read(moment.answered, self._repeats)
        self.verdicts.forget(moment.answered)
        if moment.rate is not None:
            self._conclusion.due.update(self._judged(moment.answered))
        call = state.call if moment.budget is not None else None
        if moment.rate is not None:
            undecided = self._conclusion.undecided_count
            state.bucket.fill(moment.rate, public.arrivals, undecided, moment.wall_time)
        progress = moment.progress
        is_level = (progress.epoch, progress.round) == (public.group.epoch, public.agenda.round)
        means = Means(
            call or moment.rate,
            self._left(call, moment.rate),
            self._numbers(under_way),
            moment.is_quick,
            progress.may_post and is_level,
            progress.posted if is_level else frozenset(),
            moment.is_heard,
        )
        turn = self._participant.turn(moment.now, means)
        turn.probes[:0] = sorted(self._numbers(repeats))
        self.verdicts.decide(turn.decided, is_told=bool(call) and not self._is_following)
        if call and turn.is_done:
            state.call, state.seen_round = None, max(state.seen_round, call.through_round or 0)
            self._journal.keep_state(state)
        elif moment.rate is not None and not call:
            self._note_following(moment, turn)
        return turn

    def has_work(self) -> bool:
        return self._conclusion.is_new(self.state.seen_round)

    def begin_call(self, budget: int, under_way: Set[str] | None) -> bool:
        """Returns whether anything is new. Given `under_way`, interrupted probes are made again."""
        state = self.state
        if not (self.has_work() or (state.call and state.call.through_round is not None)):
            return False
        if not state.call or self._conclusion.is_overtaken(state.call):
            state.call = Call(budget, state.seen_round)
        call = state.call
        call.after_round = state.seen_round
        self._journal.keep_state(state)
        self.repeat_interrupted(under_way, call.after_round)
        self._most_spent = min(call.budget, call.spent + budget)
        return True

    def repeat_interrupted(self, under_way: Set[str] | None, after_round: int = -1) -> None:
        """At no charge, but only if `under_way` is given."""
        names = () if under_way is None else self.opinions.interrupted(after_round)
        self._repeats = set(names).difference(under_way or ())
        self.opinions.read(self._repeats, self._repeats)

    def decide_old(self, first: int) -> int | None:
        """A page of the objects before the window. Returns where the next page begins, if any."""
        survey = self.public.survey.state
        numbers = set(range(first, end := min(first + PAGE, survey.object_count)))
        numbers.difference_update(survey.objects.number.tolist(), self.public.backlog.objects)
        self.verdicts.decide(self.verdicts.lacking(sorted(numbers)))
        return end if end < survey.object_count else None

    def news(self, after: int) -> list[tuple[int, str | None, Score]]:
        """The next verdicts for a follower. A retired object has no name."""
        return [
            (verdict.sequence, self._objects.spelling(name), self.verdicts.score_of(verdict))
            for name, verdict in self._journal.verdicts_after(after, PAGE).items()
        ]

    def consensus(self, live: Mapping[str, int]) -> Consensus:
        place, known = self._consensus
        if place != self.replay.place or known.keys() != live.keys():
            self._consensus = self.replay.place, consensus_of(self.replay, live)
        return self._consensus[1]

    def pay(self, names: Sequence[str], rate: Rate | None) -> list[str]:
        """From the call's budget, or else at the rate. Returns those that are to be probed."""
        state, held = self.state, self._journal.opinions(names)
        call = state.call if rate is None else None
        repeats = self._repeats.intersection(names)
        self._repeats -= repeats
        lacking = [name for name in names if not (name in held and held[name].grade)]
        due = [name for name in lacking if name not in repeats][: self._left(call, rate)]
        if call:
            call.spent += len(due)
        else:
            state.bucket.spend(len(due))
        with self._journal.transaction():
            self.opinions.note_probes(due)
            self._journal.keep_state(state)
        return [*due, *repeats.intersection(lacking)]

    def hold(self, grades: Mapping[str, int]) -> None:
        state = self.state
        state.generation = state.opined_at = state.generation + 1
        with self._journal.transaction():
            self.opinions.hold(grades)
            self._journal.keep_state(state)
        self.verdicts.forget(grades)
        if self._is_following:
            self._conclusion.due.update(self._judged(grades))

    def lean(self, serial: int, leaning: Leaning | None) -> None:
        if self.leanings.get(serial) == leaning:
            return
        state = self.state
        state.generation = state.leaned_at = state.generation + 1
        with self._journal.transaction():
            self._journal.lean(serial, leaning)
            self._journal.keep_state(state)
        self._take_leanings()
        self.review_standing()

    def review_standing(self) -> None:
        public, replay, old = self.public, self.replay, self.standing
        is_current = (
            old and old.place >= replay.changed_at and old.generation == self.state.generation
        )
        if is_current or replay.changed_at < 0:
            return
        predictor = self.view.predictor()
        board_hash, seed = (each and each.hex() for each in (public.board_hash, public.seed))
        self.standing = Standing(
            predictor.view(),
            tuple(replay.names[serial] for serial in predictor.distrusted()),
            board_hash or (old and old.board_hash) or None,
            seed or (old and old.seed) or None,
            replay.place,
            self.state.generation,
        )
        self._journal.keep_standing(self.standing)
        self._decided_since_standing = 0

    def save(self) -> None:
        self._journal.keep_state(self.state)

    def _left(self, call: Call | None, rate: Rate | None) -> int:
        if call:
            return max(self._most_spent - call.spent, 0)
        return self.state.bucket.left(rate) if rate else 0

    def _numbers(self, names: Collection[str]) -> set[int]:
        return {number for number in map(self._objects.number, names) if number is not None}

    def _judged(self, names: Collection[str]) -> set[int]:
        return self._numbers(self._journal.verdicts(names)) if names else set()

    def _note_following(self, moment: TurnInput, turn: Turn) -> None:
        state, survey = self.state, self.public.survey.state
        assert moment.rate is not None
        turn.wake_at = min(turn.wake_at, moment.now + state.bucket.seconds_to_next(moment.rate))
        if turn.decided:
            state.seen_round = max(
                state.seen_round, int(survey.objects.added_round.max(initial=-1))
            )
            self._decided_since_standing += len(turn.decided)
        if self._decided_since_standing >= _VERDICTS_A_STANDING or (
            turn.decided and not self.standing
        ):
            self.review_standing()

    def _take_leanings(self) -> None:
        self.leanings = self._journal.leanings()
        self.view.pinned, self.view.muted = (
            frozenset(serial for serial, each in self.leanings.items() if each == leaning)
            for leaning in ("pinned", "muted")
        )

    def _end_epoch(self, last_block: bytes) -> None:
        public, state = self.public, self.state
        if (run := public.version_1) and run.objects and state.version_1:
            survey, (finished, begun) = public.survey.state, state.version_1
            last = int(survey.objects.added_round[survey.object_rows(run.objects)].max(initial=-1))
            if public.group.epoch <= finished:
                state.seen_round = max(state.seen_round, last)
            elif public.group.epoch == begun and state.call:
                state.call.through_round = last
        if forgetting := public.forgetting:
            numbers = (
                *forgetting.objects,
                *self.replay.archive.forget_before(forgetting.before_round),
            )
            self.verdicts.make_final(numbers, place_of(forgetting.before_epoch, 0))
        if self.replay.is_save_due:
            self.verdicts.outdate_the_changed()
            with self._journal.transaction(synced=False):
                self.replay.save(last_block)
                self._journal.keep_state(state)
        if forgetting:
            self._journal.give_back_space()
