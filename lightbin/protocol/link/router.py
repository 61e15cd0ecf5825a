"""What a peer does with each frame on its links, and what it sends beside the board's messages."""

import math
from collections import Counter

from lightbin.protocol.board.messages import SyncStatus, read_frame, write_frames
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.acts import Admit, Redeem
from lightbin.protocol.checkpoints.sync import StateSync
from lightbin.protocol.health.heartbeats import HeartbeatTable
from lightbin.protocol.limits import MAX_ENVELOPE_BYTES, MAX_STRANGER_FRAME_BYTES
from lightbin.protocol.link.archive import Lookup, OldStatus
from lightbin.protocol.link.directory import Directory
from lightbin.protocol.link.frames import (
    Addresses,
    CheckpointOffer,
    CheckpointRequest,
    Endorsements,
    Envelope,
    Finalizations,
    Heartbeats,
    Inquiry,
    JoinRequest,
    Mend,
    Piece,
    PieceRequest,
    Ping,
    Pong,
    Refusal,
    RollCall,
    SignedAddress,
    address_frames,
    envelop,
    read_link_frame,
)
from lightbin.protocol.link.numbering import LinkNumbers
from lightbin.protocol.link.table import LinkState, LinkTable
from lightbin.protocol.recovery.forks import ForkWatch
from lightbin.protocol.wire import encode


