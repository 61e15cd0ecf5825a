"""Who the members are to be, and the motions that would change that.

A motion passes when a quorum of this epoch's sealers back it. A member needs nobody's backing to
leave or to change its own key. No change may leave the group without a sealer.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct, structs

from lightbin.crypto.keys import Identity, is_signed_by, is_strong_key
from lightbin.protocol.charter.acts import (
    Admit,
    Appoint,
    Approve,
    KeepHistory,
    Redeem,
    Rekey,
    Remove,
    Revoke,
    RosterChange,
    Ticket,
    Voucher,
)
from lightbin.protocol.charter.seats import Seats
from lightbin.protocol.group import Group, Member, Role, statement
from lightbin.protocol.limits import (
    LEAST_EPOCHS_KEPT,
    MAX_APPROVALS_PER_MEMBER,
    MAX_MEMBERS,
    MAX_TICKETS,
)
from lightbin.protocol.names import canonical
from lightbin.protocol.versions import LATEST_RULES, Rules


class PendingMotion(Struct, array_like=True):
    motion: RosterChange
    number: int
    """Later motions have higher ones."""
    backers: dict[int, None]
    """Serials. Any member may move a motion, but only sealers count."""


class Reader(Struct, frozen=True, array_like=True):
    name: str
    ticket: bytes


class Roster(Struct, array_like=True, dict=True):
    members: dict[int, Member]
    """By serial, in order of admission."""
    next_serial: int
    tickets: dict[bytes, Ticket] = {}
    entered: dict[bytes, dict[bytes, None]] = {}
    """The keys that have used each open ticket. A pass is public, so it must work only once."""
    motions: list[PendingMotion] = []
    """Only as stored. See `pending`."""
    next_motion: int = 0
    observers: dict[bytes, Reader] = {}
    """By key."""
    keep_epochs: int = 0

    def __post_init__(self) -> None:
        """Indexes, so that no act takes longer in a large group or among many motions."""
        self.pending = {pending.motion: pending for pending in self.motions}
        self._keys = {member.key for member in self.members.values()}
        self._named: defaultdict[str, list[Member]] = defaultdict(list)
        for member in self.members.values():
            self._named[canonical(member.name)].append(member)
        self._backed: defaultdict[int, dict[int, PendingMotion]] = defaultdict(dict)
        for pending in self.motions:
            for serial in pending.backers:
                self._backed[serial][pending.number] = pending

    @cached_property
    def seats(self) -> Seats:
        return Seats.among(self.members.values())

    def named(self, name: str) -> Member | None:
        namesakes = self._named.get(canonical(name), ())
        return max(namesakes, key=lambda member: member.name == name, default=None)

    def has_key_of(self, member: Member) -> bool:
        """Not once the member has left, or its key has been replaced."""
        return (now := self.members.get(member.serial)) is not None and now.key == member.key

    def objection(self, motion: RosterChange, rules: Rules = LATEST_RULES) -> str | None:
        """Why the motion can do nothing, unless it can."""
        match motion:
            case Admit(name, key, role):
                if role is Role.OBSERVER:
                    return "observers are not members"
                if len(self.members) >= rules.max_members:
                    return f"the group is full, at {rules.max_members:,} members"
                namesake = self.named(name)
                if namesake and rules.name_key(namesake.name) == rules.name_key(name):
                    return f"the name {name!r} is taken"
                return self._objection_to_key(key)
            case Ticket(key, _, uses):
                if len(self.tickets) >= MAX_TICKETS:
                    return f"the group already has {MAX_TICKETS:,} open invites"
                return None if uses and key not in self.tickets else "the invite is not new"
            case Revoke(ticket):
                return None if ticket in self.tickets else "there is no such invite"
            case KeepHistory(epochs):
                if 0 < epochs < LEAST_EPOCHS_KEPT:
                    return f"a group keeps at least {LEAST_EPOCHS_KEPT} epochs"
                return "the group keeps that much already" if epochs == self.keep_epochs else None
        if not (member := self.members.get(motion.serial)):
            return "there is no such member"
        if isinstance(motion, Rekey):
            return self._objection_to_key(motion.key)
        if isinstance(motion, Appoint) and motion.role in (member.role, Role.OBSERVER):
            return f"{member.name!r} is a {member.role}, and cannot be made a {motion.role}"
        if member.role is Role.SEALER and len(self.seats.sealers) == 1:
            return f"{member.name!r} is the only sealer: appoint another first"
        return None

    def back(self, serial: int, back: Approve) -> Iterable[int]:
        """Note a member's say on a motion, and return all who back it."""
        if not (pending := self.pending.get(back.motion)):
            pending = PendingMotion(back.motion, self.next_motion, {})
            self.next_motion += 1
        backed = self._backed[serial]
        pending.backers.pop(serial, None)
        backed.pop(pending.number, None)
        if back.yes:
            if len(backed) >= MAX_APPROVALS_PER_MEMBER:
                oldest = backed.pop(min(backed))
                del oldest.backers[serial]
                self._file(oldest)
            pending.backers[serial], backed[pending.number] = None, pending
        self._file(pending)
        return pending.backers

    def ticket_behind(self, group_id: bytes, enter: Redeem) -> Ticket | None:
        voucher, signed = enter.voucher, _voucher_statement(group_id, enter.name, enter.key)
        is_good = (
            voucher.ticket in self.tickets
            and enter.key not in self.entered.get(voucher.ticket, ())
            and is_signed_by(voucher.ticket, signed, voucher.signature)
            and is_signed_by(enter.key, signed, voucher.countersignature)
        )
        return self.tickets[voucher.ticket] if is_good else None

    def redeem(self, group_id: bytes, enter: Redeem, rules: Rules) -> Admit | None:
        """Use the pass up, if it is good, for the admission that it is worth."""
        ticket = self.ticket_behind(group_id, enter)
        if ticket and ticket.role is Role.OBSERVER and len(self.observers) < MAX_MEMBERS:
            self.observers.setdefault(enter.key, Reader(enter.name, ticket.key))
        if not ticket or self.objection(admit := Admit(enter.name, enter.key, ticket.role), rules):
            return None
        self.tickets[ticket.key] = structs.replace(ticket, uses=ticket.uses - 1)
        self.entered.setdefault(ticket.key, {})[enter.key] = None
        if ticket.uses == 1:
            self.carry_out(Revoke(ticket.key))
        return admit

    def expel(self, serials: Iterable[int]) -> None:
        for serial in serials:
            if not self.objection(Remove(serial)):
                self.carry_out(Remove(serial))

    def carry_out(self, motion: RosterChange) -> None:
        match motion:
            case Admit(name, key, role):
                self._put(self.next_serial, Member(name, key, role, self.next_serial))
                self.next_serial += 1
            case Remove(serial):
                self._put(serial, None)
            case Appoint(serial, role):
                self._put(serial, structs.replace(self.members[serial], role=role))
            case Rekey(serial, key):
                self._put(serial, structs.replace(self.members[serial], key=key))
            case Ticket(key):
                self.tickets[key] = motion
            case Revoke(ticket):
                del self.tickets[ticket]
                self.entered.pop(ticket, None)
                self.observers = {k: o for k, o in self.observers.items() if o.ticket != ticket}
            case KeepHistory(epochs):
                self.keep_epochs = epochs
        if motion in self.pending:
            self._drop(self.pending[motion])

    def drop_moot_motions(self, rules: Rules) -> None:
        for serial in self._backed.keys() - self.members.keys():
            for pending in self._backed.pop(serial).values():
                del pending.backers[serial]
        for pending in list(self.pending.values()):
            if not pending.backers or self.objection(pending.motion, rules):
                self._drop(pending)

    def _put(self, serial: int, new: Member | None) -> None:
        if old := self.members.get(serial):
            self._keys.remove(old.key)
            self._named[canonical(old.name)].remove(old)
        if new:
            self.members[serial] = new
            self._keys.add(new.key)
            self._named[canonical(new.name)].append(new)
        elif old:
            del self.members[serial]
            if not self._named[canonical(old.name)]:
                del self._named[canonical(old.name)]
        if any(member and member.role is Role.SEALER for member in (old, new)):
            vars(self).pop("seats", None)

    def _file(self, pending: PendingMotion) -> None:
        if pending.backers:
            self.pending[pending.motion] = pending
        else:
            self.pending.pop(pending.motion, None)

    def _drop(self, pending: PendingMotion) -> None:
        del self.pending[pending.motion]
        for serial in pending.backers:
            del self._backed[serial][pending.number]

    def _objection_to_key(self, key: bytes) -> str | None:
        if key in self._keys:
            return "the key is already a member's"
        return None if is_strong_key(key) else "the key is not a valid Ed25519 public key"


def make_voucher(group_id: bytes, ticket: Identity, name: str, holder: Identity) -> Voucher:
    signed = _voucher_statement(group_id, name, holder.public_key)
    return Voucher(ticket.public_key, ticket.sign(signed), holder.sign(signed))


def own_rekey(group_id: bytes, serial: int, new: Identity) -> Rekey:
    return Rekey(serial, new.public_key, new.sign(_rekey_statement(group_id, serial)))


def is_own_affair(group: Group, author: Member, back: Approve) -> bool:
    match back:
        case Approve(Remove(author.serial), True):
            return True
        case Approve(Rekey(author.serial, key, bytes(proof)), True):
            return is_signed_by(key, _rekey_statement(group.id, author.serial), proof)
    return False


def _rekey_statement(group_id: bytes, serial: int) -> bytes:
    return statement(group_id, 0, "rekey", serial.to_bytes(8))


def _voucher_statement(group_id: bytes, name: str, key: bytes) -> bytes:
    # A stranger does not know the epoch.
    return statement(group_id, 0, "pass", key + name.encode())
