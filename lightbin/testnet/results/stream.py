"""The course of a run whose objects arrive in lots: first verdicts, waits, and trust over time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lightbin.protocol.scoring.arrays import Flags, Floats, Ints
from lightbin.testnet.scenario.scenario import Scenario

_MOST_PERIODS = 25


class Moment(NamedTuple):
    round: int
    seconds: float


class FirstVerdicts(NamedTuple):
    objects: Ints
    probabilities: Floats
    grades: Floats
    probed: Flags


@dataclass
class Lot:
    objects: range
    added: Moment
    is_polled: bool
    """Whether it ends a period of the run, after which peers are asked whom they distrust."""
    waits: dict[int, Moment] = field(default_factory=dict)
    """By honest player: how long it took to have a verdict on each of the objects."""
    distrusted: dict[int, Sequence[int]] = field(default_factory=dict)
    """By honest player that was asked."""


class Stream:
    def __init__(self, scenario: Scenario) -> None:
        self.lots: list[Lot] = []
        self.total = math.ceil(len(scenario.table.objects) / scenario.lot_size)
        """How many lots there will be."""
        shape = scenario.table.cells.shape
        self.probabilities, self.grades = np.zeros(shape), np.zeros(shape)
        self.probed, self.is_decided = np.zeros(shape, bool), np.zeros(shape, bool)
        self._decided_counts = [0] * scenario.peers
        self._size = scenario.lot_size
        self._ends = range(self.total, 0, -math.ceil(self.total / _MOST_PERIODS))[::-1]

    @property
    def arrived(self) -> int:
        return self.lots[-1].objects.stop if self.lots else 0

    def add_lot(self, now: Moment) -> Lot | None:
        """The next, if there is one."""
        if len(self.lots) == self.total:
            return None
        objects = range(self.arrived, min(self.arrived + self._size, self.probed.shape[1]))
        self.lots.append(Lot(objects, now, len(self.lots) + 1 in self._ends))
        return self.lots[-1]

    def lacks_verdicts(self, player: int) -> bool:
        return self._decided_counts[player] < self.arrived

    def note(self, player: int, verdicts: FirstVerdicts, now: Moment) -> None:
        """Later verdicts on the same objects are ignored."""
        is_first = ~self.is_decided[player, verdicts.objects]
        objects = verdicts.objects[is_first]
        tables = self.probabilities, self.grades, self.probed
        for table, values in zip(tables, verdicts[1:], strict=True):
            table[player, objects] = values[is_first]
        self.is_decided[player, objects] = True
        self._decided_counts[player] += len(objects)
        for lot in map(self.lots.__getitem__, np.unique(objects // self._size).tolist()):
            if self.is_decided[player, lot.objects.start : lot.objects.stop].all():
                lot.waits[player] = Moment(*np.subtract(now, lot.added).tolist())

    def periods(self) -> list[list[Lot]]:
        """Those that are over."""
        ends = [end for end in self._ends if end <= len(self.lots) and self.lots[end - 1].waits]
        return [self.lots[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def wait_quantile(lots: Sequence[Lot], quantile: float) -> Moment:
    """Over the honest players and these lots."""
    waits = [wait for lot in lots for wait in lot.waits.values()] or [Moment(0, 0)]
    rounds, seconds = np.quantile(waits, quantile, axis=0, method="higher").tolist()
    return Moment(int(rounds), seconds)
