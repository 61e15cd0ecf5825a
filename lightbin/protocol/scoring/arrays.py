"""Array types and the integer arithmetic that shared decisions rest on."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lightbin.protocol.moves import Report

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Opinions = NDArray[np.int8]
"""1 for a like, -1 for a dislike, 0 for neither."""
Grades = NDArray[np.int8]
"""From -100 to 100, with the sign of the opinion."""

ONE = 1024
"""Fixed-point numbers count in units of 1 / ONE."""


@cache
def log2(number: int) -> int:
    """The fixed-point logarithm, rounded down. Raising to the power first keeps it exact."""
    power: int = number**ONE
    return power.bit_length() - 1


def read_report(report: Report, object_count: int) -> tuple[Ints, Grades]:
    """A report that is out of order, out of range or lopsided says nothing."""
    objects, grades = np.array(report.objects, np.int64), np.array(report.grades, np.int8)
    is_sound = len(objects) == len(grades) and (np.diff(objects, append=object_count) > 0).all()
    return (objects, grades) if is_sound else (objects[:0], grades[:0])
