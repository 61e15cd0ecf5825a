"""What the scoring experiments measure of one run, and the baseline beside it."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.arrays import Flags, Floats
from lightbin.testnet.results.accuracy import accuracy_of, errors_of
from lightbin.testnet.results.run import Run
from lightbin.testnet.scenario.scenario import Scenario

_RANKS = (2, 4, 8)
_PENALTIES = (1, 3, 8)
_ITERATIONS = 15
_BIAS_PENALTY = 3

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
        "worst peer": float(errors.wrong.max()),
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
    """What a trusted server would achieve with no liars: random probes, and the best low-rank fit.

    The fit is alternating least squares, with its rank and penalty chosen in hindsight. Gives its
    error in percent, or its mean absolute error where there is a scale.
    """
    cells, scale = scenario.table.cells, scenario.table.scale
    budgets = [budget_factor * scenario.budget(player) for player in range(scenario.peers)]
    fits = _completions(cells / TOP_GRADE, budgets, scenario.seed)
    if scale is None:
        return min(100 * float(errors_of(cells, list(fit >= 0)).rates.mean()) for fit in fits)
    gap = min(float(np.abs(fit - cells / TOP_GRADE)[cells != 0].mean()) for fit in fits)
    return gap * (scale.high - scale.low) / 2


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


def _completions(truth: Floats, budgets: list[int], seed: int) -> Iterator[Floats]:
    """Each fit's version of `truth`, whose cells run from -1 to 1 with 0 for no opinion."""
    random = np.random.default_rng(seed)
    order = random.permuted(np.indices(truth.shape)[1], axis=1)
    known = (order < np.array(budgets)[:, None]) & (truth != 0)
    seen = truth * known
    _, strengths, directions = np.linalg.svd(seen, full_matrices=False)
    for rank, penalty in product(_RANKS, _PENALTIES):
        factors = directions[:rank].T * np.sqrt(strengths[:rank] / known.mean())
        biases = seen.sum(axis=0) / (known.sum(axis=0) + _BIAS_PENALTY)
        for _ in range(_ITERATIONS):
            tastes = _regress(seen - biases, known, factors, penalty)
            solved = _regress(
                seen.T, known.T, np.pad(tastes, [(0, 0), (0, 1)], constant_values=1), penalty
            )
            factors, biases = solved[:, :-1], solved[:, -1]
        yield np.where(known, truth, np.clip(tastes @ factors.T + biases, -1, 1))


def _regress(targets: Floats, known: Flags, inputs: Floats, penalty: float) -> Floats:
    """A ridge regression for each row of `targets`, on its known cells."""
    products = np.einsum("ij,ik->ijk", inputs, inputs)
    normal = np.tensordot(known.astype(np.float64), products, 1) + penalty * np.eye(inputs.shape[1])
    moments = np.where(known, targets, 0) @ inputs
    return np.linalg.solve(normal, moments[:, :, None])[:, :, 0].astype(np.float64)