class Router:
    def __init__(
        self,
        link_table: LinkTable,
        directory: Directory,
        heartbeats: HeartbeatTable,
        forks: ForkWatch,
        sync: StateSync,
        latest: Finalizations | None,
        join_request: JoinRequest | None,
    ) -> None:
        self.latest = latest
        """The peer's last finalization."""
        self.refusal: str | None = None
        """Why a link was last turned away."""
        self.was_refused = False
        """Since the peer last reset this."""
        self.requests: list[Redeem | Admit] = []
        self.mends: list[Mend] = []
        self._link_table = link_table
        self._directory = directory
        self._heartbeats = heartbeats
        self._forks = forks
        self._sync = sync
        self._join_request = join_request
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
            known, now = self._link_table.member_keys, self._replica.clock.now
            self._past_refusals = Counter({c: n for c, n in self.refusals.items() if c[0] in known})
            self._look_up_at = {key: at for key, at in self._look_up_at.items() if at > now}
            has_changed = self._replica.group.members != replica.group.members
        self._replica, self._links = replica, LinkNumbers(replica.group)
        for key, link in self._link_table.links.items():
            link.has_addresses &= not has_changed
            if not link.is_stranger:
                self.connect(key)

    def frame_limit(self, key: bytes) -> int:
        link = self._link_table.links.get(key)
        return MAX_ENVELOPE_BYTES if link and not link.is_stranger else MAX_STRANGER_FRAME_BYTES

    def link_up(self, key: bytes, *, dialled: bool, now: float) -> None:
        self.link_down(key)
        link = self._link_table.link_up(key, dialled=dialled, now=now)
        if dialled and self._join_request:
            self._link_table.send(key, self._join_request)
        if not link.is_stranger:
            self.introduce(key)

    def link_down(self, key: bytes) -> None:
        self._link_table.links.pop(key, None)
        if key in self._links.numbers:
            self.replica.link_down(self._links.numbers[key])
            self._links.release(key)

    def introduce(self, key: bytes) -> None:
        """Begin to talk with a caller: show it which branch this is, and ask how far it is."""
        rival = self._forks.record.rival
        for shown in filter(None, (self.latest, rival.as_frame() if rival else None)):
            # The other end may take this peer for a stranger.
            if len(encode(shown)) <= MAX_STRANGER_FRAME_BYTES:
                self._link_table.send(key, shown)
        self._link_table.send(key, Ping())
        self.connect(key)

    def connect(self, key: bytes) -> None:
        self.replica.link_up(peer := self._links.lend(key))
        if self._link_table.links[key].epoch > self.replica.group.epoch:
            self.replica.repair.saw_later_epoch(peer)

    def ask_how_far(self) -> None:
        """Each caller's `reach` is unknown until it answers."""
        for key, link in self._link_table.links.items():
            if link.reach:
                link.reach = None
                self._link_table.send(key, Ping())

    def inquire(self, key: bytes) -> None:
        """Compare chains with a caller, once for each link."""
        link = self._link_table.links.get(key)
        if link and self.latest and not link.is_under_inquiry:
            link.is_under_inquiry = True
            self._link_table.send(key, Inquiry(self.latest.epoch, 0))

    def receive(self, key: bytes, data: bytes, now: float) -> None:
        """Raises `Violation` for bytes that no honest peer sends. The link should then end."""
        if not (link := self._link_table.links.get(key)):
            return
        match frame := read_link_frame(data):
            case Refusal(reason):
                if not link.is_stranger:
                    self.refusal, self.was_refused = reason, True
            case _ if not link.has_greeted:
                self._link_table.take_greeting(key, frame)
            case JoinRequest():
                self._take_join_request(key, link, frame)
            case Finalizations() if not (link.is_stranger and link.has_shown_a_block):
                link.has_shown_a_block = True
                link.questions.append(frame)
            case _ if link.is_stranger:
                if not (link.join_request or link.has_shown_a_block):
                    self._link_table.refuse(key, "not a member")
            case Envelope():
                self._take_envelope(key, link, frame, now)
            case Ping():
                link.is_owed_a_pong = True
            case Pong():
                link.reach = frame
                if (frame.epoch, frame.height) > self.position:
                    self.replica.repair.saw_gap(self._links.numbers[key])
            case Addresses(records):
                self._directory.take(records, self._link_table.member_keys)
            case RollCall() | Heartbeats() if link.admitted:
                self._heartbeats.take(key, frame)
            case Inquiry():
                link.questions.append(frame)
                self.inquire(key)
            case Mend() if self._forks.accepts(self.replica.group, frame):
                self.take_mend(frame)
            case CheckpointRequest() | PieceRequest() if link.admitted:
                link.questions.append(frame)
            case Endorsements() | CheckpointOffer() | Piece():
                self._sync.take(key, frame, now)

    def take_mend(self, mend: Mend) -> None:
        self._forks.void.update(mend.void)
        self.replica.drop_void(self._forks.void)
        self.mends.append(mend)
        for key, link in self._link_table.links.items():
            if not link.is_stranger:
                self._link_table.send(key, mend)

    def send_frame(self, peer: int, frame: bytes) -> None:
        key, group = self.keys[peer], self.replica.group
        if not (link := self._link_table.links.get(key)):
            return
        if not link.admitted:
            (frame,) = write_frames([self.replica.repair.status()])
        self._link_table.send(key, envelop(group.epoch, group.anchor, frame))

    def tend(self, new_addresses: list[SignedAddress]) -> list[Lookup]:
        """Send what is owed to each caller. Returns the questions whose turn it is."""
        link_table, replica = self._link_table, self.replica
        while replica.rival_sources:
            self.inquire(self.keys[replica.rival_sources.pop()])
        lookups = [Lookup(b"", mend) for mend in self.mends]
        self.mends = []
        for key, link in link_table.links.items():
            if link.is_owed_a_pong:
                link.is_owed_a_pong = False
                link_table.send(key, Pong(*self.position))
            # Only a peer in this epoch knows all the members whose addresses these are.
            if link.admitted and link.epoch >= replica.group.epoch:
                self._send_addresses(key, link, new_addresses)
            has_question = link.questions or link.old_status
            if has_question and replica.clock.reached(self._look_up_at.get(key, 0)):
                lookups.append(Lookup(key, link.next_question()))
                self._look_up_at[key] = math.inf
        return lookups

    def send_mends(self, key: bytes) -> None:
        for mend in self._forks.record.mends:
            self._link_table.send(key, mend)

    def rest(self, key: bytes, until: float) -> None:
        self._look_up_at[key] = until
        if key not in self._link_table.member_keys and key not in self._link_table.links:
            del self._look_up_at[key]

    def _send_addresses(self, key: bytes, link: LinkState, records: list[SignedAddress]) -> None:
        if not link.has_addresses:
            link.has_addresses, records = True, list(self._directory.records.values())
            self.send_mends(key)
        for frame in address_frames(records):
            self._link_table.send(key, frame)

    def _take_join_request(self, key: bytes, link: LinkState, join_request: JoinRequest) -> None:
        was_stranger = link.is_stranger
        if request := self._link_table.take_join_request(key, join_request):
            self.requests.append(request)
        elif was_stranger and link.admitted:
            self.connect(key)

    def _take_envelope(self, key: bytes, link: LinkState, envelope: Envelope, now: float) -> None:
        epoch, peer, replica = envelope.epoch, self._links.numbers[key], self.replica
        self.refusal = None
        was_behind, link.epoch = 0 <= link.epoch < epoch, max(link.epoch, epoch)
        self._sync.take(key, envelope, now)
        if self._sync.catch_up.unreached_pin:
            return
        if epoch > replica.group.epoch:
            replica.repair.saw_later_epoch(peer)
        elif epoch < replica.group.epoch:
            if not (link.admitted or link.is_vouched_for or link.is_under_inquiry):
                self._link_table.refuse(key, "not a member")
            for message in read_frame(envelope.frame) if link.admitted else ():
                if isinstance(message, SyncStatus):
                    link.old_status = OldStatus(epoch, message)
        elif not replica.group.anchor.startswith(envelope.branch):
            self.inquire(key)
        else:
            if was_behind:
                # It dropped what this peer said before it got here.
                replica.repair.link_up(peer)
            replica.receive(peer, envelope.frame, now)
