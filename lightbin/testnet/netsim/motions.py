"""The promise that members change only as a quorum, or the member itself, has said."""

from collections import defaultdict
from collections.abc import Container

from lightbin.protocol.charter.acts import (
    Admit,
    Approve,
    Handover,
    KeepHistory,
    Rekey,
    Remove,
    Revoke,
    RosterChange,
    Ticket,
)
from lightbin.protocol.charter.charter import SealedAct
from lightbin.protocol.group import Group
from lightbin.testnet.netsim.epoch_checker import BrokenPromise


class MotionChecker:
    def __init__(self) -> None:
        self._backers: defaultdict[RosterChange, set[int]] = defaultdict(set)
        self._warranted: set[str] = set()
        """The names of those about whom a motion has passed."""
        self._ready: defaultdict[int, set[int]] = defaultdict(set)
        """By epoch: the serials of those whose word a handover has brought."""

    def note(self, group: Group, sealed: SealedAct) -> None:
        author, act = sealed.author, sealed.queued.act
        if isinstance(act, Handover):
            self._ready[group.epoch].update(serial for serial, _ in act.signatures)
        if not isinstance(act, Approve) or isinstance(
            motion := act.motion, Ticket | Revoke | KeepHistory
        ):
            return
        self._backers[motion].add(author.serial)
        against = sum(group.members[s].serial not in self._backers[motion] for s in group.sealers)
        is_own = isinstance(motion, Remove | Rekey) and motion.serial == author.serial
        if is_own or 3 * against < len(group.sealers):
            if isinstance(motion, Admit):
                self._warranted.add(motion.name)
            else:
                self._warranted.update(m.name for m in group.members if m.serial == motion.serial)

    def check(self, before: Group, after: Group, honest: Container[str]) -> None:
        """A dishonest member may also have been expelled."""
        old, new = ({group.members[s] for s in group.sealers} for group in (before, after))
        unready = sum(member.serial not in self._ready[before.epoch] for member in new)
        if old != new and 3 * unready >= len(new):
            raise BrokenPromise("progress", "sealers took over who had not shown themselves")
        staying = {member.name for member in after.members}
        for member in set(before.members) ^ set(after.members):
            may_be_expelled = member.name not in honest and member.name not in staying
            if member.name not in self._warranted and not may_be_expelled:
                raise BrokenPromise("only a quorum changes members", f"{member.name} was changed")
