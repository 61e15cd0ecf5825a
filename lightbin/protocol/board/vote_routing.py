"""How votes travel.

Each goes to the proposer of its slot, who collects a certificate and spreads that: a few frames a
peer, where spreading every vote costs as much as the round's posts. A vote goes to everyone when
the collector is in doubt or out of reach, and then anyone can make the certificate.
"""

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.gossip import Gossip
from lightbin.protocol.board.messages import ForCollector
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.board.simplex import Simplex
from lightbin.protocol.board.votes import Kind, Vote
from lightbin.protocol.group import Group


class VoteRouter:
    def __init__(
        self,
        group: Group,
        me: int,
        simplex: Simplex,
        overlay: Overlay,
        gossip: Gossip,
        clock: Clock,
    ) -> None:
        self._group = group
        self._me = me
        self._simplex = simplex
        self._overlay = overlay
        self._gossip = gossip
        self._clock = clock
        self._spread: set[Vote] = set()
        self._own_sent_at: dict[Vote, float] = {}

    def send_own(self, vote: Vote) -> None:
        if vote.kind is Kind.NULLIFY:
            self.spread(vote, source=None)
        else:
            self._own_sent_at[vote] = self._clock.now
            self.pass_on(vote)

    def pass_on(self, vote: Vote) -> None:
        collector = self._group.proposer(vote.slot)
        if collector == self._me:
            return
        hop = self._overlay.next_hop(collector, self._gossip.speaking)
        if hop is None:
            self.spread(vote, source=None)
        else:
            self._gossip.send(hop, ForCollector(vote))

    def spread(self, vote: Vote, source: int | None) -> None:
        if vote not in self._spread:
            self._spread.add(vote)
            self._gossip.spread(vote, source)

    def spread_overdue(self) -> None:
        for vote, sent_at in list(self._own_sent_at.items()):
            if not self._simplex.lacks(vote.kind, vote.slot):
                del self._own_sent_at[vote]
            elif self._clock.reached(sent_at + self._clock.delay_s):
                del self._own_sent_at[vote]
                self.spread(vote, source=None)

    def drop_sealed(self, slot: int) -> None:
        self._spread = {vote for vote in self._spread if vote.slot > slot}
