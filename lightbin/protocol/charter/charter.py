"""The fold of all notes, and the rule that ends an epoch. It is half of a checkpoint.

An epoch ends with the block that closes its last round. It ends sooner when new sealers have shown
that they are ready, or when round 0 has not begun and the next epoch would differ. Any block after
that only carries the last one to finalization, and means nothing.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, Self

from msgspec import Struct, field
from msgspec.msgpack import Decoder

from lightbin.protocol.board.blocks import Block, SignedBlock
from lightbin.protocol.board.chain_state import has_begun
from lightbin.protocol.board.ledger import BlockOutcome
from lightbin.protocol.charter.acts import (
    Act,
    Add,
    AddDescribed,
    AddTrust,
    Admit,
    Appoint,
    AppPost,
    Approve,
    ClaimKey,
    Expire,
    Follow,
    Handover,
    Offer,
    Publish,
    QueuedAct,
    Redeem,
    Rekey,
    Remove,
    Retire,
    RosterChange,
    Withdraw,
    read_acts,
)
from lightbin.protocol.charter.inputs import (
    Added,
    Departed,
    EndWanted,
    Input,
    Noticed,
    Published,
    Retired,
    RunOfVersion1,
)
from lightbin.protocol.charter.objects import ObjectSet
from lightbin.protocol.charter.roster import Roster, is_own_affair
from lightbin.protocol.charter.schedule import Blob, EpochStart, Schedule
from lightbin.protocol.charter.seats import Seats, keep_seats
from lightbin.protocol.group import Group, Member, Role
from lightbin.protocol.limits import MAX_EDGES_PER_MEMBER, MAX_NOTE_BYTES_PER_EPOCH
from lightbin.protocol.scoring.phases import fixed_phases
from lightbin.protocol.versions import LATEST_RULES, RULES, Rules, Version
from lightbin.protocol.wire import decode, encode

# An epoch is held in memory, and quotas are by the epoch. So a busy one ends even if none scores.
_MOST_IDLE_LOAD = MAX_NOTE_BYTES_PER_EPOCH // 4
_LEAST_LOAD_OF_A_BLOCK = _MOST_IDLE_LOAD // 1024
_POST_BYTES = 1024
_ALL_GUESTS = -1
# Ratings that cancel leave no crumb, which would count as trust or distrust.
_ROUNDING = 1e-12


class SealedAct(NamedTuple):
    author: Member
    queued: QueuedAct


class Charter(Struct, array_like=True, dict=True):
    epoch: int
    anchor: bytes
    version: Version
    """That of the latest block."""
    members: tuple[Member, ...]
    roster: Roster
    objects: ObjectSet
    ratings: dict[int, dict[str, dict[int, float]]] = {}
    """Each author's edges, by graph and target. Members go by their serials."""
    homes: dict[int, ClaimKey] = {}
    """By serial: the latest claim of each member that has made one."""
    early_ends: dict[int, int] = {}
    """How many epochs each member has ended by itself since the last run."""
    run: tuple[str, ...] | None = None
    """The objects that were unscored when round 0 closed, once it has."""
    is_due: bool = False
    confirmed: bytes | None = None
    """The digest of the seats that have shown that they are ready."""
    load: int = 0
    """Of the notes of members with a seat. Guests cannot renew their own quota."""
    departed: set[int] = set()
    """The ids of those that scoring has been told will post no more in this epoch."""
    last_block: bytes | None = None
    claimed_keys: dict[int, bytes] = {}
    """The keys that made the claims in `homes`."""
    app_posts: int = 0
    last_acts: dict[int, int] = {}
    """By serial: the nonce of the last act from each member's outbox."""
    schedule: Schedule = field(default_factory=Schedule)

    @classmethod
    def found(cls, group: Group) -> Self:
        members, terms = {member.serial: member for member in group.members}, group.terms
        roster = Roster(members, max(terms.next_serial, max(members) + 1))
        live = {name: number for number, name in enumerate(terms.inherited + terms.objects)}
        objects = ObjectSet(live, dict.fromkeys(terms.objects), len(live))
        return cls(0, group.id, terms.format, group.members, roster, objects)

    @classmethod
    def from_bytes(cls, raw: bytes) -> Self:
        charter = decode(Decoder(cls), raw, "charter")
        if charter.schedule.is_due:
            charter.schedule.note_checkpoint(charter.start_of(raw))
        return charter

    def to_bytes(self) -> bytes:
        """Only as an epoch begins. The same log gives the same bytes."""
        self.roster.motions = list(self.roster.pending.values())
        return encode(self)

    def start_of(self, raw: bytes) -> EpochStart:
        return EpochStart(self.epoch, self.anchor, self.app_posts, Blob.of(raw))

    def become(self, other: Charter) -> None:
        """In place, since others hold this charter and its objects."""
        self.objects.become(other.objects)
        for name in {*self.__struct_fields__} - {"objects"}:
            setattr(self, name, getattr(other, name))
        vars(self).pop("seats", None)

    @cached_property
    def seats(self) -> Seats:
        return Seats.among(self.members)

    @property
    def next_seats(self) -> Seats | None:
        """The sealers that have been chosen, while they are not yet this epoch's."""
        return None if self.roster.seats.digest == self.seats.digest else self.roster.seats

    def absorb(
        self, group: Group, signed: SignedBlock, outcome: BlockOutcome
    ) -> tuple[list[SealedAct], list[Input]]:
        """Take the next finalized block, and set `last_block` if the epoch ends with it.

        Returns the acts that counted. One that did not can be said again under a later key.
        """
        block, counted, inputs = signed.block, [], list[Input]()
        self.version, rules = block.version, RULES[block.version]
        for note in block.notes:
            author = group.members[note.author]
            for queued in read_acts(note.body, block.version):
                if self.counts(author, queued.act, rules):
                    self._apply(group, author, queued.act, rules)
                    inputs += self._apply_to_objects(group, author, queued.act, rules)
                    counted.append(SealedAct(author, queued))
                    if not isinstance(queued.act, ClaimKey | Handover):
                        self.last_acts[author.serial] = queued.nonce
        self.schedule.work += len(signed.proposal.payload) + _POST_BYTES * len(block.posts)
        if size := sum(note.size for note in block.notes if note.author not in group.guests):
            self.load += max(size, _LEAST_LOAD_OF_A_BLOCK)

        # A later act of the block may have chosen other sealers.
        self.confirmed = self.confirmed if self.confirmed == self.roster.seats.digest else None
        if begins := block.closes and block.round == 0 and not self.confirmed:
            self.run, self.early_ends = self.objects.take_run(len(self.members), rules), {}
            if block.version == 1:
                inputs.append(RunOfVersion1([self.objects.live[name] for name in self.run]))
        if self.run is not None and (begins or counted):
            inputs += self._news_of_the_next_epoch(group)
        if self._ends_with(group, block, outcome):
            self.roster.expel(group.members[member].serial for member in sorted(outcome.exposed))
            self.last_block = signed.hash
            inputs += self._plan_a_checkpoint(group)
        return counted, inputs

    def open_next_epoch(self, group: Group, keep: Callable[[bytes], None] | None = None) -> Group:
        """If it begins with a checkpoint, `keep` is given the charter's bytes."""
        assert self.last_block is not None
        rules, members = RULES[self.version], tuple(self.roster.members.values())
        if rules.confirms_seats and self.next_seats and self.confirmed != self.next_seats.digest:
            members = keep_seats(self.members, members)
        self.epoch, self.anchor = self.epoch + 1, self.last_block
        self.run, self.is_due, self.confirmed, self.load = None, False, None, 0
        self.last_block, self.departed = None, set()
        self.objects.forget_the_retired()
        if self.members != members:
            old_seats, self.members = self.seats, members
            vars(self).pop("seats")
            self._forget_the_departed(rules)
            if self.seats.digest != old_seats.digest:
                self.schedule.seated = self.epoch, self.anchor
        if self.schedule.is_due:
            self.schedule.note_checkpoint(self.start_of(raw := self.to_bytes()))
            if keep:
                keep(raw)
        return self.group_like(group)

    def group_like(self, group: Group) -> Group:
        """The terms of this epoch, given those of any other."""
        return group.in_epoch(self.epoch, self.anchor, self.members)

    def leavers(self) -> set[int]:
        """The ids of this epoch's members that are to leave."""
        return {i for i, m in enumerate(self.members) if m.serial not in self.roster.members}

    def revoked(self) -> set[int]:
        """The ids of those whose keys have been replaced, and that the group can do without."""
        return {
            i
            for i, member in enumerate(self.members)
            if member.serial in self.roster.members
            and not self.roster.has_key_of(member)
            and not self._is_needed(member)
        }

    def counts(self, author: Member, act: Act, rules: Rules = LATEST_RULES) -> bool:
        """A key is dead once it is replaced or its member has gone, but for handing over a seat."""
        if self.roster.has_key_of(author) or not rules.revokes_at_once:
            return True
        return isinstance(act, Handover) or (isinstance(act, Approve) and self._is_needed(author))

    def may_end_early(self, serial: int, rules: Rules = LATEST_RULES) -> bool:
        """Whoever could end every epoch at once could stop all runs."""
        most = 1 if serial == _ALL_GUESTS else rules.max_early_ends
        return self.early_ends.get(serial, 0) < most or not self._counts_early_ends(rules)

    @property
    def wants_to_end(self) -> bool:
        return self.is_due or self.load >= _MOST_IDLE_LOAD

    def _ends_with(self, group: Group, block: Block, outcome: BlockOutcome) -> bool:
        if self.confirmed or block.ends:
            return True
        if self.run is None:
            return self.wants_to_end and not has_begun(group, 0, outcome.punctual)
        is_fixed = block.version == 1 and block.closes
        return is_fixed and (not self.run or block.round == len(fixed_phases(group)) - 1)

    def _plan_a_checkpoint(self, group: Group) -> Iterator[Input]:
        # The paper's strategy has no state that could be handed on.
        if self.version > 1 and not group.paper:
            epochs = self.epoch + 1, self.roster.keep_epochs
            if aged := self.schedule.plan(*epochs, has_new_seats=bool(self.confirmed)):
                yield aged

    def _news_of_the_next_epoch(self, group: Group) -> Iterator[Input]:
        for member in sorted((self.leavers() | self.revoked()) - self.departed):
            self.departed.add(member)
            yield Departed(group.members[member].serial)
        if self.wants_to_end:
            yield EndWanted()

    def _is_needed(self, member: Member) -> bool:
        """Whether it is a sealer, and those with live keys would be no quorum."""
        return (
            member.role is Role.SEALER
            and sum(map(self.roster.has_key_of, self.seats.sealers.values())) < self.seats.quorum
        )

    def _apply(self, group: Group, author: Member, act: Act, rules: Rules) -> None:
        match act:
            case Approve(motion) if self._passes(group, author, act, rules):
                if isinstance(motion, Rekey) and motion.serial == author.serial:
                    self._change_own_key(author, motion, rules)
                else:
                    self._carry_out(motion, rules)
            case Redeem() if admit := self.roster.redeem(group.id, act, rules):
                self._carry_out(admit, rules)
            case ClaimKey():
                self.homes[author.serial], self.claimed_keys[author.serial] = act, author.key
                self.is_due |= author.role is Role.SEALER and self._end_early(author.serial, rules)
            case Handover() if author.role is Role.SEALER:
                if (seats := self.next_seats) and seats.are_confirmed_by(group, act):
                    self.confirmed = seats.digest
            case AddTrust(serial=serial) if serial in self.roster.members:
                self._rate(author, act, rules)
            case AppPost():
                self.app_posts += 1

    def _apply_to_objects(
        self, group: Group, author: Member, act: Act, rules: Rules
    ) -> Iterator[Input]:
        objects, may_set = self.objects, author.role is not Role.GUEST and not group.paper
        match act:
            case Add(names, again) if may_set:
                before, repeated = objects.count, objects.add(names, rules, again=again)
                if isinstance(act, AddDescribed):
                    objects.describe(zip(names, act.details, strict=False), rules, again=again)
                yield Added(author.serial, objects.count - before, repeated)
            case Retire(names) if may_set:
                yield Retired(objects.retire(names, rules))
            case Publish(names, grades) if len(names) == len(grades):
                numbers = zip(map(objects.number, names), grades, strict=True)
                known = {number: grade for number, grade in numbers if number is not None}
                yield Published(author.serial, list(known), list(known.values()))
            case Offer() | Follow() | Withdraw() | Expire():
                yield Noticed(author.serial, act)

    def _passes(self, group: Group, author: Member, back: Approve, rules: Rules) -> bool:
        if self.roster.objection(back.motion, rules):
            return False
        is_alive = self.roster.has_key_of(author) or not rules.revokes_at_once
        if is_alive and is_own_affair(group, author, back):
            return True
        if author.role is Role.GUEST:
            return False
        sealers = self.seats.sealers
        return sum(s in sealers for s in self.roster.back(author.serial, back)) >= group.quorum

    def _carry_out(self, motion: RosterChange, rules: Rules) -> None:
        roster = self.roster
        if not isinstance(motion, Admit | Remove | Appoint | Rekey):
            roster.carry_out(motion)
            return
        serial = roster.next_serial if isinstance(motion, Admit) else motion.serial
        before = roster.members.get(serial)
        roster.carry_out(motion)
        roles = {member.role for member in (before, roster.members.get(serial)) if member}
        changes_seats_only = serial in self.seats.sealers or roles == {Role.MEMBER, Role.SEALER}
        # Guests may come and go without end, so they get one turn between them while a run waits.
        if roles == {Role.GUEST} and self.objects.unscored and not self.is_due:
            self.is_due = self._end_early(_ALL_GUESTS, rules)
        else:
            self.is_due |= not (rules.confirms_seats and changes_seats_only)

    def _change_own_key(self, author: Member, rekey: Rekey, rules: Rules) -> None:
        is_shared = author.role is Role.GUEST and rules.revokes_at_once
        may_end = self._end_early(_ALL_GUESTS if is_shared else author.serial, rules)
        # A handover always ends the epoch, so a sealer past its allowance must not cause one.
        needs_handover = rules.confirms_seats and (
            author.serial in self.seats.sealers or author.serial in self.roster.seats.sealers
        )
        if may_end or not needs_handover:
            self.roster.carry_out(rekey)
        self.is_due |= may_end and not (needs_handover and author.role is Role.SEALER)

    def _end_early(self, serial: int, rules: Rules) -> bool:
        if not self.may_end_early(serial, rules):
            return False
        if self._counts_early_ends(rules):
            self.early_ends[serial] = self.early_ends.get(serial, 0) + 1
        return True

    def _counts_early_ends(self, rules: Rules) -> bool:
        return bool(self.objects.unscored) or rules.limits_idle_ends

    def _rate(self, author: Member, rate: AddTrust, rules: Rules) -> None:
        graphs, name = self.ratings.setdefault(author.serial, {}), rules.name_key(rate.graph)
        is_known = rate.serial in graphs.get(name, ())
        has_room = name in graphs or len(graphs) < rules.max_graphs
        if is_known or (has_room and sum(map(len, graphs.values())) < MAX_EDGES_PER_MEMBER):
            edges = graphs.setdefault(name, {})
            total = edges.get(rate.serial, 0) + rate.amount
            edges[rate.serial] = total if abs(total) > _ROUNDING * abs(rate.amount) else 0.0

    def _forget_the_departed(self, rules: Rules) -> None:
        staying = {*self.roster.members, *self.seats.sealers}
        self.roster.drop_moot_motions(rules)
        self.homes = {serial: home for serial, home in self.homes.items() if serial in staying}
        self.claimed_keys = {serial: self.claimed_keys[serial] for serial in self.homes}
        self.last_acts = {s: nonce for s, nonce in self.last_acts.items() if s in staying}
        self.early_ends = {
            s: count for s, count in self.early_ends.items() if s in staying or s == _ALL_GUESTS
        }
        self.ratings = {
            author: {
                name: kept
                for name, edges in graphs.items()
                if (kept := {target: w for target, w in edges.items() if target in staying})
            }
            for author, graphs in self.ratings.items()
            if author in staying
        }
