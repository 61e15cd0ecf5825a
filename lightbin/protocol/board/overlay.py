"""Who links to whom.

Each member keeps links to its neighbours on a few rings, shuffled by the group id. That is enough
while neighbours behave. When they seem not to, it falls back on f + 1 sealers, of which one is
honest. Every member computes the same rings, so a vote can be routed without a routing protocol.
"""

from collections import deque
from collections.abc import Iterable

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.group import Group

RINGS = 2
_FALLBACK_ROUNDS = 4


class Overlay:
    def __init__(self, group: Group, me: int) -> None:
        self._group = group
        self._me = me
        members = len(group.members)
        self._neighbours: list[set[int]] = [set() for _ in range(members)]
        stream = RandomStream("overlay", group.id)
        for _ in range(RINGS):
            ring = stream.permutation(members).tolist()
            for member, following in zip(ring, ring[1:] + ring[:1], strict=True):
                self._neighbours[member].add(following)
                self._neighbours[following].add(member)
        self._fallback_until: dict[int, int] = {}
        self._route = (me, self._hops_to(me))

    def neighbours(self, member: int) -> set[int]:
        return self._neighbours[member] - {member}

    def wanted_links(self, open_round: int) -> frozenset[int]:
        self._fallback_until = {p: r for p, r in self._fallback_until.items() if r > open_round}
        return frozenset(self._neighbours[self._me].union(self._fallback_until) - {self._me})

    def fall_back_on(self, peers: Iterable[int], open_round: int) -> None:
        self._fallback_until.update(dict.fromkeys(peers, open_round + _FALLBACK_ROUNDS))

    def guardians(self, member: int) -> list[int]:
        """The f + 1 sealers that stand in for a member's neighbours."""
        sealers, count = self._group.sealers, self._group.tolerance + 1
        seat = sealers.index(member) if self._group.is_sealer(member) else member
        return [sealers[(seat + step) % len(sealers)] for step in range(1, count + 1)]

    def next_hop(self, target: int, linked: Iterable[int]) -> int | None:
        """A linked peer that is nearer to `target` than this one."""
        if self._route[0] != target:
            self._route = (target, self._hops_to(target))
        hops = self._route[1]
        nearest = min(linked, key=lambda peer: (hops[peer], peer), default=self._me)
        return nearest if hops[nearest] < hops[self._me] else None

    def _hops_to(self, target: int) -> dict[int, int]:
        hops, queue = {target: 0}, deque([target])
        while queue:
            member = queue.popleft()
            for neighbour in self._neighbours[member] - hops.keys():
                hops[neighbour] = hops[member] + 1
                queue.append(neighbour)
        return hops
