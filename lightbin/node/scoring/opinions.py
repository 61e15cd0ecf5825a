"""A peer's own grades. The journal is their home, and those of the window are also at hand."""

from collections.abc import Container, Iterable, Mapping

import numpy as np

from lightbin.node.store.journal import Journal
from lightbin.node.store.journal_format import Opinion
from lightbin.protocol.charter.objects import ObjectSet
from lightbin.protocol.scale import NO_OPINION
from lightbin.protocol.scoring.adaptive.state import State
from lightbin.protocol.scoring.adaptive.tables import find

_NONE_YET = Opinion(NO_OPINION, None, 0)


class Opinions:
    def __init__(self, journal: Journal, objects: ObjectSet, survey: State) -> None:
        self.grades: dict[int, int] = {}
        """By object, with 0 where a probe has found none."""
        self.version = 0
        """It rises whenever one changes."""
        self._journal = journal
        self._objects = objects
        self._survey = survey
        self._read_round = 0

    def follow_the_window(self, under_way: Container[str]) -> None:
        window = self._survey.objects
        if len(self.grades) > 2 * len(window):
            for number in self.grades.keys() - set(window.number.tolist()):
                del self.grades[number]
        new = window.number[window.added_round >= self._read_round].tolist()
        self._read_round = self._survey.round
        self.read(filter(None, map(self._objects.live_name, new)), under_way)

    def read(self, names: Iterable[str], under_way: Container[str] = ()) -> None:
        """Again, from the journal."""
        if not (names := list(names)):
            return
        opinions, window = self._journal.opinions(names), self._survey.objects
        numbers = [-1 if (n := self._objects.number(name)) is None else n for name in names]
        rows = find(window.number, np.array(numbers, np.int64)).tolist()
        for name, number, row in zip(names, numbers, rows, strict=True):
            grade, paid_in, is_answered = opinions.get(name, _NONE_YET)
            # An object that is added again gets another chance of an opinion.
            has_passed = row >= 0 and paid_in is not None and paid_in >= window.added_round[row]
            if row >= 0 and (grade or (has_passed and (is_answered or name not in under_way))):
                self.grades[number] = grade
            else:
                self.grades.pop(number, None)
        self.version += 1

    def hold(self, grades: Mapping[str, int]) -> None:
        held = self._journal.opinions(grades)
        self._journal.keep_opinions(
            {n: held.get(n, _NONE_YET)._replace(grade=g, answered=1) for n, g in grades.items()}
        )
        self.read(grades)

    def note_probes(self, names: Iterable[str]) -> None:
        """Before they are made. One that is cut short has found no opinion."""
        self._journal.keep_opinions(
            dict.fromkeys(names, Opinion(NO_OPINION, self._survey.round, 0))
        )

    def interrupted(self, after_round: int) -> list[str]:
        """The objects whose probes were paid for since that round, and have found no answer."""
        paid = ((name, each.round) for name, each in self._journal.unanswered().items())
        names = (name for name, round_ in paid if round_ is not None and round_ > after_round)
        return list(filter(None, map(self._objects.spelling, names)))
