"""A sealer's duties: when to propose, vote and give up on a slot.

Each duty is a condition on what the replica knows now, so the order of arrivals does not matter.
A slot's timer runs only while there is something to seal.
"""

import math

from lightbin.crypto.keys import Identity
from lightbin.protocol.board.blocks import SignedBlock, sign_block
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.ledger import Ledger
from lightbin.protocol.board.posts import NO_HASH
from lightbin.protocol.board.relay import HOLD_DELAYS
from lightbin.protocol.board.rounds import RoundRules
from lightbin.protocol.board.simplex import Simplex
from lightbin.protocol.board.tree import BlockTree
from lightbin.protocol.board.votes import Vote, VoteKind, sign_vote
from lightbin.protocol.group import Group

# In gossip delays: a tree that fails, then floods of the posts, the proposal and the votes.
SLOT_DELAYS = HOLD_DELAYS + 3
# A tree that fails, then floods of the notarization and the votes.
_FINALIZATION_DELAYS = HOLD_DELAYS + 2


class Sealer:
    def __init__(
        self,
        group: Group,
        identity: Identity,
        ledger: Ledger,
        tree: BlockTree,
        simplex: Simplex,
        rounds: RoundRules,
        clock: Clock,
        suspects: set[int],
    ) -> None:
        self._group = group
        self._identity = identity
        self._me = group.member_with_key[identity.public_key]
        self._ledger = ledger
        self._tree = tree
        self._simplex = simplex
        self._rounds = rounds
        self._clock = clock
        self._suspects = suspects
        self._due_in_slot = (0, math.inf)
        self._unfinalized = (NO_HASH, math.inf)

    def next_duty(self) -> SignedBlock | Vote | None:
        return self._finalize() or self._propose() or self._notarize() or self._nullify()

    def _finalize(self) -> Vote | None:
        simplex = self._simplex
        for slot, block in simplex.notarized.items():
            if simplex.lacks(VoteKind.FINALIZE, slot) and simplex.may_vote(VoteKind.FINALIZE, slot):
                return self._vote(VoteKind.FINALIZE, slot, block)
        return None

    def _propose(self) -> SignedBlock | None:
        slot = self._simplex.slot
        if self._group.proposer(slot) != self._me or slot in self._tree.proposal_of:
            return None
        parent = self._tree.resolve(self._simplex.latest_notarized())
        if not (self._is_due() and parent and self._simplex.may_extend(parent)):
            return None
        return sign_block(self._group, self._identity, self._rounds.draft(parent, slot))

    def _notarize(self) -> Vote | None:
        slot = self._simplex.slot
        candidate = self._tree.proposal_of.get(slot)
        if not (candidate and self._simplex.may_vote(VoteKind.NOTARIZE, slot)):
            return None
        parent = self._tree.resolve(candidate.signed.block.parent)
        tip = self._tree.resolve(candidate.signed.hash)
        if not (parent and tip and self._simplex.may_extend(parent)):
            return None
        if not self._rounds.approves(candidate.signed.block, parent, tip):
            return None
        return self._vote(VoteKind.NOTARIZE, slot, tip.hash)

    def _nullify(self) -> Vote | None:
        slot = self._simplex.slot
        if not (self._simplex.may_vote(VoteKind.NULLIFY, slot) and self._is_due()):
            return None
        if self._due_in_slot[0] != slot:
            self._due_in_slot = (slot, self._clock.now)
        if not self._proposer_is_absent(slot):
            if not self._clock.reached(self._due_in_slot[1] + SLOT_DELAYS * self._clock.delay_s):
                return None
            self._clock.slow_down()
            if slot not in self._tree.proposal_of:
                self._suspects.add(self._group.proposer(slot))
        return self._vote(VoteKind.NULLIFY, slot, NO_HASH)

    def _is_due(self) -> bool:
        """Whether the group needs a block now."""
        latest = self._simplex.latest_notarized()
        if latest == self._ledger.tip.hash:
            return self._rounds.needs_a_block(self._ledger.tip)
        # A notarized block that misses its own finalization needs a child to carry it.
        if not self._simplex.can_be_finalized(max(self._simplex.notarized)):
            return True
        if self._unfinalized[0] != latest:
            self._unfinalized = (latest, self._clock.now)
        return self._clock.reached(
            self._unfinalized[1] + _FINALIZATION_DELAYS * self._clock.delay_s
        )

    def _proposer_is_absent(self, slot: int) -> bool:
        """One that seems so gets no wait. At most f are skipped so, lest all be skipped."""
        tip, proposer = self._ledger.tip, self._group.proposer(slot)
        is_late = proposer in self._rounds.awaited(tip.next_round) and self._rounds.is_closable(tip)
        return (
            not self._simplex.notarized
            and slot - tip.slot <= self._group.tolerance
            and slot not in self._tree.proposal_of
            and (is_late or proposer in self._suspects)
        )

    def _vote(self, kind: VoteKind, slot: int, block: bytes) -> Vote:
        return sign_vote(self._group, self._identity, kind, slot, block)
