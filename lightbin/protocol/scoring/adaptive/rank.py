"""How many traits the model has: as many as the reports can tell apart.

A trait is added wherever some members surprise the model together, by more than chance would have
it, and the last is dropped when tastes for it are lost in their own uncertainty.
"""

from fractions import Fraction
from math import isqrt

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.adaptive.fixed import (
    STEP,
    Floats,
    Ints,
    clip,
    constant,
    fractions,
    snap,
    sqrt,
    sum_by,
)
from lightbin.protocol.scoring.adaptive.model import Comparison, Fit, Model
from lightbin.protocol.scoring.adaptive.tables import Beliefs

LEAST_RANK, MOST_RANK = 2, 24
_MOST_AT_ONCE = 4
_ITERATIONS, _SHARPENINGS = 6, 3
_SIGNIFICANCE = 1.125
_LARGEST_START = 2
_IDLE = 0.625


def drop_idle_trait(model: Model, members: Ints) -> None:
    """Even below the least rank, so that the next search starts it afresh from the reports."""
    signal = snap(model.tastes.mean[members, -1] ** 2).sum()
    blur = model.tastes.covariance[members, -1, -1].sum()
    if signal < _IDLE * blur and model.size > LEAST_RANK:
        model.usual, model.tastes, model.traits = (
            Beliefs(beliefs.mean[:, :-1].copy(), beliefs.covariance[:, :-1, :-1].copy())
            for beliefs in (model.usual, model.tastes, model.traits)
        )


def add_traits(fit: Fit, seen: Comparison, stream: RandomStream) -> None:
    model, search = fit.model, _Search(fit, seen)
    for _ in range(min(_MOST_AT_ONCE, min(MOST_RANK, search.members) + 1 - model.size)):
        tastes = search.next(stream, is_needed=model.size <= LEAST_RANK)
        if tastes is None:
            return
        spread = constant((float(tastes @ tastes) + 2) / (search.members + 4))
        model.usual = _widened(model.usual, spread)
        model.tastes = _widened(model.tastes, constant(spread / 4))
        model.traits = _widened(model.traits, 1)
        model.tastes.mean[:, -1] = tastes


class _Search:
    """Power iteration on the reports' surprises, over all members and then over the foremost."""

    def __init__(self, fit: Fit, seen: Comparison) -> None:
        self._fit, reports, count = fit, fit.reports, len(fit.model.tastes)
        self._slopes, self._curvatures = (snap(part * reports.weight) for part in seen.evidence[:2])
        self._lengths = sqrt(sum_by(reports.member, snap(self._slopes**2), count) + 1)
        self._surprises = snap(self._slopes / self._lengths[reports.member])
        self._found = np.zeros((0, count))
        self.members = int(np.count_nonzero(self._lengths > 1))

    def next(self, stream: RandomStream, is_needed: bool) -> Floats | None:
        """Every member's taste for one more trait."""
        direction = fractions(stream, len(self._lengths)) - 0.5
        for _ in range(_ITERATIONS):
            direction = self._iterate(direction)
        tastes, is_real = self._test(direction, self.members)
        if not (is_real or is_needed):
            for _ in range(_SHARPENINGS):
                direction = _foremost(self._iterate(_foremost(direction)))
            tastes, is_real = self._test(direction, max(int(np.count_nonzero(direction)), 1))
        unit = snap(direction / sqrt(np.array(direction @ direction + 2**-8)))
        self._found = np.vstack([self._found, unit])
        return tastes if is_real or is_needed else None

    def _iterate(self, direction: Floats) -> Floats:
        fit, found = self._fit, self._found
        direction = _scaled(
            fit.by_member(self._surprises, fit.by_object(self._surprises, direction))
        )
        return _scaled(direction - snap(snap(found @ direction) @ found))

    def _test(self, direction: Floats, involved: int) -> tuple[Floats, bool]:
        """A score test, against the best that a search among so many members finds in noise."""
        tastes = _scaled(snap(direction / self._lengths))
        each = tastes[self._fit.reports.member]
        together = max(self._pair_sum(snap(self._slopes * each)), Fraction(0))
        variance = max(self._pair_sum(snap(self._curvatures * snap(each**2))), Fraction(1))
        choice = 1 + Fraction(3, 4) * ((self.members // involved).bit_length() - 1)
        few_objects = 1 + Fraction(isqrt(256 * involved // len(self._fit.model.traits)), 32)
        chance = 4 * involved * choice * few_objects**2 * Fraction(_SIGNIFICANCE)
        size = sqrt(np.array(round(together / variance / Fraction(STEP)) * STEP))
        return clip(snap(tastes * size), _LARGEST_START), together**2 > chance * variance

    def _pair_sum(self, values: Floats) -> Fraction:
        """Of the products of every two reports on one object. One object alone makes no trait."""
        objects = self._fit.reports.object
        sums = snap(sum_by(objects, values) ** 2) - sum_by(objects, snap(values**2))
        steps = (sums / STEP).astype(np.int64)
        return int(steps.sum() - steps.max()) * Fraction(STEP)


def _scaled(values: Floats) -> Floats:
    return snap(values / max(np.abs(values).max(), 2**-8))


def _foremost(direction: Floats) -> Floats:
    return direction * (np.abs(direction) > 0.5)


def _widened(beliefs: Beliefs, variance: float) -> Beliefs:
    count, size = beliefs.mean.shape
    wider = Beliefs(np.zeros((count, size + 1)), np.zeros((count, size + 1, size + 1)))
    wider.mean[:, :-1], wider.covariance[:, :-1, :-1] = beliefs.mean, beliefs.covariance
    wider.covariance[:, -1, -1] = variance
    return wider
