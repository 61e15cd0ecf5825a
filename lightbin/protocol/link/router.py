"""What a peer does with each frame on its links, and what it sends beside the board's messages."""

import math
from collections import Counter

from lightbin.protocol.board.messages import Status, read_frame, write_frames
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.acts import Admit, Enter
from lightbin.protocol.health.heartbeats import Attendance
from lightbin.protocol.limits import MAX_ENVELOPE_BYTES, MAX_STRANGER_FRAME_BYTES
from lightbin.protocol.link.archive import Lookup, OldStatus
from lightbin.protocol.link.directory import Directory
from lightbin.protocol.link.door import Caller, Door
from lightbin.protocol.link.frames import (
    Addresses,
    Envelope,
    Finalizations,
    Heartbeats,
    Inquiry,
    Knock,
    Mend,
    Ping,
    Pong,
    Refusal,
    RollCall,
    Whereabouts,
    address_frames,
    envelop,
    read_link_frame,
)
from lightbin.protocol.link.numbering import Numbering
from lightbin.protocol.recovery.forks import ForkWatch
from lightbin.protocol.wire import encode


class Router:
    def __init__(
        self,
        door: Door,
        directory: Directory,
        attendance: Attendance,
        forks: ForkWatch,
        latest: Finalizations | None,
        knock: Knock | None,
    ) -> None:
        self.latest = latest
        """The peer's last finalization."""
        self.refusal: str | None = None
        """Why a link was last turned away."""
        self.was_refused = False
        """Since the peer last reset this."""
        self.requests: list[Enter | Admit] = []
        self.mends: list[Mend] = []
        self._door = door
        self._directory = directory
        self._attendance = attendance
        self._forks = forks
        self._knock = knock
        self._look_up_at: dict[bytes, float] = {}
        self._past_refusals: Counter[tuple[bytes, str]] = Counter()
        self._replica: Replica | None = None

    @property
    def replica(self) -> Replica:
        assert self._replica
        return self._replica

    @property
    def position(self) -> tuple[int, int]:
        return self.replica.group.epoch, self.replica.ledger.tip.height

    @property
    def refusals(self) -> Counter[tuple[bytes, str]]:
        """Posts that were not taken, by the key of the link that brought them and the reason."""
        current = self.replica.refusals.items()
        return self._past_refusals + Counter({(self.keys[p], why): n for (p, why), n in current})

    @property
    def keys(self) -> list[bytes]:
        """By the numbers that the replica knows its links by."""
        return self._links.keys

    def begin_epoch(self, replica: Replica) -> None:
        has_changed = False
        if self._replica:
            known, now = self._door.member_keys, self._replica.clock.now
            self._past_refusals = Counter({c: n for c, n in self.refusals.items() if c[0] in known})
            self._look_up_at = {key: at for key, at in self._look_up_at.items() if at > now}
            has_changed = self._replica.group.members != replica.group.members
        self._replica, self._links = replica, Numbering(replica.group)
        for key, caller in self._door.callers.items():
            caller.has_addresses &= not has_changed
            if not caller.is_stranger:
                self.connect(key)

    def frame_limit(self, key: bytes) -> int:
        caller = self._door.callers.get(key)
        return MAX_ENVELOPE_BYTES if caller and not caller.is_stranger else MAX_STRANGER_FRAME_BYTES

    def link_up(self, key: bytes, *, dialled: bool, now: float) -> None:
        self.link_down(key)
        caller = self._door.link_up(key, dialled=dialled, now=now)
        if dialled and self._knock:
            self._door.send(key, self._knock)
        if not caller.is_stranger:
            self.introduce(key)

    def link_down(self, key: bytes) -> None:
        self._door.callers.pop(key, None)
        if key in self._links.numbers:
            self.replica.link_down(self._links.numbers[key])
            self._links.release(key)

    def introduce(self, key: bytes) -> None:
        """Begin to talk with a caller: show it which branch this is, and ask how far it is."""
        rival = self._forks.record.rival
        for shown in filter(None, (self.latest, rival.as_frame() if rival else None)):
            # The other end may take this peer for a stranger.
            if len(encode(shown)) <= MAX_STRANGER_FRAME_BYTES:
                self._door.send(key, shown)
        self._door.send(key, Ping())
        self.connect(key)

    def connect(self, key: bytes) -> None:
        self.replica.link_up(peer := self._links.lend(key))
        if self._door.callers[key].epoch > self.replica.group.epoch:
            self.replica.repair.saw_later_epoch(peer)

    def ask_how_far(self) -> None:
        """Each caller's `reach` is unknown until it answers."""
        for key, caller in self._door.callers.items():
            if caller.reach:
                caller.reach = None
                self._door.send(key, Ping())

    def inquire(self, key: bytes) -> None:
        """Compare chains with a caller, once for each link."""
        caller = self._door.callers.get(key)
        if caller and self.latest and not caller.is_under_inquiry:
            caller.is_under_inquiry = True
            self._door.send(key, Inquiry(self.latest.epoch, 0))

    def receive(self, key: bytes, data: bytes, now: float) -> None:
        """Raises `Violation` for bytes that no honest peer sends. The link should then end."""
        if not (caller := self._door.callers.get(key)):
            return
        match frame := read_link_frame(data):
            case Refusal(reason):
                if not caller.is_stranger:
                    self.refusal, self.was_refused = reason, True
            case _ if not caller.has_greeted:
                self._door.take_greeting(key, frame)
            case Knock():
                self._take_knock(key, caller, frame)
            case Finalizations() if not (caller.is_stranger and caller.has_shown_a_block):
                caller.has_shown_a_block = True
                caller.questions.append(frame)
            case _ if caller.is_stranger:
                if not (caller.knock or caller.has_shown_a_block):
                    self._door.refuse(key, "not a member")
            case Envelope():
                self._take_envelope(key, caller, frame, now)
            case Ping():
                caller.is_owed_a_pong = True
            case Pong():
                caller.reach = frame
                if (frame.epoch, frame.height) > self.position:
                    self.replica.repair.saw_gap(self._links.numbers[key])
            case Addresses(records):
                self._directory.take(records, self._door.member_keys)
            case RollCall() | Heartbeats() if caller.admitted:
                self._attendance.take(key, frame)
            case Inquiry():
                caller.questions.append(frame)
                self.inquire(key)
            case Mend() if self._forks.accepts(self.replica.group, frame):
                self.take_mend(frame)

    def take_mend(self, mend: Mend) -> None:
        self._forks.void.update(mend.void)
        self.replica.drop_void(self._forks.void)
        self.mends.append(mend)
        for key, caller in self._door.callers.items():
            if not caller.is_stranger:
                self._door.send(key, mend)

    def send_frame(self, peer: int, frame: bytes) -> None:
        key, group = self.keys[peer], self.replica.group
        if not (caller := self._door.callers.get(key)):
            return
        if not caller.admitted:
            (frame,) = write_frames([self.replica.repair.status()])
        self._door.send(key, envelop(group.epoch, group.anchor, frame))

    def tend(self, new_addresses: list[Whereabouts]) -> list[Lookup]:
        """Send what is owed to each caller. Returns the questions whose turn it is."""
        door, replica = self._door, self.replica
        while replica.rival_sources:
            self.inquire(self.keys[replica.rival_sources.pop()])
        lookups = [Lookup(b"", mend) for mend in self.mends]
        self.mends = []
        for key, caller in door.callers.items():
            if caller.is_owed_a_pong:
                caller.is_owed_a_pong = False
                door.send(key, Pong(*self.position))
            # Only a peer in this epoch knows all the members whose addresses these are.
            if caller.admitted and caller.epoch >= replica.group.epoch:
                self._send_addresses(key, caller, new_addresses)
            has_question = caller.questions or caller.old_status
            if has_question and replica.clock.reached(self._look_up_at.get(key, 0)):
                lookups.append(Lookup(key, caller.next_question()))
                self._look_up_at[key] = math.inf
        return lookups

    def send_mends(self, key: bytes) -> None:
        for mend in self._forks.record.mends:
            self._door.send(key, mend)

    def rest(self, key: bytes, until: float) -> None:
        self._look_up_at[key] = until
        if key not in self._door.member_keys and key not in self._door.callers:
            del self._look_up_at[key]

    def _send_addresses(self, key: bytes, caller: Caller, records: list[Whereabouts]) -> None:
        if not caller.has_addresses:
            caller.has_addresses, records = True, list(self._directory.records.values())
            self.send_mends(key)
        for frame in address_frames(records):
            self._door.send(key, frame)

    def _take_knock(self, key: bytes, caller: Caller, knock: Knock) -> None:
        was_stranger = caller.is_stranger
        if request := self._door.take_knock(key, knock):
            self.requests.append(request)
        elif was_stranger and caller.admitted:
            self.connect(key)

    def _take_envelope(self, key: bytes, caller: Caller, envelope: Envelope, now: float) -> None:
        epoch, peer, replica = envelope.epoch, self._links.numbers[key], self.replica
        self.refusal = None
        was_behind, caller.epoch = 0 <= caller.epoch < epoch, max(caller.epoch, epoch)
        if epoch > replica.group.epoch:
            replica.repair.saw_later_epoch(peer)
        elif epoch < replica.group.epoch:
            if not (caller.admitted or caller.is_vouched_for or caller.is_under_inquiry):
                self._door.refuse(key, "not a member")
            for message in read_frame(envelope.frame) if caller.admitted else ():
                if isinstance(message, Status):
                    caller.old_status = OldStatus(epoch, message)
        elif not replica.group.anchor.startswith(envelope.branch):
            self.inquire(key)
        else:
            if was_behind:
                # It dropped what this peer said before it got here.
                replica.repair.link_up(peer)
            replica.receive(peer, envelope.frame, now)
