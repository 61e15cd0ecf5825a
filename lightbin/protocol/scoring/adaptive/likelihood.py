"""How likely a report is, given a normal belief about the member's affinity for the object.

A like says that affinity plus noise is above zero. A rating is affinity plus noise. Either may
instead be a slip that says nothing, so that no single report can be overwhelming evidence.
"""

from decimal import Context, Decimal, localcontext
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive.fixed import Floats, Ints, clip, snap, sqrt

GRADES_PER_UNIT = 32
"""Ratings are fitted in units that make them about as large as the affinities behind likes."""

_LIMIT, _PER_UNIT = 6, 64
_LIKE_SLIPS = Decimal("0.01")
_RATING_SLIPS = Decimal("0.02")
# Discounting far ratings weakens the average pull. This makes up for it.
_UNBIASING = Decimal("1.15")


class Evidence(NamedTuple):
    slope: Floats
    curvature: Floats
    """The derivatives of a report's log-likelihood by the expected affinity."""
    odds: Floats
    """How many times as likely the report is as if it were drawn at random."""


def _tabulate() -> tuple[Evidence, Evidence]:
    """For likes and for ratings, by standard score. Decimals are alike on every machine."""

    def tables(*columns: list[Decimal]) -> Evidence:
        return Evidence(*snap(np.array(columns, np.float64)))

    with localcontext(Context(prec=12)):
        scores = [Decimal(k) / _PER_UNIT - _LIMIT for k in range(2 * _LIMIT * _PER_UNIT + 1)]
        bell = [(-z * z / 2).exp() * Decimal("0.398942280401") for z in scores]
        below = [
            (total - b / 2) / _PER_UNIT for total, b in zip(accumulate(bell), bell, strict=True)
        ]
        chances = [_LIKE_SLIPS + (1 - 2 * _LIKE_SLIPS) * p for p in below]
        slopes = [(1 - 2 * _LIKE_SLIPS) * b / p for b, p in zip(bell, chances, strict=True)]
        # Slips make the true curvature negative in the tail, which no normal factor can express.
        bends = [max(s * (s + z), s * s / 4) for s, z in zip(slopes, scores, strict=True)]
        meant = [b / (b + _RATING_SLIPS) for b in bell]
        return tables(slopes, bends, [2 * p for p in chances]), tables(
            [m * z * _UNBIASING for m, z in zip(meant, scores, strict=True)],
            meant,
            [(b + _RATING_SLIPS) * 2 * TOP_GRADE / GRADES_PER_UNIT for b in bell],
        )


_LIKES, _RATINGS = _tabulate()


def _places(scores: Floats) -> Ints:
    return (clip(scores, _LIMIT) * _PER_UNIT + (_LIMIT * _PER_UNIT + 0.5)).astype(np.int64)


def values_of(grades: Ints, graded: bool) -> Floats:
    return grades / GRADES_PER_UNIT if graded else np.sign(grades).astype(np.float64)


def risk(means: Floats, deviations: Floats, graded: bool) -> Floats:
    """The error to expect of a guess: its chance of being wrong, or mostly a rating's distance."""
    wrong = snap(_LIKES.odds[_places(snap(-np.abs(means) / deviations))] / 2)
    return snap(wrong / 4 + deviations / 8) if graded else wrong


def weigh(values: Floats, means: Floats, variances: Floats, graded: bool) -> Evidence:
    """The variances include the noise."""
    deviations, table = sqrt(variances), _RATINGS if graded else _LIKES
    places = _places(snap((values - means if graded else values * means) / deviations))
    slopes, odds = snap(table.slope[places] / deviations), table.odds[places]
    curvatures = snap(table.curvature[places] / variances)
    if graded:
        return Evidence(slopes, curvatures, snap(odds / deviations))
    return Evidence(slopes * values, curvatures, odds)
