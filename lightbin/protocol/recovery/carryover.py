"""The changes that a disowned branch had sealed, until they are sealed again on the other.

The sealer says again all that touches the members or the objects, in order, since their authors
may never return. What speaks for a member, such as its posts and its trust, only it can say again.
"""

from collections.abc import Iterable

from msgspec import Struct, structs

from lightbin.protocol.charter.acts import (
    Act,
    Add,
    Appoint,
    Back,
    Deed,
    Enter,
    Handover,
    Rate,
    Rekey,
    Remove,
    Restored,
    Retire,
)
from lightbin.protocol.charter.charter import SealedDeed
from lightbin.protocol.charter.roster import Roster, is_own_affair
from lightbin.protocol.group import Group, Role
from lightbin.protocol.history import FoldedEpoch
from lightbin.protocol.limits import MAX_NOTE_ACTS


class Carried(Struct, frozen=True, array_like=True):
    deed: Deed
    subject: str | None
    """The member that it is about. Each branch has given out serials of its own."""


def gather(
    epochs: Iterable[FoldedEpoch], me: int | None, queued: Iterable[Deed], *, is_sealer: bool
) -> list[Carried]:
    """What the member with this serial may have to say again, and then what it had yet to say.

    It is taken from the whole log, so that nothing depends on where the fork is thought to be.
    """
    names: dict[int, str] = {}
    deeds: dict[int, Deed] = {}
    for epoch in epochs:
        group = epoch.group
        names |= {
            m.serial: m.name for m in (*group.members, *epoch.charter.roster.members.values())
        }
        for _, sealed in epoch.deeds:
            is_mine = is_sealer if _is_for_the_sealer(group, sealed) else sealed.author.serial == me
            is_lasting = not isinstance(sealed.deed.act, Restored | Handover)
            if is_mine and is_lasting:
                deeds.setdefault(sealed.deed.nonce, sealed.deed)
    return [
        Carried(deed, None if (serial := _subject_of(deed.act)) is None else names.get(serial, ""))
        for deed in (*deeds.values(), *queued)
    ]


class Carryover:
    def __init__(self, stored: Iterable[Carried]) -> None:
        self.waiting = {carried.deed.nonce: carried for carried in stored}
        self._is_stuck = False

    @property
    def has_more(self) -> bool:
        """Whether any may be ready to be said."""
        return bool(self.waiting) and not self._is_stuck

    def drop_sealed(self, deeds: Iterable[SealedDeed]) -> list[int]:
        """Those that the other branch has too. Returns the nonces of such acts."""
        held = ((self.waiting.get(deed.nonce), deed) for _, deed in deeds)
        return [self.waiting.pop(d.nonce).deed.nonce for c, d in held if c and c.deed == d]

    def release(self, roster: Roster) -> list[Deed]:
        """The next that can be said. One about a member that is not here yet stays behind."""
        batch: list[Deed] = []
        for carried in self.waiting.values():
            if carried.subject is None:
                batch.append(carried.deed)
            elif member := roster.named(carried.subject):
                batch.append(Deed(carried.deed.nonce, _about(member.serial, carried.deed.act)))
            elif batch:
                break
            if len(batch) == MAX_NOTE_ACTS:
                break
        self._is_stuck = not batch
        for deed in batch:
            del self.waiting[deed.nonce]
        return batch


def _is_for_the_sealer(group: Group, sealed: SealedDeed) -> bool:
    author, act = sealed.author, sealed.deed.act
    if isinstance(act, Back):
        return is_own_affair(group, author, act)
    return isinstance(act, Enter) or (
        isinstance(act, Add | Retire) and author.role is not Role.GUEST
    )


def _subject_of(act: Act) -> int | None:
    match act:
        case Rate(serial=serial) | Back(Remove(serial) | Appoint(serial) | Rekey(serial)):
            return serial
    return None


def _about(serial: int, act: Act) -> Act:
    if isinstance(act, Back):
        return Back(structs.replace(act.motion, serial=serial), act.yes)
    return structs.replace(act, serial=serial)
