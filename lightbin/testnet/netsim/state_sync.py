"""A schedule for a peer that is far behind, among those who would sell it a false checkpoint.

A group changes its sealers and goes on. The first sealers' keys meanwhile seal another history,
with certified checkpoints of its own. Then a newcomer or a returning member meets them, a present
sealer who lies, and at last an honest one.
"""

import math
from collections.abc import Callable, Iterable
from itertools import combinations
from random import Random

from msgspec import structs

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.charter.acts import Admit, Appoint, Approve, QueuedAct, Remove, RosterChange
from lightbin.protocol.charter.schedule import EpochStart
from lightbin.protocol.checkpoints.catch_up import LEAST_EPOCHS_SKIPPED
from lightbin.protocol.checkpoints.records import Checkpoint, Pin
from lightbin.protocol.effects import StartConfig
from lightbin.protocol.group import Group, Member, Role, Timing
from lightbin.protocol.link.archive import Lookup, LookupResult, look_up
from lightbin.protocol.link.frames import (
    CheckpointOffer,
    CheckpointRequest,
    Finalizations,
    Piece,
    PieceRequest,
)
from lightbin.protocol.peer import Peer
from lightbin.protocol.wire import Violation, encode
from lightbin.testnet.netsim.disk import Disk
from lightbin.testnet.netsim.epoch_checker import BrokenPromise
from lightbin.testnet.netsim.timeline import Timeline

_NEW_SEALERS = 4
_PATIENCE_S = 600
_ALONE_WITH_LIARS_S = 30


class _Machine:
    def __init__(self, world: StateSyncWorld, who: Identity, disk: Disk, pin: Pin | None) -> None:
        self.key, self.disk, self.links = who.public_key, disk, dict[bytes, _Machine]()
        start = StartConfig(1 + world.random.getrandbits(51), pin=pin)
        self.peer = Peer(world.group, [who], disk.recall(world.group), start)
        self.answer: Callable[[Lookup], LookupResult] = lambda asked: look_up(disk, asked.question)
        self.jumps: list[EpochStart] = []
        self._world = world
        self._alarm_s = math.inf

    def link(self, other: _Machine) -> None:
        for near, far in ((self, other), (other, self)):
            near.links[far.key] = far
            near.peer.link_up(far.key, dialled=near is self, now=self._world.timeline.now)
            near.wake()

    def unlink(self, other: _Machine) -> None:
        for near, far in ((self, other), (other, self)):
            if near.links.pop(far.key, None):
                near.peer.router.link_down(far.key)
                near.wake()

    def wake(self, delay_s: float = 0) -> None:
        timeline = self._world.timeline
        if timeline.now + delay_s < self._alarm_s:
            self._alarm_s = timeline.now + delay_s
            timeline.after(delay_s, self._turn, self._alarm_s)

    def _receive(self, sender: _Machine, frames: Iterable[bytes]) -> None:
        try:
            for frame in frames if sender.key in self.links else ():
                self.peer.router.receive(sender.key, frame, self._world.timeline.now)
        except Violation:
            self.unlink(sender)
        self.wake()

    def _turn(self, alarm_s: float) -> None:
        if alarm_s != self._alarm_s:
            return
        peer, timeline, self._alarm_s = self.peer, self._world.timeline, math.inf
        effects = peer.poll(timeline.now)
        self.disk.save(effects.writes)
        self.jumps += filter(None, [effects.writes.jump])
        if draft := peer.sync.endorser.record.draft:
            peer.sync.endorser.complete(draft.epoch, draft.start.anchor, peer.identities)
        for lookup in effects.lookups:
            peer.answered(lookup, self.answer(lookup), timeline.now)
        for key, far in self.links.items():
            if frames := [frame for to, frame in effects.frames if to == key]:
                timeline.after(self._world.latency_s, far._receive, self, frames)
        is_busy = draft or effects.lookups
        self.wake(0 if is_busy else max(0, effects.wake_at - timeline.now) + 1e-6)


