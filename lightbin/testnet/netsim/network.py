"""Links between simulated hosts. In the storm they lose, delay and reorder frames."""

from dataclasses import dataclass
from random import Random
from typing import Protocol

from lightbin.testnet.netsim.plan import Plan
from lightbin.testnet.netsim.timeline import Timeline

# One hop, so that a flood across the overlay stays within the gossip delay.
TIMELY_HOP_S = 0.1
_NOTICE_S = 3.0
_DISPLACEMENT_CHANCE = 0.2


class LinkEnd(Protocol):
    id: int
    member: int
    key: bytes
    links: dict[int, SimulatedLink]
    wanted: frozenset[int]
    displaces: bool
    """Whether a link of its may take the place of another with the same key."""

    @property
    def is_up(self) -> bool: ...
    def link_up(self, link: SimulatedLink) -> None: ...
    def link_down(self, link: SimulatedLink) -> None: ...
    def receive(self, link: SimulatedLink, frame: bytes) -> None: ...


@dataclass(eq=False)
class SimulatedLink:
    """One end of a link."""

    near: LinkEnd
    far: LinkEnd
    key: bytes
    """The far end's, when the link was made."""
    dialled: bool
    other_end: SimulatedLink | None = None
    busy_until_s: float = 0.0
    greeted_at_s: float | None = None

    @property
    def is_open(self) -> bool:
        return self.near.links.get(self.far.member) is self


class SimulatedNetwork:
    def __init__(self, plan: Plan, timeline: Timeline, random: Random) -> None:
        self.hosts: list[LinkEnd] = []
        self._plan = plan
        self._timeline = timeline
        self._random = random

    @property
    def is_stormy(self) -> bool:
        return self._timeline.now < self._plan.storm_s

    def send(self, link: SimulatedLink, frame: bytes) -> None:
        now, random = self._timeline.now, self._random
        delay_s = random.uniform(0, TIMELY_HOP_S)
        # The greeting stands for the handshake, without which there would be no link.
        if link.greeted_at_s is None:
            link.greeted_at_s = link.busy_until_s = now + delay_s
        elif self.is_stormy:
            if random.random() < self._plan.loss or not self._carries(link.near, link.far):
                return
            delay_s += self._plan.longest_delay_s * random.random() ** 4
            delay_s = max(delay_s, link.greeted_at_s - now + 1e-9)
        else:
            delay_s = max(delay_s, link.busy_until_s - now + 1e-9)
            link.busy_until_s = now + delay_s
        self._timeline.after(delay_s, self._deliver, link.other_end, frame)

    def hang_up(self, link: SimulatedLink, gently: bool = False) -> None:
        """The far end notices only later. If `gently`, not before what was sent has landed."""
        if link.is_open:
            link.near.link_down(link)
            notice_s = _NOTICE_S if self.is_stormy else TIMELY_HOP_S
            notice_s = gently * TIMELY_HOP_S + self._random.uniform(0, notice_s)
            self._timeline.after(notice_s, self.hang_up, link.other_end)

    def tend_links(self) -> None:
        """What each node's link keeper does: dial whom it wants, and drop what nobody wants."""
        for host in self.hosts:
            for link in list(host.links.values()):
                if not self._is_wanted(host, link.far):
                    self.hang_up(link)
            if host.is_up and (lacking := self._wanted_by(host) - host.links.keys()):
                candidates = [other for other in self.hosts if other.member in lacking]
                # Either host of a pair of twins may answer.
                self._random.shuffle(candidates)
                for other in candidates:
                    if other.member not in host.links and self._can_link(host, other):
                        self._link(host, other)

    def _wanted_by(self, host: LinkEnd) -> frozenset[int]:
        joiner, sponsor = self._plan.late_joiner or (None, 0)
        return frozenset([sponsor]) if host.member == joiner else host.wanted

    def _is_wanted(self, one: LinkEnd, other: LinkEnd) -> bool:
        return other.member in self._wanted_by(one) or one.member in self._wanted_by(other)

    def _can_link(self, host: LinkEnd, other: LinkEnd) -> bool:
        joiner, sponsor = self._plan.late_joiner or (None, 0)
        taken = other.links.get(host.member)
        if taken and host.displaces and self._random.random() < _DISPLACEMENT_CHANCE:
            taken = None
        return (
            other.is_up
            and (other.member != joiner or host.member == sponsor)
            and (taken is None or taken.far is host or not self._carries(taken.far, other))
            and self._carries(host, other)
            and self._carries(other, host)
        )

    def _link(self, one: LinkEnd, other: LinkEnd) -> None:
        if replaced := other.links.get(one.member):
            self.hang_up(replaced)
        near, far = (
            SimulatedLink(one, other, other.key, True),
            SimulatedLink(other, one, one.key, False),
        )
        near.other_end, far.other_end = far, near
        one.link_up(near)
        other.link_up(far)

    def _carries(self, sender: LinkEnd, receiver: LinkEnd) -> bool:
        for cut in self._plan.partitions:
            sides = (sender.id in cut.side, receiver.id in cut.side)
            blocked = sides == (True, False) or (sides == (False, True) and not cut.one_way)
            if blocked and cut.start_s <= self._timeline.now < cut.end_s:
                return False
        return True

    def _deliver(self, link: SimulatedLink, frame: bytes) -> None:
        if link.is_open:
            link.near.receive(link, frame)
