"""One peer's part in scoring, as a machine with no I/O.

The driver calls `turn` whenever the public state, an opinion or the peer's means have changed, and
carries out what it returns. Nothing here needs to outlast a restart.
"""

from collections.abc import Callable

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.board.chain_state import has_begun
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.election.commitments import Commitments
from lightbin.protocol.election.election import stage_count
from lightbin.protocol.limits import MAX_REPORT_OBJECTS
from lightbin.protocol.moves import Join, Move, Report, Reveal, Trust
from lightbin.protocol.scoring.adaptive.allowance import PRIVATE_SHARE
from lightbin.protocol.scoring.conclusion import Conclusion
from lightbin.protocol.scoring.notices import Notices
from lightbin.protocol.scoring.own_view import OwnView
from lightbin.protocol.scoring.paper.player import PaperPlayer
from lightbin.protocol.scoring.paper.steps import OwnProbes, Player, Probe
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.scoring.rate import Rate
from lightbin.protocol.scoring.turn import Call, Means, Turn

# A slow peer hands in what it has when this much of a batch's round has gone.
_HAND_IN_AT_SHARE_OF_ROUND = 0.8
QUICK_DELAYS = 0.5
"""In a stream, it does so after this many gossip delays. A probe that takes longer is slow."""
_LATE_ANSWERS_WAIT_DELAYS = 2


