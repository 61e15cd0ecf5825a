"""A whole peer, as a machine with no I/O: one replica after another, an epoch each.

Links are known by the key at their far end. The driver reports what happened, calls `poll`, and
carries out the `Turn` that it gets: store first, then all the rest.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from lightbin.crypto.keys import Identity
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import Status, read_frame, write_frames
from lightbin.protocol.board.replica import FOUNDING_INCARNATION, Footing, Replica
from lightbin.protocol.board.schedule import Schedule
from lightbin.protocol.charter.acts import Admit, Deed, Enter, Restored
from lightbin.protocol.charter.charter import Run, SealedDeed
from lightbin.protocol.charter.outbox import Outbox
from lightbin.protocol.group import Group, Member
from lightbin.protocol.limits import MAX_ENVELOPE_BYTES, MAX_STRANGER_FRAME_BYTES
from lightbin.protocol.link.archive import Lookup
from lightbin.protocol.link.directory import Directory
from lightbin.protocol.link.door import Caller, Door
from lightbin.protocol.link.frames import (
    Addresses,
    Envelope,
    Knock,
    Ping,
    Pong,
    Refusal,
    address_frames,
    read_link_frame,
)
from lightbin.protocol.link.numbering import Numbering
from lightbin.protocol.turn import Changes, Memory, Turn
from lightbin.protocol.wire import encode

NewReplica = Callable[[Group, Identity, Schedule, Sequence[Stored], Footing], Replica]

_KEY_TRIAL_DELAYS = 8


class Peer:
    def __init__(
        self,
        founding: Group,
        identities: Sequence[Identity],
        schedule_of: Callable[[Group], Schedule],
        memory: Memory,
        *,
        reachable: bool = True,
        knock: Knock | None = None,
        new_replica: NewReplica = Replica,
    ) -> None:
        """`identities` has a second key while the member changes to it. Observers `knock`."""
        self.identities = list(identities)
        self.link_identity = identities[0]
        """When it changes, the driver must make all links anew."""
        self.charter = memory.charter
        self.outbox = Outbox(memory.outbox)
        self.door = Door(founding.id, founding.genesis, self.charter)
        self.directory = Directory(founding.id, memory.addresses)
        self.refusal: str | None = None
        """Why a link was last turned away."""
        self.has_left = False
        """Whether it has seen its own membership end."""
        self._past_refusals: Counter[tuple[bytes, str]] = Counter()
        self._schedule_of = schedule_of
        self._footing = Footing(memory.incarnation, reachable=reachable)
        self._knock = knock
        self._new_replica = new_replica
        self._requests: list[Enter | Admit] = []
        self._keep_key_until = -math.inf
        self._look_up_at: dict[bytes, float] = {}
        self._begin_epoch(self.charter.group_like(founding), memory.stored)
        self._absorb_blocks(Changes(self.group.epoch))

    @property
    def me(self) -> Member | None:
        return self.group.members[self.replica.me] if self.replica.is_member else None

    @property
    def position(self) -> tuple[int, int]:
        return self.group.epoch, self.replica.ledger.tip.height

    @property
    def refusals(self) -> Counter[tuple[bytes, str]]:
        """Posts that were not taken, by the key of the link that brought them and the reason."""
        current = self.replica.refusals.items()
        return self._past_refusals + Counter(
            {(self._links.keys[p], why): n for (p, why), n in current}
        )

    def frame_limit(self, key: bytes) -> int:
        caller = self.door.callers.get(key)
        return MAX_ENVELOPE_BYTES if caller and not caller.is_stranger else MAX_STRANGER_FRAME_BYTES

    def link_up(self, key: bytes, *, dialled: bool, now: float) -> None:
        self.link_down(key)
        caller = self.door.link_up(key, dialled=dialled, now=now)
        if dialled and self._knock:
            self.door.send(key, self._knock)
        if not caller.is_stranger:
            self._connect(key)
            self.door.send(key, Ping())

    def link_down(self, key: bytes) -> None:
        self.door.callers.pop(key, None)
        if key in self._links.numbers:
            self.replica.link_down(self._links.numbers[key])
            self._links.release(key)

    def ask_how_far(self) -> None:
        """Each caller's `reach` is unknown until it answers."""
        for key, caller in self.door.callers.items():
            if caller.reach:
                caller.reach = None
                self.door.send(key, Ping())

    def receive(self, key: bytes, data: bytes, now: float) -> None:
        """Raises `Violation` for bytes that no honest peer sends. The link should then end."""
        if not (caller := self.door.callers.get(key)):
            return
        match frame := read_link_frame(data):
            case Knock():
                self._take_knock(key, caller, frame)
            case _ if caller.is_stranger:
                if not caller.knock:
                    self.door.refuse(key, "not a member")
            case Refusal(reason):
                self.refusal = reason
                self._try_other_key(now)
            case Envelope():
                self._take_envelope(key, caller, frame, now)
            case Ping():
                caller.is_owed_a_pong = True
            case Pong():
                caller.reach = frame
                if (frame.epoch, frame.height) > self.position:
                    self.replica.repair.saw_gap(self._links.numbers[key])
            case Addresses(records):
                self.directory.take(records, self.door.member_keys)

    def answered(self, lookup: Lookup, next_at: float) -> None:
        self._look_up_at[lookup.peer] = next_at

    def poll(self, now: float) -> Turn:
        replica, door = self.replica, self.door
        changes = Changes(self.group.epoch, done=self.outbox.take_unstored())
        # First, or an act that has just been sealed would be said again.
        self._absorb_blocks(changes)
        if self.outbox.waiting and (body := self.outbox.next_note(replica.room_for_note())):
            replica.say(body)
        ready = replica.poll(now)
        changes.stored = ready.store
        for peer, frame in ready.frames:
            self._send_frame(self._links.keys[peer], frame)
        links = frozenset(self._links.keys[peer] for peer in ready.links)
        round_count = self._absorb_blocks(changes)
        door.turn_away_the_overdue(replica.clock)
        lookups = self._tend_callers(changes)
        wake_at = now if changes.sealed else replica.clock.wake_at
        if self.charter.last_block:
            self._end_epoch(changes, now)
            wake_at = now
        frames, door.frames = door.frames, []
        hang_ups, door.hang_ups = door.hang_ups, []
        for key in hang_ups:
            self.link_down(key)
        requests, self._requests = self._requests, []
        rounds = [sealed for sealed in ready.rounds if sealed.number < round_count]
        open_entries = tuple(replica.ledger.open_entries)
        return Turn(
            changes, frames, hang_ups, links, rounds, open_entries, lookups, requests, wake_at
        )

    def _begin_epoch(self, group: Group, stored: Sequence[Stored]) -> None:
        self.group, self.schedule = group, self._schedule_of(group)
        # While the old key is a member's, the new one can only be somebody's theft.
        members = (i for i in self.identities if i.public_key in group.member_with_key)
        self.identity = next(members, self.identities[0])
        if self.identity is not self.identities[0]:
            self.identities, self.link_identity = [self.identity], self.identity
        member = group.member_with_key.get(self.identity.public_key)
        incarnation = self._footing.incarnation
        # A restored store has every vote of an epoch that began after the board heard of it.
        is_known = member is not None and incarnation in (
            FOUNDING_INCARNATION,
            self.charter.incarnations.get(group.members[member].serial),
        )
        footing = replace(self._footing, may_vote=is_known)
        self.replica = self._new_replica(group, self.identity, self.schedule, stored, footing)
        self._blocks_absorbed = self._rounds_closed = 0
        self._links = Numbering(group)
        if member is not None and not is_known and incarnation not in self.outbox.waiting:
            self.outbox.waiting[incarnation] = Deed(incarnation, Restored(incarnation))

    def _absorb_blocks(self, changes: Changes) -> int:
        """Fold the newly sealed blocks into the charter. Returns how many rounds have closed."""
        charter, ledger, me = self.charter, self.replica.ledger, self.me
        sealed: list[SealedDeed] = []
        while self._blocks_absorbed < len(ledger.chain) and not charter.last_block:
            signed = ledger.chain[self._blocks_absorbed]
            standing = ledger.standings[self._blocks_absorbed]
            sealed += charter.absorb(self.group, signed, standing, len(self.schedule))
            if charter.run and not self._rounds_closed:
                changes.run = Run(charter.epoch, charter.anchor, charter.members, charter.run)
            self._blocks_absorbed += 1
            self._rounds_closed += signed.block.closes
        changes.sealed += sealed
        for author, deed in sealed:
            if author == me and deed.nonce in self.outbox.waiting:
                del self.outbox.waiting[deed.nonce]
                changes.own_sealed.append(deed.nonce)
        if sealed:
            self.replica.rounds.leavers = charter.leavers()
            for key in self._review():
                self._connect(key)
        return self._rounds_closed

    def _end_epoch(self, changes: Changes, now: float) -> None:
        self._past_refusals, members, me = self.refusals, self.group.members, self.me
        self._begin_epoch(self.charter.open_next_epoch(self.group), ())
        self.has_left = not (self.me or self._knock) and bool(me or self.has_left)
        changes.checkpoint = encode(self.charter)
        self._review()
        self._look_up_at = {key: at for key, at in self._look_up_at.items() if at > now}
        if has_changed := members != self.group.members:
            known = self.door.member_keys
            self._past_refusals = Counter(
                {cause: count for cause, count in self._past_refusals.items() if cause[0] in known}
            )
        for key, caller in self.door.callers.items():
            caller.has_addresses &= not has_changed
            if not caller.is_stranger:
                self._connect(key)

    def _review(self) -> list[bytes]:
        let_in = self.door.review()
        self.directory.keep_only({*self.door.member_keys, self.link_identity.public_key})
        return let_in

    def _try_other_key(self, now: float) -> None:
        """The group may have taken up this member's next key while it was away."""
        if now < self._keep_key_until:
            return
        self._keep_key_until = now + _KEY_TRIAL_DELAYS * self.replica.clock.base_delay_s
        others = (identity for identity in self.identities if identity is not self.link_identity)
        self.link_identity = next(others, self.link_identity)

    def _connect(self, key: bytes) -> None:
        self.replica.link_up(peer := self._links.lend(key))
        if self.door.callers[key].epoch > self.group.epoch:
            self.replica.repair.saw_later_epoch(peer)

    def _take_knock(self, key: bytes, caller: Caller, knock: Knock) -> None:
        was_stranger = caller.is_stranger
        if request := self.door.take_knock(key, knock):
            self._requests.append(request)
        elif was_stranger and caller.admitted:
            self._connect(key)

    def _take_envelope(self, key: bytes, caller: Caller, envelope: Envelope, now: float) -> None:
        epoch, peer = envelope.epoch, self._links.numbers[key]
        was_behind, caller.epoch = 0 <= caller.epoch < epoch, max(caller.epoch, epoch)
        if epoch == self.group.epoch:
            if was_behind:
                # It dropped what this peer said before it got here.
                self.replica.repair.link_up(peer)
            self.replica.receive(peer, envelope.frame, now)
        elif epoch > self.group.epoch:
            self.replica.repair.saw_later_epoch(peer)
        elif not caller.admitted:
            self.door.refuse(key, "not a member")
        else:
            for message in read_frame(envelope.frame):
                if isinstance(message, Status):
                    caller.lookup = Lookup(key, epoch, message)

    def _send_frame(self, key: bytes, frame: bytes) -> None:
        if not (caller := self.door.callers.get(key)):
            return
        if not caller.admitted:
            (frame,) = write_frames([self.replica.repair.status()])
        self.door.send(key, Envelope(self.group.epoch, frame))

    def _tend_callers(self, changes: Changes) -> list[Lookup]:
        changes.addresses, changes.forgotten = self.directory.take_news()
        lookups = []
        for key, caller in self.door.callers.items():
            if caller.is_owed_a_pong:
                caller.is_owed_a_pong = False
                self.door.send(key, Pong(*self.position))
            # Only a peer in this epoch knows all the members whose addresses these are.
            if caller.admitted and caller.epoch >= self.group.epoch:
                records = changes.addresses
                if not caller.has_addresses:
                    caller.has_addresses, records = True, list(self.directory.records.values())
                for frame in address_frames(records):
                    self.door.send(key, frame)
            if caller.lookup and self.replica.clock.reached(self._look_up_at.get(key, 0)):
                lookups.append(caller.lookup)
                caller.lookup, self._look_up_at[key] = None, math.inf
        return lookups
