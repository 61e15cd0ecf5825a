"""When a round may close. Between them, two rules stop a proposer from rushing or censoring.

1. A round closes once everyone that its plan awaits has posted, or its time is up.
2. It does not close without a post that the sealer flooded two gossip delays ago: one for the
   post to reach the proposer, and one for the proposal to come back.

Both rest on a sealer's own clock and pool, so only a vote can attest to them. The plan comes from
above the board, where it follows from the log. A round with none stays open, and the group rests.
"""

import math
from collections.abc import Set
from itertools import accumulate
from typing import NamedTuple

from lightbin.protocol.board.blocks import Block
from lightbin.protocol.board.chain_state import NOBODY, ChainState, OpenRound, has_begun
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.gossip import Gossip
from lightbin.protocol.board.notes import Note, is_next
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_BLOCK_NOTE_BYTES, MAX_BLOCK_POSTS
from lightbin.protocol.versions import VERSION

_INCLUSION_DELAYS = 2


class RoundPlan(NamedTuple):
    number: int
    awaited: frozenset[int]
    duration_s: float
    is_last: bool = False
    is_patient: bool = False
    """Whether its posts are sealed as they come, for those who drop in and want to see that."""


class RoundRules:
    def __init__(self, group: Group, pool: Pool, gossip: Gossip, clock: Clock) -> None:
        self._group = group
        self._pool = pool
        self._gossip = gossip
        self._clock = clock
        self._short_s = group.timing.short_round_ms / 1000
        self._started = (-1, math.inf)
        self.plan: RoundPlan | None = None
        """The latest that this peer has worked out, which may be of a round that has closed."""
        self.leavers: Set[int] = NOBODY
        """Members whose departure is sealed."""
        self.closes_after = -math.inf
        """No round closes before this time."""

    def posted(self, round_: OpenRound) -> Set[int]:
        held = self._pool.authors_of_round[round_.number]
        return held | round_.punctual if round_.punctual else held

    def plan_of(self, round_: OpenRound) -> RoundPlan | None:
        return self.plan if self.plan and self.plan.number == round_.number else None

    def expected(self, round_: OpenRound) -> Set[int]:
        plan = self.plan_of(round_)
        return plan.awaited - round_.excluded - self._pool.revoked if plan else NOBODY

    def awaited(self, round_: OpenRound) -> Set[int]:
        return self.expected(round_) - self.posted(round_) - self._pool.forks.keys()

    def started_at(self, round_: OpenRound) -> float:
        if self._started[0] != round_.number:
            if not self._is_on(round_, self.posted(round_)):
                return math.inf
            self._started = (round_.number, self._clock.now)
        return self._started[1]

    def is_closable(self, parent: ChainState) -> bool:
        """Whether a block of all that is held here could close the round."""
        round_ = parent.next_round
        if self.started_at(round_) == math.inf:
            return False
        return self._may_close_without(self.awaited(round_) - parent.exposed, round_)

    def has_news_to_seal(self, parent: ChainState) -> bool:
        """Notes never wait for a round to close. Nor do posts, when it is a long one."""
        round_ = parent.next_round
        if self._next_notes(parent):
            return True
        if (started_at := self.started_at(round_)) == math.inf or not self._pool.feeds:
            return False
        if not (plan := self.plan_of(round_)) or plan.duration_s <= self._short_s:
            return False
        linger_s = self._clock.base_delay_s if plan.is_patient else self._short_s
        if not self._clock.reached(started_at + linger_s):
            return False
        firsts = (feed[0] for feed in self._pool.feeds.values())
        held = (self._pool.held_since[p.hash] for p in firsts if p.entry.round <= round_.number)
        return self._clock.reached(min(held, default=math.inf) + linger_s)

    def needs_a_block(self, parent: ChainState) -> bool:
        return self.is_closable(parent) or self.has_news_to_seal(parent)

    def approves(self, block: Block, parent: ChainState, tip: ChainState) -> bool:
        """`parent` and `tip` are the states before and after the block."""
        if block.version != VERSION:
            return False
        if any(tip.heads[author] != parent.heads[author] for author in self._pool.revoked):
            return False
        if parent.is_over:
            # After the last round, a block can only carry its parent to finalization.
            return not (tip.round.heard or tip.closes)
        if not tip.closes:
            return True
        ending = self._ending(tip.round, tip.round.punctual)
        return (block.ends, block.missed) == ending and self.approves_closing(tip)

    def approves_closing(self, tip: ChainState) -> bool:
        lacking = self.expected(tip.round) - tip.exposed - tip.round.punctual
        return self._may_close_without(lacking, tip.round) and not self.leaves_out_a_post(tip)

    def leaves_out_a_post(self, tip: ChainState) -> bool:
        timely = self._clock.now - _INCLUSION_DELAYS * self._clock.delay_s
        return self._gossip.flooding_since <= timely and any(
            post.entry.round <= tip.round.number and self._pool.held_since[post.hash] <= timely
            for author in self._pool.feeds.keys() - tip.round.punctual - tip.exposed
            for post in self._pool.continuation(author, tip.heads[author])
        )

    def draft(self, parent: ChainState, slot: int) -> Block:
        """A block of everything that can be included, closing the round if it may."""
        round_ = parent.next_round
        posts = [
            post
            for author in sorted(self._pool.feeds.keys() - round_.excluded)
            for post in self._pool.continuation(author, parent.heads[author])
            if post.entry.round <= round_.number and not parent.is_over
        ]
        left_over = len(posts) > MAX_BLOCK_POSTS
        del posts[MAX_BLOCK_POSTS:]
        forks = {a: pair for a, pair in sorted(self._pool.forks.items()) if a not in parent.exposed}
        punctual = round_.punctual | {
            p.entry.author for p in posts if p.entry.round == round_.number
        }
        lacking = self.expected(round_) - parent.exposed - forks.keys() - punctual
        closes = (
            not (left_over or parent.is_over)
            and self._is_on(round_, punctual)
            and self._may_close_without(lacking, round_)
        )
        ends, missed = (closes and self._ending(round_, punctual)) or (False, ())
        return Block(
            self._group.epoch,
            slot,
            parent.height + 1,
            parent.hash,
            round_.number,
            closes,
            tuple(post.hash for post in posts),
            tuple((first.hash, second.hash) for first, second in forks.values()),
            self._next_notes(parent),
            VERSION,
            ends,
            missed,
        )

    def _next_notes(self, parent: ChainState) -> tuple[Note, ...]:
        """The longest held first, as many as fit."""
        notes = [
            note
            for note in self._pool.notes.values()
            if is_next(self._group, note, parent.usages, parent.exposed)
        ]
        sizes = accumulate(note.size for note in notes)
        return tuple(
            n for n, size in zip(notes, sizes, strict=True) if size <= MAX_BLOCK_NOTE_BYTES
        )

    def _is_on(self, round_: OpenRound, authors: Set[int]) -> bool:
        return bool(self.plan_of(round_)) and has_begun(self._group, round_.number, authors)

    def _ending(self, round_: OpenRound, punctual: Set[int]) -> tuple[bool, tuple[int, ...]] | None:
        """A closing block's `ends` and `missed`."""
        plan = self.plan_of(round_)
        return plan and (plan.is_last, tuple(sorted(plan.awaited - punctual)))

    def _may_close_without(self, lacking: Set[int], round_: OpenRound) -> bool:
        if not ((plan := self.plan_of(round_)) and self._clock.reached(self.closes_after)):
            return False
        if not lacking:
            return True
        started_at, clock = self.started_at(round_), self._clock
        if started_at == math.inf:
            return False
        duration_s = plan.duration_s
        if lacking - self.leavers <= self._group.guests:
            # Anybody may be a guest, and a leaver may be gone. Neither is awaited for long.
            duration_s = min(duration_s, self._short_s)
        # Rule 2 slackens as the delay backs off. Without this, stalling would pay for censorship.
        slack_s = _INCLUSION_DELAYS * (clock.delay_s - clock.base_delay_s)
        return clock.reached(started_at + duration_s + slack_s)
