"""Getting round neighbours that keep a peer's news from the sealers, or the board from the peer.

Every member has 2f + 1 sealers as guardians. So every quorum has an honest guardian of each member,
and no round closes without a post that has reached its author's guardians. A link to them costs a
handshake, so it is made only on a sign of trouble, by whichever end sees the sign. A member
that nobody can dial keeps those links always.
"""

import math
from collections.abc import Sequence

from lightbin.protocol.board.chain_state import OpenRound
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.board.gossip import Gossip
from lightbin.protocol.board.notes import Note
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.board.pool import Pool
from lightbin.protocol.board.rounds import RoundRules

_RESCUE_AT_SHARE_OF_ROUND = 1 / 3
_UNHEARD_DELAYS = 2
_SUBSTITUTE_DELAYS = 2
_OVERDUE_DELAYS = 10
_UNSEALED_PROOF_ROUNDS = 2
_UNSEALED_NOTE_DELAYS = 4


class EclipseGuard:
    def __init__(
        self,
        me: int,
        pool: Pool,
        rounds: RoundRules,
        overlay: Overlay,
        gossip: Gossip,
        clock: Clock,
        *,
        reachable: bool,
    ) -> None:
        self._me = me
        self._pool = pool
        self._rounds = rounds
        self._overlay = overlay
        self._gossip = gossip
        self._clock = clock
        self._reachable = reachable
        self._guardians = [guardian for guardian in overlay.guardians(me) if guardian != me]
        self._incomplete_since = math.inf
        self._posted_in_round = (-1, math.inf)
        self._proof_held_since_round = math.inf
        self._own_note: tuple[Note | None, float] = (None, math.inf)

    def run(self, round_: OpenRound) -> None:
        self._overlay.substitutes = self._substitutes()
        overlay, plan = self._overlay, self._rounds.plan_of(round_)
        duration_s = plan.duration_s if plan else math.inf
        rescue_at = self._rounds.started_at(round_) + _RESCUE_AT_SHARE_OF_ROUND * duration_s
        if self._clock.reached(rescue_at):
            awaited = self._rounds.awaited(round_)
            wards = (member for member in awaited if self._me in overlay.guardians(member))
            overlay.fall_back_on(wards, round_.number)
        is_ignored = self._proof_is_overdue(round_) or self._pool.has_stale_posts(self._me)
        if is_ignored or self._note_is_overdue() or self._round_is_overdue(round_, duration_s):
            overlay.fall_back_on(overlay.guardians(self._me), round_.number)

    def _substitutes(self) -> Sequence[int]:
        """While a ring is broken, link to the first guardian that answers.

        The sealers that are online so form a ring of their own, and everyone else hangs on it.
        """
        speaking, neighbours = self._gossip.speaking, self._overlay.neighbours(self._me)
        if not self._reachable:
            return self._guardians
        if neighbours and all(neighbour in speaking for neighbour in neighbours):
            self._incomplete_since = math.inf
            return ()
        clock = self._clock
        self._incomplete_since = min(self._incomplete_since, clock.now)
        turn_at = self._incomplete_since
        for tried, guardian in enumerate(self._guardians):
            if guardian in speaking:
                return self._guardians[: tried + 1]
            if tried or neighbours:
                turn_at += _SUBSTITUTE_DELAYS * clock.base_delay_s
            if not clock.reached(turn_at):
                return self._guardians[:tried]
        return self._guardians

    def _round_is_overdue(self, round_: OpenRound, duration_s: float) -> bool:
        clock = self._clock
        if self._me not in self._rounds.posted(round_):
            return False
        if self._posted_in_round[0] != round_.number:
            self._posted_in_round = (round_.number, clock.now)
        wait_s = _UNHEARD_DELAYS * clock.base_delay_s
        if self._gossip.speaking:
            wait_s = duration_s + _OVERDUE_DELAYS * clock.base_delay_s
        return clock.reached(self._posted_in_round[1] + wait_s)

    def _note_is_overdue(self) -> bool:
        clock, note = self._clock, self._pool.notes.get(self._me)
        if note is not self._own_note[0]:
            self._own_note = (note, clock.now if note else math.inf)
        return clock.reached(self._own_note[1] + _UNSEALED_NOTE_DELAYS * clock.base_delay_s)

    def _proof_is_overdue(self, round_: OpenRound) -> bool:
        since = min(self._proof_held_since_round, round_.number) if self._pool.forks else math.inf
        self._proof_held_since_round = since
        return round_.number >= since + _UNSEALED_PROOF_ROUNDS
