"""What the scoring experiments measure of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lightbin.protocol.scale import TOP_GRADE, Scale
from lightbin.protocol.scoring.adaptive.predictor import Verdicts
from lightbin.protocol.scoring.arrays import Flags, Floats, Grades
from lightbin.testnet.adversaries.ambushes import TARGETS, chosen_objects, minority_side
from lightbin.testnet.results.accuracy import accuracy_of, errors_of
from lightbin.testnet.results.run import Run

Metrics = dict[str, float]

_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Predictions:
    """A row for each honest player, and a column for each object."""

    truth: Grades
    probed: Flags
    chances: Floats
    guesses: Floats
    """From -1 to 1: of the rating where there is a scale, and otherwise of the side."""
    scale: Scale | None

    @classmethod
    def of(cls, run: Run) -> Self:
        outcomes, table = run.outcomes.values(), run.scenario.table
        chances = np.array([outcome.probabilities for outcome in outcomes])
        grades = np.array([outcome.grades for outcome in outcomes])
        return cls(
            table.cells[list(run.outcomes)],
            np.array([outcome.probed for outcome in outcomes]),
            chances,
            grades / TOP_GRADE if table.scale else 2 * chances - 1,
            table.scale,
        )

    @property
    def error(self) -> float:
        return error_of(self.truth, self.guesses, self.scale)

    @property
    def wrong(self) -> Flags:
        return np.asarray(((self.chances >= 0.5) != (self.truth > 0)) & (self.truth != 0))

    def wrong_percent(self, axis: int) -> Floats:
        """Of each object's opinions (axis 0), or of each player's."""
        known = np.count_nonzero(self.truth, axis=axis)
        return np.asarray(100 * self.wrong.sum(axis) / np.maximum(known, 1))


def error_of(truth: Grades, guesses: Floats, scale: Scale | None) -> float:
    """The players' mean percentage wrong, or on a scale the mean absolute error in its units."""
    if scale is None:
        return 100 * float(errors_of(truth, list(guesses >= 0)).rates.mean())
    gaps = np.abs(guesses - truth / TOP_GRADE)[truth != 0]
    return float(gaps.sum() / max(len(gaps), 1)) * (scale.high - scale.low) / 2


def accuracy(run: Run) -> Metrics:
    found = Predictions.of(run)
    return {
        "mean absolute error" if found.scale else "error %": found.error,
        "wrong": found.wrong.sum(axis=1).mean(),
        "calibration": calibration_error([found]),
        "expected error, less the true": expected_error_gap([found]),
    }


def calibration_error(runs: Sequence[Predictions]) -> float:
    """Over unprobed opinions in ten bins: the mean gap between probability and share of likes."""
    chances, likes = np.hstack(
        [np.array([run.chances, run.truth > 0])[:, (run.truth != 0) & ~run.probed] for run in runs]
    )
    bins = np.minimum(chances * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, chances - likes)).sum() / max(len(bins), 1))


def expected_error_gap(runs: Sequence[Predictions]) -> float:
    """In points, on average: a peer's `expected_error` less the share of its guesses that fail."""
    gaps = [
        Verdicts(chances, chances, probed & (truth != 0)).expected_error - wrong[judged].mean()
        for run in runs
        for truth, probed, chances, wrong in zip(
            run.truth, run.probed, run.chances, run.wrong, strict=True
        )
        if (judged := (truth != 0) & ~probed).any()
    ]
    return 100 * float(np.mean(gaps or 0))


def harm(run: Run) -> Metrics:
    found = Predictions.of(run)
    wrong, is_victim = found.wrong.sum(axis=1), np.isin([*run.outcomes], run.scenario.plot.victims)
    return {
        "victims wrong": wrong[is_victim].mean(),
        "worst peer": float(wrong.max()),
        "error %": error_of(found.truth, found.chances - 0.5, None),
    }


def harm_beyond(run: Run, silent: Predictions) -> Metrics:
    """Against the same run with the liars silent. Losses and rises are in points."""
    found, plot = Predictions.of(run), run.scenario.plot
    liar = next(iter(run.scenario.adversaries.values()))
    chosen = chosen_objects(plot, min(getattr(liar, "targets", TARGETS), TARGETS))
    rises = (found.wrong_percent(0) - silent.wrong_percent(0))[chosen]
    figures = {
        **harm(run),
        "times the errors": found.error / max(silent.error, 1e-9),
        "worst loss": (found.wrong_percent(1) - silent.wrong_percent(1)).max(),
        "rise on chosen objects": rises.mean(),
        "largest rise": rises.max(),
    }
    if scale := found.scale:
        shifts = (found.guesses - silent.guesses).mean(axis=0) * np.sign(minority_side(plot))
        figures["shift of chosen objects"] = shifts[chosen].mean() * (scale.high - scale.low) / 2
    return figures


def weighings(run: Run) -> Metrics:
    """The victims' wrong objects, beside their cluster's plain vote and its true centre."""
    judged, plot = accuracy_of(run), run.scenario.plot
    assert judged.plain_majority
    is_victim, truth = np.isin(list(run.outcomes), plot.victims), plot.truth[plot.victims]
    probed = np.array([run.outcomes[victim].probed for victim in plot.victims.tolist()])
    by_centre = errors_of(truth, list(np.where(probed, truth, plot.centre) > 0))
    return {
        "plain majority": judged.plain_majority.wrong[is_victim].mean(),
        "true centre": by_centre.wrong.mean(),
        "lightbin": judged.lightbin.wrong[is_victim].mean(),
    }
