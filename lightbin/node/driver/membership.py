"""`node.group`: who is in the group, and changing that."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Literal

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import KEY_BYTES, Identity
from lightbin.errors import InputError
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.seal_timeout import current_seal_timeout
from lightbin.node.driver.status import catch_up
from lightbin.node.net.invites import Invite
from lightbin.node.net.transports import Address
from lightbin.protocol.charter import acts
from lightbin.protocol.charter.roster import Roster, own_rekey
from lightbin.protocol.checkpoints.records import Pin
from lightbin.protocol.group import Member, Role
from lightbin.protocol.limits import (
    MAX_EARLY_ENDS_PER_MEMBER,
    MAX_GENESIS_BYTES,
    MAX_MEMBERS,
    MAX_MENDS,
    MAX_VOID_BLOCKS,
)
from lightbin.protocol.names import check_names
from lightbin.protocol.peer import Peer
from lightbin.protocol.recovery.forks import Rival, sign_mend
from lightbin.protocol.wire import encode
from lightbin.values import Motion, Observer

RoleName = Literal["sealer", "member", "guest", "observer"]

_MOST_CONTACTS = 4
_ID_CHARS = 12
_TRACING_DELAYS = 3


@dataclass(frozen=True, slots=True)
class OpenInvite:
    id: str
    role: Role
    uses: int


class Membership:
    """A change returns once it is sealed. It stays queued if the caller stops waiting."""

    def __init__(self, driver: Driver, *, key_is_fixed: bool) -> None:
        self._key_is_fixed = key_is_fixed
        self._driver = driver

    @property
    def _peer(self) -> Peer:
        return self._driver.peer

    @property
    def _roster(self) -> Roster:
        return self._peer.charter.roster

    @property
    def id(self) -> str:
        return self._driver.founding.id.hex()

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
        if isinstance(name, str) and (member := self._roster.named(name)):
            return member
        raise InputError(f"the group has no member {name!r}")

    def motions(self) -> list[Motion]:
        """Those that wait for sealers to approve them."""
        roster = self._roster
        return [self._describe(motion) for motion in roster.pending if not roster.objection(motion)]

    def has_motions(self) -> bool:
        return bool(self._roster.pending)

    def invites(self) -> list[OpenInvite]:
        tickets = self._roster.tickets.values()
        return [OpenInvite(t.key.hex()[:_ID_CHARS], t.role, t.uses) for t in tickets]

    def observers(self) -> list[Observer]:
        """All who may read the board without being members, by the names that they gave."""
        return [
            Observer(each.name, key.hex(), each.ticket.hex()[:_ID_CHARS])
            for key, each in self._roster.observers.items()
        ]

    @property
    def epochs_kept(self) -> int | None:
        """How long the group keeps reports and posts, unless it does for good."""
        return self._roster.keep_epochs or None

    def calling_card(self) -> str:
        """An invite that admits nobody by itself: for the application's rule, or a known key."""
        return str(self._invite(None))

    async def invite(self, role: RoleName = "member", uses: int = 1) -> str:
        """Whoever holds the text can join, once a quorum of sealers has approved the invite."""
        if not (isinstance(uses, int) and 1 <= uses <= MAX_MEMBERS):
            raise InputError(f"an invite has 1 to {MAX_MEMBERS:,} uses, not {uses!r}")
        if len(self._driver.founding.genesis) > MAX_GENESIS_BYTES:
            raise InputError(
                f"no invite can work, since the genesis is over {MAX_GENESIS_BYTES:,} bytes"
            )
        ticket = Identity.generate()
        await catch_up(self._driver)
        invite = self._invite(ticket.private_bytes)
        await self._move(acts.Ticket(ticket.public_key, _role(role), uses))
        return str(invite)

    async def revoke(self, invite: str) -> Motion:
        """Takes the invite, or its id. Its observers lose their links; its members stay."""
        await catch_up(self._driver)
        if len(invite) > _ID_CHARS and (secret := Invite.parse(invite).ticket):
            invite = Identity(secret).public_key.hex()[:_ID_CHARS]
        for key in self._roster.tickets:
            if key.hex()[:_ID_CHARS] == invite:
                return await self._move(acts.Revoke(key))
        raise InputError(f"the group has no open invite {invite[:_ID_CHARS]!r}")

    async def admit(self, name: str, key: bytes, role: RoleName = "member") -> Motion:
        check_names("member", [name], 1)
        await catch_up(self._driver)
        return await self._move(acts.Admit(name, _key(key), _role(role)))

    async def remove(self, name: str) -> Motion:
        return await self._move(acts.Remove(await self._serial_of(name)))

    async def appoint(self, name: str, role: RoleName) -> Motion:
        return await self._move(acts.Appoint(await self._serial_of(name), _role(role)))

    async def replace_key(self, name: str, key: bytes) -> Motion:
        """For a member that lost its key. It keeps its name and the trust that it earned."""
        return await self._move(acts.Rekey(await self._serial_of(name), _key(key)))

    async def keep_history(self, epochs: int | None) -> Motion:
        """Have every node keep reports and posts no longer. With `None`, nothing is deleted."""
        if epochs is not None and not (isinstance(epochs, int) and 1 <= epochs < 2**32):
            raise InputError(f"history is kept for a whole number of epochs, not {epochs!r:.40}")
        if self._driver.founding.paper:
            raise InputError("a group with the paper's strategy keeps its one run")
        await catch_up(self._driver)
        return await self._move(acts.KeepHistory(epochs or 0))

    async def approve(self, motion_id: str, *, yes: bool = True) -> Motion:
        """With `yes=False`, withdraw this member's backing."""
        await catch_up(self._driver)
        for motion in self._roster.pending:
            if _id_of(motion) == motion_id:
                return await self._move(motion, yes=yes)
        raise InputError(f"no motion {motion_id!r} is waiting")

    async def leave(self) -> None:
        await catch_up(self._driver)
        if not self._peer.me or self._peer.me.serial in self._roster.members:
            await self._move(acts.Remove(self.me().serial))

    async def change_key(self) -> None:
        """The node makes a new key, and takes it up when the next epoch begins."""
        if self._key_is_fixed:
            raise InputError("a node on a lent host has that host's key, and cannot change it")
        await catch_up(self._driver)
        serial = self.me().serial
        if not self._peer.charter.may_end_early(serial):
            raise InputError(
                f"a key can change {MAX_EARLY_ENDS_PER_MEMBER} times while objects wait for a run: "
                "score them first, or have the sealers replace it"
            )
        taken = {member.key for member in self._roster.members.values() if member.serial != serial}
        new = self._driver.home.next_identity(unless={*taken, self._peer.identity.public_key})
        self._peer.identities[1:] = [new]
        if self._roster.members[serial].key != new.public_key:
            await self._move(own_rekey(self._driver.founding.id, serial, new))

    async def mend(self) -> None:
        """After a fork, as the only sealer: give up this node's branch, and go on from the other.

        All that was sealed on this one is sealed again there. The members follow by themselves.
        """
        driver = self._driver
        await catch_up(driver)
        peer = self._peer

        def differs_from(rival: Rival | None) -> bool:
            return peer.forks.record.rival != rival

        # The peers may still be tracing the fork back to where it began.
        tracing_s = _TRACING_DELAYS * driver.delay_s
        while await driver.until(partial(differs_from, peer.forks.record.rival), tracing_s):
            pass
        if not (rival := peer.forks.record.rival):
            raise InputError("this node has seen no fork: it must first be linked to both branches")
        if not peer.is_sole_sealer:
            raise InputError("only a group's sole sealer can mend a fork")

        def void_blocks() -> list[bytes]:
            epochs = driver.store.epochs(driver.founding)
            blocks = ((epoch.group.epoch, s) for epoch in epochs for s in epoch.ledger.chain)
            return [s.hash for epoch, s in blocks if (epoch, s.block.slot) >= rival.place]

        void = await asyncio.to_thread(void_blocks)
        if len(void) > MAX_VOID_BLOCKS or len(peer.forks.record.mends) >= MAX_MENDS:
            raise InputError("the fork is too long or too frequent to mend: found a successor")
        peer.router.take_mend(sign_mend(peer.group, peer.identity, rival.place, void))
        driver.wake()
        await driver.until(lambda: driver.peer is not peer)
        timeout = current_seal_timeout()
        timeout.ran_out = not await driver.until(self._has_carried_over, timeout.seconds)

    def me(self) -> Member:
        """This peer's place in the group, in this epoch or else in the next."""
        key = self._peer.identity.public_key
        coming = (member for member in self._roster.members.values() if member.key == key)
        if not (me := self._peer.me or next(coming, None)):
            raise InputError("this peer is not a member of the group, so it can only observe")
        if self._has_gone(me):
            raise InputError("this key has left the group or been replaced, and can change nothing")
        return me

    def _has_carried_over(self) -> bool:
        peer = self._peer
        return peer.guard.is_claimed and not (peer.outbox.waiting or peer.orphans.has_more)

    async def _serial_of(self, name: str) -> int:
        await catch_up(self._driver)
        return self.member(name).serial

    async def _move(self, motion: acts.RosterChange, *, yes: bool = True) -> Motion:
        peer = self._peer
        me = (
            peer.me if peer.me and peer.charter.counts(peer.me, acts.Approve(motion)) else self.me()
        )
        is_own = isinstance(motion, acts.Remove | acts.Rekey) and motion.serial == me.serial
        if me.role is Role.GUEST and not is_own:
            raise InputError("a guest cannot change the group")
        if objection := self._roster.objection(motion):
            raise InputError(objection)
        if yes and isinstance(motion, acts.Remove | acts.Appoint):
            self._check_a_sealer_stays_in_reach(motion.serial)
        text = self._describe(motion).text
        await self._driver.act_and_wait([acts.Approve(motion, yes)])
        await self._until_handed_over()
        if yes and self._roster.objection(motion):
            return Motion(_id_of(motion), text, (), needed=0)
        return self._describe(motion)

    def _has_gone(self, me: Member) -> bool:
        now = self._roster.members.get(me.serial)
        return not now or all(now.key != own.public_key for own in self._peer.identities)

    async def _until_handed_over(self) -> None:
        """New sealers who are online take over within a moment. Others are not waited for."""
        driver = self._driver

        def is_settled() -> bool:
            return not (handover := self._peer.handover) or handover.is_overdue

        await driver.until(is_settled, current_seal_timeout().seconds)
        await driver.next_turn()

    def _check_a_sealer_stays_in_reach(self, unseated: int) -> None:
        members = self._roster.members
        sealers = (member for member in members.values() if member.role is Role.SEALER)
        if len(members) > 2 and [m.serial for m in sealers if self._addresses_of(m)] == [unseated]:
            raise InputError(
                f"{members[unseated].name!r} is the only sealer with an address: "
                "first appoint one that others can dial"
            )

    def _addresses_of(self, member: Member) -> list[Address]:
        driver = self._driver
        if member.key == self._peer.identity.public_key:
            return [driver.connections.address] if driver.connections.address else []
        return driver.connections.addresses_of(member.key)

    def _describe(self, motion: acts.RosterChange) -> Motion:
        group, members = self._peer.group, self._roster.members
        match motion:
            case acts.Admit(name, key, role):
                text = f"admit {name} as a {role}, with key {key.hex()}"
            case acts.Ticket(key, role, uses):
                text = f"open invite {key.hex()[:_ID_CHARS]}, for {uses} to join as {role}"
            case acts.Revoke(ticket):
                text = f"revoke invite {ticket.hex()[:_ID_CHARS]}"
            case acts.KeepHistory(0):
                text = "keep all history from now on"
            case acts.KeepHistory(epochs):
                text = f"keep reports and posts for at most {epochs:,} epochs"
            case acts.Remove(serial):
                text = f"remove {members[serial].name}"
            case acts.Appoint(serial, role):
                text = f"make {members[serial].name} a {role}"
            case acts.Rekey(serial, key):
                text = f"give {members[serial].name} the key {key.hex()}"
        pending, sealers = self._roster.pending.get(motion), self._peer.charter.seats.sealers
        serials = sorted(pending.backers) if pending else []
        backers = filter(None, (members.get(serial) or sealers.get(serial) for serial in serials))
        needed = max(1, group.quorum - sum(serial in sealers for serial in serials))
        return Motion(_id_of(motion), text, tuple(member.name for member in backers), needed)

    def _invite(self, ticket: bytes | None) -> Invite:
        driver, own_key = self._driver, self._peer.identity.public_key
        seated = (member for member in self._peer.group.members if member.role is not Role.GUEST)
        contacts = [
            (member.key, str(address))
            for member in sorted(seated, key=lambda m: (m.key != own_key, m.role != Role.SEALER))
            for address in self._addresses_of(member)
        ]
        if not contacts:
            raise InputError("no member has an address at which a newcomer could reach the group")
        transport = driver.home.network().transport
        pin = self._peer.sync.catch_up.unreached_pin or Pin.of(self._peer.charter)
        return Invite(driver.founding.id, transport, tuple(contacts[:_MOST_CONTACTS]), ticket, pin)


def _id_of(motion: acts.RosterChange) -> str:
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
