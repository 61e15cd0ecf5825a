"""Gathering the new sealers' word that they are ready, and putting it on the board."""

import math

from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.acts import Handover, QueuedAct
from lightbin.protocol.charter.seats import Seats
from lightbin.protocol.group import Member
from lightbin.protocol.health.heartbeats import HeartbeatTable

# In gossip delays.
_ANSWER_DELAYS = 5
_REPEAT_DELAYS = 16


class PendingHandover:
    """To one set of sealers, in one epoch."""

    def __init__(self, seats: Seats, replica: Replica, heartbeats: HeartbeatTable) -> None:
        self.seats = seats
        self.is_overdue = False
        """Whether they have had the time to answer."""
        self._replica = replica
        self._heartbeats = heartbeats
        self._since = math.inf
        self._complete_since = math.inf
        self._checked: dict[int, tuple[bytes, bool]] = {}

    def absent(self) -> list[Member]:
        ready = self._signatures(_REPEAT_DELAYS + _ANSWER_DELAYS)
        return [member for serial, member in self.seats.sealers.items() if serial not in ready]

    def run(self) -> QueuedAct | None:
        """Returns the act that hands over, if it is this sealer's turn to say it."""
        replica, heartbeats = self._replica, self._heartbeats
        clock, delay_s = replica.clock, replica.clock.base_delay_s
        if self._since == math.inf:
            self._since = clock.now
            # Or runs that follow each other closely would leave no moment for it.
            if not replica.ledger.rounds:
                replica.rounds.closes_after = clock.now + _ANSWER_DELAYS * delay_s
        self.is_overdue = clock.reached(self._since + _ANSWER_DELAYS * delay_s)
        pause_s = delay_s * (_REPEAT_DELAYS if self.is_overdue else _ANSWER_DELAYS / 2)
        if clock.reached(heartbeats.called_at + pause_s):
            heartbeats.call()

        signatures = self._signatures(_ANSWER_DELAYS)
        if len(signatures) < self.seats.quorum or not replica.sealer:
            self._complete_since = math.inf
            return None
        self._complete_since = min(self._complete_since, clock.now)
        if not clock.reached(self._complete_since + self._rank() * delay_s):
            return None
        return QueuedAct(0, Handover(tuple(signatures.items())[: self.seats.quorum]))

    def _rank(self) -> int:
        """Among the old sealers that are there. One act is enough, and it can be large."""
        replica, heard = self._replica, self._heartbeats.heard
        before = (replica.group.members[s].key for s in replica.group.sealers if s < replica.me)
        return sum(key in heard and heard[key].at >= self._since for key in before)

    def _signatures(self, within_delays: float) -> dict[int, bytes]:
        replica, signatures = self._replica, {}
        since = replica.clock.now - within_delays * replica.clock.base_delay_s
        for serial, member in self.seats.sealers.items():
            heard = self._heartbeats.heard.get(member.key)
            if not (heard and heard.at >= since and (ready := heard.beat.ready)):
                continue
            if self._checked.get(serial, (None,))[0] != ready:
                self._checked[serial] = (ready, self.seats.is_ready(replica.group, serial, ready))
            if self._checked[serial][1]:
                signatures[serial] = ready
        return signatures
