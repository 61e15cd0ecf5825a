"""What the scoring experiments measure of one run."""

import numpy as np

from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.adaptive.witnesses import Testimony
from lightbin.protocol.scoring.arrays import Floats
from lightbin.testnet.experiments.baseline import completions
from lightbin.testnet.results.accuracy import accuracy_of, errors_of
from lightbin.testnet.results.run import Run
from lightbin.testnet.scenario.scenario import Scenario

Metrics = dict[str, float]

_CALIBRATION_BINS = 10


def accuracy(run: Run) -> Metrics:
    judged = accuracy_of(run)
    errors = judged.lightbin
    return {
        "error %": 100 * errors.rates.mean(),
        "wrong": errors.wrong.mean(),
        "calibration": calibration_error(run),
        **({} if judged.rating_error is None else {"mean absolute error": judged.rating_error}),
    }


def harm(run: Run) -> Metrics:
    errors = accuracy_of(run).lightbin
    is_victim = np.isin(list(run.outcomes), run.scenario.plot.victims)
    return {
        "victims wrong": errors.wrong[is_victim].mean(),
        "worst peer": errors.wrong.max(),
        "error %": 100 * errors.rates.mean(),
    }


def calibration_error(run: Run) -> float:
    """Over unprobed opinions in ten bins: the mean gap between probability and share of likes."""
    outcomes = run.outcomes.values()
    truth = run.scenario.table.cells[list(run.outcomes)]
    judged = (truth != 0) & ~np.array([outcome.probed for outcome in outcomes])
    chances = np.array([outcome.probabilities for outcome in outcomes])[judged]
    bins = np.minimum(chances * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, chances - (truth[judged] > 0))).sum() / max(len(bins), 1))


def baseline(scenario: Scenario, budget_factor: int) -> float:
    """Its error in percent, or its mean absolute error where there is a scale."""
    cells, scale = scenario.table.cells, scenario.table.scale
    budgets = [budget_factor * scenario.budget(player) for player in range(scenario.peers)]
    fits = completions(cells / TOP_GRADE, budgets, scenario.seed)
    if scale is None:
        return min(100 * float(errors_of(cells, list(fit >= 0)).rates.mean()) for fit in fits)
    gap = min(float(np.abs(fit - cells / TOP_GRADE)[cells != 0].mean()) for fit in fits)
    return gap * (scale.high - scale.low) / 2


def weighings(run: Run) -> Metrics:
    """The victims' wrong objects if each took its cluster's vote alone, weighed in three ways.

    No vote can be expected to beat the cluster's true centre.
    """
    assert run.public
    strategy = run.public.strategy
    assert isinstance(strategy, Adaptive)
    outcomes, wrong = run.outcomes, []
    for victim in run.scenario.plot.victims.tolist():
        outcome, truth = outcomes[victim], np.sign(run.scenario.table.cells[victim])
        cluster = strategy.evidence.cluster(strategy.survey.cluster_of[victim])
        votes, size = cluster.votes, len(cluster.members)
        # Direct trust has every probe of the peer's own to go by.
        checked = outcome.probed[votes.object]
        own: list[Floats] = [
            np.tile(np.bincount(votes.voter, flags, size), (size, 1)).astype(np.float64)
            for flags in (checked & (votes.value != truth[votes.object]), checked)
        ]
        weights = [
            np.ones(size, np.int64),
            Testimony((cluster.members == victim) * 1.0, *own).weights,
            Testimony(outcome.view[cluster.members], *cluster.comparisons).weights,
        ]
        # A tie is a coin toss, and so half wrong.
        support = [np.sign(votes.tally(weight)[0]) * truth for weight in weights]
        support.append(np.sign(run.scenario.plot.centre) * truth)
        wrong.append([(1 - signs[~outcome.probed]).sum() / 2 for signs in support])
    columns = ("plain majority", "direct trust", "full view", "true centre")
    means = dict(zip(columns, np.mean(wrong, axis=0).tolist(), strict=True))
    return {**means, "lightbin": harm(run)["victims wrong"]}
