"""Which players are Byzantine, whom they aim at, and who seals."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lightbin.errors import InputError
from lightbin.testnet.adversaries.plot import like_minded
from lightbin.testnet.settings import Natural, Positive, Section, Who
from lightbin.testnet.table import Table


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

    def __post_init__(self) -> None:
        if self.players and self.cluster is not None:
            raise ValueError("give players or a cluster, not both")
        if len({len(self.players) or None, len(self.seats) or None, self.count} - {None}) > 1:
            raise ValueError("count, players and seats disagree on how many there are")

    @property
    def size(self) -> int:
        return (len(self.players or self.seats) or 1) if self.count is None else self.count


@dataclass
class Cast:
    parts: dict[int, Part] = field(default_factory=dict)
    """By player."""
    seated: dict[int, int] = field(default_factory=dict)
    """The player in each seat that was asked for, counted from 0."""
    aim: int | None = None
    """A player of the first cluster in which adversaries were placed."""


def cast(table: Table, parts: Sequence[Part]) -> Cast:
    peers, result = len(table.players), Cast()
    if (liars := sum(part.size for part in parts)) >= peers:
        raise InputError(f"{liars} Byzantine peers leave none of the {peers} honest")
    # The choosiest go first.
    for part in sorted(parts, key=lambda part: (not part.players, part.cluster is None)):
        players = _choose(table, part, result)
        result.parts.update(dict.fromkeys(players, part))
        for seat, player in zip(part.seats, players, strict=False):
            if result.seated.setdefault(seat - 1, player) != player:
                raise InputError(f"two adversaries are given seat {seat}")
        if result.aim is None and players and (part.players or part.cluster is not None):
            result.aim = players[0]
    result.parts = dict(sorted(result.parts.items()))
    return result


def _choose(table: Table, part: Part, so_far: Cast) -> list[int]:
    if part.players:
        players = list(map(table.player, part.players))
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


def seat_sealers(cast: Cast, peers: int, tolerate: int | None) -> list[int]:
    """As many Byzantine peers as are tolerated, or more if they were given seats."""
    seats = peers if tolerate is None else 3 * tolerate + 1
    if seats > peers:
        raise InputError(
            f"tolerating {tolerate} takes {seats} sealers, and there are only {peers} peers"
        )
    if max(cast.seated, default=0) >= seats:
        raise InputError(f"there is no seat {max(cast.seated) + 1} among {seats} sealers")
    liars = [player for player in cast.parts if player not in cast.seated.values()]
    honest = [player for player in range(peers) if player not in cast.parts]
    room = max(0, (tolerate or 0) - len(cast.seated))
    by_priority = [*liars[:room], *honest, *liars[room:]]
    others = iter(sorted(by_priority[: seats - len(cast.seated)]))
    return [cast.seated[seat] if seat in cast.seated else next(others) for seat in range(seats)]
