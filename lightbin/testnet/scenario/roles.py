"""Which players are Byzantine, whom they aim at, and who seals."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable, Who
from lightbin.testnet.adversaries.knowledge import like_minded
from lightbin.testnet.scenario.settings import Natural, Positive, Section


class Part(Section, frozen=True):
    """An adversary and who plays it: by default, the last `count` players not yet taken."""

    name: str
    count: Natural | None = None
    players: tuple[Who, ...] = ()
    cluster: Who | None = None
    """A player, from whose cluster they are taken."""
    seats: tuple[Positive, ...] = ()
    """Their places in the order in which sealers propose."""
    folder: str = "."
    """Where its command runs, or its Python file is looked for."""
    files: tuple[str, ...] = ()
    """What it needs on a cluster, besides the files that its command names."""

    def __post_init__(self) -> None:
        if bool(self.players) + bool(self.seats) + (self.cluster is not None) > 1:
            raise ValueError("give only one of players, cluster and seats")
        if self.named and self.count not in (None, len(self.named)):
            raise ValueError("the count and the list disagree on how many there are")

    @property
    def is_users_own(self) -> bool:
        return "=" in self.name

    @property
    def named(self) -> tuple[Who, ...]:
        return self.players or self.seats

    @property
    def size(self) -> int:
        return (len(self.named) or 1) if self.count is None else self.count


@dataclass
class Placement:
    parts: dict[int, Part] = field(default_factory=dict)
    """By player."""
    aim: int | None = None
    """A player of the first cluster in which adversaries were placed."""


def place_adversaries(table: OpinionTable, parts: Sequence[Part]) -> Placement:
    peers, result = len(table.players), Placement()
    if (liars := sum(part.size for part in parts)) >= peers:
        raise InputError(f"{liars} Byzantine peers leave none of the {peers} honest")
    # Named players go first, then those from a cluster.
    for part in sorted(parts, key=lambda part: (not part.named, part.cluster is None)):
        players = _choose(table, part, result)
        result.parts.update(dict.fromkeys(players, part))
        if result.aim is None and players and (part.named or part.cluster is not None):
            result.aim = players[0]
    result.parts = dict(sorted(result.parts.items()))
    return result


def _choose(table: OpinionTable, part: Part, so_far: Placement) -> list[int]:
    if part.named:
        players = list(map(table.player, part.named))
        for player in players:
            if player in so_far.parts or players.count(player) > 1:
                raise InputError(f"{table.players[player]} is given two parts")
        return players
    pool = np.arange(len(table.players))
    if part.cluster is not None:
        pool = like_minded(table.cells, table.player(part.cluster))
    free = [player for player in pool[::-1].tolist() if player not in so_far.parts]
    if part.cluster is not None and len(free) <= part.size:
        raise InputError(
            f"cluster {part.cluster} has {len(free)} honest peers, "
            f"too few to hold {part.size} adversaries and a victim"
        )
    return free[: part.size]


def seat_sealers(
    placement: Placement, peers: int, tolerate: int | None, first: Set[int]
) -> list[int]:
    """As many Byzantine peers as are tolerated, or more if they were given seats. Those who are
    `first` come before the other Byzantine ones.
    """
    seats = peers if tolerate is None else 3 * tolerate + 1
    if seats > peers:
        raise InputError(
            f"tolerating {tolerate} takes {seats} sealers, and there are only {peers} peers"
        )
    # Sealers sit in the order of the players, so all up to the last seat given must seal.
    fixed = max((seat for part in placement.parts.values() for seat in part.seats), default=0)
    if fixed > seats:
        raise InputError(f"there is no seat {fixed} among {seats} sealers")
    liars = sorted(
        (p for p in placement.parts if p >= fixed), key=lambda player: player not in first
    )
    honest = [player for player in range(fixed, peers) if player not in placement.parts]
    room = max(0, (tolerate or 0) - (len(placement.parts) - len(liars)))
    return sorted([*range(fixed), *liars[:room], *honest, *liars[room:]][:seats])
