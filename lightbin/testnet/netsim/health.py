"""The promise that a peer says so when nothing could be sealed, and is quiet otherwise."""

from collections.abc import Sequence

from lightbin.protocol.charter.acts import Add
from lightbin.testnet.netsim.epoch_checker import BrokenPromise
from lightbin.testnet.netsim.host import Environment, SimulatedHost

_WAITING_S = 10.0
_IDLE_S = 100.0
_RECOVERY_S = 40.0


class HealthCheck:
    def __init__(self, world: Environment, honest: Sequence[SimulatedHost], calm_s: float) -> None:
        self._world = world
        self._honest = honest
        self._expects_quiet_from_s = calm_s + _RECOVERY_S * bool(calm_s)

    def check_quiet(self) -> None:
        """Faulty peers can hold a block up for long enough to be worth a word, but not rest."""
        world, plan = self._world, self._world.plan
        is_troubled = plan.byzantine or plan.losses or plan.late_joiner or plan.changes
        for host in self._honest if world.timeline.now >= self._expects_quiet_from_s else ():
            peer = host.peer
            if not (peer and peer.me and peer.monitor.stall and world.checker.is_member(host.id)):
                continue
            if not (is_troubled and peer.replica.rounds.needs_a_block(peer.replica.ledger.tip)):
                raise BrokenPromise("health", f"{host.id} has a false alarm")

    def try_an_outage(self) -> None:
        """Let the group fall idle, stop just too many sealers, and bring them back."""
        world, group = self._world, self._world.checker.group
        world.applications_are_done = True
        world.checker.expect_no_more_posts()
        # A real peer's plan follows from the log, so no round is ever open at only some of them.
        for host in self._honest:
            if host.is_up:
                host.replica.take_plan(None)
        self._pass(world.random.uniform(_RECOVERY_S, _IDLE_S))
        seats = {group.members[sealer].name for sealer in group.sealers}
        sealers = [host for host in self._honest if str(host.id) in seats]
        stopped = world.random.sample(sealers, (len(seats) - 1) // 3 + 1)
        self._expects_quiet_from_s = float("inf")
        for host in stopped:
            host.stop()
        others = [host for host in self._honest if host not in stopped]
        if world.plan.outage == "waiting":
            for host in others:
                host.act(Add((f"by {host.id}",)))
        patience_s = _WAITING_S if world.plan.outage == "waiting" else _IDLE_S
        self._pass(patience_s / (1 - world.plan.clock_drift))
        for host in others:
            stall = host.peer and host.peer.monitor.stall
            if not stall or not {str(h.id) for h in stopped} <= {m.name for m in stall.absent}:
                raise BrokenPromise("health", f"{host.id} does not say who is missing: {stall}")
        for host in stopped:
            host.start()
        self._expects_quiet_from_s = world.timeline.now + _RECOVERY_S
        self._pass(_RECOVERY_S + 1)

    def _pass(self, seconds: float) -> None:
        timeline = self._world.timeline
        end_s = timeline.now + seconds
        while timeline.now < end_s:
            timeline.step()
