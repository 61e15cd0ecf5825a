"""A simulated machine: a peer, its disk, its clock, and an application that posts each round."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random

from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.posts import Entry, Post
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.charter.acts import Act, Add, QueuedAct
from lightbin.protocol.effects import Effects
from lightbin.protocol.link.archive import look_up
from lightbin.protocol.link.frames import Heartbeats, RollCall, read_link_frame
from lightbin.protocol.peer import Peer
from lightbin.protocol.wire import Violation
from lightbin.testnet.netsim.disk import Disk
from lightbin.testnet.netsim.epoch_checker import BrokenPromise
from lightbin.testnet.netsim.log_checker import LogChecker
from lightbin.testnet.netsim.network import SimulatedLink, SimulatedNetwork
from lightbin.testnet.netsim.plan import ROUND_S, Plan
from lightbin.testnet.netsim.timeline import Timeline

_LONGEST_THOUGHT_S = 2.0
_LONGEST_WRITE_S = 0.01
_LONGEST_REBOOT_S = 3.0
_ROLL_CALL = RollCall | Heartbeats


@dataclass
class Environment:
    plan: Plan
    timeline: Timeline
    network: SimulatedNetwork
    random: Random
    checker: LogChecker
    host_with_key: Mapping[bytes, int]
    posting_resumes_s: float
    """Applications rest from the end of the storm until then."""
    on_event: Callable[[str], None] | None
    applications_are_done: bool = False


class SimulatedHost:
    def __init__(self, host_id: int, boot: Callable[[Disk], Peer], world: Environment) -> None:
        self.id = host_id
        self.member = host_id % world.plan.hosts
        self.key = b""
        self.links: dict[int, SimulatedLink] = {}
        self.wanted: frozenset[int] = frozenset()
        self.peer: Peer | None = None
        self._boot = boot
        self._world = world
        self._checker = None if self.member in world.plan.byzantine else world.checker
        self.disk = Disk()
        self.displaces = False
        self.is_fenced = False
        self._is_old_home = host_id != self.member
        self._clock_rate = 1 + world.plan.clock_drift * world.random.uniform(-1, 1)
        self._clock_offset_s = 0.0
        self._unacknowledged: list[Post] = []
        self._entries: list[Entry] = []
        self._rounds_closed = 0
        self._alarm_s = math.inf
        self._is_writing = False

    @property
    def is_up(self) -> bool:
        return self.peer is not None

    @property
    def replica(self) -> Replica:
        assert self.peer
        return self.peer.replica

    def start(self) -> None:
        if self.peer or self.is_fenced:
            return
        self._note("starts")
        self._clock_offset_s = self._world.random.uniform(0, 1000)
        self.peer = peer = self._boot(self.disk)
        self.key, rounds = peer.link_identity.public_key, len(peer.replica.ledger.rounds)
        self._unacknowledged, self._alarm_s, self._is_writing = [], math.inf, False
        if self._checker and not self._is_old_home:
            self._checker.recovered(self.member, peer.group, rounds, self.disk.post_hashes)
        self._entries, self._rounds_closed = [], 0
        self._think(rounds)
        self._wake()

    def stop(self) -> None:
        if self.peer:
            self._note("crashes")
            self._hang_up_on_all()
            self.peer, self.wanted = None, frozenset()
            if self._checker:
                self._checker.crashed()

    def crash(self, down_s: float) -> None:
        """It is back by the end of the storm."""
        if self.peer:
            self.stop()
            timeline = self._world.timeline
            timeline.after(min(down_s, max(0, self._world.plan.storm_s - timeline.now)), self.start)

    def act(self, act: Act) -> None:
        assert self.peer
        self.peer.outbox.add([QueuedAct(self._world.random.getrandbits(53), act)])
        self._wake()

    def link_up(self, link: SimulatedLink) -> None:
        assert self.peer
        self.links[link.far.member] = link
        self.peer.link_up(link.key, dialled=link.dialled, now=self._local_time())
        self._wake()

    def link_down(self, link: SimulatedLink) -> None:
        assert self.peer
        del self.links[link.far.member]
        self.peer.router.link_down(link.key)

    def receive(self, link: SimulatedLink, frame: bytes) -> None:
        assert self.peer
        try:
            self.peer.router.receive(link.key, frame, self._local_time())
        except Violation as violation:
            self._note(f"drops {link.far.member}: {violation}")
            if self._checker:
                self._checker.refused(self.member, link.far.member, str(violation))
            self._world.network.hang_up(link)
        self._wake()

    def _local_time(self) -> float:
        return self._clock_offset_s + self._clock_rate * self._world.timeline.now

    def _hang_up_on_all(self) -> None:
        for link in list(self.links.values()):
            self._world.network.hang_up(link)

    def _think(self, round_number: int) -> None:
        delay_s = _LONGEST_THOUGHT_S * self._world.random.random() ** 3
        self._world.timeline.after(delay_s, self._post, self.replica, round_number)

    def _post(self, replica: Replica, round_number: int) -> None:
        world = self._world
        if not self.peer or replica is not self.replica or world.applications_are_done:
            return
        if world.plan.storm_s <= world.timeline.now < world.posting_resumes_s:
            rest_s = world.posting_resumes_s - world.timeline.now + 1e-6
            world.timeline.after(rest_s, self._post, replica, round_number)
            return
        round_ = replica.ledger.tip.next_round
        if round_number == round_.number:
            is_last = round_number == world.plan.rounds_per_epoch - 1
            plan = RoundPlan(round_number, round_.present, ROUND_S, is_last)
            self.peer.take_plan(replica.group.epoch, plan, is_batch=world.plan.seed % 2 == 0)
        # A fresh body each time, so that signing a position twice would show.
        if post := replica.publish(round_number, world.random.randbytes(4), self._local_time()):
            self._unacknowledged.append(post)
            if world.plan.changes and world.random.random() * len(replica.group.members) < 0.5:
                self.act(Add((world.random.randbytes(4).hex(),)))
        self._wake()

    def _wake(self, delay_s: float = 0.0) -> None:
        timeline = self._world.timeline
        if self.peer and timeline.now + delay_s < self._alarm_s:
            self._alarm_s = timeline.now + delay_s
            timeline.after(delay_s, self._turn, self.peer, self._alarm_s)

    def _turn(self, peer: Peer, alarm_s: float) -> None:
        if peer is not self.peer or alarm_s != self._alarm_s or self._is_writing:
            return
        self._alarm_s = math.inf
        effects = peer.poll(self._local_time())
        posts, self._unacknowledged = self._unacknowledged, []
        if effects.writes:
            self._is_writing = True
            write_s = self._world.random.uniform(0, _LONGEST_WRITE_S)
            self._world.timeline.after(write_s, self._finish_write, peer, effects, posts)
        else:
            self._carry_out(peer, effects, posts)

    def _finish_write(self, peer: Peer, effects: Effects, posts: list[Post]) -> None:
        if peer is not self.peer:
            return
        random = self._world.random
        crash = random.choice(["before", "between", "after"]) if self._is_crash_due() else None
        if crash != "before":
            self.disk.save(effects.writes)
            if self._checker and effects.writes.epoch < len(self._checker.epochs):
                self._checker.wrote(self.member, effects.writes, self.disk.post_hashes)
        if crash not in ("before", "between"):
            self._is_writing, self._alarm_s = False, math.inf
            self._carry_out(peer, effects, posts)
            self._wake()
        elif crash == "between" and self._checker and not self._is_old_home:
            self._checker.carried_out(
                self.member, effects.writes, self._rounds_in(effects), peer.group, []
            )
        if crash:
            self.crash(random.uniform(0, _LONGEST_REBOOT_S))

    def _is_crash_due(self) -> bool:
        world = self._world
        return world.network.is_stormy and world.random.random() < world.plan.crash_chance_per_write

    def _carry_out(self, peer: Peer, effects: Effects, posts: list[Post]) -> None:
        world, frames, rounds = self._world, list(effects.frames), self._rounds_in(effects)
        if self._checker:
            self._checker.sent(self.member, (frame for _, frame in frames), self.disk.messages)
            if not self._is_old_home:
                self._checker.carried_out(self.member, effects.writes, rounds, peer.group, posts)
        elif not getattr(peer.replica, "relays_heartbeats", True):
            frames = [f for f in frames if not isinstance(read_link_frame(f[1]), _ROLL_CALL)]
        for lookup in effects.lookups:
            peer.answered(lookup, look_up(self.disk, lookup.question), self._local_time())
            self._wake()
        for key, frame in frames:
            if link := self.links.get(world.host_with_key[key]):
                world.network.send(link, frame)
        for key in effects.hang_ups:
            if link := self.links.get(world.host_with_key[key]):
                world.network.hang_up(link, gently=True)
        for sealed in rounds:
            self._note(f"seals round {sealed.number} as {sealed.block_hash.hex()[:8]}")
        if effects.writes.next_anchor:
            self._note(f"begins epoch {peer.group.epoch}, of {len(peer.group.members)} members")
            self._think(0)
        elif rounds:
            self._think(rounds[-1].number + 1)
        if self.key != peer.link_identity.public_key:
            self.key = peer.link_identity.public_key
            self._hang_up_on_all()
        known = (world.host_with_key.get(key) for key in effects.links)
        self.wanted = frozenset(host for host in known if host is not None)
        self._wake(max(0, effects.wake_at - self._local_time()) / self._clock_rate + 1e-6)
        if self._checker:
            self._check_own_standing(peer)

    def _rounds_in(self, effects: Effects) -> list[SealedRound]:
        rounds = []
        for block in effects.blocks:
            self._entries += block.entries
            if block.closes:
                entries, number = tuple(self._entries), self._rounds_closed
                rounds.append(SealedRound(number, entries, block.excluded, block.hash))
            if block.closes or block.ends:
                self._entries, self._rounds_closed = (
                    [],
                    0 if block.ends else self._rounds_closed + 1,
                )
        return rounds

    def _check_own_standing(self, peer: Peer) -> None:
        if peer.forks.record.rival:
            raise BrokenPromise("agreement", f"{self.member} has proof of a fork")
        if peer.guard.incarnation.is_fenced:
            if not self._is_old_home:
                raise BrokenPromise("the newest home goes on", f"{self.member} was fenced")
            self.is_fenced = True
            self.stop()

    def _note(self, what: str) -> None:
        if self._world.on_event:
            self._world.on_event(f"{self._world.timeline.now:9.3f}  host {self.id} {what}")
