"""The fold of all notes, and the rule that ends an epoch. At an edge, it is the checkpoint.

An epoch ends with the block that closes its last round. It ends sooner, with nothing scored, when
round 0 closes and no object is new, or when round 0 has not begun and the next epoch would differ.
Any block after that only carries the last one to finalization, and means nothing.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from msgspec import Struct

from lightbin.protocol.board.blocks import SignedBlock
from lightbin.protocol.board.ledger import Standing
from lightbin.protocol.board.tip import has_begun
from lightbin.protocol.charter.acts import (
    Act,
    Add,
    Back,
    Deed,
    Enter,
    Rate,
    Rekey,
    Restored,
    Retire,
    read_deeds,
)
from lightbin.protocol.charter.roster import Roster
from lightbin.protocol.group import Group, Member, Role
from lightbin.protocol.limits import (
    MAX_NOTE_BYTES_PER_EPOCH,
    MAX_OBJECTS,
    MAX_RATINGS_PER_MEMBER,
)

# An epoch is held in memory, and quotas are by the epoch. So a busy one ends even if none scores.
_MOST_IDLE_LOAD = MAX_NOTE_BYTES_PER_EPOCH // 4
_LEAST_LOAD_OF_A_BLOCK = _MOST_IDLE_LOAD // 1024
_ALL_GUESTS = -1
# Ratings that cancel leave no crumb, which would count as trust or distrust.
_ROUNDING = 1e-12


class SealedDeed(NamedTuple):
    author: Member
    deed: Deed


class Charter(Struct, array_like=True):
    epoch: int
    anchor: bytes
    members: tuple[Member, ...]
    roster: Roster
    objects: dict[str, None]
    """Those that are not retired, oldest first."""
    unscored: dict[str, None]
    """Those that wait for a run."""
    ratings: dict[int, dict[tuple[str, int], float]]
    """For each author's serial: its edges, by graph and target."""
    incarnations: dict[int, int]
    """By serial, for those that have been restored."""
    hurried: list[int]
    """Who has ended an epoch without a quorum since the last run. See `_may_hurry`."""
    run: tuple[str, ...] | None = None
    """What this epoch scores, once round 0 has closed."""
    is_due: bool = False
    load: int = 0
    """Of the notes of members with a seat. Guests cannot renew their own quota."""
    last_block: bytes | None = None

    @classmethod
    def found(cls, group: Group) -> Self:
        members, terms = {member.serial: member for member in group.members}, group.terms
        roster = Roster(members, max(terms.next_serial, max(members) + 1), {}, [], {})
        objects = dict.fromkeys(terms.inherited + terms.objects)
        unscored = dict.fromkeys(terms.objects)
        return cls(0, group.id, group.members, roster, objects, unscored, {}, {}, [])

    def absorb(
        self, group: Group, signed: SignedBlock, standing: Standing, round_count: int
    ) -> list[SealedDeed]:
        """Take the next finalized block, and set `last_block` if the epoch ends with it."""
        block = signed.block
        deeds = [
            SealedDeed(group.members[note.author], deed)
            for note in block.notes
            for deed in read_deeds(note.body)
        ]
        for author, deed in deeds:
            self._apply(group, author, deed.act)
        if size := sum(note.size for note in block.notes if note.author not in group.guests):
            self.load += max(size, _LEAST_LOAD_OF_A_BLOCK)

        if block.closes and block.round == 0:
            self.run, self.unscored, self.hurried = tuple(self.unscored), {}, []
        if self.run is not None:
            ends = not self.run or (block.closes and block.round == round_count - 1)
        else:
            is_full = self.load >= _MOST_IDLE_LOAD
            ends = (self.is_due or is_full) and not has_begun(group, 0, standing.punctual)
        if ends:
            self.roster.expel(group.members[member].serial for member in sorted(standing.exposed))
            self.last_block = signed.hash
        return deeds

    def open_next_epoch(self, group: Group) -> Group:
        assert self.last_block is not None
        roster = self.roster
        self.epoch, self.anchor = self.epoch + 1, self.last_block
        self.run, self.is_due, self.load, self.last_block = None, False, 0, None
        if self.members != (members := tuple(roster.members.values())):
            self.members = members
            self._forget_the_departed()
        return self.group_like(group)

    def leavers(self) -> set[int]:
        """The ids of this epoch's members that will not be in the next."""
        return {i for i, m in enumerate(self.members) if m.serial not in self.roster.members}

    def group_like(self, group: Group) -> Group:
        """The terms of this epoch, given those of any other."""
        return group.in_epoch(self.epoch, self.anchor, self.members)

    def _apply(self, group: Group, author: Member, act: Act) -> None:
        may_set_objects = author.role is not Role.GUEST and not group.paper
        match act:
            case Back(motion):
                before = set(self.roster.members.values())
                if self.roster.back(group, author, act):
                    if isinstance(motion, Rekey) and motion.serial == author.serial:
                        self.is_due |= self._may_hurry(author.serial)
                    else:
                        self._note_change_from(before)
            case Enter():
                before = set(self.roster.members.values())
                self.roster.enter(group.id, act)
                self._note_change_from(before)
            case Restored(incarnation):
                self.incarnations[author.serial] = incarnation
                self.is_due |= author.role is Role.SEALER and self._may_hurry(author.serial)
            case Add(objects, again) if may_set_objects:
                self._add(objects, again=again)
            case Retire(objects) if may_set_objects:
                for name in objects:
                    self.objects.pop(name, None)
                    self.unscored.pop(name, None)
            case Rate(graph, serial, amount) if serial in self.roster.members:
                edges = self.ratings.setdefault(author.serial, {})
                if (graph, serial) in edges or len(edges) < MAX_RATINGS_PER_MEMBER:
                    total = edges.get((graph, serial), 0) + amount
                    edges[graph, serial] = total if abs(total) > _ROUNDING * abs(amount) else 0.0

    def _add(self, objects: Iterable[str], *, again: bool) -> None:
        for name in objects:
            if again if name in self.objects else len(self.objects) < MAX_OBJECTS:
                self.objects[name] = self.unscored[name] = None

    def _note_change_from(self, before: set[Member]) -> None:
        roles = {member.role for member in before ^ set(self.roster.members.values())}
        # Guests may come and go without end, so they get one turn between them while a run waits.
        is_held_back = roles == {Role.GUEST} and self.unscored and not self.is_due
        self.is_due |= self._may_hurry(_ALL_GUESTS) if is_held_back else bool(roles)

    def _may_hurry(self, serial: int) -> bool:
        """Once between runs. Whoever could end every epoch at once could stop all runs."""
        if serial in self.hurried:
            return False
        self.hurried.append(serial)
        return True

    def _forget_the_departed(self) -> None:
        staying = self.roster.members
        self.roster.drop_moot_motions()
        self.incarnations = {s: n for s, n in self.incarnations.items() if s in staying}
        self.hurried = [s for s in self.hurried if s in staying or s == _ALL_GUESTS]
        self.ratings = {
            author: {edge: weight for edge, weight in edges.items() if edge[1] in staying}
            for author, edges in self.ratings.items()
            if author in staying
        }


class Run(Struct, frozen=True, array_like=True):
    """What it takes, beside its blocks, to replay an epoch that scored."""

    epoch: int
    anchor: bytes
    members: Sequence[Member]
    objects: Sequence[str]
