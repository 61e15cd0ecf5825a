"""The model: a member's affinity for an object is its taste times the object's traits.

Traits are standard normal, but for trait 0, which is always 1, so that taste 0 is a member's
leaning. Tastes are normal about a usual taste, and the spread about it is learnt too. The fit is
approximate Bayes. It carries the uncertainty of tastes and traits, which leaves no penalty to tune
and says what is worth probing. Each report is judged by what the *other* reports say of its object
(expectation propagation), so that no report can vouch for itself.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self, cast

import numpy as np
from scipy.sparse import csc_array, csr_array

from lightbin.protocol.scoring.adaptive.fixed import (
    Floats,
    Ints,
    clip,
    constant,
    inverse_root,
    inverse_roots,
    outer_squares,
    quantile,
    snap,
    sqrt,
    sum_by,
)
from lightbin.protocol.scoring.adaptive.likelihood import Evidence, values_of, weigh
from lightbin.protocol.scoring.adaptive.tables import Beliefs, Reports

# What is assumed before any report, and how many members, objects or ratings that is worth.
_PRIOR_LEANING = 0.25
_PRIOR_SPREAD = 0.5
_PRIOR_ACCORD = 1.25
_PRIOR_MEMBERS = 3
_PRIOR_OBJECTS = 8
_PRIOR_RATINGS = 16

_LEAST_STIFFNESS = 0.375
_LEAST_SPREAD = 1 / 64
_LEAST_NOISE = 0.125
_DAMPING = 0.75
_LONGEST_STEP = 2
_LARGEST_TASTE, _LARGEST_TRAIT, _LARGEST_PULL, _LARGEST_PRECISION = 8, 4, 32, 2**17
_CELLS_AT_ONCE, _LEAST_BLOCK = 2**15, 64


@dataclass
class Model:
    graded: bool
    usual: Beliefs
    """One row: the taste to expect of a stranger."""
    tastes: Beliefs
    traits: Beliefs

    @classmethod
    def empty(cls, graded: bool) -> Self:
        usual = Beliefs(np.array([[0, _PRIOR_ACCORD]]), _prior_spread(2)[None])
        return cls(graded, usual, usual[:0], unknown_traits(0, 2))

    @property
    def size(self) -> int:
        return int(self.usual.mean.shape[1])

    def strangers(self, count: int) -> Beliefs:
        return self.usual[np.zeros(count, np.int64)]

    def stiffness(self) -> Floats:
        """How firmly a taste is held to the usual one. Without a floor, tastes grow for ever."""
        identity = np.eye(self.size)
        root = inverse_root(self.usual.covariance[0] + _LEAST_SPREAD * identity)
        return snap(root.T @ root) + _LEAST_STIFFNESS * identity


class Comparison(NamedTuple):
    """Each report beside what the other reports on its object lead one to expect."""

    affinity: Floats
    expected: Floats
    """The mean affinity with the report counted, and with it left out."""
    doubt: Floats
    blur: Floats
    variance: Floats
    """The variance that is due to the object's traits, to the member's taste, and in all."""
    evidence: Evidence


class Fit:
    """The steps of fitting a model to reports, which change both. Each improves one part."""

    def __init__(self, model: Model, reports: Reports, noise: Floats) -> None:
        self.model, self.reports, self.noise = model, reports, noise
        self.values = values_of(reports.grade, model.graded)
        self._starts = reports.object.searchsorted(np.arange(len(model.traits) + 1))
        shape = len(model.traits), len(model.tastes)
        self._by_object = csr_array((self.values, reports.member, self._starts), shape)

    def by_object(self, values: Floats, of_members: Floats) -> Floats:
        """For each object, the sum over its reports of their value times their member's row."""
        self._by_object.data = values
        return snap(np.asarray(self._by_object @ of_members))

    def by_member(self, values: Floats, of_objects: Floats) -> Floats:
        self._by_member.data = values
        return snap(np.asarray(self._by_member @ of_objects))

    def compare(self) -> Comparison:
        reports, (affinity, doubt, blur) = self.reports, self._affinities()
        doubt = snap(doubt / np.maximum(1 - snap(reports.precision * doubt), 1 / 16))
        tug = reports.pull - snap(reports.precision * affinity)
        expected = clip(affinity - snap(doubt * tug), 64)
        variance = doubt + blur + self.noise[reports.member]
        evidence = weigh(self.values, expected, variance, self.model.graded)
        return Comparison(affinity, expected, doubt, blur, variance, evidence)

    def fit_factors(self, seen: Comparison) -> None:
        """A report's weight is the chance that it is sincere, before one sees how well it fits."""
        reports, sincere = self.reports, snap(self.reports.weight * seen.evidence.odds)
        sincere = snap(sincere / np.maximum(sincere + 1 - reports.weight, 2**-8))
        slope, curvature = (snap(part * sincere) for part in seen.evidence[:2])
        rest = np.maximum(1 - snap(curvature * seen.doubt), 1 / 32)
        precision = np.minimum(snap(curvature / rest), 1 / _LEAST_NOISE)
        pull = clip(snap((slope + curvature * seen.expected) / rest), _LARGEST_PULL)
        # Reports all move at once, and would overshoot together.
        step = np.where((reports.precision == 0) | (reports.weight == 0), 1, _DAMPING)
        reports.precision += snap(step * (precision - reports.precision))
        reports.pull += snap(step * (pull - reports.pull))

    def fit_traits(self) -> None:
        tastes, traits = self.model.tastes, self.model.traits
        precisions = self._as_precisions(self.by_object(self.reports.precision, tastes.moments()))
        slopes = self.by_object(self.reports.pull, tastes.mean) - _times(precisions, traits.mean)
        steps, traits.covariance[:, 1:, 1:] = _solve(
            precisions[:, 1:, 1:] + np.eye(self.model.size - 1), (slopes - traits.mean)[:, 1:]
        )
        traits.mean[:, 1:] = clip(traits.mean[:, 1:] + steps, _LARGEST_TRAIT)

    def fit_tastes(self, seen: Comparison, weights: Floats) -> None:
        model, tastes, stiffness = self.model, self.model.tastes, self.model.stiffness()
        slope, curvature, _ = seen.evidence
        pull = snap(clip(slope + snap(curvature * seen.affinity), _LARGEST_PULL) * weights)
        totals = self.by_member(snap(curvature * weights), model.traits.moments())
        precisions = self._as_precisions(totals)
        slopes = self.by_member(pull, model.traits.mean) - _times(precisions, tastes.mean)
        slopes += snap((model.usual.mean - tastes.mean) @ stiffness)
        steps, covariance = _solve(precisions + stiffness, slopes)
        length = np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        model.tastes = Beliefs(clip(tastes.mean + snap(steps / length), _LARGEST_TASTE), covariance)

    def fit_noise(self, seen: Comparison, weights: Floats) -> None:
        """Of ratings. Nobody may seem much more exact than is usual, as a liar easily could."""
        authors, count = self.reports.member, len(self.noise)
        own = self.noise[authors]
        surprise = np.minimum(snap((self.values - seen.expected) ** 2 / seen.variance), 9)
        squares = snap(own * (1 + snap(snap(own / seen.variance) * (surprise - 1))))
        totals = sum_by(authors, snap(squares * weights), count)
        counts = sum_by(authors, weights, count)
        usual = constant((totals.sum() + 1) / (counts.sum() + 1))
        noise = snap((totals + _PRIOR_RATINGS * usual) / (counts + _PRIOR_RATINGS))
        self.noise[:] = np.maximum(noise, max(constant(quantile(noise, 1, 2) * 0.75), _LEAST_NOISE))

    def fit_usual_taste(self, members: Ints) -> None:
        """A taste is expected to be like the others, as far as they have proved to be alike."""
        model, count = self.model, len(members) + _PRIOR_MEMBERS
        tastes = model.tastes[members]
        # Until reports show otherwise, members agree on something, and it lies in this direction.
        accord = model.usual.mean[0] * (np.arange(model.size) > 0)
        accord = snap(accord * _PRIOR_ACCORD / sqrt(np.array(accord @ accord + 2**-12)))
        mean = snap((tastes.mean.sum(axis=0) + _PRIOR_MEMBERS * accord) / count)
        offsets = tastes.mean - mean
        scatter = snap(offsets.T @ offsets) + tastes.covariance.sum(axis=0)
        spread = snap((scatter + _PRIOR_MEMBERS * _prior_spread(model.size)) / count)
        model.usual = Beliefs(mean[None], spread[None])

    def standardise(self, members: Ints) -> None:
        """Change the axes so that traits are standard again, and the weightiest come first.

        Affinities stay as they are, but the fit no longer has to creep in these directions.
        Traits' covariances are left for `fit_traits`.
        """
        model, traits = self.model, self.model.traits
        identity, count = np.eye(model.size - 1), len(traits) + _PRIOR_OBJECTS
        centre = snap(traits.mean[:, 1:].sum(axis=0) / count)
        offsets, tastes = traits.mean[:, 1:] - centre, model.tastes.mean[members, 1:]
        scatter = snap(offsets.T @ offsets) + traits.covariance.sum(axis=0)[1:, 1:]
        spread = snap((scatter + _PRIOR_OBJECTS * identity) / count)
        # Two steps of Rutishauser's iteration towards the principal axes of the tastes.
        power = snap(tastes.T @ tastes / max(len(members), 1)) + identity / 4
        turned = snap(inverse_root(power) @ power)
        onto = snap(inverse_root(snap(snap(turned @ spread) @ turned.T)) @ turned)
        traits.mean[:, 1:] = clip(snap(offsets @ onto.T), _LARGEST_TRAIT)
        change = np.eye(model.size)
        change[1:, 1:], change[0, 1:] = snap(onto @ spread), centre
        model.tastes, model.usual = _changed(model.tastes, change), _changed(model.usual, change)

    @cached_property
    def _by_member(self) -> csc_array[np.float64]:
        return cast("csc_array[np.float64]", self._by_object.T)

    def _affinities(self) -> Floats:
        """Each report's: the mean, and the variance that is due to the traits and to the taste."""
        tastes, traits, reports = self.model.tastes, self.model.traits, self.reports
        factors = (
            (traits.mean, tastes.mean.T),
            (traits.spreads(), outer_squares(tastes.mean).T),
            (traits.moments(), tastes.spreads().T),
        )
        results = np.empty((len(factors), len(reports)))
        # Whole blocks of cells are quicker to work out than the few in them that have a report.
        block = max(_CELLS_AT_ONCE // max(len(tastes), 1), _LEAST_BLOCK)
        cells = reports.object % block * len(tastes) + reports.member
        for first, last in pairwise([*range(0, len(traits), block), len(traits)]):
            rows = slice(self._starts[first], self._starts[last])
            for result, (of_objects, of_members) in zip(results, factors, strict=True):
                result[rows] = (of_objects[first:last] @ of_members).take(cells[rows])
        np.maximum(results[1:], 0, out=results[1:])
        return snap(results)

    def _as_precisions(self, totals: Floats) -> Floats:
        return clip(totals, _LARGEST_PRECISION).reshape(-1, self.model.size, self.model.size)


def unknown_traits(count: int, size: int) -> Beliefs:
    mean, covariance = np.zeros((count, size)), np.zeros((count, size, size))
    mean[:, 0], covariance[:, 1:, 1:] = 1, np.eye(size - 1)
    return Beliefs(mean, covariance)


def _prior_spread(size: int) -> Floats:
    return np.diag([_PRIOR_LEANING] + [_PRIOR_SPREAD] * (size - 1))


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return snap(np.einsum("nij,nj->ni", matrices, vectors))


def _solve(precisions: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """Newton's step for each row, and its covariance."""
    roots = inverse_roots(np.ascontiguousarray(precisions.transpose(1, 2, 0)))
    halfway = clip(snap(np.einsum("ijn,jn->in", roots, clip(slopes.T.copy(), 2**16))), 2**10)
    covariance = snap(np.einsum("kin,kjn->ijn", roots, roots)).transpose(2, 0, 1)
    return snap(np.einsum("ijn,in->jn", roots, halfway)).T, np.ascontiguousarray(covariance)


def _changed(tastes: Beliefs, change: Floats) -> Beliefs:
    covariance = snap(change @ snap(tastes.covariance @ change.T))
    return Beliefs(clip(snap(tastes.mean @ change.T), _LARGEST_TASTE), covariance)
