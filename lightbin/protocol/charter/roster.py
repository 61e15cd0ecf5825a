"""Who the members of the next epoch will be.

A motion passes when a quorum of this epoch's sealers back it. A member needs nobody's backing to
leave or to change its own key. No change may leave the group without a sealer.
"""

from collections.abc import Iterable

from msgspec import Struct, structs

from lightbin.crypto.keys import Identity, is_signed_by, is_strong_key
from lightbin.protocol.charter.acts import (
    Admit,
    Appoint,
    Back,
    Enter,
    Motion,
    Pass,
    Rekey,
    Remove,
    Revoke,
    Ticket,
)
from lightbin.protocol.group import Group, Member, Role, statement
from lightbin.protocol.limits import MAX_BACKINGS_PER_MEMBER, MAX_MEMBERS, MAX_TICKETS


class Pending(Struct, array_like=True):
    motion: Motion
    backers: list[int]
    """Serials. Any member may move a motion, but only sealers count."""


class Roster(Struct, array_like=True):
    members: dict[int, Member]
    """By serial, in order of admission."""
    next_serial: int
    tickets: dict[bytes, Ticket]
    pending: list[Pending]
    entered: dict[bytes, list[bytes]]
    """The keys that have used each open ticket. A pass is public, so it must work only once."""

    def objection(self, motion: Motion) -> str | None:
        """Why the motion can do nothing, unless it can."""
        match motion:
            case Admit(name, key, role):
                if role is Role.OBSERVER:
                    return "observers are not members"
                if len(self.members) >= MAX_MEMBERS:
                    return f"the group is full, at {MAX_MEMBERS:,} members"
                if any(member.name == name for member in self.members.values()):
                    return f"the name {name!r} is taken"
                return self._objection_to_key(key)
            case Ticket(key, _, uses):
                if len(self.tickets) >= MAX_TICKETS:
                    return f"the group already has {MAX_TICKETS:,} open invites"
                return None if uses and key not in self.tickets else "the invite is not new"
            case Revoke(ticket):
                return None if ticket in self.tickets else "there is no such invite"
        if not (member := self.members.get(motion.serial)):
            return "there is no such member"
        if isinstance(motion, Rekey):
            return self._objection_to_key(motion.key)
        if isinstance(motion, Appoint) and motion.role in (member.role, Role.OBSERVER):
            return f"{member.name!r} is a {member.role}, and cannot be made a {motion.role}"
        if [m for m in self.members.values() if m.role is Role.SEALER] == [member]:
            return f"{member.name!r} is the only sealer: appoint another first"
        return None

    def back(self, group: Group, author: Member, back: Back) -> bool:
        """Returns whether the motion has now passed."""
        motion = back.motion
        if self.objection(motion):
            return False
        if back.yes and _is_own_affair(group.id, author, motion):
            self.carry_out(motion)
            return True
        if author.role is Role.GUEST:
            return False
        backers = self._note_backing(author.serial, back)
        if sum(group.members[sealer].serial in backers for sealer in group.sealers) < group.quorum:
            return False
        self.carry_out(motion)
        return True

    def ticket_behind(self, group_id: bytes, enter: Enter) -> Ticket | None:
        pass_, signed = enter.pass_, _pass_statement(group_id, enter.name, enter.key)
        is_good = (
            pass_.ticket in self.tickets
            and enter.key not in self.entered.get(pass_.ticket, ())
            and is_signed_by(pass_.ticket, signed, pass_.signature)
            and is_signed_by(enter.key, signed, pass_.countersignature)
        )
        return self.tickets[pass_.ticket] if is_good else None

    def enter(self, group_id: bytes, enter: Enter) -> None:
        ticket = self.ticket_behind(group_id, enter)
        if ticket and not self.objection(admit := Admit(enter.name, enter.key, ticket.role)):
            self.tickets[ticket.key] = structs.replace(ticket, uses=ticket.uses - 1)
            self.entered.setdefault(ticket.key, []).append(enter.key)
            if ticket.uses == 1:
                self.carry_out(Revoke(ticket.key))
            self.carry_out(admit)

    def expel(self, serials: Iterable[int]) -> None:
        for serial in serials:
            if not self.objection(Remove(serial)):
                self.carry_out(Remove(serial))

    def carry_out(self, motion: Motion) -> None:
        match motion:
            case Admit(name, key, role):
                self.members[self.next_serial] = Member(name, key, role, self.next_serial)
                self.next_serial += 1
            case Remove(serial):
                del self.members[serial]
            case Appoint(serial, role):
                self.members[serial] = structs.replace(self.members[serial], role=role)
            case Rekey(serial, key):
                self.members[serial] = structs.replace(self.members[serial], key=key)
            case Ticket(key):
                self.tickets[key] = motion
            case Revoke(ticket):
                del self.tickets[ticket]
                self.entered.pop(ticket, None)
        self.pending = [pending for pending in self.pending if pending.motion != motion]

    def drop_moot_motions(self) -> None:
        for pending in self.pending:
            pending.backers = [serial for serial in pending.backers if serial in self.members]
        self.pending = [p for p in self.pending if p.backers and not self.objection(p.motion)]

    def _note_backing(self, serial: int, back: Back) -> list[int]:
        pending = next((p for p in self.pending if p.motion == back.motion), None)
        if pending is None:
            self.pending.append(pending := Pending(back.motion, []))
        pending.backers = [backer for backer in pending.backers if backer != serial]
        if back.yes:
            backed = [other for other in self.pending if serial in other.backers]
            if len(backed) >= MAX_BACKINGS_PER_MEMBER:
                backed[0].backers.remove(serial)
            pending.backers.append(serial)
        self.pending = [other for other in self.pending if other.backers]
        return pending.backers

    def _objection_to_key(self, key: bytes) -> str | None:
        if any(member.key == key for member in self.members.values()):
            return "the key is already a member's"
        return None if is_strong_key(key) else "the key is not a valid Ed25519 public key"


def make_pass(group_id: bytes, ticket: Identity, name: str, holder: Identity) -> Pass:
    signed = _pass_statement(group_id, name, holder.public_key)
    return Pass(ticket.public_key, ticket.sign(signed), holder.sign(signed))


def own_rekey(group_id: bytes, serial: int, new: Identity) -> Rekey:
    return Rekey(serial, new.public_key, new.sign(_rekey_statement(group_id, serial)))


def _is_own_affair(group_id: bytes, author: Member, motion: Motion) -> bool:
    match motion:
        case Remove(author.serial):
            return True
        case Rekey(author.serial, key, bytes(proof)):
            return is_signed_by(key, _rekey_statement(group_id, author.serial), proof)
    return False


def _rekey_statement(group_id: bytes, serial: int) -> bytes:
    return statement(group_id, 0, "rekey", serial.to_bytes(8))


def _pass_statement(group_id: bytes, name: str, key: bytes) -> bytes:
    # A stranger does not know the epoch.
    return statement(group_id, 0, "pass", key + name.encode())
