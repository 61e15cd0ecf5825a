"""Adversaries of the board: those of the network simulator, and three that need real sockets."""

from dataclasses import replace

from msgspec import structs

from lightbin.protocol.board.messages import write_frames
from lightbin.protocol.board.posts import NO_HASH, Entry, sign_post
from lightbin.protocol.board.replica import Ready
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.netsim.byzantine import BEHAVIOURS, Byzantine

_BURST_INTERVAL_S = 0.05
_BURST_POSTS = 32
_JUNK_BYTES = 1024


class Spammer(Byzantine):
    """Sends each link 640 well-signed posts a second, where its quota is one a round."""

    _next_burst_at = 0.0

    def poll(self, now: float) -> Ready:
        ready = super().poll(now)
        if now >= self._next_burst_at:
            self._next_burst_at = now + _BURST_INTERVAL_S
            burst = list(write_frames(self._spam() for _ in range(_BURST_POSTS)))
            ready.frames.extend((peer, frame) for peer in self.gossip.speaking for frame in burst)
        return replace(ready, wake_at=min(ready.wake_at, self._next_burst_at))

    def _spam(self) -> bytes:
        """Each begins a new feed, so that no two prove a fork."""
        feed, junk = 2**32 + self.random.getrandbits(48), self.random.randbytes(_JUNK_BYTES)
        entry = Entry(self.group.epoch, self.me, feed, 0, NO_HASH, 0, junk)
        ahead = structs.replace(entry, round=len(self.ledger.rounds) + self.random.randrange(1, 9))
        is_spent = self.pool.head(self.me) and self.random.random() < 0.5
        return sign_post(self.group, self._identity, entry if is_spent else ahead).raw


class Garbage(Byzantine):
    """Sends random bytes in place of every frame."""

    def poll(self, now: float) -> Ready:
        ready = super().poll(now)
        junk = [(peer, self.random.randbytes(len(frame))) for peer, frame in ready.frames]
        return replace(ready, frames=junk)


class Twin(Adversary):
    """Runs two nodes with one key, each linked to half of the peers."""

    replica = Byzantine
    needs_network = True
    processes = 2


def _running(replica: type[Byzantine]) -> type[Adversary]:
    traits = {"__doc__": replica.__doc__, "replica": replica, "needs_network": True}
    return type(replica.__name__, (Adversary,), traits)


_REPLICAS = {**BEHAVIOURS, "spammer": Spammer, "garbage": Garbage}
BOARD_ADVERSARIES: dict[str, type[Adversary]] = {
    "twin": Twin,
    **{name: _running(replica) for name, replica in _REPLICAS.items() if name != "silent"},
}
