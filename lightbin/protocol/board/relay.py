"""How a round's traffic moves: along a tree while all goes well, and by flooding when not.

The tree spans the members who are present, and its root is the proposer. Posts and votes gather
up it, each peer sending once for its whole subtree. The block, its contents and the certificates
come down it. That is at most six frames a peer for a round, where flooding takes about a hundred.

One faulty peer can cut the tree. So whoever has held news back for too long, lacks a link of the
tree, or sees a slot fail, calls a `Flood`, and everybody sends everything on every link until that
round closes.
"""

import math
from collections.abc import Iterable

from lightbin.protocol.board.blocks import SignedBlock
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.gossip import Gossip
from lightbin.protocol.board.ledger import Ledger
from lightbin.protocol.board.messages import Flood, Message
from lightbin.protocol.board.overlay import Overlay, TreePosition
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.rounds import RoundRules
from lightbin.protocol.board.simplex import Simplex
from lightbin.protocol.board.tree import BlockTree
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_ROUNDS_AHEAD

HOLD_DELAYS = 2
# A peer that hangs is awaited by no round, and would cut one tree after another.
_FLOODS_AFTER_A_CUT = 16


class Relay:
    def __init__(
        self,
        group: Group,
        rounds: RoundRules,
        ledger: Ledger,
        pool: Pool,
        tree: BlockTree,
        simplex: Simplex,
        overlay: Overlay,
        gossip: Gossip,
        clock: Clock,
    ) -> None:
        self._group = group
        self._rounds = rounds
        self._ledger = ledger
        self._pool = pool
        self._tree = tree
        self._simplex = simplex
        self._overlay = overlay
        self._gossip = gossip
        self._clock = clock
        self._flooded_round = self._distrusts_until_round = -1
        self.move_on([])

    def move_on(self, sealed: Iterable[SignedBlock]) -> None:
        """Drop the held news that the ledger has overtaken, and take up the next block's tree."""
        tip, posts = self._ledger.tip, self._ledger.posts
        overtaken: set[Message] = set()
        for signed in sealed:
            overtaken.update([signed.proposal], (posts[name].raw for name in signed.block.posts))
        self._gossip.drop_held(
            lambda m: m.slot <= tip.slot if isinstance(m, Vote | Certificate) else m in overtaken
        )
        round_ = tip.next_round
        tree_position = self._overlay.tree_position(
            self._group.proposer(tip.slot + 1), round_.present
        )
        is_healthy = not any(map(self._pool.has_stale_posts, self._pool.feeds))
        if tree_position and is_healthy and round_.number > self._flooded_round:
            self._gossip.follow(tree_position, holding=bool(self._pool.posts))
        else:
            self._gossip.flood()

    def take_flood(self, flood: Flood, source: int | None) -> None:
        open_round = len(self._ledger.rounds)
        if max(open_round, self._flooded_round + 1) <= flood.round <= open_round + MAX_ROUNDS_AHEAD:
            self._flooded_round = flood.round
            self._gossip.flood()
            self._gossip.spread(flood, source)

    def run(self) -> bool:
        """Returns whether it has called a flood."""
        gossip, clock, tip = self._gossip, self._clock, self._ledger.tip
        if (tree_position := gossip.tree_position) is None:
            return False
        number, slot = tip.next_round.number, tip.slot + 1
        is_overdue = clock.reached(gossip.holding_since + HOLD_DELAYS * clock.base_delay_s)
        # Posts may be held for as long as anybody takes over its own, but a block has no excuse.
        if is_overdue and self._tree.proposal_of:
            self._distrusts_until_round = number + _FLOODS_AFTER_A_CUT
        is_cut = gossip.holding_since < math.inf and (
            number <= self._distrusts_until_round
            or any(peer not in gossip.speaking for peer in tree_position.neighbours)
        )
        if is_overdue or is_cut or self._simplex.tally(VoteKind.NULLIFY, slot):
            self.take_flood(Flood(number), source=None)
        elif tree_position.parent is not None and self._subtree_is_in(tree_position, slot):
            gossip.send(tree_position.parent)
        return gossip.tree_position is None

    def _subtree_is_in(self, tree_position: TreePosition, slot: int) -> bool:
        if slot in self._simplex.notarized:
            return tree_position.voters_below <= self._simplex.tally(VoteKind.FINALIZE, slot).keys()
        if slot in self._tree.proposal_of:
            return tree_position.voters_below <= self._simplex.tally(VoteKind.NOTARIZE, slot).keys()
        round_ = self._ledger.tip.next_round
        is_planned = self._rounds.plan_of(round_) is not None
        return is_planned and tree_position.below.isdisjoint(self._rounds.awaited(round_))
