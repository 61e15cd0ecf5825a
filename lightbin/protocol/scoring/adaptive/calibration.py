"""From the model's scores to probabilities that come true as often as they say.

The model's normal beliefs are too timid where tastes are clean clusters, and too bold where it has
fitted noise. So a score goes through a curve: the mean of a family of curves, each counted by how
well it fits the group's reports and the peer's own opinions.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.special import ndtr, softmax

from lightbin.protocol.scoring.adaptive.fixed import Floats

Curve = Callable[[Floats], Floats]

_LIMIT, _PER_UNIT = 4, 8
_SCORES = np.linspace(-_LIMIT, _LIMIT, 2 * _LIMIT * _PER_UNIT + 1)
_SLOPES, _SLIPS, _POWERS = np.array(
    list(
        product(
            [0.1, 0.3, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 1.9, 2.4, 3.2],
            [0.003, 0.01, 0.03, 0.08, 0.2],
            [0, 0.5, 1.5],
        )
    )
).T[:, :, None]
_CURVES = _SLIPS + (1 - 2 * _SLIPS) * ndtr(
    _SLOPES * _SCORES * np.abs(_SCORES).clip(0, 1) ** _POWERS
)
_LOG_ODDS = np.log(2 * _CURVES)
_LOG_PRIOR = (-(np.log(_SLOPES) ** 2) - 3 * _POWERS)[:, 0]
# A peer that is unlike the group may well be like nobody, so any slope is as likely as another.
_UNUSUAL_PRIOR = softmax(-3 * _POWERS[:, 0])

_GROUP_WORTH = 2000
_UNUSUAL = 0.1
_PRIOR_SKILL = 4
_MOST_FLATTERY = 0.1
_OWN_HINDSIGHT = 1.5


class Calibration:
    """What the group's reports say of the curves. A score is positive if it favoured its report.

    Scores from before a report's round are fair, but come from an older model. Those from all other
    reports are flattering, since it had a part in what was dealt next. They count only as far as
    the skill that they show was also there beforehand, or is more than flattery could give.
    """

    def __init__(self, foreseen: Floats, expected: Floats) -> None:
        before, after = _fit(foreseen), _fit(expected)
        shown, claimed = (max(fit.max(), 0) + _PRIOR_SKILL for fit in (before, after))
        self._hindsight = min(max(shown, claimed - _MOST_FLATTERY * len(expected)) / claimed, 1)
        evidence = (before + self._hindsight * after) * min(_GROUP_WORTH / max(len(foreseen), 1), 1)
        group = softmax(_LOG_PRIOR + evidence)
        self._log_chances = np.log((1 - _UNUSUAL) * group + _UNUSUAL * _UNUSUAL_PRIOR)

    def curve(self, own_scores: Floats) -> Curve:
        """For a peer that is as the group is, unless its own opinions show otherwise."""
        chances = (
            softmax(self._log_chances + min(_OWN_HINDSIGHT * self._hindsight, 1) * _fit(own_scores))
            @ _CURVES
        )
        return lambda scores: np.interp(scores, _SCORES, chances)


def _fit(scores: Floats) -> Floats:
    """Each curve's log-likelihood, above that of coin tosses."""
    bins = ((scores.clip(-_LIMIT, _LIMIT) + _LIMIT) * _PER_UNIT + 0.5).astype(np.int64)
    return np.asarray(_LOG_ODDS @ np.bincount(bins, minlength=len(_SCORES)))
