"""Who is at the far end of each link, and whether it may read the board.

Members may, those of the next epoch too, and observers while their ticket stands. A stranger may
send one knock, and waits while the board decides on it. Whoever answers at an address that this
peer dialled is listened to, since it may be a member of a later epoch, but is told nothing. So
is a stranger that shows a block which this peer has sealed and forgotten.
"""

import math
from collections import deque
from collections.abc import Container
from dataclasses import dataclass, field

from lightbin.protocol.board.clock import Clock
from lightbin.protocol.charter.acts import Admit, Redeem
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.group import Role
from lightbin.protocol.limits import MAX_MEMBERS, MAX_OBSERVERS, MAX_STRANGERS
from lightbin.protocol.link.archive import OldStatus, Query
from lightbin.protocol.link.frames import Hello, JoinRequest, LinkFrame, Pong, Refusal, welcomes
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import encode

# A stranger is told why, before its link would end for silence.
_WAIT_DELAYS = 60
_MOST_QUESTIONS = 32


@dataclass(slots=True)
class LinkState:
    dialled: bool
    since: float
    admitted: bool = False
    is_vouched_for: bool = False
    """By a block that it has shown."""
    is_greeted: bool = False
    has_greeted: bool = False
    join_request: JoinRequest | None = None
    is_observer: bool = False
    epoch: int = -1
    """The latest that it has spoken of."""
    reach: Pong | None = None
    """Its answer to the latest ping."""
    old_status: OldStatus | None = None
    questions: deque[Query] = field(default_factory=lambda: deque(maxlen=_MOST_QUESTIONS))
    has_shown_a_block: bool = False
    is_under_inquiry: bool = False
    has_addresses: bool = False
    has_heartbeats: bool = False
    is_owed_a_pong: bool = False
    endorsed: tuple[int, int] | None = None
    """The epoch of a checkpoint, and how many signatures on it the far end is known to have."""
    owes_an_offer: bool = False
    ask_again_at: float = -math.inf

    @property
    def is_stranger(self) -> bool:
        return not (self.admitted or self.dialled or self.is_vouched_for)

    def next_question(self) -> Query:
        if self.questions:
            return self.questions.popleft()
        status, self.old_status = self.old_status, None
        assert status
        return status


