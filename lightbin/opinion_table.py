"""True opinions: a row for each player and a column for each object."""

from dataclasses import dataclass

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.errors import InputError
from lightbin.protocol.limits import MAX_MEMBERS, MAX_OBJECTS
from lightbin.protocol.names import canonical
from lightbin.protocol.scale import TOP_GRADE, Scale
from lightbin.protocol.scoring.arrays import Grades
from lightbin.wording import suggestion

MAX_CELLS = 2**27

Who = str | int
"""A player's name, or its row counted from 1."""


@dataclass(frozen=True)
class OpinionTable:
    players: list[str]
    objects: list[str]
    cells: Grades
    scale: Scale | None = None

    def player(self, who: Who) -> int:
        if isinstance(who, int):
            if not 1 <= who <= len(self.players):
                raise InputError(f"there is no peer {who}: they run from 1 to {len(self.players)}")
            return who - 1
        players, name = list(map(canonical, self.players)), canonical(who)
        if name not in players:
            raise InputError(f"there is no peer {who!r}; {suggestion(who, self.players)}")
        return players.index(name)


def check_size(players: int, objects: int) -> None:
    if players > MAX_MEMBERS or objects > MAX_OBJECTS or players * objects > MAX_CELLS:
        raise InputError(
            f"{players:,} peers and {objects:,} objects are too many: the limits are "
            f"{MAX_MEMBERS:,} peers, {MAX_OBJECTS:,} objects and {MAX_CELLS:,} cells"
        )


def planted(players: int, objects: int, clusters: int, flips: int, seed: int) -> OpinionTable:
    """Players join the clusters in turn. Each differs from a random centre on `flips` objects."""
    check_size(players, objects)
    if flips > objects:
        raise InputError(f"cannot flip {flips} of {objects} objects")
    if clusters > players:
        raise InputError(f"{players} peers cannot fill {clusters} clusters")
    stream = RandomStream("planted", seed)
    centres = (stream.words(clusters * objects) % 2 * 2 - 1).astype(np.int8) * TOP_GRADE
    cells = centres.reshape(clusters, objects)[np.arange(players) % clusters]
    for row in cells:
        flipped: set[int] = set()
        while len(flipped) < flips:
            flipped.add(stream.below(objects))
        row[list(flipped)] *= -1
    return OpinionTable(
        [f"p{player:04d}" for player in range(1, players + 1)],
        [f"o{item:04d}" for item in range(1, objects + 1)],
        cells,
    )
