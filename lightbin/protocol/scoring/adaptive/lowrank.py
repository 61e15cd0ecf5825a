"""A low-rank model of all reports, for tastes that are not clean clusters.

Each object has a few hidden traits, and each peer a taste for them. Their product is the log-odds
of a like, or the expected grade where there is a scale. The fit is variational Bayes: it carries
the uncertainty of tastes and traits, which leaves no penalty to tune and says what to probe next.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array
from scipy.special import expit

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.arrays import Floats, Grades, Ints

Singles = NDArray[np.float32]
Sparse: TypeAlias = "csr_array[np.float32] | csc_array[np.float32]"

TRAITS = 8
_RANK = 1 + TRAITS
_DAMPING = 0.7
_PRIOR_PEERS = 4
_LONE_ITERATIONS = 8
# The logistic curve is close to the normal one at this ratio of variances.
_LOGISTIC_VARIANCE = 8 / np.pi
# Grades are fitted in these units, which makes them about as large as log-odds.
_GRADES_PER_UNIT = TOP_GRADE / 4


@dataclass
class _Beliefs:
    """A normal distribution for each row."""

    means: Singles
    spreads: Singles

    @property
    def moments(self) -> Singles:
        squares = self.means[:, :, None] * self.means[:, None, :]
        return (squares + self.spreads).reshape(len(self.means), -1)

    def transform(self, matrix: Singles) -> None:
        self.means = self.means @ matrix.T
        self.spreads = (
            self.spreads.reshape(len(self.means), -1) @ np.kron(matrix, matrix).T
        ).reshape(self.spreads.shape)


class LowRankModel:
    """Trait 0 of every object is the constant 1, so taste 0 is a peer's leaning."""

    def __init__(self, peers: int, objects: int, *, graded: bool) -> None:
        self._graded = graded
        # Tastes start apart, or no trait would ever differ from another.
        words = RandomStream("first tastes").words(peers * _RANK).reshape(peers, _RANK)
        tastes = (words / 2**32 - 0.5).astype(np.float32)
        tastes[:, 0], tastes[:, 1] = 0, tastes[:, 1] + 1
        self._tastes = _Beliefs(tastes, np.zeros((peers, _RANK, _RANK), np.float32))
        free = np.diag([0] + [1] * TRAITS).astype(np.float32)
        self._traits = _Beliefs(
            np.tile(1 - free.diagonal(), (objects, 1)), np.tile(free, (objects, 1, 1))
        )
        self._usual_taste, self._taste_spread = tastes.mean(axis=0), np.eye(_RANK, dtype=np.float32)
        self._noise = np.full(peers, 2, np.float32)
        self._members = self._objects = np.zeros(0, np.int64)
        self._values: Singles = np.zeros(0, np.float32)
        self._trait_moments = self._traits.moments

    def learn(self, members: Ints, objects: Ints, grades: Grades, iterations: int) -> None:
        members = np.concatenate([self._members, members])
        order = np.argsort(members, kind="stable")
        self._members = members[order]
        self._objects = np.concatenate([self._objects, objects])[order]
        self._values = np.concatenate([self._values, self._values_of(grades)])[order]
        for _ in range(iterations):
            self._fit_traits()
            self._fit_tastes()
            self._fit_usual_taste()
            self._whiten_traits()
        self._trait_moments = self._traits.moments

    def report_count(self, member: int) -> int:
        return int(np.diff(np.searchsorted(self._members, [member, member + 1]))[0])

    def fitted_to(self, grades: Grades) -> Self:
        """A model of one peer, number 0, with these opinions. The traits do not learn from it."""
        known, lone = np.flatnonzero(grades), copy(self)
        lone._traits = _Beliefs(self._traits.means[known], self._traits.spreads[known])
        lone._tastes = _Beliefs(self._usual_taste[None].copy(), self._taste_spread[None].copy())
        lone._members, lone._objects = np.zeros_like(known), np.arange(len(known))
        lone._values = self._values_of(grades[known])
        for _ in range(_LONE_ITERATIONS if len(known) else 0):
            lone._fit_tastes()
        lone._traits = self._traits
        return lone

    def predict(self, member: int) -> tuple[Floats, Floats]:
        """For each object, the log-odds of a like, and how much a probe of it would be worth."""
        taste = _Beliefs(self._tastes.means[[member]], self._tastes.spreads[[member]])
        means = self._traits.means @ taste.means[0]
        variances = np.maximum(self._trait_moments @ taste.moments[0] - means**2, 0).astype(
            np.float64
        )
        if self._graded:
            variances += self._noise[member]
            return means * np.sqrt(_LOGISTIC_VARIANCE / variances), variances
        log_odds = means / np.sqrt(1 + variances / _LOGISTIC_VARIANCE)
        return log_odds, expit(-np.abs(log_odds))

    def grades(self, member: int) -> Floats:
        expected = self._traits.means @ self._tastes.means[member] * _GRADES_PER_UNIT
        grades: Floats = np.clip(expected.astype(np.float64), -TOP_GRADE, TOP_GRADE)
        return grades

    def _values_of(self, grades: Grades) -> Singles:
        return (grades / _GRADES_PER_UNIT if self._graded else np.sign(grades)).astype(np.float32)

    def _fit_traits(self) -> None:
        slopes, curvatures = self._derivatives()
        traits = self._traits
        precisions, pull = _evidence(slopes.T, curvatures.T, traits, self._tastes)
        # Of very many objects, most have no report, and so nothing but the prior to invert.
        prior, reported = (
            np.eye(TRAITS, dtype=np.float32),
            np.flatnonzero(np.bincount(self._objects)),
        )
        traits.spreads[:, 1:, 1:] = prior
        traits.spreads[reported, 1:, 1:] = np.linalg.inv(precisions[reported, 1:, 1:] + prior)
        _step(traits, pull - traits.means, longest=1)

    def _fit_tastes(self) -> None:
        slopes, curvatures = self._derivatives()
        tastes, stiffness = self._tastes, np.linalg.inv(self._taste_spread)
        precisions, pull = _evidence(slopes, curvatures, tastes, self._traits)
        tastes.spreads = np.linalg.inv(precisions + stiffness).astype(np.float32)
        _step(tastes, pull - (tastes.means - self._usual_taste) @ stiffness, longest=2)

    def _fit_usual_taste(self) -> None:
        """A taste is expected to be like the others, as far as they have proved to be alike."""
        tastes = self._tastes
        self._usual_taste = tastes.means.mean(axis=0)
        offsets = tastes.means - self._usual_taste
        scatter = offsets.T @ offsets + tastes.spreads.sum(axis=0)
        prior = _PRIOR_PEERS * np.eye(_RANK, dtype=np.float32)
        self._taste_spread = (scatter + prior) / (len(offsets) + _PRIOR_PEERS)

    def _whiten_traits(self) -> None:
        """Predictions stay the same, but the fit no longer has to creep along this direction."""
        traits = self._traits
        centre = traits.means[:, 1:].mean(axis=0)
        offsets = traits.means[:, 1:] - centre
        spread = offsets.T @ offsets / len(offsets) + traits.spreads[:, 1:, 1:].mean(axis=0)
        basis = np.eye(_RANK, dtype=np.float32)
        basis[1:, 0], basis[1:, 1:] = centre, np.linalg.cholesky(spread)
        traits.transform(np.linalg.inv(basis))
        self._tastes.transform(basis.T)
        self._usual_taste = self._usual_taste @ basis
        self._taste_spread = basis.T @ self._taste_spread @ basis

    def _derivatives(self) -> tuple[Sparse, Sparse]:
        """The slope and curvature of each report's log-likelihood, averaged over the beliefs."""
        members, objects, values = self._members, self._objects, self._values
        shape = (len(self._tastes.means), len(self._traits.means))
        starts = np.searchsorted(members, np.arange(shape[0] + 1))
        means = (self._tastes.means @ self._traits.means.T)[members, objects]
        squares = (self._tastes.moments @ self._traits.moments.T)[members, objects]
        if self._graded:
            errors = values**2 - 2 * values * means + squares
            usual = (errors.sum() + 1) / (len(errors) + 1)
            totals = np.bincount(members, errors, shape[0]) + _PRIOR_PEERS * usual
            self._noise = (totals / (np.diff(starts) + _PRIOR_PEERS)).astype(np.float32)
            curvatures = 1 / self._noise[members]
            slopes = (values - means) * curvatures
        else:
            flattening = 1 / np.sqrt(1 + np.maximum(squares - means**2, 0) / _LOGISTIC_VARIANCE)
            chances = expit(means * flattening)
            slopes, curvatures = (values > 0) - chances, flattening * chances * (1 - chances)
        return csr_array((slopes, objects, starts), shape), csr_array(
            (curvatures, objects, starts), shape
        )


def _evidence(
    slopes: Sparse, curvatures: Sparse, own: _Beliefs, others: _Beliefs
) -> tuple[Singles, Singles]:
    """The reports' precision for each row of `own`, and the direction in which they pull it."""
    precisions = (curvatures @ others.moments).reshape(own.spreads.shape)
    blur = (curvatures @ others.spreads.reshape(len(others.means), -1)).reshape(own.spreads.shape)
    return precisions, slopes @ others.means - np.einsum("nij,nj->ni", blur, own.means)


def _step(beliefs: _Beliefs, pull: Singles, longest: float) -> None:
    """A Newton step, damped because all rows move at once."""
    steps = np.einsum("nij,nj->ni", beliefs.spreads, pull)
    beliefs.means += (
        _DAMPING * steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / longest)
    )
