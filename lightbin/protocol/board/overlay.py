"""Who links to whom.

Each member keeps links to its neighbours on a few rings, shuffled by the group id. That is enough
while neighbours behave. When they seem not to, `eclipse` adds links for a few rounds. Every
member computes the same rings, so they agree on trees without a word.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.group import Group

_FALLBACK_ROUNDS = 4
# A small group saves too little to do without its spare votes.
_LEAST_VOTERS = 7


@dataclass(frozen=True, slots=True)
class TreePosition:
    parent: int | None
    children: Set[int]
    children_to_voters: Set[int]
    """Those that are voters, or have one below them."""
    below: Set[int]
    """The member and all its descendants."""
    voters_below: Set[int]
    """Voters are the quorum of sealers nearest the root. The others wait for a flood."""
    members: Set[int]
    """Everyone in the tree."""

    @property
    def neighbours(self) -> Set[int]:
        return self.children if self.parent is None else {self.parent, *self.children}


class Overlay:
    def __init__(self, group: Group, me: int) -> None:
        """An observer's id is one past the members'. It has no neighbours."""
        self._group = group
        self._me = me
        members = len(group.members)
        self._neighbours: list[set[int]] = [set() for _ in range(members + 1)]
        stream = RandomStream("overlay", group.id)
        for _ in range(group.terms.rings):
            ring = stream.permutation(members).tolist()
            for member, following in zip(ring, ring[1:] + ring[:1], strict=True):
                self._neighbours[member].add(following)
                self._neighbours[following].add(member)
        self._fallback_until: dict[int, int] = {}
        self.substitutes: Sequence[int] = ()
        """Guardians that take the place of neighbours who are offline."""

    def neighbours(self, member: int) -> set[int]:
        return self._neighbours[member] - {member}

    def wanted_links(self, open_round: int) -> frozenset[int]:
        self._fallback_until = {p: r for p, r in self._fallback_until.items() if r > open_round}
        return frozenset(
            self._neighbours[self._me].union(self._fallback_until, self.substitutes) - {self._me}
        )

    def fall_back_on(self, peers: Iterable[int], open_round: int) -> None:
        self._fallback_until.update(dict.fromkeys(peers, open_round + _FALLBACK_ROUNDS))

    def guardians(self, member: int) -> list[int]:
        """The 2f + 1 sealers that stand in for a member's neighbours."""
        sealers, count = self._group.sealers, 2 * self._group.tolerance + 1
        seat = sealers.index(member) if self._group.is_sealer(member) else member
        return [sealers[(seat + step) % len(sealers)] for step in range(1, count + 1)]

    def tree_position(self, root: int, present: Set[int]) -> TreePosition | None:
        """This member's place in the breadth-first tree over `present`, if it has one."""
        parents: dict[int, int | None] = {root: None}
        order = [root]
        for member in order:
            for neighbour in sorted(self._neighbours[member]):
                if neighbour in present and neighbour not in parents:
                    parents[neighbour] = member
                    order.append(neighbour)
        if root not in present or self._me not in parents:
            return None
        below = {self._me}
        for member in order:
            if parents[member] in below:
                below.add(member)
        children = {peer for peer in self._neighbours[self._me] if parents.get(peer) == self._me}
        sealers = list(filter(self._group.is_sealer, order))
        voters = below.intersection(sealers[: max(self._group.quorum, _LEAST_VOTERS)])
        leading: set[int | None] = set(voters)
        for member in reversed(order):
            if member in leading:
                leading.add(parents[member])
        return TreePosition(
            parents[self._me], children, children & leading, below, voters, parents.keys()
        )
