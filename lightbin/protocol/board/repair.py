"""Filling gaps. A peer says what it has in a `SyncStatus`, and the answer is ordinary messages.

The same exchange mends a lost message, brings a restarted peer back and syncs a late joiner.
Certificates come first, and the asker then wants blocks and posts by their hashes. So it trusts
no claim, and a peer that boasts of a false height gains nothing: every link is asked.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from lightbin.protocol.board.blocks import Proposal
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.gossip import Gossip
from lightbin.protocol.board.ledger import Ledger
from lightbin.protocol.board.messages import BlockPosts, Message, SyncStatus
from lightbin.protocol.board.notes import Note
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.simplex import Simplex
from lightbin.protocol.board.tree import BlockTree
from lightbin.protocol.limits import (
    MAX_REPAIR_BLOCKS,
    MAX_REPAIR_BYTES,
    MAX_REPAIR_BYTES_PER_S,
    MAX_REPAIRS_PER_S,
    MAX_WANTED_HASHES,
)
from lightbin.protocol.wire import Violation

# In gossip delays without a new block. The wait doubles between these.
_FIRST_CHECK_DELAYS = 2
_LAST_CHECK_DELAYS = 16


@dataclass(slots=True)
class _Exchange:
    asked_with: SyncStatus | None = None
    claimed_height: float = 0
    unanswered: SyncStatus | None = None
    may_have_news: bool = True


def limit_answer(
    messages: Iterable[Message], *, thorough: bool = True
) -> tuple[list[Message], float]:
    """As much as one answer may hold, and how long the asker must then wait for another.

    If `thorough`, small messages are still taken once there is no room for large ones.
    """
    answer, size = [], 0
    for message in messages:
        if size >= MAX_REPAIR_BYTES and _bulk(message):
            if not thorough:
                break
            continue
        size += len(_bulk(message))
        answer.append(message)
    return answer, rest_after(size)


def rest_after(answer_bytes: int) -> float:
    return max(1 / MAX_REPAIRS_PER_S, answer_bytes / MAX_REPAIR_BYTES_PER_S)


def _bulk(message: Message) -> bytes:
    match message:
        case (
            bytes(content)
            | BlockPosts(posts=(content,))
            | Proposal(payload=content)
            | Note(body=content)
        ):
            return content
    return b""


class Repair:
    def __init__(
        self,
        ledger: Ledger,
        pool: Pool,
        tree: BlockTree,
        simplex: Simplex,
        gossip: Gossip,
        clock: Clock,
    ) -> None:
        self._ledger = ledger
        self._pool = pool
        self._tree = tree
        self._simplex = simplex
        self._gossip = gossip
        self._clock = clock
        self._exchanges: dict[int, _Exchange] = {}
        # Kept across links, or redialling would lift the limit.
        self._answer_at: dict[int, float] = {}
        self._just_heard: set[int] = set()
        self._height = -1
        self._check_delays = _FIRST_CHECK_DELAYS
        self._checked_at = 0.0

    def link_up(self, peer: int) -> None:
        self._exchanges[peer] = _Exchange()

    def link_down(self, peer: int) -> None:
        self._exchanges.pop(peer, None)

    def heard(self, peer: int) -> None:
        self._just_heard.add(peer)

    def saw_gap(self, peer: int) -> None:
        self._exchanges[peer].may_have_news = True

    def saw_later_epoch(self, peer: int) -> None:
        self._exchanges[peer].claimed_height = math.inf
        self.saw_gap(peer)

    def take_status(self, peer: int, status: SyncStatus) -> None:
        if len(status.next_rounds) != len(self._ledger.tip.heads):
            raise Violation("a status for a group of another size")
        exchange = self._exchanges[peer]
        exchange.unanswered, exchange.claimed_height = status, status.height

    def wanted(self) -> Iterator[bytes]:
        """What is lacking for the certified blocks, oldest first, and for the current proposal."""
        blocks = [block for _, block in sorted(self._simplex.notarized.items())]
        if proposal := self._tree.proposal_of.get(self._simplex.slot):
            blocks.append(proposal.signed.hash)
        return self._tree.lacking(blocks)

    def run(self) -> None:
        checking, lacking = self._is_time_to_check(), next(self.wanted(), None) is not None
        status = None
        for peer, exchange in self._exchanges.items():
            answered = self._answer(peer, exchange)
            behind = lacking or exchange.claimed_height > self._ledger.tip.height
            # A peer that is behind learns so from our status, and then asks for more.
            ahead = answered and exchange.claimed_height < self._ledger.tip.height
            if checking or ahead or exchange.may_have_news or (behind and peer in self._just_heard):
                status = status or self.status()
                # Asking again only when something changed keeps two peers from looping.
                if checking or status != exchange.asked_with:
                    self._gossip.send(peer, status)
                exchange.asked_with, exchange.may_have_news = status, False
        self._just_heard.clear()

    def _is_time_to_check(self) -> bool:
        clock = self._clock
        if self._height != self._ledger.tip.height:
            self._height = self._ledger.tip.height
            self._checked_at, self._check_delays = clock.now, _FIRST_CHECK_DELAYS
        due = clock.now >= self._checked_at + self._check_delays * clock.base_delay_s
        if due:
            self._checked_at = clock.now
            self._check_delays = min(2 * self._check_delays, _LAST_CHECK_DELAYS)
        clock.reached(self._checked_at + self._check_delays * clock.base_delay_s)
        return due

    def status(self) -> SyncStatus:
        tip = self._ledger.tip
        return SyncStatus(
            tip.height,
            self._finalized_slot(),
            tuple(map(self._pool.next_round_of, range(len(tip.heads)))),
            tuple(islice(self.wanted(), MAX_WANTED_HASHES)),
        )

    def _finalized_slot(self) -> int:
        finalizations, slot = self._simplex.finalizations, self._ledger.tip.slot
        if any(len(certificate.signatures) > 1 for certificate in finalizations.values()):
            return max(finalizations)
        # A sole sealer can fork, and it takes all of its finalizations to show just where.
        while slot + 1 in finalizations:
            slot += 1
        return slot

    def _answer(self, peer: int, exchange: _Exchange) -> bool:
        if not (exchange.unanswered and self._clock.reached(self._answer_at.get(peer, 0))):
            return False
        answer, rest_s = limit_answer(self._missing_from(exchange.unanswered))
        if answer:
            self._gossip.send(peer, *answer)
        exchange.unanswered, self._answer_at[peer] = None, self._clock.now + rest_s
        return True

    def _missing_from(self, status: SyncStatus) -> Iterator[Message]:
        level = status.height >= self._ledger.tip.height
        yield from self._finalizations_after(status)
        if level:
            certificates = self._simplex.certificates.values()
            yield from (c for c in certificates if c.slot > status.finalized_slot)
        for name in status.wanted:
            if post := self._tree.find_post(name):
                yield BlockPosts((post.raw,)) if name in self._tree.unchecked else post.raw
            elif signed := self._tree.find_block(name):
                yield signed.proposal
        if level:
            yield from self._unsealed(status)

    def _finalizations_after(self, status: SyncStatus) -> Iterator[Message]:
        chain, finalizations = self._ledger.chain, self._ledger.finalizations
        blocks = (chain[index] for index in range(status.height, len(chain)))
        certificates = (finalizations[s.hash] for s in blocks if s.hash in finalizations)
        for certificate in islice(certificates, MAX_REPAIR_BLOCKS):
            if certificate.slot > status.finalized_slot:
                yield certificate

    def _unsealed(self, status: SyncStatus) -> Iterator[Message]:
        simplex = self._simplex
        for author, feed in self._pool.feeds.items():
            yield from (post.raw for post in feed if post.entry.round >= status.next_rounds[author])
        yield from self._pool.notes.values()
        for pair in self._pool.forks.values():
            yield from (post.raw for post in pair)
        if proposal := self._tree.proposal_of.get(simplex.slot):
            yield proposal.signed.proposal
        for (kind, slot), tally in simplex.tallies.items():
            if slot > status.finalized_slot and simplex.lacks(kind, slot):
                yield from tally.values()
