"""Stores that are lost or put back, and old homes that run on."""

from collections.abc import Mapping, Sequence

from lightbin.protocol.charter.acts import Add
from lightbin.protocol.recovery.guard import Hindrance
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.testnet.netsim.disk import Disk
from lightbin.testnet.netsim.epoch_checker import BrokenPromise
from lightbin.testnet.netsim.host import Environment, SimulatedHost
from lightbin.testnet.netsim.plan import StoreLoss

_DOWN_S = 1.0
_LONGEST_REVIVAL_S = 20.0
_GLANCE_S = 0.03


class Losses:
    def __init__(
        self,
        world: Environment,
        hosts: Mapping[int, SimulatedHost],
        honest: Sequence[SimulatedHost],
    ) -> None:
        self._world = world
        self._hosts = hosts
        self._honest = honest
        self._copies: dict[StoreLoss, Disk] = {}
        self._to_come = set(world.plan.losses)
        for loss in world.plan.losses:
            world.timeline.after(loss.copied_at_s, self._copy, loss)
            world.timeline.after(loss.at_s, self._lose, loss)

    def outstanding(self) -> BrokenPromise | None:
        """What must come about if the run goes on, but has not yet."""
        world = self._world
        for loss in world.plan.losses:
            peer, old = (
                self._hosts[loss.member].peer,
                self._hosts.get(loss.member + world.plan.hosts),
            )
            if not world.checker.is_member(loss.member):
                continue
            # A sealer sits out the rest of a run.
            excuses = (None, Hindrance.EPOCH_MISSED if peer and peer.charter.run else None)
            is_over_it = peer and peer.guard.is_claimed and peer.guard.hindrance in excuses
            if loss in self._to_come or not is_over_it:
                return BrokenPromise("progress", f"{loss.member} never got over its {loss.kind}")
            if old and not old.is_fenced:
                return BrokenPromise("the newest home goes on", f"{loss.member}'s old one does too")
        return None

    def _copy(self, loss: StoreLoss) -> None:
        self._copies[loss] = self._hosts[loss.member].disk.copy()

    def _lose(self, loss: StoreLoss) -> None:
        world, host = self._world, self._hosts[loss.member]
        if loss.kind == "quiet rollback" and sum(map(self._is_a_member, self._honest)) < 2:
            # Nobody could be relied on to give the board back.
            self._to_come.remove(loss)
            return
        if loss.kind == "quiet rollback" and not self._is_quiet():
            world.timeline.after(_GLANCE_S, self._lose, loss)
            return
        host.stop()
        if loss.kind == "revival":
            old = self._hosts[loss.member + world.plan.hosts]
            old.disk, old.displaces, host.displaces = host.disk, True, True
            world.timeline.after(world.random.uniform(0, _LONGEST_REVIVAL_S), old.start)
        restored = Disk(Incarnation(1 + world.random.getrandbits(51), made_at_ms=1))
        host.disk = restored if loss.kind in ("restore", "revival") else self._copies[loss]
        world.checker.lost_store(loss)
        self._to_come.remove(loss)
        world.timeline.after(_DOWN_S, self._start_with_a_change, host)

    def _start_with_a_change(self, host: SimulatedHost) -> None:
        host.start()
        host.act(Add((f"after the loss of {host.id}",)))

    def _is_a_member(self, host: SimulatedHost) -> bool:
        return self._world.checker.is_member(host.id)

    def _is_quiet(self) -> bool:
        peers = [host.peer for host in filter(self._is_a_member, self._honest)]
        return len({peer and peer.position for peer in peers}) == 1 and not any(
            not peer or peer.replica.tree.candidates or peer.replica.simplex.tallies
            for peer in peers
        )
