"""Feige's lightest-bin election, with committed choices and a knockout among the last few.

Each stage, every candidate reveals the next link of its chain. The link fixes its choice, so a
cheater who waits to see the others can do nothing but withdraw.

1. Bins: each candidate falls into one of two, and the lighter one goes on. Cheaters who crowd
   into a bin make it the heavier one.
2. Bins are weakest among few, so the last 8 toss coins in pairs. A winner takes on the weight of
   the side that it beat, which keeps everybody's chance equal in an uneven bracket.
"""

from collections.abc import Mapping, Set
from typing import NamedTuple

from lightbin.crypto.hashing import digest
from lightbin.crypto.stream import RandomStream
from lightbin.protocol.election.commitments import honoured

KNOCKOUT_STAGES = 3
KNOCKOUT_SIZE = 2**KNOCKOUT_STAGES


class Side(NamedTuple):
    member: int
    weight: int = 1


def stage_count(members: int) -> int:
    # Bins run at least once, and the lighter one holds at most half.
    return max(1, (members - 1).bit_length() - KNOCKOUT_STAGES) + KNOCKOUT_STAGES


def race_count(members: int) -> int:
    """One honest leader is enough, so the odds of none shrink with each race held side by side."""
    return members.bit_length() + 2


class Election:
    """Several races that share the same posts. Each race yields at most one leader."""

    def __init__(self, members: int) -> None:
        self.races: list[list[Side]] = [[] for _ in range(race_count(members))]
        self.stage = 0
        self._stages = stage_count(members)
        self._links: dict[int, bytes] = {}

    @property
    def finished(self) -> bool:
        return self.stage == self._stages

    @property
    def leaders(self) -> list[int]:
        winners = (side.member for sides in self.races for side in sides)
        return list(dict.fromkeys(winners)) if self.finished else []

    @property
    def candidates(self) -> Set[int]:
        return self._links.keys()

    def open(self, anchors: Mapping[int, bytes]) -> None:
        self._links = dict(anchors)
        self.races = [[Side(member) for member in sorted(anchors)] for _ in self.races]

    def run_stage(self, revealed: Mapping[int, bytes]) -> None:
        links = honoured(self._links, revealed)
        self.races = [
            play_stage(race, sides, links, self.stage, self._stages)
            for race, sides in enumerate(self.races)
        ]
        standing = {side.member for sides in self.races for side in sides}
        self._links = {member: link for member, link in links.items() if member in standing}
        self.stage += 1


def is_bin_stage(candidates: int, stage: int, stages: int) -> bool:
    return stage == 0 or (candidates > KNOCKOUT_SIZE and stages - stage > KNOCKOUT_STAGES)


def play_stage(
    race: int, sides: list[Side], links: Mapping[int, bytes], stage: int, stages: int
) -> list[Side]:
    if is_bin_stage(len(sides), stage, stages):
        return lightest_bin(race, sides, links)
    return knockout(race, sides, links, matches=2 ** (stages - stage - 1))


def bin_of(race: int, link: bytes) -> int:
    return digest("bin", race, link)[0] % 2


def lightest_bin(race: int, sides: list[Side], links: Mapping[int, bytes]) -> list[Side]:
    """An empty bin never wins, and a tie goes to the first."""
    bins: tuple[list[Side], list[Side]] = ([], [])
    for side in sides:
        if side.member in links:
            bins[bin_of(race, links[side.member])].append(side)
    return min(filter(None, bins), key=len, default=[])


def knockout(race: int, sides: list[Side], links: Mapping[int, bytes], matches: int) -> list[Side]:
    """Matches are pairs at most, unless a bin stage found all candidates in one bin."""
    winners = []
    for first in range(min(matches, len(sides))):
        match = sides[first::matches]
        if players := [side for side in match if side.member in links]:
            coin = RandomStream("coin", race, *(links[side.member] for side in players))
            tickets = [side.member for side in players for _ in range(side.weight)]
            winner = tickets[coin.below(len(tickets))]
            winners.append(Side(winner, sum(side.weight for side in match)))
    return winners
