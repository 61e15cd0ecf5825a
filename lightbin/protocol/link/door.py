"""Who is at the far end of each link, and whether it may read the board.

Members may, those of the next epoch too, and observers while their ticket stands. A stranger may
send one knock, and waits while the board decides on it. Whoever answers at an address that this
peer dialled is listened to, since it may be a member of a later epoch, but is told nothing.
"""

from dataclasses import dataclass

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.charter.acts import Admit, Enter
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.group import Role
from lightbin.protocol.limits import MAX_OBSERVERS, MAX_STRANGERS
from lightbin.protocol.link.archive import Lookup
from lightbin.protocol.link.frames import Knock, LinkFrame, Pong, Refusal, welcomes
from lightbin.protocol.wire import encode

_LEAST_WAIT_S = 30
_WAIT_DELAYS = 30


@dataclass(slots=True)
class Caller:
    dialled: bool
    since: float
    admitted: bool = False
    knock: Knock | None = None
    ticket: bytes | None = None
    """An observer's."""
    epoch: int = -1
    """The latest that it has spoken of."""
    reach: Pong | None = None
    """Its answer to the latest ping."""
    lookup: Lookup | None = None
    has_addresses: bool = False
    is_owed_a_pong: bool = False

    @property
    def is_stranger(self) -> bool:
        return not (self.admitted or self.dialled)


class Door:
    def __init__(self, group_id: bytes, genesis: bytes, charter: Charter) -> None:
        self._group_id = group_id
        self._genesis = genesis
        self._charter = charter
        self.callers: dict[bytes, Caller] = {}
        self.frames: list[tuple[bytes, bytes]] = []
        self.hang_ups: list[bytes] = []
        self.member_keys: set[bytes] = set()
        self.review()

    def link_up(self, key: bytes, *, dialled: bool, now: float) -> Caller:
        self.callers[key] = caller = Caller(dialled, now, key in self.member_keys)
        if caller.is_stranger and len(strangers := self._strangers()) > MAX_STRANGERS:
            # The oldest gives way, or idle strangers could keep the invited out.
            self.refuse(strangers[0], "too many are at the door: try again")
        return caller

    def send(self, key: bytes, frame: LinkFrame) -> None:
        self.frames.append((key, encode(frame)))

    def refuse(self, key: bytes, reason: str) -> None:
        if self.callers.pop(key, None):
            self.send(key, Refusal(reason))
            self.hang_ups.append(key)

    def take_knock(self, key: bytes, knock: Knock) -> Enter | Admit | None:
        """Returns what the board has yet to decide."""
        caller, roster = self.callers[key], self._charter.roster
        if caller.knock:
            return None
        caller.knock = knock
        if caller.admitted:
            self._welcome(key, caller)
            return None
        request: Enter | Admit = Admit(knock.name, key, Role.GUEST, knock.credentials)
        if knock.pass_:
            request = Enter(knock.name, key, knock.pass_)
            if not (ticket := roster.ticket_behind(self._group_id, request)):
                self.refuse(key, "the invite is used up, revoked or not yet approved")
                return None
            if ticket.role is Role.OBSERVER:
                self._admit_observer(key, caller, ticket.key)
                return None
        if objection := roster.objection(Admit(knock.name, key, Role.GUEST)):
            self.refuse(key, objection)
            return None
        return request

    def review(self) -> list[bytes]:
        """Apply a change of the charter. Returns those whom it lets in."""
        charter = self._charter
        self.member_keys = {m.key for m in (*charter.members, *charter.roster.members.values())}
        let_in = []
        for key, caller in list(self.callers.items()):
            may_read = key in self.member_keys or caller.ticket in charter.roster.tickets
            if may_read and not caller.admitted:
                self._welcome(key, caller)
                let_in.append(key)
            elif caller.admitted and not may_read:
                # A dialled peer may be back under this key in a later epoch.
                caller.admitted = False
                if not caller.dialled:
                    self.refuse(key, "no longer a member")
        return let_in

    def turn_away_the_overdue(self, clock: Clock) -> None:
        wait_s = max(_LEAST_WAIT_S, _WAIT_DELAYS * clock.base_delay_s)
        for key in self._strangers():
            if clock.reached(self.callers[key].since + wait_s):
                self.refuse(key, "the sealers have not let this peer in, so far")

    def _admit_observer(self, key: bytes, caller: Caller, ticket: bytes) -> None:
        if sum(other.ticket is not None for other in self.callers.values()) >= MAX_OBSERVERS:
            self.refuse(key, "this peer has too many observers")
        else:
            caller.ticket = ticket
            self._welcome(key, caller)

    def _welcome(self, key: bytes, caller: Caller) -> None:
        caller.admitted = True
        if caller.knock and caller.knock.wants_genesis:
            pieces = welcomes(self._genesis, as_observer=caller.ticket is not None)
            self.frames += ((key, piece) for piece in pieces)

    def _strangers(self) -> list[bytes]:
        return [key for key, caller in self.callers.items() if caller.is_stranger]
