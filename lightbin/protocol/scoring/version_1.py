"""Reading a run that was sealed under version 1, so that its reports count from now on.

Such a run numbered its objects after those that earlier runs had handed down to it. How many those
were is not on the log, but it shows in the reports on the run's sample.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.board.posts import Entry
from lightbin.protocol.group import Group
from lightbin.protocol.moves import Report, Trust, read_move
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.arrays import read_report
from lightbin.protocol.scoring.phases import Phase, fixed_phases

_MOST_SAMPLED = 32
_MOST_HANDED_DOWN = 256 + _MOST_SAMPLED


class Version1Run:
    def __init__(self, group: Group, objects: Sequence[int]) -> None:
        self.objects = objects
        self.phases = fixed_phases(group)
        self._group = group
        self._entries: list[Entry] = []

    def take(self, entries: Iterable[Entry]) -> None:
        self._entries += entries

    def numbering(self, seeds: Sequence[bytes]) -> Mapping[int, int]:
        """Each object's number, by the number that it had in this run."""
        return dict(enumerate(self.objects, self._first_new(seeds)))

    def hand_over(self, survey: Survey, seeds: Sequence[bytes]) -> None:
        members, numbering = self._group.members, self.numbering(seeds)
        for author, report in self._reports(Phase.SAMPLE, Phase.WORK):
            said = {numbering[o]: grade for o, grade in report.items() if o in numbering}
            survey.inherit(members[author].serial, list(said), list(said.values()))
        for entry in self._entries:
            if self.phases[entry.round] is Phase.TRUST and isinstance(
                trust := read_move(entry.body), Trust
            ):
                edges = [(members[to].serial, w) for to, w in trust.edges if to < len(members)]
                survey.trust(members[entry.author].serial, edges)

    def _first_new(self, seeds: Sequence[bytes]) -> int:
        if self._group.paper or not (seeds and self._group.epoch):
            return 0
        order = RandomStream("deal", seeds[0]).permutation(len(self.objects))[:_MOST_SAMPLED]
        votes = np.zeros(_MOST_HANDED_DOWN + 1, np.int64)
        for _, report in self._reports(Phase.SAMPLE):
            # A report has the start of that order, and perhaps some older objects below it.
            said = np.array(list(report)[-_MOST_SAMPLED:])
            for size in range(len(said), 0, -1):
                offsets = said[-size:] - np.sort(order[:size]) if size <= len(order) else [-1]
                if 0 <= min(offsets) == max(offsets) <= _MOST_HANDED_DOWN:
                    votes[offsets[0]] += 1
                    break
        return int(votes.argmax())

    def _reports(self, *phases: Phase) -> Iterator[tuple[int, dict[int, int]]]:
        most = len(self.objects) + _MOST_HANDED_DOWN
        for entry in self._entries:
            if self.phases[entry.round] in phases and isinstance(
                report := read_move(entry.body), Report
            ):
                objects, grades = read_report(report, most)
                yield entry.author, dict(zip(objects.tolist(), grades.tolist(), strict=True))
