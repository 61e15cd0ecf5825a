"""Adversaries of the board: those of the network simulator, and three that need real sockets."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from lightbin.protocol.board.messages import write_frames
from lightbin.protocol.board.posts import NO_HASH, Entry, sign_post
from lightbin.protocol.board.replica import Ready
from lightbin.testnet.adversaries.base import Adversary, Conduct
from lightbin.testnet.netsim.byzantine import BEHAVIOURS, Byzantine, Twin
from lightbin.testnet.recording import SealedPost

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
            if self.gossip.speaking:
                self.record()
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
        if junk:
            self.record()
        return replace(ready, frames=junk)


class BoardAdversary(Adversary):
    needs_network = True
    needs = "a link to another peer"

    def had_its_chance(self, conduct: Conduct, posts: Sequence[SealedPost]) -> bool:
        return conduct.misbehaving_processes >= self.processes


_SLOT = "an earlier seat or fewer sealers, to get a slot to propose in"
_NEEDS_OF_SEALERS = {
    **dict.fromkeys(["staller", "equivocator", "forger", "smuggler", "withholder"], _SLOT),
    **dict.fromkeys(["impostor", "backtracker"], _SLOT),
    "rusher": f"{_SLOT} while a post is still awaited",
    "censor": f"{_SLOT} while it holds its victim's post",
    "gatekeeper": "a post of its victim's to pass on",
}
_NEEDS = {
    **_NEEDS_OF_SEALERS,
    **dict.fromkeys(["forker", "babbler"], "two links, and a post after the first round"),
    "twin": "a link for each of its two nodes",
    "blackhole": "something to pass on",
}


def _adversary_for(name: str, behaviour: type[Byzantine]) -> type[Adversary]:
    traits = {
        "__doc__": behaviour.__doc__,
        "replica": behaviour,
        "processes": 2 if behaviour is Twin else 1,
        "needs": _NEEDS.get(name, BoardAdversary.needs),
        "needs_seat": name in _NEEDS_OF_SEALERS,
    }
    return type(behaviour.__name__, (BoardAdversary,), traits)


_BEHAVIOURS = {**BEHAVIOURS, "spammer": Spammer, "garbage": Garbage}
BOARD_ADVERSARIES = {
    name: _adversary_for(name, kind) for name, kind in _BEHAVIOURS.items() if name != "silent"
}
