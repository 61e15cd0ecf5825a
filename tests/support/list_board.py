"""Participants on a board that is a list: unlike a simulated run, with guests and many batches."""

from functools import partial

from lightbin.crypto.hashing import digest
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.protocol.scoring.own_view import OwnView
from lightbin.protocol.scoring.participant import Participant
from lightbin.protocol.scoring.turn import Call, Means
from lightbin.protocol.wire import encode
from lightbin.testnet.recording import Recording


class ListBoard:
    def __init__(self, group, truth, present, seed=0):
        self.public, self.truth = Recording(group, truth.shape[1]), truth
        self.views = {me: OwnView(self.public, me, {}, mechanism_named("hybrid")) for me in present}
        self._participants = {
            me: Participant(view, partial(digest, "secret", seed, me))
            for me, view in self.views.items()
        }

    def seal(self, entries, inputs=(), closes=True):
        public = self.public
        ends = closes and public.plan.is_last
        public.absorb(SealedBlock(NO_HASH, public.height + 1, entries, inputs, closes, ends))

    def play(self, budget, lie=None, others=tuple, until=None):
        """The rest of a batch. `lie` rewrites a round's moves, and `others` adds entries to it."""
        public, agenda = self.public, self.public.agenda
        calls = {me: Call(budget, public.survey.state.round - 2) for me in self.views}
        while True:
            if until and until():
                return
            moves = {me: move for me in calls if (move := self._turn(me, calls[me]))}
            if agenda.is_over:
                break
            moves = lie(public, moves) if lie else moves
            own = [Entry(0, me, 0, 0, NO_HASH, agenda.round, encode(m)) for me, m in moves.items()]
            self.seal([*own, *others()])
        group = public.group
        public.begin_epoch(group.in_epoch(group.epoch + 1, NO_HASH, group.members))

    def _turn(self, me, call):
        move, opinions = None, self.views[me].opinions
        while True:
            means = Means(call, call.budget - call.spent, may_post=not move, posted={0})
            turn = self._participants[me].turn(0, means)
            move = move or turn.move
            if not turn.probes:
                return move
            opinions.update(zip(turn.probes, self.truth[me, turn.probes].tolist(), strict=True))
            call.spent += len(turn.probes)