class LinkTable:
    def __init__(self, group_id: bytes, genesis: bytes, charter: Charter) -> None:
        self._group_id = group_id
        self._genesis = genesis
        self._charter = charter
        self.links: dict[bytes, LinkState] = {}
        self.frames: list[tuple[bytes, bytes]] = []
        self.hang_ups: list[bytes] = []
        self.member_keys: set[bytes] = set()
        self.other_versions: dict[bytes, int] = {}
        """Members that were last heard to speak another version of the wire."""
        self.review()

    def link_up(self, key: bytes, *, dialled: bool, now: float) -> LinkState:
        # What was meant for an earlier link must not come before this one's greeting.
        self.frames = [each for each in self.frames if each[0] != key]
        self.hang_ups = [each for each in self.hang_ups if each != key]
        self.links[key] = link = LinkState(dialled, now, key in self.member_keys)
        if not link.is_stranger:
            self._greet(key, link)
        elif len(strangers := self._strangers()) > MAX_STRANGERS:
            # The oldest gives way, or idle strangers could keep the invited out.
            self.refuse(strangers[0], "too many are at the door: try again")
        return link

    def send(self, key: bytes, frame: LinkFrame) -> None:
        self.frames.append((key, encode(frame)))

    def readers(self) -> list[bytes]:
        return [key for key, link in self.links.items() if link.admitted]

    def ahead_of(self, epoch: int) -> list[bytes]:
        return [key for key, c in self.links.items() if c.epoch > epoch and not c.is_stranger]

    def tell_all(self, frame: LinkFrame, but: Container[bytes | None] = ()) -> None:
        encoded = encode(frame)
        self.frames += ((key, encoded) for key in self.readers() if key not in but)

    def take_greeting(self, key: bytes, frame: LinkFrame) -> None:
        """The first frame that is no refusal. Version 1 had no greeting."""
        version = frame.version if isinstance(frame, Hello) else 1
        self.other_versions.pop(key, None)
        if version == VERSION:
            self.links[key].has_greeted = True
            self._greet(key, self.links[key])
            return
        if key in self.member_keys:
            self.other_versions[key] = version
        self.refuse(key, other_version(VERSION, version))

    def refuse(self, key: bytes, reason: str) -> None:
        if self.links.pop(key, None):
            self.send(key, Refusal(reason))
            self.hang_ups.append(key)

    def take_join_request(self, key: bytes, join_request: JoinRequest) -> Redeem | Admit | None:
        """Returns what the board has yet to decide."""
        link, roster = self.links[key], self._charter.roster
        if link.join_request:
            return None
        link.join_request = join_request
        if link.admitted:
            self._welcome(key, link)
            return None
        request: Redeem | Admit = Admit(
            join_request.name, key, Role.GUEST, join_request.credentials
        )
        if join_request.voucher:
            request = Redeem(join_request.name, key, join_request.voucher)
            if not (ticket := roster.ticket_behind(self._group_id, request)):
                self.refuse(key, "the invite is used up, revoked or not yet approved")
                return None
            if ticket.role is Role.OBSERVER:
                return self._take_observer(key, link, request)
        if objection := roster.objection(Admit(join_request.name, key, Role.GUEST)):
            self.refuse(key, objection)
            return None
        return request

    def review(self) -> list[bytes]:
        """Apply a change of the charter. Returns those whom it lets in."""
        charter = self._charter
        self.member_keys = {m.key for m in (*charter.members, *charter.roster.members.values())}
        # A sealer's votes on blocks count until it has handed over.
        replaced = (charter.members[member] for member in charter.revoked())
        revoked = {member.key for member in replaced if member.role is not Role.SEALER}
        self.member_keys -= revoked
        self.other_versions = {
            k: v for k, v in self.other_versions.items() if k in self.member_keys
        }
        let_in = []
        for key, link in list(self.links.items()):
            may_read = key in self.member_keys or (
                link.is_observer and key in charter.roster.observers
            )
            if may_read and not link.admitted:
                self._welcome(key, link)
                let_in.append(key)
            elif link.admitted and not may_read:
                # A dialled peer may be back under this key in a later epoch.
                link.admitted = False
                if key in revoked:
                    self.refuse(key, "this key has been replaced")
                elif not link.dialled:
                    self.refuse(key, "no longer a member")
        return let_in

    def turn_away_the_overdue(self, clock: Clock) -> None:
        wait_s = _WAIT_DELAYS * clock.base_delay_s
        for key in self._strangers():
            if clock.reached(self.links[key].since + wait_s):
                self.refuse(key, "the sealers have not let this peer in, so far")

    def _take_observer(self, key: bytes, link: LinkState, request: Redeem) -> Redeem | None:
        """It reads nothing until the board names it, so that the members can see who does."""
        observers = self._charter.roster.observers
        if sum(other.is_observer for other in self.links.values()) >= MAX_OBSERVERS:
            self.refuse(key, "this peer has too many observers")
        elif key in observers:
            link.is_observer = True
            self._welcome(key, link)
        elif len(observers) >= MAX_MEMBERS:
            self.refuse(key, "the group has too many observers")
        else:
            link.is_observer = True
            return request
        return None

    def _greet(self, key: bytes, link: LinkState) -> None:
        if link.is_greeted:
            return
        # Version 1 ends a link at the greeting, so it has to be told why before that.
        if self.other_versions.get(key) == 1:
            self.send(key, Refusal(other_version(VERSION, 1)))
        link.is_greeted = True
        self.send(key, Hello(VERSION))

    def _welcome(self, key: bytes, link: LinkState) -> None:
        self._greet(key, link)
        link.admitted = True
        if link.join_request and link.join_request.wants_genesis:
            pieces = welcomes(self._genesis, as_observer=link.is_observer)
            self.frames += ((key, piece) for piece in pieces)

    def _strangers(self) -> list[bytes]:
        return [key for key, c in self.links.items() if not (c.admitted or c.dialled)]


def other_version(sender: int, receiver: int) -> str:
    return (
        f"it speaks version {sender} of lightbin's protocol, and this peer version {receiver}: "
        "upgrade the older one"
    )
