"""When a round may close. Between them, two rules stop a proposer from rushing or censoring.

1. A round closes once everyone expected has posted, or its time is up.
2. It does not close without a post that the sealer flooded two gossip delays ago: one for the
   post to reach the proposer, and one for the proposal to come back.

Both rest on a sealer's own clock and pool, so only a vote can attest to them.
"""

import math
from collections.abc import Sequence, Set

from lightbin.protocol.board.blocks import Block
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.gossip import Gossip
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.tip import OpenRound, Tip, has_begun
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_BLOCK_POSTS

_INCLUSION_DELAYS = 2


class RoundKeeper:
    def __init__(
        self,
        group: Group,
        pool: Pool,
        gossip: Gossip,
        clock: Clock,
        durations_s: Sequence[float],
    ) -> None:
        self._group = group
        self._pool = pool
        self._gossip = gossip
        self._clock = clock
        self._durations_s = durations_s
        self._started_at: dict[int, float] = {}

    def posted(self, round_: OpenRound) -> Set[int]:
        held = self._pool.authors_of_round[round_.number]
        return held | round_.punctual if round_.punctual else held

    def awaited(self, round_: OpenRound) -> Set[int]:
        return round_.expected - self.posted(round_) - self._pool.forks.keys()

    def started_at(self, round_: OpenRound) -> float:
        """A round's time runs once it has begun, so an idle group rests."""
        if round_.number not in self._started_at:
            if not has_begun(self._group, round_.number, self.posted(round_)):
                return math.inf
            self._started_at.pop(round_.number - 2, None)
            self._started_at[round_.number] = self._clock.now
        return self._started_at[round_.number]

    def is_closable(self, parent: Tip) -> bool:
        """Whether a block of all that is held here could close the round."""
        round_ = parent.next_round
        if self.started_at(round_) == math.inf:
            return False
        return self.awaited(round_) <= parent.exposed or self._time_is_up(round_)

    def approves(self, tip: Tip) -> bool:
        """`tip` is the state after the block in question."""
        if tip.round.number >= len(self._durations_s):
            # After the last round, a block can only carry its parent to finalization.
            return not tip.round.heard
        return not tip.closes or self.approves_closing(tip)

    def approves_closing(self, tip: Tip) -> bool:
        everyone_posted = tip.round.expected - tip.exposed <= tip.round.punctual
        return (everyone_posted or self._time_is_up(tip.round)) and not self.leaves_out_a_post(tip)

    def leaves_out_a_post(self, tip: Tip) -> bool:
        timely = self._clock.now - _INCLUSION_DELAYS * self._clock.delay_s
        return self._gossip.flooding_since <= timely and any(
            post.entry.round <= tip.round.number and self._pool.held_since[post.hash] <= timely
            for author in self._pool.feeds.keys() - tip.round.punctual - tip.exposed
            for post in self._pool.continuation(author, tip.heads[author])
        )

    def draft(self, parent: Tip, slot: int) -> Block:
        """A block of everything that can be included, closing the round if it may."""
        round_ = parent.next_round
        posts = [
            post
            for author in sorted(self._pool.feeds.keys() - round_.excluded)
            for post in self._pool.continuation(author, parent.heads[author])
            if post.entry.round <= round_.number
        ]
        left_over = len(posts) > MAX_BLOCK_POSTS
        del posts[MAX_BLOCK_POSTS:]
        forks = {a: pair for a, pair in sorted(self._pool.forks.items()) if a not in parent.exposed}
        punctual = round_.punctual | {
            p.entry.author for p in posts if p.entry.round == round_.number
        }
        closes = (
            not left_over
            and has_begun(self._group, round_.number, punctual)
            and (
                round_.expected - parent.exposed - forks.keys() <= punctual
                or self._time_is_up(round_)
            )
        )
        return Block(
            self._group.epoch,
            slot,
            parent.height + 1,
            parent.hash,
            round_.number,
            closes,
            tuple(post.hash for post in posts),
            tuple((first.hash, second.hash) for first, second in forks.values()),
        )

    def _time_is_up(self, round_: OpenRound) -> bool:
        started_at, clock = self.started_at(round_), self._clock
        if started_at == math.inf:
            return False
        # Rule 2 slackens as the delay backs off. Without this, stalling would pay for censorship.
        slack_s = _INCLUSION_DELAYS * (clock.delay_s - clock.base_delay_s)
        return clock.reached(started_at + self._durations_s[round_.number] + slack_s)
