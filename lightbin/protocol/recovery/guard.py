"""Whether a peer may vote, given all that its store might have forgotten.

A sealer whose store lacks some of its votes could contradict them. Where the group tolerates a
faulty sealer, it therefore sits out the epoch. Where every vote is needed it cannot, and need not:
any other sealer's store keeps the log safe. A sole sealer relies on having caught up.
"""

import math
from enum import Enum, auto
from itertools import islice

from msgspec import structs

from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.acts import ClaimKey, QueuedAct
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.charter.seats import Seats
from lightbin.protocol.effects import StartConfig
from lightbin.protocol.link.frames import Ping
from lightbin.protocol.link.table import LinkTable
from lightbin.protocol.recovery.forks import ForkWatch
from lightbin.protocol.recovery.incarnation import FOUNDING_NUMBER, Incarnation, Place
from lightbin.protocol.recovery.startup import StartupCheck

# An older home that is still running gets this long to seal the claim that stops it.
_CLAIM_DELAYS = 3
_MOST_DIALLED = 16


class Hindrance(Enum):
    """What keeps a peer from voting for longer than a start takes."""

    FENCED = auto()
    FORK = auto()
    BOARD_MISSING = auto()
    """The store is known to be incomplete, and no peer has made up for that yet."""
    EPOCH_MISSED = auto()


class VoteGuard:
    def __init__(
        self, incarnation: Incarnation, start: StartConfig, link_table: LinkTable, forks: ForkWatch
    ) -> None:
        self.incarnation = incarnation
        self.hindrance: Hindrance | None = None
        self.links: frozenset[bytes] = frozenset()
        """Whom it wants to hear from, beside its neighbours."""
        self._start = start
        self._link_table = link_table
        self._forks = forks
        self._numbers_taken = 0
        self._ask_again_at = -math.inf
        self.check_again()

    @property
    def place(self) -> Place:
        return self._replica.group.epoch, self._replica.ledger.tip.slot

    @property
    def is_caught_up(self) -> bool:
        return self._check.is_done and self.place >= self.incarnation.floor

    @property
    def is_claimed(self) -> bool:
        return self._is_claimed

    @property
    def claim(self) -> QueuedAct | None:
        """What the home must say now."""
        own = self.incarnation
        if self._is_claimed or self.hindrance is Hindrance.BOARD_MISSING:
            return None
        return QueuedAct(own.number, ClaimKey(own.number, own.made_at_ms))

    def check_again(self) -> None:
        self._check, self._caught_up_at = StartupCheck(), math.inf

    def new_number(self) -> int:
        self._numbers_taken += 1
        return self._start.nonce + self._numbers_taken

    def begin_epoch(self, replica: Replica, latest_claim: ClaimKey | None) -> None:
        own, self._replica = self.incarnation, replica
        self._is_claimed = own.number == FOUNDING_NUMBER or own.is_named_by(latest_claim)
        self._has_whole_epoch = self._is_claimed

    def note_claim_on_record(self, latest_claim: ClaimKey | None) -> None:
        self._is_claimed |= self.incarnation.is_named_by(latest_claim)

    def note_claim(self, claim: ClaimKey, slot: int) -> None:
        """One by this peer's key has just been sealed."""
        own, place = self.incarnation, (self._replica.group.epoch, slot)
        if own.is_named_by(claim):
            self._is_claimed = True
        elif self._is_claimed or own.yields_to(claim, place):
            self._change(is_fenced=True)

    def note_skipped_claim(self, claim: ClaimKey, *, was_claimed: bool) -> None:
        """The last by this peer's key in the epochs that it has just skipped."""
        own = self.incarnation
        if not own.is_named_by(claim) and (was_claimed or claim.made_at_ms > own.made_at_ms):
            self._change(is_fenced=True)

    def note_board_reaches(self, place: Place) -> None:
        """As a block shows that this key has finalized."""
        self._change(floor=max(self.incarnation.floor, place))

    def heed_forgotten_signatures(self) -> None:
        replica = self._replica
        slot, replica.forgotten_slot = replica.forgotten_slot, None
        if slot is None:
            return
        if self._has_whole_epoch:
            self._has_whole_epoch = self._is_claimed = False
            self._change(number=self.new_number(), incomplete_from=(replica.group.epoch, slot))
        if not self._is_claimed:
            replica.may_vote = False
            if self._check.is_done:
                self.check_again()

    def could_serve_among(self, seats: Seats) -> bool:
        replica = self._replica
        return (
            self.is_caught_up
            and self.hindrance in (None, Hindrance.EPOCH_MISSED)
            and (self._is_claimed or seats.tolerance == 0)
            and (self._start.stays or replica.group.is_sealer(replica.me))
        )

    def run(self, charter: Charter) -> None:
        replica, clock = self._replica, self._replica.clock
        if not self._check.is_done or not (self._is_claimed or self._check.level):
            self._ask_around(charter)
        if self.is_caught_up:
            self._caught_up_at = min(self._caught_up_at, clock.now)
        self.hindrance = self._find_hindrance()
        is_settled = self._is_claimed or clock.reached(
            self._caught_up_at + _CLAIM_DELAYS * clock.base_delay_s
        )
        replica.may_vote = self.hindrance is None and self.is_caught_up and is_settled

    def _ask_around(self, charter: Charter) -> None:
        replica, group = self._replica, self._replica.group
        awaited: set[bytes] | None
        if can_fork := group.sealers == (replica.me,):
            awaited = self._link_table.member_keys - {group.members[replica.me].key}
            # Whoever took up an invite is unknown to a store from before that.
            if not awaited and charter.roster.tickets and self._start.reachable:
                awaited = None
        else:
            awaited = {group.members[m].key for m in replica.overlay.neighbours(replica.me)} or None
        position = (group.epoch, replica.ledger.tip.height)
        self._check.run(replica.clock, position, self._link_table.links, awaited, can_fork=can_fork)
        if not self._check.level and replica.clock.reached(self._ask_again_at):
            self._ask_again_at = replica.clock.now + _CLAIM_DELAYS * replica.clock.base_delay_s
            self._link_table.tell_all(Ping())
        is_asking = can_fork and not self._check.is_done
        self.links = frozenset(islice(sorted(awaited or ()), _MOST_DIALLED * is_asking))

    def _find_hindrance(self) -> Hindrance | None:
        if self.incarnation.is_fenced:
            return Hindrance.FENCED
        if self._forks.record.rival:
            return Hindrance.FORK
        if self.place < self.incarnation.floor or not (self._is_claimed or self._check.level):
            return Hindrance.BOARD_MISSING
        if not self._has_whole_epoch and self._replica.group.tolerance:
            return Hindrance.EPOCH_MISSED
        return None

    def _change(self, **changes: object) -> None:
        self.incarnation = structs.replace(self.incarnation, **changes)
