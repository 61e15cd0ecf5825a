"""What each round of an epoch is for, whom it awaits, and for how long.

An epoch begins with an election. Then each deal has two rounds: the leaders reveal its seed, and
those who were dealt something report. A last round, for trust, ends the epoch.

If anybody follows when round 0 closes, the epoch is a *stream*. It rests while no deal is wanted,
its rounds are brief, and a hand can be answered later. Otherwise it is a *batch*, which scores the
objects that were there, waits in each round for the hands, and then ends.
"""

from collections.abc import Mapping, Sequence, Set

from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.election.randomness import Randomness
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_DEALS_PER_EPOCH
from lightbin.protocol.moves import Move
from lightbin.protocol.scoring.adaptive.survey import Deal, Survey
from lightbin.protocol.scoring.offers import Offers
from lightbin.protocol.scoring.phases import Phase, fixed_phases

_NO_DEAL = Deal(is_sample=False, hands={}, free_choices={}, deals_left=0)
# In gossip delays. A leader that is late loses its place, so it gets the time that a flood takes.
_STREAM_WORK_DELAYS, _STREAM_SEED_DELAYS = 3, 6
# A stream would rather elect while it rests, and lets no change of members keep it from dealing.
_DEALS_BEFORE_A_RESTFUL_END, _DEALS_BEFORE_A_WANTED_END = 48, 8


class Agenda:
    def __init__(self, group: Group, survey: Survey, offers: Offers) -> None:
        self.phase = Phase.JOIN
        self.phases: list[Phase] = []
        """Of the rounds that have closed."""
        self.fixed: Sequence[Phase] = ()
        """All the rounds, where they do not depend on what happens in them."""
        self.randomness = Randomness(group)
        self.deal = _NO_DEAL
        self.batch_round: int | None = None
        """Once a batch has begun: the survey's round up to which its objects were added."""
        self.barred: set[int] = set()
        """The serials of those who can take no more part in this epoch."""
        self.is_end_wanted = self.is_over = False
        self._group = group
        self._survey = survey
        self._offers = offers
        self._awaited: Set[int] = frozenset()
        self._workers: set[int] = set()

    @property
    def round(self) -> int:
        return len(self.phases)

    @property
    def is_batch(self) -> bool:
        """Whether one is under way."""
        return self.batch_round is not None and not self.is_over

    @property
    def is_stream(self) -> bool:
        """Whether one is under way, or would be if an epoch began now."""
        has_begun = self.round and not self.is_over
        return self.batch_round is None if has_begun else bool(self._offers.shares)

    @property
    def is_brief(self) -> bool:
        """A group's first stream waits in round 0 for those who are still starting."""
        return self.is_stream and self._offers.was_stream

    @property
    def plan(self) -> RoundPlan | None:
        if self.phase is Phase.IDLE:
            return None
        group, offers = self._group, self._offers
        if self.round:
            awaited = self._awaited - group.ids(self.barred)
        elif self.is_brief:
            awaited = {*group.sealers, *group.ids(offers.shares)} - group.ids(offers.absent)
        else:
            awaited = set(range(len(group.members)))
        is_last = self.phase is Phase.TRUST or self.round == len(self.fixed) - 1
        is_patient = self.is_batch and group.timing.patient and self.phase.has_probes
        return RoundPlan(self.round, frozenset(awaited), self._duration_s(), is_last, is_patient)

    def close_round(self, punctual: Mapping[int, Move]) -> None:
        """The next has yet to be called."""
        if self.phase is Phase.JOIN:
            self.randomness.open(punctual)
        elif self.phase in (Phase.ELECTION, Phase.SEED):
            self.randomness.reveal(punctual)
        self.phases.append(self.phase)
        self.phase = Phase.IDLE

    def begin_run(self) -> None:
        state, offers = self._survey.state, self._offers
        offers.was_stream = bool(offers.shares)
        if not offers.was_stream:
            self.batch_round = state.round
            if not state.sampled and state.objects.is_open.any():
                self.fixed = fixed_phases(self._group)

    def deal_hands(self) -> None:
        """From the seed that has just been drawn, unless too few leaders had a part in it."""
        group, survey, randomness = self._group, self._survey, self.randomness
        if group.paper or not (self.is_batch or randomness.has_enough_leaders):
            return
        seed = randomness.beacon.seeds[-1]
        self.deal = deal = survey.deal(seed) if survey.wants_deal else _NO_DEAL
        workers = group.ids({*deal.hands, *deal.free_choices})
        if self.is_batch:
            workers |= group.ids(self._offers.budgeted) & group.guests
        else:
            self._offers.note_deal(survey, deal.hands)
        self._workers |= workers
        phase = Phase.SAMPLE if deal.is_sample else Phase.WORK
        self.phase, self._awaited = self.fixed[self.round] if self.fixed else phase, workers

    def excuse(self, members: Set[int]) -> None:
        self._awaited -= members

    def call_next_round(self) -> None:
        self.phase, ids = self._next_phase(), self._group.ids
        if self.phase in (Phase.ELECTION, Phase.SEED):
            self._awaited = frozenset(self.randomness.revealers)
        else:
            self._awaited = (self._workers | ids(self._offers.budgeted)) - ids(self._offers.absent)

    def _next_phase(self) -> Phase:
        randomness, wants_deal = self.randomness, self._survey.wants_deal
        deals = len(randomness.beacon.seeds)
        if self.fixed:
            return self.fixed[min(self.round, len(self.fixed) - 1)]
        if not randomness.election.finished:
            return Phase.ELECTION if wants_deal or self.is_stream else Phase.TRUST
        if self.is_batch:
            return Phase.SEED if wants_deal and deals <= self._group.timing.deals else Phase.TRUST
        if wants_deal:
            most = _DEALS_BEFORE_A_WANTED_END if self.is_end_wanted else MAX_DEALS_PER_EPOCH
            return Phase.SEED if deals < most and randomness.has_enough_leaders else Phase.TRUST
        is_due = self.is_end_wanted or deals >= _DEALS_BEFORE_A_RESTFUL_END
        return Phase.TRUST if is_due or not self._offers.shares else Phase.IDLE

    def _duration_s(self) -> float:
        timing, has_probes = self._group.timing, self.phase.has_probes
        duration_ms = timing.work_round_ms if has_probes else timing.short_round_ms
        if self.is_brief:
            delays = _STREAM_WORK_DELAYS if has_probes else _STREAM_SEED_DELAYS
            duration_ms = min(duration_ms, delays * timing.gossip_delay_ms)
        return duration_ms / 1000
