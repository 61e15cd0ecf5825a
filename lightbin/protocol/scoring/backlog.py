"""Objects beyond the most that may be open at once. They wait their turn, oldest first."""

from collections.abc import Collection

import numpy as np

from lightbin.protocol.limits import MAX_RUN_CELLS, MAX_RUN_OBJECTS
from lightbin.protocol.scoring.adaptive.survey import Survey


class Backlog:
    def __init__(self, saved: bytes = b"") -> None:
        self._rows = np.frombuffer(saved, "<i8").reshape(-1, 2)
        """Each has an object and who added it."""

    def __len__(self) -> int:
        return len(self._rows)

    def __bytes__(self) -> bytes:
        return self._rows.tobytes()

    @property
    def objects(self) -> list[int]:
        numbers: list[int] = self._rows[:, 0].tolist()
        return numbers

    def add(self, objects: Collection[int], by: int) -> None:
        self.remove(objects)
        rows = np.full((len(objects), 2), by, "<i8")
        rows[:, 0] = objects
        self._rows = np.concatenate([self._rows, rows])

    def remove(self, objects: Collection[int]) -> None:
        if len(self._rows):
            self._rows = self._rows[~np.isin(self._rows[:, 0], list(objects))]

    def feed(self, survey: Survey, members: int) -> int:
        """Returns how many it has opened."""
        if not len(self._rows):
            return 0
        most = min(MAX_RUN_OBJECTS, MAX_RUN_CELLS // members)
        room = max(most - int(survey.state.objects.is_open.sum()), 0)
        due, self._rows = self._rows[:room], self._rows[room:]
        for by in np.unique(due[:, 1]).tolist():
            survey.open(due[due[:, 1] == by, 0].tolist(), by)
        return len(due)
