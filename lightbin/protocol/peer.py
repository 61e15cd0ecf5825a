"""A whole peer, as a machine with no I/O: one replica after another, an epoch each.

Links are known by the key at their far end. The driver reports what happened to `router`, calls
`poll`, and carries out the `Effects` that it gets: store first, then all the rest.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from msgspec import structs

from lightbin.crypto.keys import Identity
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.messages import Flood
from lightbin.protocol.board.posts import Entry, Post
from lightbin.protocol.board.replica import Ready, Replica, ReplicaConfig
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.charter.acts import (
    Approve,
    ClaimKey,
    Handover,
    Notice,
    Publish,
    QueuedAct,
    Remove,
)
from lightbin.protocol.charter.charter import Charter, SealedAct
from lightbin.protocol.charter.outbox import Outbox, pack_note
from lightbin.protocol.charter.schedule import EPOCH_BYTES
from lightbin.protocol.checkpoints.catch_up import CatchUp, Jump
from lightbin.protocol.checkpoints.endorser import Endorser
from lightbin.protocol.checkpoints.records import Checkpoint, sealer_keys
from lightbin.protocol.checkpoints.sync import StateSync
from lightbin.protocol.effects import Effects, Progress, SavedState, StartConfig, Writes
from lightbin.protocol.group import Group, Member
from lightbin.protocol.health.handover import PendingHandover
from lightbin.protocol.health.heartbeats import Condition, HeartbeatTable
from lightbin.protocol.health.monitor import Monitor
from lightbin.protocol.history import Fold, FoldedEpoch
from lightbin.protocol.link.archive import Lookup, LookupResult
from lightbin.protocol.link.directory import Directory
from lightbin.protocol.link.frames import MAX_HOPS, Finalizations, Mend, RollCall
from lightbin.protocol.link.router import Router
from lightbin.protocol.link.table import LinkTable
from lightbin.protocol.recovery.comparison import compare_chains
from lightbin.protocol.recovery.forks import ForkRecord, ForkWatch
from lightbin.protocol.recovery.guard import VoteGuard
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.protocol.recovery.orphans import Orphans, gather

NewReplica = Callable[[Group, Identity, Sequence[Stored], ReplicaConfig], Replica]

_KEY_TRIAL_DELAYS = 8
_FEEDS = 2**32


class Peer:
    def __init__(
        self,
        founding: Group,
        identities: Sequence[Identity],
        saved: SavedState,
        start: StartConfig,
        new_replica: NewReplica = Replica,
    ) -> None:
        """`identities` has a second key while the member changes to it."""
        self.identities = list(identities)
        self.link_identity = identities[0]
        """When it changes, the driver must make all links anew."""
        self.last_name: str | None = None
        """In the latest epoch in which it has seen itself as a member."""
        self.has_resigned = False
        self.charter = saved.charter
        self.outbox = Outbox(saved.outbox)
        self.orphans = Orphans(saved.orphaned)
        self.link_table = link_table = LinkTable(founding.id, founding.genesis, self.charter)
        self.directory = Directory(founding.id, saved.addresses)
        self.heartbeats = HeartbeatTable(founding.id, link_table, start.time_ms)
        self.monitor = Monitor(self.heartbeats)
        self.forks = ForkWatch(saved.forks)
        self.guard = VoteGuard(saved.incarnation, start, link_table, self.forks)
        self.sync = StateSync(
            Endorser(founding.id, saved.checkpoints, link_table),
            CatchUp(founding.id, start.pin, self.charter, link_table, self.forks),
            link_table,
        )
        self.router = Router(
            link_table,
            self.directory,
            self.heartbeats,
            self.forks,
            self.sync,
            saved.latest,
            start.join_request,
        )
        self._founding = founding
        self._start = start
        self._feed = start.nonce % _FEEDS
        self._new_replica = new_replica
        self._saved = (saved.incarnation, saved.forks, saved.checkpoints)
        self._keep_key_until = -math.inf
        self._bytes_until_saved = 0
        self._disowned_by: Mend | None = None
        self._begin_epoch(self.charter.group_like(founding), saved.stored)
        self._fold.advance()
        self.guard.note_claim_on_record(self._latest_claim())
        self._apply_roster()

    @property
    def me(self) -> Member | None:
        return self.group.members[self.replica.me] if self.replica.is_member else None

    @property
    def position(self) -> tuple[int, int]:
        return self.router.position

    @property
    def progress(self) -> Progress:
        replica = self.replica
        me, pool, tip = replica.me, replica.pool, replica.ledger.tip
        round_ = tip.next_round
        return Progress(
            *self.position,
            round_.number,
            frozenset(replica.rounds.posted(round_)),
            frozenset(replica.rounds.awaited(round_)),
            me if replica.is_member else None,
            replica.is_member
            and pool.next_round_of(me) <= round_.number
            and pool.has_room(me, round_.number),
            me in tip.exposed,
        )

    @property
    def is_sealer(self) -> bool:
        return self.replica.sealer is not None

    @property
    def is_sole_sealer(self) -> bool:
        return self.group.sealers == (self.replica.me,)

    @property
    def has_left(self) -> bool:
        """Whether it has seen its own membership end."""
        return bool(self.last_name and not self.me)

    @property
    def is_linked(self) -> bool:
        return any(link.epoch >= 0 for link in self.link_table.links.values())

    @property
    def unsealed_count(self) -> int:
        """Of its own acts, the claim to its key among them."""
        return len(self.outbox.waiting) + bool(self.me and not self.guard.is_claimed)

    @property
    def is_silenced(self) -> bool:
        """Whether its next act has to wait for another epoch."""
        me, first = self.me, next(iter(self.outbox.waiting.values()), None)
        if not (me and first) or self.replica.me in self.replica.pool.notes:
            return False
        return not (self.charter.counts(me, first.act) and self._next_note())

    def publish(self, epoch: int, round_number: int, body: bytes, now: float) -> Post | None:
        """Post for a round that is open or past, unless this member has, or has no room to."""
        return self.replica.publish(round_number, body, now) if epoch == self.group.epoch else None

    def take_plan(self, epoch: int, plan: RoundPlan | None, *, is_batch: bool) -> None:
        """What scoring makes of the log so far. Sealers are not changed during a batch."""
        if epoch == self.group.epoch:
            self.replica.take_plan(plan)
            self._may_hand_over = not is_batch

    def flood(self) -> None:
        """Have everybody hold nothing back in this round."""
        self.replica.relay.take_flood(Flood(len(self.replica.ledger.rounds)), source=None)

    def overheard(self, round_number: int) -> list[Entry]:
        """The posts for a round of this epoch that are here, sealed or not."""
        posts = (*self.replica.ledger.posts.values(), *self.replica.pool.posts.values())
        return [post.entry for post in posts if post.entry.round == round_number]

    def link_up(self, key: bytes, *, dialled: bool, now: float) -> None:
        self.router.link_up(key, dialled=dialled, now=now)
        if key in self.link_table.member_keys and (self.monitor.is_in_doubt or self.handover):
            self.heartbeats.call()
            self.link_table.send(key, RollCall(MAX_HOPS))

    def resume(self, nonce: int) -> None:
        """The machine has slept, and may have woken from a snapshot."""
        self._feed = nonce % _FEEDS
        self.replica.feed.start_anew(self._feed)
        self.guard.check_again()
        self.router.ask_how_far()

    def answered(self, lookup: Lookup, answer: LookupResult, now: float) -> None:
        key, question = lookup
        self.router.rest(key, until=now + answer.rest_s)
        self.link_table.frames += ((key, frame) for frame in answer.frames)
        if isinstance(question, Finalizations):
            compare_chains(self, key, question, answer.held)
        elif isinstance(question, Mend) and answer.held[0]:
            self._disowned_by = question
        elif isinstance(question, Mend):
            self.forks.keep(question)

    def poll(self, now: float) -> Effects:
        replica, link_table, router = self.replica, self.link_table, self.router
        writes = Writes(self.group.epoch)
        replica.clock.start_turn(now)
        # First, or an act that has just been sealed would be said again.
        self._absorb_blocks(writes)
        self.guard.run(self.charter)
        self._send_heartbeats()
        self._speak(writes)
        wake_at = replica.clock.wake_at
        # Short of its pin, a peer neither believes the log nor adds to it.
        is_held_back = self.sync.catch_up.unreached_pin
        ready = Ready([], [], [], frozenset(), math.inf) if is_held_back else replica.poll(now)
        writes.stored = ready.store
        for peer, frame in ready.frames:
            router.send_frame(peer, frame)
        self._absorb_blocks(writes)
        self.monitor.run(replica, votes=self.guard.hindrance is None)
        link_table.turn_away_the_overdue(replica.clock)
        self._try_other_key(now)
        # Only the log shows where a sole sealer forked, or which orphans are sealed after all.
        needs_the_log = bool(self.orphans.waiting or (self.is_sole_sealer and router.latest))
        self.sync.run(replica.clock, router.latest, prefers_the_log=needs_the_log)
        writes.addresses, writes.forgotten = self.directory.take_news()
        lookups = router.tend(writes.addresses)
        links = self.guard.links.union(router.keys[peer] for peer in ready.links)
        blocks = self._fold.blocks[self._blocks_told :]
        self._blocks_told += len(blocks)
        has_more_to_do = writes.sealed or self.heartbeats.is_calling
        wake_at = now if has_more_to_do else min(wake_at, replica.clock.wake_at)
        if jump := self.sync.catch_up.jump:
            self._jump(jump, writes)
            wake_at = now
        elif self.charter.last_block:
            self._end_epoch(writes)
            wake_at = now
        self._note_own_state(writes)
        frames, link_table.frames = link_table.frames, []
        hang_ups, link_table.hang_ups = link_table.hang_ups, []
        for key in hang_ups:
            router.link_down(key)
        requests, router.requests = router.requests, []
        return Effects(
            writes,
            frames,
            hang_ups,
            links,
            blocks,
            lookups,
            requests,
            self._disowned_by,
            wake_at,
        )

    def start_over(
        self, mend: Mend, epochs: Iterable[FoldedEpoch], queued: list[QueuedAct]
    ) -> SavedState:
        """All that the store should hold in place of the void branch, given its `epochs`."""
        keys = {identity.public_key for identity in self.identities}
        members = (*self.group.members, *self.charter.roster.members.values())
        me = next((member.serial for member in members if member.key in keys), None)
        fork, old = (mend.epoch, mend.slot), self.guard.incarnation
        # Where the group deletes history, the other branch could not show what the two share.
        since = fork if self.charter.schedule.kept.epoch else (0, 0)
        # The home that mends may be the older of two, and has changes to save before it stops.
        made_at_ms = max(old.made_at_ms, self._start.time_ms * self.is_sealer)
        return SavedState(
            Charter.found(self._founding),
            incarnation=Incarnation(self.guard.new_number(), made_at_ms, floor=fork),
            forks=ForkRecord(None, (*self.forks.record.mends, mend)),
            orphaned=[
                *gather(epochs, me, queued, since, is_sealer=self.is_sealer),
                *self.orphans.waiting.values(),
            ],
        )

    def _begin_epoch(self, group: Group, stored: Sequence[Stored]) -> None:
        self.group = group
        # While the old key is a member's, the new one can only be somebody's theft.
        members = (i for i in self.identities if i.public_key in group.member_with_key)
        self.identity = next(members, self.identities[0])
        if self.identity is not self.identities[0]:
            self.identities, self.link_identity = [self.identity], self.identity
        config = ReplicaConfig(self._feed, self._start.reachable, self.forks.void)
        self.replica = self._new_replica(group, self.identity, stored, config)
        self.last_name = self.me.name if self.me else self.last_name
        self.handover: PendingHandover | None = None
        self._ready: dict[bytes, bytes] = {}
        self._fold = Fold(group, self.replica.ledger, self.charter)
        self._blocks_told, self._may_hand_over = 0, False
        self.guard.begin_epoch(self.replica, self._latest_claim())
        self.link_table.review()
        self.router.begin_epoch(self.replica)

    def _latest_claim(self) -> ClaimKey | None:
        return self.charter.homes.get(self.me.serial) if self.me else None

    def _end_epoch(self, writes: Writes) -> None:
        charter = self.charter

        def begin_checkpoint(raw: bytes) -> None:
            writes.charter, writes.cuts = raw, charter.schedule.places
            draft = Checkpoint(
                charter.start_of(raw), charter.schedule.kept.epoch, sealer_keys(charter)
            )
            self.sync.endorser.begin(draft, raw)

        self.sync.catch_up.is_stranded = False
        self._bytes_until_saved -= self._fold.size + EPOCH_BYTES
        writes.record, members = self._fold.record(), self.group.members
        suspects = {members[member].key for member in self.replica.suspects & {*self.group.sealers}}
        self._begin_epoch(charter.open_next_epoch(self.group, begin_checkpoint), ())
        self.replica.suspects.update(
            i for k, i in self.group.member_with_key.items() if k in suspects
        )
        self._apply_roster()
        writes.next_anchor = self.group.anchor
        # Whoever can end epochs cheaply must not make everyone write a large charter each time.
        if writes.charter or self._bytes_until_saved <= 0:
            writes.charter = writes.charter or charter.to_bytes()
            self._bytes_until_saved = len(writes.charter)

    def _jump(self, jump: Jump, writes: Writes) -> None:
        charter, catch_up = self.charter, self.sync.catch_up
        claim, was_claimed = self._latest_claim(), self.guard.is_claimed
        catch_up.jump, catch_up.is_stranded = None, False
        charter.become(Charter.from_bytes(jump.charter))
        writes.jump, writes.charter = charter.start_of(jump.charter), jump.charter
        writes.cuts = charter.schedule.places
        self.sync.endorser.adopt(jump.checkpoint, filter(None, (jump.charter, jump.scoring)))
        self._begin_epoch(charter.group_like(self.group), ())
        self._apply_roster()
        if not (me := self.me):
            return
        latest = self._latest_claim()
        if latest and latest != claim and charter.claimed_keys[me.serial] == me.key:
            self.guard.note_skipped_claim(latest, was_claimed=was_claimed)
        sealed = self.outbox.take_through(charter.last_acts.get(me.serial))
        writes.own_sealed += (queued.nonce for queued in sealed)

    def _absorb_blocks(self, writes: Writes) -> None:
        """Fold the newly sealed blocks into the charter."""
        ledger = self.replica.ledger
        self.guard.heed_forgotten_signatures()
        sealed = self._fold.advance()
        if certificate := ledger.finalizations.get(ledger.tip.hash):
            self.router.latest = Finalizations.of(self.group.epoch, certificate)
        for slot, queued in sealed:
            writes.sealed.append(queued)
            if queued.author == self.me:
                self._absorb_own(slot, queued, writes)
        if sealed:
            writes.released += self.orphans.drop_sealed(queued for _, queued in sealed)
            self._apply_roster()

    def _absorb_own(self, slot: int, sealed: SealedAct, writes: Writes) -> None:
        nonce, act = structs.astuple(sealed.queued)
        if self.outbox.waiting.pop(nonce, None):
            writes.own_sealed.append(nonce)
            self.has_resigned |= act == Approve(Remove(sealed.author.serial))
        elif isinstance(act, ClaimKey):
            self.guard.note_claim(act, slot)
        elif not isinstance(act, Handover):
            self.replica.note_forgotten(slot)
            self.guard.heed_forgotten_signatures()

    def _apply_roster(self) -> None:
        charter, replica = self.charter, self.replica
        replica.rounds.leavers = charter.leavers()
        replica.pool.revoke(charter.revoked())
        for key in self.link_table.review():
            self.router.introduce(key)
        self.directory.keep_only({*self.link_table.member_keys, self.link_identity.public_key})
        sealers = (*charter.seats.sealers.values(), *charter.roster.seats.sealers.values())
        self._sealer_keys = {member.key for member in sealers}
        self.heartbeats.keep_only(self._sealer_keys)

    def _send_heartbeats(self) -> None:
        seats = self.charter.next_seats if self.charter.run is None or self._may_hand_over else None
        if (seats and seats.digest) != (self.handover and self.handover.seats.digest):
            self.handover = seats and PendingHandover(seats, self.replica, self.heartbeats)
            self._ready.clear()
        self.heartbeats.run(self.replica.clock, self._sealer_keys, self._conditions())

    def _conditions(self) -> dict[Identity, Condition]:
        """What this peer says of itself, under each key of its that is or will be a sealer's."""
        votes, conditions = self.guard.hindrance is None, {}
        seats = self.handover and self.handover.seats
        is_ready = seats and self.guard.could_serve_among(seats)
        for identity in self.identities:
            if (key := identity.public_key) in self._sealer_keys:
                if seats and is_ready and key not in self._ready:
                    self._ready[key] = seats.sign_ready(self.group, identity)
                    self.heartbeats.call()
                conditions[identity] = Condition(votes, self._ready.get(key) if is_ready else None)
        return conditions

    def _speak(self, writes: Writes) -> None:
        """Put the acts that are waiting into a note, if the last one has been sealed."""
        me, guard = self.me, self.guard
        if self.orphans.waiting and me and guard.is_caught_up and not self.outbox.waiting:
            self.outbox.add(released := self.orphans.release(self.charter.roster))
            writes.released += (queued.nonce for queued in released)
        writes.done = self.outbox.take_unstored()
        if me and me.serial not in self.charter.roster.members:
            # Scoring may have had more to say as the member left, and nobody should wait for that.
            writes.own_sealed += self.outbox.drop(Notice | Publish)
        handover = self.handover.run() if self.handover else None
        if not guard.incarnation.is_fenced and (body := self._next_note(guard.claim, handover)):
            self.replica.say(body)

    def _next_note(self, *urgent: QueuedAct | None) -> bytes | None:
        me, acts = self.me, chain(filter(None, urgent), self.outbox.waiting.values())
        if not me or (room := self.replica.room_for_note()) <= 0:
            return None
        return pack_note((queued for queued in acts if self.charter.counts(me, queued.act)), room)

    def _try_other_key(self, now: float) -> None:
        """The group may have taken up this member's next key while it was away."""
        was_refused, self.router.was_refused = self.router.was_refused, False
        if was_refused and now >= self._keep_key_until:
            self._keep_key_until = now + _KEY_TRIAL_DELAYS * self.replica.clock.base_delay_s
            others = (i for i in self.identities if i is not self.link_identity)
            self.link_identity = next(others, self.link_identity)

    def _note_own_state(self, writes: Writes) -> None:
        now = self.guard.incarnation, self.forks.record, self.sync.endorser.record
        writes.incarnation = None if now[0] == self._saved[0] else now[0]
        writes.forks = None if now[1] is self._saved[1] else now[1]
        writes.checkpoints = None if now[2] is self._saved[2] else now[2]
        writes.blobs, self._saved = self.sync.endorser.take_unstored(), now
