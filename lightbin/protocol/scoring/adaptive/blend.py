"""Choosing among candidate predictions by the peer's own probes.

This is the paper's RSelect, softened: logistic regression gives each candidate a share instead of
eliminating all but one, and so yields probabilities.
"""

import numpy as np
from scipy.special import expit

from lightbin.protocol.scoring.arrays import Floats, Opinions

_NEWTON_STEPS = 12
_STIFFNESS = 4.0
_CONVERGED = 0.01


def blend(candidates: Floats, opinions: Opinions) -> Floats:
    """The chance of liking each object, from a row of log-odds for each candidate."""
    features = np.vstack([candidates, np.ones(len(opinions))]).T
    known, liked = features[opinions != 0], opinions[opinions != 0] > 0
    equal_shares = np.append(np.full(len(candidates), 1 / len(candidates)), 0)
    shares = equal_shares.copy()
    for _ in range(_NEWTON_STEPS):
        chances = expit(known @ shares)
        slope = known.T @ (liked - chances) - _STIFFNESS * (shares - equal_shares)
        curvature = (known.T * chances * (1 - chances)) @ known + _STIFFNESS * np.eye(len(shares))
        step = np.linalg.solve(curvature, slope)
        # Far from the optimum, a full Newton step can overshoot.
        length = np.abs(step).max()
        shares += step / max(1, 2 * length)
        if length < _CONVERGED:
            break
    # Rounded, so that the last bits of a matrix product never decide a prediction.
    probabilities: Floats = expit(features @ shares).round(6)
    return probabilities
