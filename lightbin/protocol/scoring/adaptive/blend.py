"""Choosing among candidate predictions by the peer's own probes.

This is the paper's RSelect, softened: logistic regression gives each candidate a share instead of
eliminating all but one, and so yields probabilities.
"""

import numpy as np
from scipy.special import expit

from lightbin.protocol.scoring.arrays import Flags, Floats, Opinions

_NEWTON_STEPS = 12
# The shares before any probe, and how firmly they are held.
_STIFFNESS = 12.0
_VOTES_SHARE, _MODEL_SHARE = 0.4, 0.6
_CONVERGED = 0.01
# The model already knows how much the peer tends to like, so the blend may add little to that.
_LEANING = 0.4


def blend(candidates: Floats, opinions: Opinions) -> Floats:
    """The chance of liking each object, from a row of log-odds for each vote and the model."""
    features = np.vstack([candidates, np.full(len(opinions), _LEANING)]).T
    known, liked = features[opinions != 0], opinions[opinions != 0] > 0
    votes = len(candidates) - 1
    prior = np.array([*[_VOTES_SHARE / votes] * votes, _MODEL_SHARE, 0])
    used = np.ones(len(prior), bool)
    # A candidate that fails is dropped, never inverted: liars could steer its opposite too.
    while (shares := _fit(known[:, used], liked, prior[used]))[:-1].min(initial=0) < 0:
        used[np.flatnonzero(used)[shares[:-1].argmin()]] = False
    # Few probes leave the shares uncertain, and that draws the probabilities towards a half.
    features = features[:, used]
    spread = np.linalg.inv(_curvature(known[:, used], shares))
    doubt = np.sqrt(1 + np.pi / 8 * (features @ spread * features).sum(axis=1))
    # Rounded, so that the last bits of a matrix product never decide a prediction.
    probabilities: Floats = expit(features @ shares / doubt).round(6)
    return probabilities


def _fit(features: Floats, liked: Flags, prior: Floats) -> Floats:
    shares = prior.copy()
    for _ in range(_NEWTON_STEPS):
        slope = features.T @ (liked - expit(features @ shares)) - _STIFFNESS * (shares - prior)
        step = np.linalg.solve(_curvature(features, shares), slope)
        # Far from the optimum, a full Newton step can overshoot.
        length = np.abs(step).max()
        shares += step / max(1, 2 * length)
        if length < _CONVERGED:
            break
    return shares


def _curvature(features: Floats, shares: Floats) -> Floats:
    chances = expit(features @ shares)
    fit: Floats = (features.T * chances * (1 - chances)) @ features
    return fit + _STIFFNESS * np.eye(len(shares))