class StateSyncWorld:
    def __init__(self, seed: int) -> None:
        self.random = random = Random(f"state sync {seed}")
        self.timeline = Timeline()
        self.latency_s = random.uniform(0.01, 0.3)
        self._old_count = random.choice([1, 1, 2, 4])
        count = self._old_count + _NEW_SEALERS + 1
        self._identities = [Identity(digest("simulated key", number)) for number in range(count)]
        members = [Member(str(i), each.public_key) for i, each in enumerate(self._identities)]
        sealers = range(self._old_count)
        self.group = Group.found(random.randbytes(8), members, sealers, [], Timing(1000))
        self._starts: dict[EpochStart, Checkpoint] = {}
        self._blobs: dict[bytes, bytes] = {}
        self._anchors = {self.group.id}

    def run(self) -> None:
        random, old_count = self.random, self._old_count
        *sealers, victim = self._found(self._identities)
        old, new = sealers[:old_count], sealers[old_count:]
        motions: list[RosterChange] = [
            *(Appoint(old_count + index, Role.SEALER) for index in range(_NEW_SEALERS)),
            *(Remove(serial) for serial in range(old_count)),
        ]
        self._move(old, motions)
        self._move(new, motions[_NEW_SEALERS:])
        seated = {machine.key for machine in new}
        self._until(lambda: all(self._sealers_at(m) == seated for m in (*new, victim)))
        pin = Pin.of(victim.peer.charter) if random.random() < 0.5 else None
        self._part([victim, *old])
        self._age(new, LEAST_EPOCHS_SKIPPED + random.randint(4, 8))

        forgers = self._found(self._identities[:old_count])
        self._age(forgers, new[0].peer.group.epoch + random.randint(0, 8), is_true=False)
        self._part([*forgers, *new])
        liar, honest = random.sample(new, 2)
        liar.answer = self._lies_of(liar, forgers[0])
        victim = _Machine(self, self._identities[-1], Disk() if pin else victim.disk, pin)
        for machine in (liar, *random.sample(forgers, random.randint(0, old_count))):
            victim.link(machine)
        self.timeline.after(random.uniform(0, _ALONE_WITH_LIARS_S), victim.link, honest)

        def has_arrived() -> bool:
            if (
                victim.peer.group.anchor not in self._anchors
                or {*victim.jumps} - self._starts.keys()
            ):
                raise BrokenPromise(
                    "only the true history", "a peer took a false checkpoint or log"
                )
            return victim.peer.group.anchor == honest.peer.group.anchor

        self._until(has_arrived)

    def _found(self, identities: list[Identity]) -> list[_Machine]:
        machines = [_Machine(self, identity, Disk(), None) for identity in identities]
        for one, other in combinations(machines, 2):
            one.link(other)
        machines[0].wake()
        return machines

    def _move(self, backers: list[_Machine], motions: list[RosterChange]) -> None:
        for backer in backers:
            backer.peer.outbox.add(
                [QueuedAct(self.random.getrandbits(53), Approve(m)) for m in motions]
            )
            backer.wake()

    def _age(self, sealers: list[_Machine], epochs: int, *, is_true: bool = True) -> None:
        """Each epoch ends by admitting one more member, who never comes."""
        first = sealers[0].peer
        for goal in range(first.group.epoch + 1, first.group.epoch + epochs + 1):
            key = Identity(self.random.randbytes(32)).public_key
            self._move(sealers, [Admit(key.hex(), key, Role.MEMBER)])
            self._until(lambda goal=goal: all(m.peer.group.epoch >= goal for m in sealers))
            settled_s = self.timeline.now + 2
            self._until(lambda settled_s=settled_s: self.timeline.now > settled_s)
            if is_true and (offered := first.sync.endorser.record.offered):
                self._starts[offered.start] = offered
                self._blobs |= sealers[0].disk.blobs
            if is_true:
                self._anchors |= {*sealers[0].disk.anchors.values()}

    def _part(self, machines: list[_Machine]) -> None:
        for machine in machines:
            for other in list(machine.links.values()):
                machine.unlink(other)

    def _lies_of(self, liar: _Machine, forger: _Machine) -> Callable[[Lookup], LookupResult]:
        random, true, false = (
            self.random,
            liar.disk.checkpoints().offered,
            forger.disk.checkpoints().offered,
        )
        assert true
        assert false
        blobs = self._blobs | forger.disk.blobs
        disguised = structs.replace(false, sealers=true.sealers, kept_from=false.epoch)

        def signed(checkpoint: Checkpoint, signers: list[Identity]) -> Checkpoint:
            statement = checkpoint.statement(self.group.id)
            return structs.replace(
                checkpoint, signatures=tuple((s.public_key, s.sign(statement)) for s in signers)
            )

        own, thieves = liar.peer.identities, self._identities[: self._old_count]
        offers = [
            false,
            signed(disguised, own * _NEW_SEALERS),
            signed(disguised, [*own, *thieves]),
            structs.replace(disguised, signatures=true.signatures),
            structs.replace(true, start=false.start),
            random.choice(list(self._starts.values())),
            true,
        ]
        way_with_pieces = random.choice(["true", "true", "swapped", "silent"])

        def answer(asked: Lookup) -> LookupResult:
            match asked.question:
                case CheckpointRequest():
                    return LookupResult([encode(CheckpointOffer(random.choice(offers)))])
                case PieceRequest(blob, index) if way_with_pieces != "silent":
                    data = blobs[blob]
                    swapped = data[:-1] + bytes([data[-1] ^ 1])
                    return LookupResult(
                        [encode(Piece(blob, index, data if way_with_pieces == "true" else swapped))]
                    )
                case Finalizations():
                    return look_up(liar.disk, asked.question)
            return LookupResult()

        return answer

    def _sealers_at(self, machine: _Machine) -> set[bytes]:
        return {member.key for member in machine.peer.charter.seats.sealers.values()}

    def _until(self, condition: Callable[..., bool]) -> None:
        deadline_s = self.timeline.now + _PATIENCE_S
        self.timeline.after(_PATIENCE_S + 1, int)
        while not condition():
            if self.timeline.now > deadline_s:
                raise BrokenPromise("progress", "a peer never reached the group's epoch")
            self.timeline.step()
