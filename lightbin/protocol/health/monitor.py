"""Whether a change made now could be sealed, and if not, who is missing.

Every new block shows that it could, and so do heartbeats from a quorum. When the last such sign
grows old, the peer calls the roll. When it grows older still, sealing has stalled.
"""

import math
from typing import NamedTuple

from lightbin.protocol.board.replica import Replica
from lightbin.protocol.board.sealer import SLOT_DELAYS
from lightbin.protocol.board.votes import VoteKind
from lightbin.protocol.group import Member
from lightbin.protocol.health.heartbeats import HeartbeatTable


class _Ages(NamedTuple):
    """Of the last sign of a quorum, in gossip delays."""

    call: float
    stall: float


_IDLE = _Ages(call=60, stall=70)
_WAITING = _Ages(call=3, stall=7.5)
_FIRST_CALL_DELAYS = 8
_REPEAT_DELAYS = 2.5
_STALLED_REPEAT_DELAYS = 6


class Stall(NamedTuple):
    absent: tuple[Member, ...]
    """Sealers that do not answer, or that answer and do not vote."""
    abstaining: tuple[Member, ...] = ()
    """Sealers that say that they may not vote."""


class Monitor:
    def __init__(self, heartbeats: HeartbeatTable) -> None:
        self.stall: Stall | None = None
        self.is_in_doubt = False
        self._heartbeats = heartbeats
        self._position: tuple[int, int] | None = None
        self._progress_at = -math.inf
        self._sign_at = -math.inf
        self._waiting_since = math.inf
        self._slot = (0, math.inf)
        self._lacks_a_quorum = False
        self._unanswered_calls = 0

    def run(self, replica: Replica, *, votes: bool) -> None:
        """`votes` is whether this peer, if it is a sealer, would."""
        clock, delay_s = replica.clock, replica.clock.base_delay_s
        self._note_progress(replica)
        # While blocks keep coming, there is nothing to work out.
        if not clock.reached(self._progress_at + _WAITING.call * delay_s):
            return
        is_waiting = replica.rounds.needs_a_block(replica.ledger.tip)
        self._waiting_since = min(self._waiting_since, clock.now) if is_waiting else math.inf
        heard_at = self._heard_at(replica, votes)
        quorum_at = sorted(heard_at.values())[-replica.group.quorum]
        sign_at = max(self._sign_at, quorum_at)

        def is_past(waiting: float, idle: float) -> bool:
            waited_from = max(sign_at, self._waiting_since)
            return clock.reached(min(waited_from + waiting * delay_s, sign_at + idle * delay_s))

        recently = clock.now - _WAITING.stall * delay_s
        self._lacks_a_quorum = quorum_at < recently and (
            self._lacks_a_quorum or is_past(_WAITING.stall, _IDLE.stall)
        )
        self.is_in_doubt = self._lacks_a_quorum or is_past(_WAITING.call, _IDLE.call)
        pause = _STALLED_REPEAT_DELAYS if self._lacks_a_quorum else _REPEAT_DELAYS
        if self.is_in_doubt and clock.reached(self._heartbeats.called_at + pause * delay_s):
            self._call_the_roll(replica)
        elif not self.is_in_doubt:
            self._unanswered_calls = 0
        if self._lacks_a_quorum:
            self.stall = self._missing(replica, heard_at, recently, votes)
        else:
            self.stall = self._stuck_slot(replica)

    def _call_the_roll(self, replica: Replica) -> None:
        """Its neighbours may be what keeps the answers from it, so it tries guardians too."""
        tried = min(self._unanswered_calls, replica.group.tolerance + 1)
        guardians = replica.overlay.guardians(replica.me)[:tried]
        replica.overlay.fall_back_on(guardians, len(replica.ledger.rounds))
        self._unanswered_calls += 1
        self._heartbeats.call()

    def _note_progress(self, replica: Replica) -> None:
        now, position = replica.clock.now, (replica.group.epoch, replica.ledger.tip.height)
        if position == self._position:
            return
        # A peer that has just started has seen no sign, and asks for one soon.
        head_start = _IDLE.call - _FIRST_CALL_DELAYS if self._position is None else 0
        self._position, self._progress_at = position, now
        self._sign_at = now - head_start * replica.clock.base_delay_s
        self._waiting_since, self._slot = now, (0, math.inf)
        self.stall, self.is_in_doubt, self._lacks_a_quorum = None, False, False
        self._unanswered_calls = 0

    def _heard_at(self, replica: Replica, votes: bool) -> dict[int, float]:
        group, times = replica.group, {}
        for sealer in group.sealers:
            heard = self._heartbeats.heard.get(group.members[sealer].key)
            times[sealer] = heard.at if heard and heard.beat.votes else -math.inf
        if replica.me in times:
            times[replica.me] = replica.clock.now if votes else -math.inf
        return times

    def _missing(
        self, replica: Replica, heard_at: dict[int, float], since: float, votes: bool
    ) -> Stall:
        members, heard = replica.group.members, self._heartbeats.heard
        missing = [sealer for sealer, at in heard_at.items() if at < since]
        answering = {key for key, (beat, at) in heard.items() if at >= since and not beat.votes}
        if replica.is_member and not votes:
            answering.add(members[replica.me].key)
        return Stall(
            tuple(members[s] for s in missing if members[s].key not in answering),
            tuple(members[s] for s in missing if members[s].key in answering),
        )

    def _stuck_slot(self, replica: Replica) -> Stall | None:
        """Sealers may answer and still not vote. Then a slot outlasts twice its time."""
        clock, group, slot = replica.clock, replica.group, replica.simplex.slot
        if self._slot[0] != slot:
            self._slot = (slot, clock.now if self._slot[0] else self._waiting_since)
        failed = min(slot - replica.ledger.tip.slot - 1, group.tolerance)
        limit_s = 2 * SLOT_DELAYS * clock.base_delay_s * (1 + failed)
        if not clock.reached(max(self._slot[1], self._waiting_since) + limit_s):
            return None
        voters = replica.simplex.tally(VoteKind.NULLIFY, slot)
        others = [s for s in group.sealers if s not in voters and s != replica.me]
        return Stall(tuple(group.members[sealer] for sealer in others))