class Participant:
    def __init__(
        self,
        view: OwnView,
        secret_of: Callable[[int], bytes],
        *,
        stands_in: bool = True,
        may_score: bool = True,
    ) -> None:
        """All private randomness comes from the secret of each epoch.

        One that `stands_in` does its part for the rounds while its application is not scoring. If
        that `may_score`, it first gets half of a round to come and do so itself.
        """
        self.view = view
        self._public = public = view.public
        self._secret_of = secret_of
        self._stands_in = stands_in
        self._may_score = may_score
        self._clock = Clock(public.group.timing.gossip_delay_ms / 1000)
        self.conclusion = Conclusion(view, self._clock)
        self._notices = Notices(view, self._clock, stands_in=stands_in)
        self._round: tuple[int, int, Phase] | None = None
        self._commitments: tuple[int, Commitments] | None = None
        self._asked: set[int] = set()
        """Objects that it was dealt or chose, and has yet to report."""
        self._sent: set[int] = set()
        """Objects that it has reported, and that the public state still has in its hand."""
        self._answers_wait_since = self._called_at = float("inf")

    def turn(self, now: float, means: Means) -> Turn:
        public, turn = self._public, Turn()
        self._clock.start_turn(now)
        if (
            round_ := (public.group.epoch, public.agenda.round, public.agenda.phase)
        ) != self._round:
            if not self._round or self._round[0] != round_[0]:
                self._sent.clear()
            self._round, self._called_at = round_, now
            self._chosen: list[int] | None = None
        if isinstance(means.purpose, Call):
            self.conclusion.bound(means.purpose)
        if public.group.paper:
            self._play_the_paper(means, turn)
        else:
            self._work(means, turn)
            self.conclusion.run(means, turn)
        if means.may_post and self.view.me is not None and not turn.move:
            turn.move = self._formal_move(means)
        turn.notices = self._notices.due(means, is_joining=isinstance(turn.move, Join))
        turn.wake_at = self._clock.wake_at
        return turn

    @property
    def _is_awaited(self) -> bool:
        return bool((plan := self._public.plan) and self.view.me in plan.awaited)

    def _work(self, means: Means, turn: Turn) -> None:
        view, phase = self.view, self._public.agenda.phase
        if self._chosen is None and means.left and phase.has_probes and self._is_awaited:
            self._chosen = self._choose(means)
        dealt = dict.fromkeys([*view.hand, *(self._chosen or ())])
        self._sent &= dealt.keys()
        self._asked = {o for o in self._asked if o in means.under_way or o in view.opinions}
        self._asked |= dealt.keys() - self._sent
        lacking = [o for o in dealt if o not in view.opinions and o not in means.under_way]
        turn.probes = lacking[: means.left]
        is_busy = bool(turn.probes) or not self._asked.isdisjoint(means.under_way)
        if phase.has_probes and self._is_awaited and means.may_post:
            if self._is_time_to_hand_in(
                means, is_busy=is_busy, is_whole=all(map(view.opinions.get, dealt))
            ):
                turn.move = self._report()
        elif (means.purpose is not None or self._stands_in) and self._has_answers(means):
            self._answers_wait_since = min(self._answers_wait_since, self._clock.now)
            wait_s = _LATE_ANSWERS_WAIT_DELAYS * self._clock.base_delay_s
            if not is_busy or self._clock.reached(self._answers_wait_since + wait_s):
                turn.late = self._report()

    def _has_answers(self, means: Means) -> bool:
        """A probe that was cut short looks like a pass, and the application may yet repeat it."""
        grades = [
            self.view.opinions[number] for number in self._asked if number in self.view.opinions
        ]
        return any(grades) or (bool(grades) and means.purpose is not None)

    def _choose(self, means: Means) -> list[int]:
        """What it offered beyond what it may be dealt. A guest is dealt nothing."""
        public, view, deal = self._public, self.view, self._public.agenda.deal
        count = deal.free_choices.get(view.serial or 0, 0)
        if view.me in public.group.guests:
            if deal.is_sample:
                return max(deal.hands.values(), key=len, default=[])[: (means.left + 2) // 3]
            count = int(means.left * (1 - PRIVATE_SHARE)) // (deal.deals_left + 1)
        if not count:
            return []
        others = sorted(set(view.open_objects()) - set(view.hand))
        stream = RandomStream("choices", self._secret_of(public.group.epoch), public.agenda.round)
        return view.plain_predictor().free_choices(others, min(count, MAX_REPORT_OBJECTS), stream)

    def _is_time_to_hand_in(self, means: Means, *, is_busy: bool, is_whole: bool) -> bool:
        clock, plan = self._clock, self._public.plan
        assert plan
        if means.purpose is None:
            return self._stands_in and ((is_whole and not is_busy) or self._gives_up_waiting())
        if self._public.agenda.is_batch:
            wait_s = _HAND_IN_AT_SHARE_OF_ROUND * plan.duration_s
        else:
            wait_s = means.is_quick * QUICK_DELAYS * clock.base_delay_s
        return not is_busy or clock.reached(self._called_at + wait_s)

    def _gives_up_waiting(self) -> bool:
        """For its application. Only a sealer must, as the others can be done without."""
        public = self._public
        if not (self.view.is_sealer or public.agenda.is_stream or not self._may_score):
            return False
        wait_s = self._may_score * public.plan.duration_s / 2 if public.plan else 0
        self._notices.has_given_up = self._clock.reached(self._called_at + wait_s)
        return self._notices.has_given_up

    def _report(self) -> Report:
        opinions = self.view.opinions
        answered = sorted(o for o in self._asked if o in opinions)[:MAX_REPORT_OBJECTS]
        self._asked.difference_update(answered)
        self._sent.update(answered)
        self._answers_wait_since = float("inf")
        return Report(tuple(answered), tuple(opinions[number] for number in answered))

    def _formal_move(self, means: Means) -> Move | None:
        """One that takes no probe."""
        agenda = self._public.agenda
        if self._public.version_1 or (means.purpose is None and not self._stands_in):
            return None
        match agenda.phase:
            case Phase.JOIN if self._joins(means):
                own, is_call = self._own_commitments(), isinstance(means.purpose, Call)
                budget = means.left if is_call and not agenda.is_stream else 0
                return Join(own.ballots.anchor, own.seed_shares.anchor, budget)
            case Phase.ELECTION | Phase.SEED if self._is_awaited:
                return Reveal(agenda.randomness.next_link(self._own_commitments()))
            case Phase.TRUST if self._is_awaited:
                group, edges = self._public.group, self.view.plain_predictor().trust_edges()
                return Trust(tuple((group.id_of[to], w) for to, w in edges if to in group.id_of))
        return None

    def _joins(self, means: Means) -> bool:
        """An election needs honest entrants, so that even one idle sealer can carry a group."""
        public, group, purpose = self._public, self._public.group, means.purpose
        is_on = has_begun(group, 0, means.posted)
        if public.agenda.is_stream:
            is_on = is_on or public.survey.wants_deal
            if public.agenda.is_brief or self.view.serial in public.offers.shares:
                return is_on
        else:
            is_on = is_on or bool(public.unscored_count and means.posted - group.guests)
        if isinstance(purpose, Call):
            return is_on or (not public.agenda.is_stream and self.conclusion.awaits_a_run(purpose))
        if not is_on:
            self._called_at = float("inf")
            return False
        self._called_at = min(self._called_at, self._clock.now)
        if isinstance(purpose, Rate):
            # One that offers probes first says so, since that makes the epoch a stream.
            return not purpose or self.view.me in group.guests or self._gives_up_waiting()
        return self._gives_up_waiting()

    def _own_commitments(self) -> Commitments:
        epoch, me = self._public.group.epoch, self.view.me
        assert me is not None
        if not self._commitments or self._commitments[0] != epoch:
            stages = stage_count(len(self._public.group.members))
            self._commitments = epoch, Commitments(me, self._secret_of(epoch), stages)
        return self._commitments[1]

    def _play_the_paper(self, means: Means, turn: Turn) -> None:
        """Raises `InputError` if the strategy needs more than the budget."""
        view, run, call = self.view, self._public.paper, means.purpose
        if not isinstance(call, Call):
            return
        if not (run and run.seeds and view.me is not None):
            turn.is_done = call.through_round is not None and not self._public.unscored_count
            return
        if not view.paper or view.paper.run is not run:
            choices = RandomStream("private choices", self._secret_of(0))
            notebook = OwnProbes(len(run.board.objects), call.budget)
            view.paper = PaperPlayer(run, Player(view.me, notebook, choices))
        step = view.paper.advance(view.opinions)
        if isinstance(step, Probe):
            turn.probes = [number for number in step.objects if number not in means.under_way]
        elif step:
            turn.move = step if means.may_post else None
        else:
            turn.decided, turn.is_done = run.board.objects.tolist(), True
