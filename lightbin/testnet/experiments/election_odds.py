"""The exact chance of an honest leader, and the adversary's best play, by dynamic programming.

A table holds that chance for each number of honest and of dishonest candidates. In each stage the
adversary puts its candidates into bins, sees where the honest ones fell, and withdraws any it
likes. It may choose afresh in each stage and race, which is more than a committed chain allows.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from math import comb

import numpy as np

from lightbin.protocol.election.election import KNOCKOUT_SIZE, is_bin_stage, stage_count
from lightbin.protocol.scoring.arrays import Floats, Ints

# Bins alone repeat when all fall into one. After this many stages, what is left is below 1e-6.
_STAGES_WITHOUT_KNOCKOUT = 32


class ElectionRules(StrEnum):
    PLAIN = "plain"
    """Bins to the end, and the adversary chooses after seeing the others."""
    COMMITTED = "committed"
    """Bins to the end, and the adversary chooses first."""
    LIGHTBIN = "lightbin"
    """It chooses first, and the last few play a knockout."""


@dataclass(frozen=True)
class Game:
    rules: ElectionRules
    tables: list[Floats]
    """Before each stage, and after the last."""

    @property
    def stages(self) -> int:
        return len(self.tables) - 1

    @property
    def honest_chance(self) -> float:
        return float(self.tables[0][-1, -1])

    def best_reveal(self, stage: int, honest: tuple[int, int], dishonest: int) -> tuple[int, int]:
        """How many dishonest candidates show up in each bin, given the honest ones there."""
        after = self.tables[stage + 1]
        rooms = (dishonest, dishonest)
        if self.rules is not ElectionRules.PLAIN:
            first = int(_chances(self.rules, after, sum(honest), dishonest).argmin())
            rooms = (first, dishonest - first)
        options = [
            (first, second)
            for first in range(rooms[0] + 1)
            for second in range(min(rooms[1], dishonest - first) + 1)
        ]
        shown = np.array(options).T
        return options[int(_chance_after(after, *np.array(honest), *shown).argmin())]


@cache
def solve(rules: ElectionRules, peers: int, dishonest: int) -> Game:
    honest_counts, dishonest_counts = np.indices((peers - dishonest + 1, dishonest + 1))
    sizes = honest_counts + dishonest_counts
    # A knockout gives each candidate an equal chance, and withdrawing from it gains nothing.
    shares = honest_counts / np.maximum(sizes, 1)
    last_few = KNOCKOUT_SIZE if rules is ElectionRules.LIGHTBIN else 1
    stages = stage_count(peers) if rules is ElectionRules.LIGHTBIN else _STAGES_WITHOUT_KNOCKOUT
    # Where more than that are left at the end, the adversary is simply given the win.
    tables = [np.where((sizes <= last_few) | (dishonest_counts == 0), shares, 0)]
    for stage in reversed(range(stages)):
        after, table = tables[0], tables[0].copy()
        for (honest, liars), size in np.ndenumerate(sizes):
            in_bins = (
                is_bin_stage(int(size), stage, stages)
                if rules is ElectionRules.LIGHTBIN
                else size > 1
            )
            if in_bins and honest and liars:
                table[honest, liars] = _chances(rules, after, honest, liars).min()
        tables.insert(0, table)
    return Game(rules, tables)


def _chances(rules: ElectionRules, after: Floats, honest: int, dishonest: int) -> Floats:
    """For each number of dishonest candidates in the first bin; a single value under `PLAIN`."""
    in_first = np.arange(honest + 1)[:, None]
    in_second = honest - in_first
    room_first = np.arange(dishonest + 1)[None, :]
    room_second = dishonest - room_first
    # The adversary fills one bin, to make it lose, and shows as many in the other as let it win.
    # More survivors never hurt it, since it can withdraw them later.
    to_win_first = np.clip(in_second + room_second - in_first, 0, room_first)
    to_win_second = np.clip(in_first + room_first - in_second - 1, 0, room_second)
    plays: list[tuple[Ints | int, Ints | int]] = [
        (to_win_first, room_second),
        (room_first, to_win_second),
        (room_first, 0),
        (0, room_second),
    ]
    best = np.min([_chance_after(after, in_first, in_second, *play) for play in plays], axis=0)
    if rules is ElectionRules.PLAIN:
        best = best.min(axis=1, keepdims=True)
    chances: Floats = _binomial(honest) @ best
    return chances


def _chance_after(
    after: Floats,
    honest_first: Ints,
    honest_second: Ints,
    first: Ints | int,
    second: Ints | int,
) -> Floats:
    size_first, size_second = honest_first + first, honest_second + second
    first_wins = (size_second == 0) | ((size_first > 0) & (size_first <= size_second))
    chances: Floats = np.where(first_wins, after[honest_first, first], after[honest_second, second])
    return chances


@cache
def _binomial(count: int) -> Floats:
    return np.array([comb(count, k) / 2**count for k in range(count + 1)])
