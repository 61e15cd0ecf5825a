"""A peer's own taste, from all of its opinions, whether or not it has published them."""

import numpy as np

from lightbin.protocol.scoring.adaptive.fixed import Floats, Ints, quantile
from lightbin.protocol.scoring.adaptive.likelihood import values_of, weigh
from lightbin.protocol.scoring.adaptive.outlook import Outlook, Scene
from lightbin.protocol.scoring.adaptive.tables import Beliefs, Reports

_MOST_STEPS = 12
_CONVERGED = 0.25


class OwnTaste:
    def __init__(self, outlook: Outlook, seat: Ints, grades: Ints) -> None:
        """`seat` has the peer's row among the members, if any. `grades` are by window row."""
        state, model = outlook.state, outlook.state.model
        start = model.tastes[seat] if len(seat) else model.usual
        self.mean: Floats = start.mean[0]
        self.covariance: Floats = start.covariance[0]
        noises = state.members.noise[seat] if len(seat) else state.members.noise
        self._noise = quantile(noises, 1, 2) or 1

        # Its own reports stand in for opinions that it no longer holds.
        own, grades = outlook.window.reports_by(seat), grades.copy()
        said = own.where(~own.is_replaced & (grades[own.object] == 0))
        grades[said.object] = said.grade
        # After a change of taste, opinions on earlier lots no longer tell of it.
        added = state.objects.added_round
        since = min(state.members.taste_round[seat].max(initial=0), added.max(initial=0))
        rows = np.flatnonzero((grades != 0) & (added >= since))
        traits, values = (
            self._without(own, outlook.window, rows),
            values_of(grades[rows], model.graded),
        )
        moments, size = traits.moments(), model.size
        for _ in range(_MOST_STEPS):
            slopes, curvatures, _ = weigh(values, *self.affinities(traits), model.graded)
            precision = (curvatures @ moments).reshape(size, size) + outlook.stiffness
            blur = ((slopes**2 - curvatures) @ traits.spreads()).reshape(size, size)
            slope = slopes @ traits.mean + blur @ self.mean
            slope += outlook.stiffness @ (model.usual.mean[0] - self.mean)
            self.covariance = np.linalg.inv(precision).astype(np.float64)
            step = self.covariance @ slope
            self.mean = self.mean + step / max(1, np.abs(step).max())
            if step @ slope < _CONVERGED:
                break

        # What the taste would have said of each opinion, had it not been fitted to that one.
        means, variances = self.affinities(traits)
        slopes, curvatures, _ = weigh(values, means, variances, model.graded)
        leverage = (traits.mean @ self.covariance * traits.mean).sum(axis=1)
        means -= slopes * leverage / np.maximum(1 - curvatures * leverage, 0.1)
        scores = np.sign(values) * (means - outlook.threshold) / np.sqrt(variances)
        self.curve = outlook.calibration.curve(scores)

    def affinities(self, traits: Beliefs) -> tuple[Floats, Floats]:
        """The mean for each object, and the variance of an opinion about it."""
        moments = (np.outer(self.mean, self.mean) + self.covariance).ravel()
        blur = (traits.mean @ self.covariance * traits.mean).sum(axis=1)
        variances = np.maximum(traits.spreads() @ moments + blur, 0) + self._noise
        return traits.mean @ self.mean, variances

    def _without(self, own: Reports, window: Scene, rows: Ints) -> Beliefs:
        """These objects' traits, with the factors of the peer's own reports taken out."""
        precisions, pulls = (
            np.bincount(own.object, part, len(window.numbers))[rows]
            for part in (own.precision, own.pull)
        )
        traits = window.traits[rows]
        along = traits.covariance @ self.mean
        gains = along / np.maximum(1 - precisions * (along @ self.mean), 1 / 16)[:, None]
        tugs = pulls - precisions * (traits.mean @ self.mean)
        widening = np.einsum("ni,nj->nij", gains * precisions[:, None], along)
        return Beliefs(traits.mean - gains * tugs[:, None], traits.covariance + widening)
