"""`node.group`: who is in the group, and changing that."""

from dataclasses import dataclass
from typing import Literal

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import KEY_BYTES, Identity
from lightbin.errors import InputError
from lightbin.node.board import Board
from lightbin.node.invites import Invite
from lightbin.node.status import catch_up
from lightbin.node.transports import Address
from lightbin.protocol.charter import acts
from lightbin.protocol.charter.roster import own_rekey
from lightbin.protocol.group import Member, Role, check_names
from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.wire import encode

RoleName = Literal["sealer", "member", "guest", "observer"]

_MOST_CONTACTS = 4
_ID_CHARS = 12


@dataclass(frozen=True, slots=True)
class Motion:
    id: str
    text: str
    backers: tuple[str, ...]
    needed: int
    """How many more sealers must approve. At 0 it has passed, and holds from the next epoch."""


@dataclass(frozen=True, slots=True)
class OpenInvite:
    id: str
    role: Role
    uses: int


class Membership:
    """A change returns once it is sealed. It stays queued if the caller stops waiting."""

    def __init__(self, board: Board, *, key_is_fixed: bool) -> None:
        self._key_is_fixed = key_is_fixed
        self._board = board
        self._peer = board.peer
        self._roster = board.peer.charter.roster

    @property
    def id(self) -> str:
        return self._board.founding.id.hex()

    @property
    def tolerance(self) -> int:
        """How many sealers may be offline or dishonest."""
        return self._peer.group.tolerance

    def members(self) -> list[Member]:
        """Of this epoch."""
        return list(self._peer.group.members)

    def next_members(self) -> list[Member]:
        """Of the next epoch, as things stand."""
        return list(self._roster.members.values())

    def member(self, name: str) -> Member:
        """As it will be in the next epoch."""
        for member in self._roster.members.values():
            if member.name == name:
                return member
        raise InputError(f"the group has no member {name!r}")

    def motions(self) -> list[Motion]:
        """Those that wait for sealers to approve them."""
        pending = (p for p in self._roster.pending if not self._roster.objection(p.motion))
        return [self._describe(p.motion) for p in pending]

    def invites(self) -> list[OpenInvite]:
        tickets = self._roster.tickets.values()
        return [OpenInvite(t.key.hex()[:_ID_CHARS], t.role, t.uses) for t in tickets]

    def calling_card(self) -> str:
        """An invite that admits nobody by itself: for the application's rule, or a known key."""
        return str(self._invite(None))

    async def invite(self, role: RoleName = "member", uses: int = 1) -> str:
        """Whoever holds the text can join, once a quorum of sealers has approved the invite."""
        if not (isinstance(uses, int) and 1 <= uses <= MAX_MEMBERS):
            raise InputError(f"an invite has 1 to {MAX_MEMBERS:,} uses, not {uses!r}")
        ticket = Identity.generate()
        await catch_up(self._board)
        invite = self._invite(ticket.private_bytes)
        await self._move(acts.Ticket(ticket.public_key, _role(role), uses))
        return str(invite)

    async def revoke(self, invite: str) -> Motion:
        """Takes the invite, or its id. Its observers lose their links; its members stay."""
        await catch_up(self._board)
        if len(invite) > _ID_CHARS and (secret := Invite.parse(invite).ticket):
            invite = Identity(secret).public_key.hex()[:_ID_CHARS]
        for key in self._roster.tickets:
            if key.hex()[:_ID_CHARS] == invite:
                return await self._move(acts.Revoke(key))
        raise InputError(f"the group has no open invite {invite[:_ID_CHARS]!r}")

    async def admit(self, name: str, key: bytes, role: RoleName = "member") -> Motion:
        check_names("member", [name], 1)
        await catch_up(self._board)
        return await self._move(acts.Admit(name, _key(key), _role(role)))

    async def remove(self, name: str) -> Motion:
        return await self._move(acts.Remove(await self._serial_of(name)))

    async def appoint(self, name: str, role: RoleName) -> Motion:
        return await self._move(acts.Appoint(await self._serial_of(name), _role(role)))

    async def replace_key(self, name: str, key: bytes) -> Motion:
        """For a member that lost its key. It keeps its name and the trust that it earned."""
        return await self._move(acts.Rekey(await self._serial_of(name), _key(key)))

    async def approve(self, motion_id: str, *, yes: bool = True) -> Motion:
        """With `yes=False`, withdraw this member's backing."""
        await catch_up(self._board)
        for pending in self._roster.pending:
            if _id_of(pending.motion) == motion_id:
                return await self._move(pending.motion, yes=yes)
        raise InputError(f"no motion {motion_id!r} is waiting")

    async def leave(self) -> None:
        await catch_up(self._board)
        if self.me().serial in self._roster.members:
            await self._move(acts.Remove(self.me().serial))

    async def change_key(self) -> None:
        """The node makes a new key, and takes it up when the next epoch begins."""
        if self._key_is_fixed:
            raise InputError("a node on a lent host has that host's key, and cannot change it")
        await catch_up(self._board)
        serial = self.me().serial
        taken = {member.key for member in self._roster.members.values() if member.serial != serial}
        new = self._board.home.next_identity(unless={*taken, self._peer.identity.public_key})
        self._peer.identities[1:] = [new]
        if self._roster.members[serial].key != new.public_key:
            await self._move(own_rekey(self._board.founding.id, serial, new))

    def me(self) -> Member:
        """This peer's place in the group, in this epoch or else in the next."""
        key = self._peer.identity.public_key
        coming = (member for member in self._roster.members.values() if member.key == key)
        if not (me := self._peer.me or next(coming, None)):
            raise InputError("this peer is not a member of the group, so it can only observe")
        return me

    async def _serial_of(self, name: str) -> int:
        await catch_up(self._board)
        return self.member(name).serial

    async def _move(self, motion: acts.Motion, *, yes: bool = True) -> Motion:
        me = self.me()
        is_own = isinstance(motion, acts.Remove | acts.Rekey) and motion.serial == me.serial
        if me.role is Role.GUEST and not is_own:
            raise InputError("a guest cannot change the group")
        if objection := self._roster.objection(motion):
            raise InputError(objection)
        if yes and isinstance(motion, acts.Remove | acts.Appoint):
            self._check_a_sealer_stays_in_reach(motion.serial)
        text = self._describe(motion).text
        await self._board.act_and_wait([acts.Back(motion, yes)])
        if yes and self._roster.objection(motion):
            return Motion(_id_of(motion), text, (), needed=0)
        return self._describe(motion)

    def _check_a_sealer_stays_in_reach(self, unseated: int) -> None:
        members = self._roster.members
        sealers = (member for member in members.values() if member.role is Role.SEALER)
        if len(members) > 2 and [m.serial for m in sealers if self._addresses_of(m)] == [unseated]:
            raise InputError(
                f"{members[unseated].name!r} is the only sealer with an address: "
                "first appoint one that others can dial"
            )

    def _addresses_of(self, member: Member) -> list[Address]:
        board = self._board
        if member.key == self._peer.identity.public_key:
            return [board.address] if board.address else []
        return board.contacts.addresses_of(member.key)

    def _describe(self, motion: acts.Motion) -> Motion:
        group, members = self._peer.group, self._roster.members
        match motion:
            case acts.Admit(name, key, role):
                text = f"admit {name} as a {role}, with key {key.hex()}"
            case acts.Ticket(key, role, uses):
                text = f"open invite {key.hex()[:_ID_CHARS]}, for {uses} to join as {role}"
            case acts.Revoke(ticket):
                text = f"revoke invite {ticket.hex()[:_ID_CHARS]}"
            case acts.Remove(serial):
                text = f"remove {members[serial].name}"
            case acts.Appoint(serial, role):
                text = f"make {members[serial].name} a {role}"
            case acts.Rekey(serial, key):
                text = f"give {members[serial].name} the key {key.hex()}"
        serials = {s for p in self._roster.pending if p.motion == motion for s in p.backers}
        backers = [member for member in group.members if member.serial in serials]
        needed = max(1, group.quorum - sum(member.role is Role.SEALER for member in backers))
        return Motion(_id_of(motion), text, tuple(member.name for member in backers), needed)

    def _invite(self, ticket: bytes | None) -> Invite:
        board, own_key = self._board, self._peer.identity.public_key
        seated = (member for member in self._peer.group.members if member.role is not Role.GUEST)
        contacts = [
            (member.key, str(address))
            for member in sorted(seated, key=lambda m: (m.key != own_key, m.role != Role.SEALER))
            for address in self._addresses_of(member)
        ]
        if not contacts:
            raise InputError("no member has an address at which a newcomer could reach the group")
        transport = board.home.network().transport
        return Invite(board.founding.id, transport, tuple(contacts[:_MOST_CONTACTS]), ticket)


def _id_of(motion: acts.Motion) -> str:
    # Long enough that nobody can make another motion with the id of one that a sealer has read.
    return digest("motion", encode(motion)).hex()[:32]


def _role(name: str) -> Role:
    if name not in list(Role):
        raise InputError(f"unknown role {name!r}; choose from {', '.join(Role)}")
    return Role(name)


def _key(key: bytes) -> bytes:
    if not isinstance(key, bytes) or len(key) != KEY_BYTES:
        raise InputError(f"a public key has {KEY_BYTES} bytes")
    return key
