"""ZeroRadius and SmallRadius (figure 1), for one player.

Their random halves come from `seed` alone. So calls under one seed split players and objects in
the same way, and a player's probes for one call serve the others too.
"""

from fractions import Fraction

import numpy as np

from lightbin.crypto.hashing import digest
from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.arrays import Flags, Ints
from lightbin.protocol.scoring.paper.bulletin import Bulletin, pack
from lightbin.protocol.scoring.paper.selection import select
from lightbin.protocol.scoring.paper.steps import Player, Procedure, Write, probe, together, wait


def zero_radius(
    board: Bulletin,
    player: Player,
    players: Ints,
    objects: Ints,
    bound: Fraction,
    seed: bytes,
    topic: str,
    level: int = 0,
) -> Procedure[Flags]:
    """Exact, if n / `bound` players have the player's very opinions of `objects` (Theorem 4)."""
    # 1. Few are left: probe them all, while deeper branches finish.
    levels_below = board.depth(bound) - level
    if min(len(players), len(objects)) < board.leaf_size(bound) or not levels_below:
        mine = yield from probe(player.notebook, objects)
        yield from wait(levels_below)
        return mine

    # 2. Halve the players and the objects at random.
    player_sides = lots(board, "player sides", seed, len(board.players)) >> level & 1
    object_sides = lots(board, "object sides", seed, len(board.objects))[objects] >> level & 1
    with_me, ours = (
        player_sides[players] == player_sides[player.me],
        object_sides == player_sides[player.me],
    )

    # 3. Recurse on the player's own half, and post the result.
    output = np.zeros(len(objects), bool)
    output[ours] = yield from zero_radius(
        board, player, players[with_me], objects[ours], bound, seed, topic, level + 1
    )
    yield Write({f"{topic}/{level}": pack(output[ours])})

    # 4. Take the vectors that are popular in the other half.
    others, theirs = players[~with_me], objects[~ours]
    if not len(others):
        output[~ours] = yield from probe(player.notebook, theirs)
        return output
    vectors = board.popular(f"{topic}/{level}", others, len(theirs), len(others) / (2 * bound))

    # 5. Probe where they differ, and drop those that disagree, until one is left.
    output[~ours] = yield from select(player.notebook, theirs, vectors, diameter=0)
    return output


def small_radius(
    board: Bulletin, player: Player, objects: Ints, diameter: int, seed: bytes, topic: str
) -> Procedure[Flags]:
    """Within 5 `diameter`, if n / B players are within `diameter` of the player (Theorem 5)."""

    def on_part(part: Ints, seed: bytes, topic: str) -> Procedure[Flags]:
        # 2. Run ZeroRadius on the part, and keep the vectors that enough players output.
        output = yield from zero_radius(
            board, player, board.players, part, board.bound, seed, topic
        )
        yield Write({topic: pack(output)})
        vectors = board.popular(topic, board.players, len(part), len(board.players) / board.bound)
        # 3. Select one of them.
        return (yield from select(player.notebook, part, vectors, diameter))

    def attempt(seed: bytes, topic: str) -> Procedure[Flags]:
        # 1. Cut the objects into random parts, so that like players agree exactly on most.
        part_of = lots(board, "parts", seed, len(board.objects))[objects] % board.part_count(
            diameter
        )
        parts = [part_of == part for part in np.unique(part_of)]
        outputs = yield from together(
            on_part(objects[part], seed, f"{topic}/{index}") for index, part in enumerate(parts)
        )
        joined = np.zeros(len(objects), bool)
        for part, output in zip(parts, outputs, strict=True):
            joined[part] = output
        return joined

    if not len(objects):
        yield from wait(small_radius_rounds(board))
        return np.zeros(0, bool)
    repeats = range(board.logs(board.constants.repeats))
    attempts = yield from together(
        attempt(digest("repeat", seed, i), f"{topic}/{i}") for i in repeats
    )
    return (yield from select(player.notebook, objects, np.array(attempts), diameter))


def small_radius_rounds(board: Bulletin) -> int:
    return board.depth(board.bound) + 1


def lots(board: Bulletin, purpose: str, seed: bytes, count: int) -> Ints:
    return board.once((purpose, seed), lambda: RandomStream(purpose, seed).words(count))
