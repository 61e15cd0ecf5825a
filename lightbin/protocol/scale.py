"""Opinions as people give them, and as they travel.

A grade is a whole number from -100 to 100: below zero is a dislike, above it a like, and zero is no
opinion. A plain like or dislike is the end of that range.
"""

import math
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from lightbin.errors import InputError
from lightbin.protocol.wire import Record

TOP_GRADE = 100
NO_OPINION = 0


class Scale(Record, frozen=True):
    """Ratings run from `low` to `high`. Those above the middle are likes."""

    low: float
    high: float

    def check(self) -> None:
        if not (self.low < self.high and math.isfinite(self.high - self.low)):
            raise InputError(f"a scale runs from low to high, not from {self.low} to {self.high}")

    def exact_grades[Ratings: (float, NDArray[np.float64])](self, ratings: Ratings) -> Ratings:
        return TOP_GRADE * (2 * (ratings - self.low) / (self.high - self.low) - 1)

    def grade(self, rating: float) -> int:
        exact = self.exact_grades(rating)
        return round(exact) or (1 if exact > 0 else -1)

    def rating(self, grade: float) -> float:
        # Grade 0 is taken, so the very middle travels as -1.
        exact = self.low + ((0 if grade == -1 else grade) / TOP_GRADE + 1) / 2 * (
            self.high - self.low
        )
        return float(min(max(exact, self.low), self.high))

    def ratings(self, grades: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.vectorize(self.rating, otypes=[np.float64])(grades)  # type: ignore[no-any-return]


def grade_of(answer: object, scale: Scale | None) -> int | None:
    """The grade for what a probe returned, or `None` if that is no valid answer."""
    if answer is None:
        return NO_OPINION
    if scale is None or isinstance(answer, bool | np.bool_):
        is_valid = isinstance(answer, Real | np.bool_) and answer in (0, 1)
        return (TOP_GRADE if answer else -TOP_GRADE) if is_valid else None
    if isinstance(answer, Real) and scale.low <= float(answer) <= scale.high:
        return scale.grade(float(answer))
    return None
