"""What a cell's text means as the weight of an edge."""

import math

from lightbin.cli.tables.cells import number_in

WEIGHT_HEADINGS = ("weight", "rating", "trust", "score", "value", "sign", "capacity", "w")

_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_MOST_SPELLINGS_KEPT = 2**16


class Weights(dict[str, float]):
    """Each spelling, worked out once. Beside a decimal comma, 1.200 may be over a thousand."""

    def __init__(self) -> None:
        self._marks: set[str] = set()

    def __missing__(self, cell: str) -> float:
        weight = weight_in(cell)
        if weight is None or not math.isfinite(weight):
            raise ValueError(f"{cell[:40]!r} is not a plain, finite number")
        self._marks.update(mark for mark in ".," if mark in cell)
        if len(self._marks) > 1:
            raise ValueError(f"{cell[:40]!r} has another decimal mark than those above")
        if len(self) < _MOST_SPELLINGS_KEPT:
            self[cell] = weight
        return weight


def weight_in(cell: str) -> float | None:
    return _WORDS.get(cell.strip().casefold(), number_in(cell))


def is_weight(cell: str) -> bool:
    return weight_in(cell) is not None
