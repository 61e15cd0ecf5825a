"""One simulated run, from a plan to a verdict."""

from collections.abc import Callable, Sequence
from random import Random

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.replica import Replica, ReplicaConfig
from lightbin.protocol.charter.acts import Admit, Appoint, Approve, Remove, RosterChange
from lightbin.protocol.charter.roster import own_rekey
from lightbin.protocol.effects import StartConfig
from lightbin.protocol.group import Group, Member, Timing
from lightbin.protocol.peer import Peer
from lightbin.testnet.netsim.byzantine import BEHAVIOURS
from lightbin.testnet.netsim.churn import MemberChange
from lightbin.testnet.netsim.disk import Disk
from lightbin.testnet.netsim.epoch_checker import BrokenPromise, EpochChecker
from lightbin.testnet.netsim.health import HealthCheck
from lightbin.testnet.netsim.host import Environment, SimulatedHost
from lightbin.testnet.netsim.log_checker import LogChecker
from lightbin.testnet.netsim.losses import Losses
from lightbin.testnet.netsim.network import SimulatedNetwork
from lightbin.testnet.netsim.plan import ROUND_S, SETTLING_S, TWIN, Plan
from lightbin.testnet.netsim.timeline import Timeline

_DIAL_INTERVAL_S = 0.5
_REMINDER_S = 10.0
_PATIENCE_S = 3000.0
_GRACE_ROUNDS = 20


class _RememberingGroup(Group):
    """All hosts share it, so a signature that one has checked costs the others nothing."""

    def __init__(self, genesis: bytes) -> None:
        super().__init__(genesis)
        self._valid: set[tuple[bytes, int, str, bytes, bytes]] = set()

    def sign(self, identity: Identity, kind: str, payload: bytes) -> bytes:
        signature = super().sign(identity, kind, payload)
        self._valid.add((identity.public_key, self.epoch, kind, payload, signature))
        return signature

    def check_signature(self, member: int, kind: str, payload: bytes, signature: bytes) -> None:
        key = self.members[member].key if member < len(self.members) else b""
        if (key, self.epoch, kind, payload, signature) not in self._valid:
            super().check_signature(member, kind, payload, signature)


