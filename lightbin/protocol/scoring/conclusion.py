"""When a peer takes its verdicts, and the private probes that it makes first.

Private probes are the one thing that liars can neither see nor shape.
"""

import math
from collections.abc import Collection

import numpy as np

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.scoring.adaptive import waves
from lightbin.protocol.scoring.arrays import Flags
from lightbin.protocol.scoring.notices import is_offer_due
from lightbin.protocol.scoring.own_view import OwnView
from lightbin.protocol.scoring.rate import Rate
from lightbin.protocol.scoring.turn import Call, Means, Turn


class Conclusion:
    def __init__(self, view: OwnView, clock: Clock) -> None:
        self.due: set[int] = set()
        """For a follower: the objects that have changed since their last verdict."""
        self._view = view
        self._public = view.public
        self._clock = clock
        self._undecided: set[int] = set()
        """Those of them that may yet be worth a private probe."""
        self._private: list[int] = []
        self._gathering: tuple[Call | None, float] = (None, math.inf)

    @property
    def undecided_count(self) -> int:
        return int(self._public.survey.state.objects.is_open.sum()) + len(
            self.due | self._undecided
        )

    def is_new(self, after_round: int) -> bool:
        """Whether any object is open, or was added since that round."""
        objects = self._public.survey.state.objects
        return bool(
            (objects.is_open | (objects.added_round > after_round) & ~objects.is_retired).any()
        )

    def is_overtaken(self, call: Call) -> bool:
        """Whether its lot has settled, and others have come."""
        if call.through_round is None or self.awaits_a_run(call):
            return False
        return self.is_new(call.through_round)

    def awaits_a_run(self, call: Call) -> bool:
        return bool((self._lot(call) & self._public.survey.state.objects.is_open).any())

    def bound(self, call: Call) -> None:
        """Fix the call's lot, or widen it to the run that has taken it over."""
        public, agenda = self._public, self._public.agenda
        is_open = call.through_round is None or self.awaits_a_run(call)
        if agenda.is_batch and is_open:
            call.through_round = agenda.batch_round
        elif call.through_round is None and (agenda.is_stream or not self.awaits_a_run(call)):
            call.through_round = int(public.survey.state.objects.added_round.max(initial=-1))

    def run(self, means: Means, turn: Turn) -> None:
        known = self._view.opinions
        self._private = [number for number in self._private if number not in known]
        if isinstance(means.purpose, Call):
            self._conclude_call(means.purpose, means, turn)
        elif isinstance(means.purpose, Rate):
            self._conclude_some(means, turn)
        else:
            self._private, self._undecided = [], set()
        waiting = [number for number in self._private if number not in means.under_way]
        turn.probes = [*turn.probes, *waiting][: means.left]
        self._private = [o for o in self._private if o in means.under_way or o in turn.probes]

    def _conclude_call(self, call: Call, means: Means, turn: Turn) -> None:
        view, agenda = self._view, self._public.agenda
        is_running = agenda.is_batch and call.through_round == agenda.batch_round
        is_offering = not means.is_heard or (means.left > 0 and is_offer_due(view, call))
        if call.through_round is None or is_running or is_offering or self.awaits_a_run(call):
            turn.is_waiting = not (turn.probes or means.under_way or is_offering) and self._waits()
            return
        if means.under_way or turn.probes or self._private or self._awaits_offers(call):
            return
        lot = self._public.survey.state.objects.number[self._lot(call)].tolist()
        self._choose(lot, means.left, saves_up=False)
        if not self._private:
            turn.decided, turn.is_done = lot, True

    def _waits(self) -> bool:
        """Whether only other members, who may be long in coming, keep the group from going on."""
        public, me = self._public, self._view.me
        if not (plan := public.plan):
            return True
        if not public.agenda.round:
            return me is None or me in public.group.guests
        is_handed_in = me is None or me not in plan.awaited or public.has_posted(me)
        return public.agenda.is_batch and public.agenda.phase.has_probes and is_handed_in

    def _awaits_offers(self, call: Call) -> bool:
        """No round of a stream gathers those who have a budget, so they wait for each other."""
        public, offers, lot = self._public, self._public.offers, self._lot(call)
        if not (public.agenda.is_stream and lot.any()):
            return False
        if self._gathering[0] is not call:
            self._gathering = call, self._clock.now
        newest = public.survey.state.objects.added_round[lot].max()
        late = {serial for serial, covered in offers.covered.items() if covered < newest}
        if call.after_round < 0:
            late |= public.group.id_of.keys() - offers.covered.keys()
        late -= {*offers.shares, *offers.absent, *public.group.serials(public.group.guests)}
        until = self._gathering[1] + public.group.timing.short_round_ms / 1000
        return bool(late - {self._view.serial}) and not self._clock.reached(until)

    def _conclude_some(self, means: Means, turn: Turn) -> None:
        public, state = self._public, self._public.survey.state
        if public.agenda.is_batch or not (self.due or self._undecided):
            return
        # Where nobody offers probes, published reports are all that an object will get.
        is_unclaimed = waves.is_untried(state) & (not (public.offers.shares or state.wants_deal))
        pending = state.objects.number[state.objects.is_open & ~is_unclaimed].tolist()
        self.due.difference_update(pending)
        self._undecided = (self._undecided | self.due).difference(pending)
        if not self._private:
            rows = state.object_rows(sorted(self._undecided - means.under_way))
            spare = means.left - self._view.promised
            self._choose(state.objects.number[rows].tolist(), spare, saves_up=True)
        if not self._private:
            self._undecided.clear()
        if not (self._private and means.is_quick):
            turn.decided, self.due = sorted(self.due), set()

    def _choose(self, objects: Collection[int], spare: int, *, saves_up: bool) -> None:
        if spare > 0 and any(number not in self._view.opinions for number in objects):
            self._private = self._view.predictor().private_probes(objects, spare, saves_up=saves_up)

    def _lot(self, call: Call) -> Flags:
        """For each object of the window. One that is still open is new, whenever it was added."""
        objects = self._public.survey.state.objects
        is_new = (objects.added_round > call.after_round) | objects.is_open
        through = np.inf if call.through_round is None else call.through_round
        return is_new & (objects.added_round <= through) & ~objects.is_retired
