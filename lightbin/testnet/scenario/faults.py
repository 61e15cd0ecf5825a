"""What a scenario can do to peers and links, and when."""

from typing import Annotated

from msgspec import Meta

from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable, Who
from lightbin.testnet.scenario.settings import Natural, Seconds, Section, Share
from lightbin.wording import listing

Peers = Annotated[tuple[Who, ...], Meta(min_length=1)]


class Fault(Section, frozen=True, kw_only=True, tag_field="do", tag=str.lower):
    """It is applied `seconds` after `round` opens. With no seconds, nobody has posted in it yet."""

    round: Natural = 0
    seconds: Seconds = 0

    @property
    def verb(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def is_recovery(self) -> bool:
        return isinstance(self, PeerStart | Heal)

    def players(self, table: OpinionTable) -> list[int]:
        return []

    def describe(self, table: OpinionTable) -> str:
        return self.verb


class _OnPeers(Fault, frozen=True):
    peers: Peers | None = None
    """All of them, if not given."""

    def players(self, table: OpinionTable) -> list[int]:
        everyone = range(len(table.players))
        return sorted(set(map(table.player, self.peers) if self.peers else everyone))

    def describe(self, table: OpinionTable) -> str:
        return f"{self.verb} {_names(table, self.peers)}"


class Kill(_OnPeers, frozen=True):
    pass


class Restart(_OnPeers, frozen=True):
    """A peer that is still running is killed first."""

    store: bool = True

    def describe(self, table: OpinionTable) -> str:
        return super().describe(table) + ("" if self.store else " without the store")


class LateJoin(_OnPeers, frozen=True, tag="join"):
    """These peers do not run until then."""


class Pause(_OnPeers, frozen=True):
    pass


class Resume(_OnPeers, frozen=True):
    pass


class Delay(_OnPeers, frozen=True, kw_only=True):
    """Each way, on every link of these peers."""

    ms: Annotated[int, Meta(ge=0, le=3_600_000)]

    def describe(self, table: OpinionTable) -> str:
        return f"{super().describe(table)} by {self.ms} ms"


class Loss(_OnPeers, frozen=True, kw_only=True):
    """Each way, on every link of these peers."""

    share: Share

    def describe(self, table: OpinionTable) -> str:
        return f"lose {100 * self.share:g}% of the frames of {_names(table, self.peers)}"


class Partition(Fault, frozen=True):
    sides: Annotated[tuple[Peers, ...], Meta(min_length=1)]
    """Those who are not named make one more side."""

    def players(self, table: OpinionTable) -> list[int]:
        return list(self.side_of(table))

    def side_of(self, table: OpinionTable) -> dict[int, int]:
        sides: dict[int, int] = {}
        for side, peers in enumerate(self.sides):
            for player in map(table.player, peers):
                if sides.setdefault(player, side) != side:
                    raise InputError(f"{table.players[player]} is on two sides of a partition")
        return sides

    def describe(self, table: OpinionTable) -> str:
        return f"cut off {' | '.join(_names(table, side) for side in self.sides)}"


class Heal(Fault, frozen=True):
    """Ends every partition, delay and loss."""

    def describe(self, table: OpinionTable) -> str:
        return "heal the network"


AnyFault = Kill | Restart | LateJoin | Pause | Resume | Delay | Loss | Partition | Heal
PeerStop = Kill | Pause
PeerStart = Restart | LateJoin | Resume


def _names(table: OpinionTable, peers: Peers | None) -> str:
    return listing([table.players[table.player(who)] for who in peers]) if peers else "every peer"
