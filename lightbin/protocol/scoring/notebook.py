"""A peer's own probes. They all pass through here, which is what makes the budget hard."""

import numpy as np

from lightbin.protocol.moves import Report
from lightbin.protocol.scoring.arrays import Flags, Grades, Ints, Opinions
from lightbin.protocol.script import Probe, Script


class Notebook:
    def __init__(self, objects: int, budget: int) -> None:
        self.grades: Grades = np.zeros(objects, np.int8)
        self.probed: Flags = np.zeros(objects, bool)
        self.left = budget

    @property
    def opinions(self) -> Opinions:
        return np.sign(self.grades)

    def probe(self, objects: Ints) -> Script[None]:
        """As many of these distinct objects as are new and can be afforded."""
        new = objects[~self.probed[objects]][: self.left]
        if len(new):
            self.grades[new] = yield Probe(new.tolist())
            self.probed[new] = True
            self.left -= len(new)

    def report(self, objects: Ints) -> Report:
        known = np.sort(objects[self.probed[objects]])
        return Report(tuple(known.tolist()), tuple(self.grades[known].tolist()))
