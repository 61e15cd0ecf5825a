"""A peer's own probes. They all pass through here, which is what makes the budget hard."""

import numpy as np
from numpy.typing import NDArray

from lightbin.protocol.moves import Report
from lightbin.protocol.scoring.arrays import Flags, Floats, Grades, Ints, Opinions
from lightbin.protocol.script import Probe, Script


class OwnProbes:
    def __init__(self, objects: int, budget: int) -> None:
        self.grades: Grades = np.zeros(objects, np.int8)
        self.probed: Flags = np.zeros(objects, bool)
        """An opinion that the peer held beforehand counts as probed, and costs nothing."""
        self.foreseen: NDArray[np.float32] = np.full(objects, np.nan, np.float32)
        """The log-odds that the model gave an object just before it was probed."""
        self.retired: Flags = np.zeros(objects, bool)
        self.budget = self.left = budget

    @property
    def opinions(self) -> Opinions:
        return np.sign(self.grades)

    @property
    def unknown(self) -> Flags:
        """Objects that could be probed."""
        return ~(self.probed | self.retired)

    def probe(self, objects: Ints, log_odds: Floats | None = None) -> Script[None]:
        """As many of these distinct objects as are unknown and can be afforded."""
        new = objects[~(self.probed[objects] | self.retired[objects])][: self.left]
        if not len(new):
            return
        if log_odds is not None:
            self.foreseen[new] = log_odds[new]
        grades = yield Probe(new.tolist(), self.foreseen[new])
        made = new[: len(grades)]
        self.grades[made], self.probed[made] = grades, True
        self.left -= len(made)

    def report(self, objects: Ints) -> Report:
        known = np.sort(objects[self.probed[objects]])
        return Report(tuple(known.tolist()), tuple(self.grades[known].tolist()))
