"""A simulated machine: a replica, its disk, its clock, and an application that posts each round."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.posts import Post
from lightbin.protocol.board.replica import FOUNDING_INCARNATION, Ready, Replica
from lightbin.protocol.wire import Violation
from lightbin.testnet.netsim.network import Link, Network
from lightbin.testnet.netsim.plan import Plan
from lightbin.testnet.netsim.promises import Promises
from lightbin.testnet.netsim.timeline import Timeline

_LONGEST_THOUGHT_S = 2.0
_LONGEST_WRITE_S = 0.01
_LONGEST_REBOOT_S = 3.0


@dataclass
class Surroundings:
    plan: Plan
    timeline: Timeline
    network: Network
    random: Random
    promises: Promises
    posting_resumes_s: float
    """Applications rest from the end of the storm until then."""
    on_event: Callable[[str], None] | None


class Host:
    def __init__(
        self,
        host_id: int,
        boot: Callable[[Sequence[Stored], int], Replica],
        world: Surroundings,
    ) -> None:
        self.id = host_id
        self.member = host_id % world.plan.members
        self.links: dict[int, Link] = {}
        self.wanted: frozenset[int] = frozenset()
        self.replica: Replica | None = None
        self._boot = boot
        self._world = world
        self._promises = None if self.member in world.plan.byzantine else world.promises
        self._disk: list[Stored] = []
        self._incarnation = FOUNDING_INCARNATION
        self._clock_rate = 1 + world.plan.clock_drift * world.random.uniform(-1, 1)
        self._clock_offset_s = 0.0
        self._unacknowledged: list[Post] = []
        self._alarm_s = math.inf
        self._is_writing = False

    @property
    def is_up(self) -> bool:
        return self.replica is not None

    def start(self) -> None:
        if self.replica:
            return
        self._note("starts")
        self._clock_offset_s = self._world.random.uniform(0, 1000)
        self.replica = replica = self._boot(self._disk, self._incarnation)
        self._unacknowledged, self._alarm_s, self._is_writing = [], math.inf, False
        if self._promises:
            posts = {item.hash for item in self._disk if isinstance(item, Post)}
            self._promises.recovered(self.member, len(replica.ledger.rounds), posts)
        self._think(replica, len(replica.ledger.rounds))
        self._wake()

    def crash(self, down_s: float, loses_store: bool = False) -> None:
        if not self.replica:
            return
        self._note("crashes and loses its store" if loses_store else "crashes")
        for link in list(self.links.values()):
            self._world.network.hang_up(link)
        self.replica, self.wanted = None, frozenset()
        if loses_store:
            self._disk, self._incarnation = [], self._world.random.randrange(2**32, 2**52)
        if self._promises:
            self._promises.crashed(self.member, lost_store=loses_store)
        timeline = self._world.timeline
        timeline.after(min(down_s, self._world.plan.storm_s - timeline.now), self.start)

    def link_up(self, link: Link) -> None:
        assert self.replica
        self.links[link.far.member] = link
        self.replica.link_up(link.far.member)
        self._wake()

    def link_down(self, link: Link) -> None:
        assert self.replica
        del self.links[link.far.member]
        self.replica.link_down(link.far.member)

    def receive(self, link: Link, frame: bytes) -> None:
        assert self.replica
        try:
            self.replica.receive(link.far.member, frame, self._local_time())
        except Violation as violation:
            self._note(f"drops {link.far.member}: {violation}")
            if self._promises:
                self._promises.refused(self.member, link.far.member, str(violation))
            self._world.network.hang_up(link)
        self._wake()

    def _local_time(self) -> float:
        return self._clock_offset_s + self._clock_rate * self._world.timeline.now

    def _think(self, replica: Replica, round_number: int) -> None:
        delay_s = _LONGEST_THOUGHT_S * self._world.random.random() ** 3
        self._world.timeline.after(delay_s, self._post, replica, round_number)

    def _post(self, replica: Replica, round_number: int) -> None:
        world = self._world
        if replica is not self.replica:
            return
        if world.plan.storm_s <= world.timeline.now < world.posting_resumes_s:
            rest_s = world.posting_resumes_s - world.timeline.now + 1e-6
            world.timeline.after(rest_s, self._post, replica, round_number)
        # A fresh body each time, so that signing a position twice would show.
        elif post := replica.publish(round_number, world.random.randbytes(4), self._local_time()):
            self._unacknowledged.append(post)
        self._wake()

    def _wake(self, delay_s: float = 0.0) -> None:
        timeline = self._world.timeline
        if timeline.now + delay_s < self._alarm_s:
            self._alarm_s = timeline.now + delay_s
            timeline.after(delay_s, self._turn, self.replica, self._alarm_s)

    def _turn(self, replica: Replica, alarm_s: float) -> None:
        if replica is not self.replica or alarm_s != self._alarm_s or self._is_writing:
            return
        self._alarm_s = math.inf
        ready = replica.poll(self._local_time())
        posts, self._unacknowledged = self._unacknowledged, []
        if ready.store:
            self._is_writing = True
            write_s = self._world.random.uniform(0, _LONGEST_WRITE_S)
            self._world.timeline.after(write_s, self._finish_write, replica, ready, posts)
        else:
            self._carry_out(ready, posts)

    def _finish_write(self, replica: Replica, ready: Ready, posts: list[Post]) -> None:
        if replica is not self.replica:
            return
        random = self._world.random
        crash = random.choice(["before", "between", "after"]) if self._is_crash_due() else None
        if crash != "before":
            self._disk.extend(ready.store)
        if crash not in ("before", "between"):
            self._is_writing, self._alarm_s = False, math.inf
            self._carry_out(ready, posts)
            self._wake()
        if crash:
            self.crash(random.uniform(0, _LONGEST_REBOOT_S))

    def _is_crash_due(self) -> bool:
        world = self._world
        return world.network.is_stormy and world.random.random() < world.plan.crash_chance_per_write

    def _carry_out(self, ready: Ready, posts: list[Post]) -> None:
        assert self.replica
        promises = self._promises
        for peer, frame in ready.frames:
            if link := self.links.get(peer):
                if promises:
                    promises.sent(frame)
                self._world.network.send(link, frame)
        for sealed in ready.rounds:
            self._note(f"seals round {sealed.number} as {sealed.block_hash.hex()[:8]}")
            if promises:
                promises.sealed(self.member, sealed)
        if ready.rounds:
            self._think(self.replica, ready.rounds[-1].number + 1)
        if promises:
            for post in posts:
                promises.acknowledged(self.member, post)
        self.wanted = ready.links
        self._wake(max(0, ready.wake_at - self._local_time()) / self._clock_rate + 1e-6)

    def _note(self, what: str) -> None:
        if self._world.on_event:
            self._world.on_event(f"{self._world.timeline.now:9.3f}  host {self.id} {what}")
