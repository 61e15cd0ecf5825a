"""A low-rank model of all reports, for tastes that are not clean clusters.

Each object has a few hidden traits, and each peer a taste for them. Their product is the log-odds
of a like, or the expected grade where there is a scale. The fit is variational Bayes: it carries
the uncertainty of tastes and traits, which leaves no penalty to tune and says what to probe next.

Memory grows with the reports. Objects that have none share one belief, and the others are fitted
a block at a time.
"""

from collections.abc import Iterator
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
# Grades that fit exactly would be given ever more weight, until the arithmetic broke down.
_LEAST_NOISE = 0.01
_UNREPORTED = 0
_BLOCK_OBJECTS = 1024


@dataclass
class _Beliefs:
    """A normal distribution for each row."""

    means: Singles
    spreads: Singles

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: slice | Ints) -> "_Beliefs":
        """A slice is a view, which can be updated in place."""
        return _Beliefs(self.means[rows], self.spreads[rows])

    @property
    def moments(self) -> Singles:
        squares = self.means[:, :, None] * self.means[:, None, :]
        return (squares + self.spreads).reshape(len(self), -1)

    def transform(self, matrix: Singles) -> None:
        self.means[:] = self.means @ matrix.T
        flat = self.spreads.reshape(len(self), -1) @ np.kron(matrix, matrix).T
        self.spreads[:] = flat.reshape(self.spreads.shape)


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
        self._traits = _Beliefs(1 - free.diagonal()[None], free[None])
        self._row_of: Ints = np.full(objects, _UNREPORTED)
        """Where each object's traits are."""
        self._usual_taste, self._taste_spread = tastes.mean(axis=0), np.eye(_RANK, dtype=np.float32)
        self._noise = np.full(peers, 2, np.float32)
        # For each report, by rising row.
        self._members = self._rows = np.zeros(0, np.int32)
        self._values: Singles = np.zeros(0, np.float32)

    def learn(self, members: Ints, objects: Ints, grades: Grades, iterations: int) -> None:
        self._add_rows(np.unique(objects[self._row_of[objects] == _UNREPORTED]))
        rows = np.concatenate([self._rows, self._row_of[objects]], dtype=np.int32)
        order = np.argsort(rows, kind="stable")
        self._rows = rows[order]
        self._members = np.concatenate([self._members, members], dtype=np.int32)[order]
        self._values = np.concatenate([self._values, self._values_of(grades)])[order]
        for _ in range(iterations):
            self._fit_traits()
            self._fit_tastes()
            self._fit_usual_taste()
            self._whiten_traits()

    def report_count(self, member: int) -> int:
        return int(np.count_nonzero(self._members == member))

    def fitted_to(self, grades: Grades) -> Self:
        """A model of one peer, number 0, with these opinions. The traits do not learn from it."""
        known, lone = np.flatnonzero(grades), copy(self)
        used, rows = np.unique(self._row_of[known], return_inverse=True)
        order = np.argsort(rows, kind="stable")
        lone._traits = self._traits[used]
        lone._tastes = _Beliefs(self._usual_taste[None].copy(), self._taste_spread[None].copy())
        lone._members, lone._rows = np.zeros(len(known), np.int32), rows[order].astype(np.int32)
        lone._values = self._values_of(grades[known[order]])
        for _ in range(_LONE_ITERATIONS if len(known) else 0):
            lone._fit_tastes()
        lone._traits = self._traits
        return lone

    def predict(self, member: int) -> tuple[Floats, Floats]:
        """For each object, the log-odds of a like, and how much a probe of it would be worth."""
        traits, taste = self._traits, self._tastes[member : member + 1]
        from_traits = traits.spreads.reshape(len(traits), -1) @ taste.moments[0]
        from_taste = np.einsum("ni,ni->n", traits.means @ taste.spreads[0], traits.means)
        means = (traits.means @ taste.means[0])[self._row_of]
        variances = np.maximum(from_traits + from_taste, 0, dtype=np.float64)[self._row_of]
        if self._graded:
            variances += self._noise[member]
            return means * np.sqrt(_LOGISTIC_VARIANCE / variances), variances
        log_odds = means / np.sqrt(1 + variances / _LOGISTIC_VARIANCE)
        return log_odds, expit(-np.abs(log_odds))

    def grades(self, member: int) -> Floats:
        expected = self._traits.means @ self._tastes.means[member] * _GRADES_PER_UNIT
        grades: Floats = np.clip(expected[self._row_of].astype(np.float64), -TOP_GRADE, TOP_GRADE)
        return grades

    def _add_rows(self, objects: Ints) -> None:
        """Each starts from the belief that it has shared so far."""
        old = np.arange(len(self._traits))
        self._traits = self._traits[np.concatenate([old, self._row_of[objects]])]
        self._row_of[objects] = len(old) + np.arange(len(objects))

    def _values_of(self, grades: Grades) -> Singles:
        return (grades / _GRADES_PER_UNIT if self._graded else np.sign(grades)).astype(np.float32)

    def _fit_traits(self) -> None:
        prior = np.eye(TRAITS, dtype=np.float32)
        for traits, slopes, curvatures in self._derivatives():
            precisions, pull = _evidence(slopes, curvatures, traits, self._tastes)
            traits.spreads[:, 1:, 1:] = np.linalg.inv(precisions[:, 1:, 1:] + prior)
            _step(traits, pull - traits.means, longest=1)

    def _fit_tastes(self) -> None:
        tastes, stiffness = self._tastes, np.linalg.inv(self._taste_spread)
        precisions = np.tile(stiffness, (len(tastes), 1, 1))
        pull = (self._usual_taste - tastes.means) @ stiffness
        for traits, slopes, curvatures in self._derivatives():
            more_precision, more_pull = _evidence(slopes.T, curvatures.T, tastes, traits)
            precisions += more_precision
            pull += more_pull
        tastes.spreads = np.linalg.inv(precisions).astype(np.float32)
        _step(tastes, pull, longest=2)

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
        shares = (np.bincount(self._row_of) / len(self._row_of)).astype(np.float32)
        centre = shares @ traits.means[:, 1:]
        offsets = traits.means[:, 1:] - centre
        spread = offsets.T * shares @ offsets + np.tensordot(shares, traits.spreads, 1)[1:, 1:]
        basis = np.eye(_RANK, dtype=np.float32)
        basis[1:, 0], basis[1:, 1:] = centre, np.linalg.cholesky(spread)
        for block, _ in self._blocks():
            block.transform(np.linalg.inv(basis))
        self._tastes.transform(basis.T)
        self._usual_taste = self._usual_taste @ basis
        self._taste_spread = basis.T @ self._taste_spread @ basis

    def _blocks(self) -> Iterator[tuple[_Beliefs, NDArray[np.int32]]]:
        """Some objects' traits, and the bounds between their reports."""
        bounds = np.searchsorted(self._rows, np.arange(len(self._traits) + 1, dtype=np.int32))
        for first in range(0, len(self._traits), _BLOCK_OBJECTS):
            end = first + _BLOCK_OBJECTS
            yield self._traits[first:end], bounds[first : end + 1].astype(np.int32)

    def _expectations(self) -> tuple[Singles, Singles]:
        """For each report: the mean of taste times traits, and the mean of its square."""
        means, squares = np.empty_like(self._values), np.empty_like(self._values)
        taste_moments = self._tastes.moments
        for traits, bounds in self._blocks():
            reports = slice(bounds[0], bounds[-1])
            cells = self._rows[reports] % _BLOCK_OBJECTS, self._members[reports]
            means[reports] = (traits.means @ self._tastes.means.T)[cells]
            squares[reports] = (traits.moments @ taste_moments.T)[cells]
        return means, squares

    def _derivatives(self) -> Iterator[tuple[_Beliefs, Sparse, Sparse]]:
        """For each block of traits: the slope and curvature of each report's log-likelihood,
        averaged over the beliefs, with a row for each object and a column for each peer.
        """
        members, values, peers = self._members, self._values, len(self._tastes)
        means, squares = self._expectations()
        if self._graded:
            errors = values**2 - 2 * values * means + squares + _LEAST_NOISE
            usual = (errors.sum() + 1) / (len(errors) + 1)
            totals = np.bincount(members, errors, peers) + _PRIOR_PEERS * usual
            counts = np.bincount(members, minlength=peers) + _PRIOR_PEERS
            self._noise = (totals / counts).astype(np.float32)
            curvatures = 1 / self._noise[members]
            slopes = (values - means) * curvatures
        else:
            flattening = 1 / np.sqrt(1 + np.maximum(squares - means**2, 0) / _LOGISTIC_VARIANCE)
            chances = expit(means * flattening)
            slopes, curvatures = (values > 0) - chances, flattening * chances * (1 - chances)
        for traits, bounds in self._blocks():
            reports, shape = slice(bounds[0], bounds[-1]), (len(traits), peers)
            layout = members[reports], bounds - bounds[0]
            yield (
                traits,
                csr_array((slopes[reports], *layout), shape),
                csr_array((curvatures[reports], *layout), shape),
            )


def _evidence(
    slopes: Sparse, curvatures: Sparse, own: _Beliefs, others: _Beliefs
) -> tuple[Singles, Singles]:
    """The reports' precision for each row of `own`, and the direction in which they pull it."""
    precisions = (curvatures @ others.moments).reshape(own.spreads.shape)
    blur = (curvatures @ others.spreads.reshape(len(others), -1)).reshape(own.spreads.shape)
    return precisions, slopes @ others.means - np.einsum("nij,nj->ni", blur, own.means)


def _step(beliefs: _Beliefs, pull: Singles, longest: float) -> None:
    """A Newton step, damped because all rows move at once."""
    steps = np.einsum("nij,nj->ni", beliefs.spreads, pull)
    beliefs.means += (
        _DAMPING * steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / longest)
    )
