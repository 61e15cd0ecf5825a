"""Handing the board over to other sealers.

Sealers who never come online would stop the group, and undoing their appointment would need their
votes. So the old sealers stay until a quorum of the new ones has signed that it is ready.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity, is_signed_by
from lightbin.protocol.charter.acts import Handover
from lightbin.protocol.group import Group, Member, Role, tolerance_of
from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.names import canonical


class Seats(NamedTuple):
    """A set of sealers."""

    sealers: Mapping[int, Member]
    """By serial."""
    digest: bytes

    @classmethod
    def among(cls, members: Iterable[Member]) -> Self:
        sealers = {member.serial: member for member in members if member.role is Role.SEALER}
        parts = (part for serial in sorted(sealers) for part in (serial, sealers[serial].key))
        return cls(sealers, digest("seats", *parts))

    @property
    def tolerance(self) -> int:
        return tolerance_of(len(self.sealers))

    @property
    def quorum(self) -> int:
        return len(self.sealers) - self.tolerance

    def sign_ready(self, group: Group, identity: Identity) -> bytes:
        return group.sign(identity, "ready", self.digest)

    def is_ready(self, group: Group, serial: int, signature: bytes) -> bool:
        signed = group.statement("ready", self.digest)
        return serial in self.sealers and is_signed_by(self.sealers[serial].key, signed, signature)

    def are_confirmed_by(self, group: Group, handover: Handover) -> bool:
        signatures = dict(handover.signatures)
        return len(signatures) >= self.quorum and all(
            self.is_ready(group, serial, signature) for serial, signature in signatures.items()
        )


def keep_seats(members: Iterable[Member], wanted: Iterable[Member]) -> tuple[Member, ...]:
    """The `wanted` members, but under the sealers that `members` has."""
    kept = {member.serial: member for member in members if member.role is Role.SEALER}
    names, keys = {canonical(m.name) for m in kept.values()}, {m.key for m in kept.values()}
    others = [
        Member(m.name, m.key, Role.MEMBER if m.role is Role.SEALER else m.role, m.serial)
        for m in wanted
        if not (m.serial in kept or m.key in keys or canonical(m.name) in names)
    ]
    roster = [*kept.values(), *others][:MAX_MEMBERS]
    return tuple(sorted(roster, key=lambda member: member.serial))