class World:
    def __init__(self, plan: Plan, on_event: Callable[[str], None] | None = None) -> None:
        self.plan = plan
        self.timeline = timeline = Timeline()
        self._random = random = Random(f"world {plan.seed}")
        self._identities = [
            [Identity(digest(label, host)) for label in ("simulated key", "second key")]
            for host in range(plan.hosts)
        ]
        host_with_key = {i.public_key: h for h, pair in enumerate(self._identities) for i in pair}
        members = [Member(str(m), self._identities[m][0].public_key) for m in range(plan.members)]
        # Where a short round is the shorter, posts are also sealed before their round closes.
        timing = Timing(1000, short_round_ms=int(1000 * ROUND_S) // (3 if plan.changes else 1))
        self.group = _RememberingGroup.found(
            random.randbytes(8), members, plan.sealers, ["x"], timing
        )

        joiner = plan.late_joiner[0] if plan.late_joiner else None
        no_shows = {change.host for change in plan.changes if change.kind == "no-show"}
        honest = [h for h in range(plan.hosts) if h not in plan.byzantine and h not in no_shows]
        self._victim = random.choice(honest)
        self.checker = LogChecker(self.group, host_with_key, honest, set(honest) - {joiner})
        self.network = SimulatedNetwork(plan, timeline, random)
        self._calm_s = plan.storm_s + SETTLING_S if plan.storm_s else 0.0
        surroundings = Environment(
            plan,
            timeline,
            self.network,
            random,
            self.checker,
            host_with_key,
            self._calm_s,
            on_event,
        )
        twins = [m + plan.hosts for m, behaviour in plan.byzantine.items() if behaviour == TWIN]
        old_homes = [loss.member + plan.hosts for loss in plan.losses if loss.kind == "revival"]
        ids = [*range(plan.hosts), *twins, *old_homes]
        self.hosts = [SimulatedHost(i, self._booter(i), surroundings) for i in ids]
        self.network.hosts.extend(self.hosts)
        self._honest = [self.hosts[host] for host in honest]
        self._losses = Losses(surroundings, {host.id: host for host in self.hosts}, self._honest)
        self._health = HealthCheck(surroundings, self._honest, self._calm_s)

        for host in self.hosts:
            if host.id not in (*no_shows, *old_homes):
                timeline.after(self._calm_s + ROUND_S if host.member == joiner else 0, host.start)
        for crash in plan.crashes:
            timeline.after(crash.at_s, self.hosts[crash.member].crash, crash.down_s)
        for change in plan.changes:
            timeline.after(change.at_s, self._push, change)
        timeline.after(self._calm_s, self._begin_calm)
        timeline.after(0, self._tend_links)

    @property
    def promises(self) -> EpochChecker:
        """Of the latest epoch."""
        return self.checker.epochs[-1]

    def run(self, timely_rounds: int = 3) -> None:
        if self.plan.changes:
            self._run_epochs()
        else:
            self._run_rounds(timely_rounds)
        while owed := self._losses.outstanding():
            if not self._step():
                raise owed
        if self.plan.outage:
            self._health.try_an_outage()

    def _run_rounds(self, timely_rounds: int) -> None:
        """Until each honest peer has sealed that many rounds in the calm, and nothing is owed."""
        while self._step():
            # A restored sealer may end the first epoch, so as to vote again.
            promises = self.promises
            if promises.first_timely_round is None:
                continue
            goal = promises.first_timely_round + timely_rounds
            if len(promises.log) >= goal and min(promises.sealed_by.values()) >= goal:
                if not (outstanding := promises.outstanding()):
                    return
                if len(promises.log) > goal + _GRACE_ROUNDS:
                    raise outstanding
        raise BrokenPromise("progress", f"rounds sealed by each peer: {self.promises.sealed_by}")

    def _run_epochs(self) -> None:
        """Until every change has been made, and every honest member has ended an epoch since."""
        checker = self.checker
        while not (checker.is_calm and all(map(self._is_made, self.plan.changes))):
            if not self._step():
                raise BrokenPromise("progress", f"a change was never made: {checker.reached}")
        goal, owed = len(checker.epochs), set(checker.unsealed)
        while any(
            checker.is_member(host) and epoch < goal for host, epoch in checker.reached.items()
        ) or any(n in owed and checker.is_member(h) for n, h in checker.unsealed.items()):
            if not self._step():
                detail = f"epochs reached: {checker.reached}; acts owed: {checker.unsealed}"
                raise BrokenPromise("progress", detail)

    def _step(self) -> bool:
        self.timeline.step()
        return self.timeline.now < self._calm_s + _PATIENCE_S

    def _begin_calm(self) -> None:
        # The round that is open now began in the storm, if there was one.
        self.promises.first_timely_round = len(self.promises.log) + bool(self.plan.storm_s)
        self.checker.is_calm = True

    def _tend_links(self) -> None:
        self.network.tend_links()
        self._health.check_quiet()
        self.timeline.after(_DIAL_INTERVAL_S, self._tend_links)

    def _push(self, change: MemberChange) -> None:
        """Those whose say it takes give it, and give it again until the change is made."""
        if self._is_made(change):
            return
        for host in self.hosts:
            has_a_say = host.member == change.host
            if change.kind not in ("leave", "rekey"):
                has_a_say = host.is_up and host.replica.group.is_sealer(host.replica.me)
            if has_a_say and host.is_up and host.member not in self.plan.byzantine:
                host.act(Approve(self._motion(change)))
        self.timeline.after(_REMINDER_S, self._push, change)

    def _motion(self, change: MemberChange) -> RosterChange:
        first, second = self._identities[change.host]
        match change.kind:
            case "admit" | "no-show":
                return Admit(str(change.host), first.public_key, change.role)
            case "remove" | "leave":
                return Remove(change.host)
            case "appoint":
                return Appoint(change.host, change.role)
            case "rekey":
                return own_rekey(self.group.id, change.host, second)

    def _is_made(self, change: MemberChange) -> bool:
        name = str(change.host)
        member = next((m for m in self.checker.group.members if m.name == name), None)
        if change.kind in ("remove", "leave") or member is None:
            return member is None and change.kind in ("remove", "leave")
        if change.kind == "rekey":
            return member.key == self._identities[change.host][1].public_key
        return member.role is change.role or change.kind == "no-show"

    def _booter(self, host_id: int) -> Callable[[Disk], Peer]:
        plan, member = self.plan, host_id % self.plan.hosts
        behaviour = BEHAVIOURS.get(plan.byzantine.get(member, ""))

        def new_replica(
            group: Group,
            identity: Identity,
            stored: Sequence[Stored],
            config: ReplicaConfig,
        ) -> Replica:
            if behaviour and identity.public_key in group.member_with_key:
                return behaviour(group, identity, stored, config, self._random, self._victim)
            return Replica(group, identity, stored, config)

        def boot(disk: Disk) -> Peer:
            is_rekeyed = any((c.kind, c.host) == ("rekey", member) for c in plan.changes)
            identities = self._identities[member][: 1 + is_rekeyed]
            saved = disk.recall(self.group)
            # Wall clocks are far apart, and jump at each start.
            start = StartConfig(1 + self._random.getrandbits(51), self._random.getrandbits(40))
            return Peer(self.group, identities, saved, start, new_replica)

        return boot
