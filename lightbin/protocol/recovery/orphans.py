"""The changes that a disowned branch had sealed, until they are sealed again on the other.

The sealer says again all that touches the members or the objects, in order, since their authors
may never return. What speaks for a member, such as its posts and its trust, only it can say again.
"""

from collections.abc import Iterable

from msgspec import Struct, structs

from lightbin.protocol.charter.acts import (
    Act,
    Add,
    AddTrust,
    Appoint,
    Approve,
    ClaimKey,
    Handover,
    Notice,
    QueuedAct,
    Redeem,
    Rekey,
    Remove,
    Retire,
)
from lightbin.protocol.charter.charter import SealedAct
from lightbin.protocol.charter.roster import Roster, is_own_affair
from lightbin.protocol.group import Group, Role
from lightbin.protocol.history import FoldedEpoch
from lightbin.protocol.limits import MAX_NOTE_ACTS
from lightbin.protocol.recovery.incarnation import Place


class OrphanedAct(Struct, frozen=True, array_like=True):
    queued: QueuedAct
    subject: str | None
    """The member that it is about. Each branch has given out serials of its own."""


def gather(
    epochs: Iterable[FoldedEpoch],
    me: int | None,
    unsealed: Iterable[QueuedAct],
    since: Place,
    *,
    is_sealer: bool,
) -> list[OrphanedAct]:
    """What the member with this serial may have to say again, and then what it had yet to say.

    Best taken from the whole log, so that nothing depends on where the fork is thought to be.
    """
    names: dict[int, str] = {}
    acts: dict[int, QueuedAct] = {}
    for epoch in epochs:
        group = epoch.group
        names |= {
            m.serial: m.name for m in (*group.members, *epoch.charter.roster.members.values())
        }
        for slot, sealed in epoch.acts:
            is_mine = is_sealer if _is_for_the_sealer(group, sealed) else sealed.author.serial == me
            is_lasting = not isinstance(sealed.queued.act, ClaimKey | Handover | Notice)
            if is_mine and is_lasting and (group.epoch, slot) >= since:
                acts.setdefault(sealed.queued.nonce, sealed.queued)
    return [
        OrphanedAct(
            queued, None if (serial := _subject_of(queued.act)) is None else names.get(serial, "")
        )
        for queued in (*acts.values(), *unsealed)
    ]


class Orphans:
    def __init__(self, stored: Iterable[OrphanedAct]) -> None:
        self.waiting = {orphaned.queued.nonce: orphaned for orphaned in stored}
        self._is_stuck = False

    @property
    def has_more(self) -> bool:
        """Whether any may be ready to be said."""
        return bool(self.waiting) and not self._is_stuck

    def drop_sealed(self, acts: Iterable[SealedAct]) -> list[int]:
        """Those that the other branch has too. Returns the nonces of such acts."""
        held = ((self.waiting.get(queued.nonce), queued) for _, queued in acts)
        return [self.waiting.pop(d.nonce).queued.nonce for c, d in held if c and c.queued == d]

    def release(self, roster: Roster) -> list[QueuedAct]:
        """The next that can be said. One about a member that is not here yet stays behind."""
        batch: list[QueuedAct] = []
        for orphaned in self.waiting.values():
            if orphaned.subject is None:
                batch.append(orphaned.queued)
            elif member := roster.named(orphaned.subject):
                batch.append(
                    QueuedAct(orphaned.queued.nonce, _about(member.serial, orphaned.queued.act))
                )
            elif batch:
                break
            if len(batch) == MAX_NOTE_ACTS:
                break
        self._is_stuck = not batch
        for queued in batch:
            del self.waiting[queued.nonce]
        return batch


def _is_for_the_sealer(group: Group, sealed: SealedAct) -> bool:
    author, act = sealed.author, sealed.queued.act
    if isinstance(act, Approve):
        return is_own_affair(group, author, act)
    return isinstance(act, Redeem) or (
        isinstance(act, Add | Retire) and author.role is not Role.GUEST
    )


def _subject_of(act: Act) -> int | None:
    match act:
        case AddTrust(serial=serial) | Approve(Remove(serial) | Appoint(serial) | Rekey(serial)):
            return serial
    return None


def _about(serial: int, act: Act) -> Act:
    if isinstance(act, Approve):
        return Approve(structs.replace(act.motion, serial=serial), act.yes)
    return structs.replace(act, serial=serial)
