"""One simulated run, from a plan to a verdict."""

from collections.abc import Callable, Sequence
from random import Random

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.group import Group, Member, Timing
from lightbin.testnet.netsim.byzantine import BEHAVIOURS
from lightbin.testnet.netsim.host import Host, Surroundings
from lightbin.testnet.netsim.network import Network
from lightbin.testnet.netsim.plan import ROUND_S, TWIN, Plan
from lightbin.testnet.netsim.promises import BrokenPromise, Promises
from lightbin.testnet.netsim.timeline import Timeline

_DURATIONS_S = [ROUND_S] * 1000
_DIAL_INTERVAL_S = 0.5
# Long enough for the storm's last frames to land, and for every link to exchange a status.
_SETTLING_S = 40.0
_PATIENCE_S = 3000.0
_GRACE_ROUNDS = 20


class _RememberingGroup(Group):
    """All hosts share it, so a signature that one has checked costs the others nothing."""

    def __init__(self, genesis: bytes) -> None:
        super().__init__(genesis)
        self._valid: set[tuple[int, str, bytes, bytes]] = set()

    def sign(self, identity: Identity, kind: str, payload: bytes) -> bytes:
        signature = super().sign(identity, kind, payload)
        self._valid.add((self.member_with_key[identity.public_key], kind, payload, signature))
        return signature

    def check_signature(self, member: int, kind: str, payload: bytes, signature: bytes) -> None:
        if (member, kind, payload, signature) not in self._valid:
            super().check_signature(member, kind, payload, signature)


class World:
    def __init__(self, plan: Plan, on_event: Callable[[str], None] | None = None) -> None:
        self.plan = plan
        self.timeline = timeline = Timeline()
        self._random = random = Random(f"world {plan.seed}")
        self._identities = [Identity(digest("simulated key", m)) for m in range(plan.members)]
        members = [Member(str(m), key.public_key) for m, key in enumerate(self._identities)]
        timing = Timing(gossip_delay_ms=1000)
        self.group = _RememberingGroup.found(
            random.randbytes(8), members, plan.sealers, ["x"], timing
        )

        joiner = plan.late_joiner[0] if plan.late_joiner else None
        honest = [member for member in range(plan.members) if member not in plan.byzantine]
        self._victim = random.choice(honest)
        self.promises = Promises(self.group, honest, punctual=set(honest) - {joiner})
        self.network = Network(plan, timeline, random)
        self._calm_s = plan.storm_s + _SETTLING_S if plan.storm_s else 0.0
        surroundings = Surroundings(
            plan, timeline, self.network, random, self.promises, self._calm_s, on_event
        )
        twins = [m + plan.members for m, behaviour in plan.byzantine.items() if behaviour == TWIN]
        self.hosts = [
            Host(i, self._booter(i), surroundings) for i in [*range(plan.members), *twins]
        ]
        self.network.hosts.extend(self.hosts)

        for host in self.hosts:
            timeline.after(self._calm_s + ROUND_S if host.member == joiner else 0, host.start)
        for crash in plan.crashes:
            host = self.hosts[crash.member]
            timeline.after(crash.at_s, host.crash, crash.down_s, crash.loses_store)
        timeline.after(self._calm_s, self._begin_calm)
        timeline.after(0, self._tend_links)

    def run(self, timely_rounds: int = 3) -> None:
        """Until each honest peer has sealed that many rounds in the calm, and nothing is owed."""
        promises = self.promises
        while self.timeline.now < self._calm_s + _PATIENCE_S:
            self.timeline.step()
            if promises.first_timely_round is None:
                continue
            goal = promises.first_timely_round + timely_rounds
            if len(promises.log) >= goal and min(promises.sealed_by.values()) >= goal:
                if not (outstanding := promises.outstanding()):
                    return
                if len(promises.log) > goal + _GRACE_ROUNDS:
                    raise outstanding
        raise BrokenPromise("progress", f"rounds sealed by each peer: {promises.sealed_by}")

    def _begin_calm(self) -> None:
        # The round that is open now began in the storm, if there was one.
        self.promises.first_timely_round = len(self.promises.log) + bool(self.plan.storm_s)

    def _tend_links(self) -> None:
        self.network.tend_links()
        self.timeline.after(_DIAL_INTERVAL_S, self._tend_links)

    def _booter(self, host_id: int) -> Callable[[Sequence[Stored], int], Replica]:
        member = host_id % self.plan.members
        group, identity = self.group, self._identities[member]
        behaviour = BEHAVIOURS.get(self.plan.byzantine.get(member, ""))

        def boot(stored: Sequence[Stored], incarnation: int) -> Replica:
            if behaviour:
                return behaviour(group, identity, _DURATIONS_S, stored, self._random, self._victim)
            return Replica(group, identity, _DURATIONS_S, stored, incarnation)

        return boot
