"""A low-rank model of all reports, for tastes that are not clean clusters.

Each object has a few hidden traits. A peer's opinion is its taste for those traits, plus noise at
a level of its own, so an erratic reporter counts for little. The fit is variational Bayes: it
carries the uncertainty of tastes and traits, which leaves no penalty to tune.
"""

import numpy as np
from scipy.sparse import csc_array, csr_array

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.arrays import Floats, Ints, Opinions

MAX_TRAITS = 12
_SPARE_TRAITS = 3
_ITERATIONS = 15
_PRIOR_REPORTS = 8
_MIN_NOISE = 0.05


class LowRankModel:
    """Trait 0 of every object is the constant 1, so taste 0 is a peer's leaning."""

    def __init__(self, reports: Opinions, dealt_in: Opinions, clusters: list[Ints]) -> None:
        self._values = csr_array(reports).astype(np.float64)
        self._dealt_in = dealt_in
        self._tastes = _first_tastes(len(reports), clusters)
        self._taste_moments = _outer(self._tastes)
        self._noise = np.full(len(reports), 0.3)
        for _ in range(_ITERATIONS):
            self._fit_tastes(*self._fit_traits(self._values), clusters)
        self._traits, self._trait_spread = self._fit_traits(self._values)
        self._foreseen = self._foresee_reports()

    def log_odds(self, member: int) -> Floats:
        """That the member likes each object. Its own reports are scored as if not yet made."""
        taste = self._tastes[member]
        variances = self._trait_spread @ taste @ taste
        odds: Floats = _log_odds(self._traits @ taste, variances + self._noise[member])
        own = slice(*self._values.indptr[member : member + 2])
        odds[self._values.indices[own]] = self._foreseen[own]
        return odds

    def _fit_traits(self, values: "csr_array[np.float64]") -> tuple[Floats, Floats]:
        """The mean and covariance of each object's traits."""
        rank = self._tastes.shape[1]
        moments = _sum_matrices(abs(values).T, self._taste_moments / self._noise[:, None, None])
        pull = values.T @ (self._tastes / self._noise[:, None]) - moments[:, :, 0]
        spread = np.zeros_like(moments)
        spread[:, 1:, 1:] = np.linalg.inv(moments[:, 1:, 1:] + np.eye(rank - 1))
        traits = _apply(spread, pull)
        traits[:, 0] = 1
        return traits, spread

    def _fit_tastes(self, traits: Floats, trait_spread: Floats, clusters: list[Ints]) -> None:
        # A peer's taste is expected near its cluster's, as near as tastes have proved to be.
        usual = np.zeros_like(self._tastes)
        for members in clusters:
            usual[members] = self._tastes[members].sum(axis=0) / (len(members) + 0.1)
        peers, rank = usual.shape
        scatter = (self._taste_moments - _outer(self._tastes) + _outer(self._tastes - usual)).sum(0)
        stiffness = np.linalg.inv((scatter + 0.1 * np.eye(rank)) / (peers + 1))

        seen = abs(self._values)
        moments = _sum_matrices(seen, _outer(traits) + trait_spread)
        pull = np.asarray(self._values @ traits)
        spread = np.linalg.inv(moments / self._noise[:, None, None] + stiffness)
        self._tastes = _apply(spread, pull / self._noise[:, None] + usual @ stiffness)
        self._taste_moments = _outer(self._tastes) + spread

        counts = np.diff(seen.indptr)
        squared_errors = (
            counts
            - 2 * (self._tastes * pull).sum(axis=1)
            + (self._taste_moments * moments).sum(axis=(1, 2))
        )
        usual_noise = (squared_errors.sum() + 1) / (counts.sum() + 1)
        noise = (squared_errors + _PRIOR_REPORTS * usual_noise) / (counts + _PRIOR_REPORTS)
        self._noise = np.maximum(noise, _MIN_NOISE)

    def _foresee_reports(self) -> Floats:
        """Each report's log-odds, from the other reports of its own deal and earlier ones."""
        members, objects = self._values.tocoo().coords
        deals = self._dealt_in[members, objects]
        foreseen = np.zeros(len(deals))
        for deal in np.unique(deals):
            so_far = self._values.copy()
            so_far.data[deals > deal] = 0
            traits, spread = self._fit_traits(so_far)
            now = np.flatnonzero(deals == deal)
            tastes, noise = self._tastes[members[now]], self._noise[members[now]]
            means = (traits[objects[now]] * tastes).sum(axis=1)
            # Take the report itself back out of its object's traits.
            leverage = (_apply(spread[objects[now]], tastes) * tastes).sum(axis=1) / noise
            means = (means - leverage * self._values.data[now]) / (1 - leverage)
            foreseen[now] = _log_odds(means, noise / (1 - leverage))
        return foreseen


def _first_tastes(peers: int, clusters: list[Ints]) -> Floats:
    """A trait for each cluster, and a few faint ones for the fit to find a use for."""
    rank = 1 + min(len(clusters) + _SPARE_TRAITS, MAX_TRAITS)
    words = RandomStream("first tastes").words(peers * rank)
    tastes = (words.reshape(peers, rank) / 2**32 - 0.5) / 2
    for index, members in enumerate(clusters):
        tastes[members, 1 + index % (rank - 1)] += 1
    return tastes


def _log_odds(means: Floats, variances: Floats) -> Floats:
    """The logistic approximation of the chance that a normal variable is positive."""
    return 1.7 * means / np.sqrt(variances)


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = np.einsum("nij,nj->ni", matrices, vectors)
    return products


def _sum_matrices(
    selection: "csr_array[np.float64] | csc_array[np.float64]", matrices: Floats
) -> Floats:
    """For each row of `selection`, the sum of the matrices that it selects."""
    sums = np.asarray(selection @ matrices.reshape(len(matrices), -1))
    return sums.reshape(-1, *matrices.shape[1:])
