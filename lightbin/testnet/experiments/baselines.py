"""What something simple achieves with as many probes, made at random, and with no liars.

Each baseline takes the opinions that were seen, from -1 to 1 with 0 for none, and yields its
guesses of the whole table: one for each of its settings, of which the best in hindsight counts.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.arrays import Flags, Floats
from lightbin.testnet.experiments.metrics import error_of
from lightbin.testnet.scenario.scenario import Scenario

_RANKS, _PENALTIES, _SWEEPS, _BIAS_PENALTY = (2, 4, 8), (1, 3, 8), 15, 3
_NO_PENALTY = 1e-6


def alone(seen: Floats) -> Iterator[Floats]:
    """The mean of the peer's own probes, which for likes is its more frequent answer."""
    yield np.broadcast_to(_means(seen, seen != 0, axis=1), seen.shape)


def object_mean(seen: Floats) -> Iterator[Floats]:
    """An object's mean rating, or its majority. Without a report, the mean of all."""
    known, overall = seen != 0, _means(seen, seen != 0)
    yield np.broadcast_to(overall + _means(seen - overall, known, axis=0), seen.shape)


def two_means(seen: Floats) -> Iterator[Floats]:
    """A peer's mean plus an object's: plain, and drawn towards the mean of all."""
    known, overall = seen != 0, _means(seen, seen != 0)
    for penalty in (_NO_PENALTY, 1, 3):
        objects = _means(seen - overall, known, 0, penalty)
        yield overall + objects + _means(seen - overall - objects, known, 1, penalty)


def als(seen: Floats) -> Iterator[Floats]:
    """Alternating least squares, with a bias for each object."""
    known = seen != 0
    _, strengths, directions = np.linalg.svd(seen, full_matrices=False)
    for rank, penalty in product(_RANKS, _PENALTIES):
        traits = directions[:rank].T * np.sqrt(strengths[:rank] / max(known.mean(), _NO_PENALTY))
        biases = _means(seen, known, 0, _BIAS_PENALTY)
        for _ in range(_SWEEPS):
            tastes = _regress(seen - biases, known, traits, penalty)
            solved = _regress(seen.T, known.T, np.c_[tastes, np.ones(len(seen))], penalty)
            traits, biases = solved[:, :-1], solved[:, -1]
        yield tastes @ traits.T + biases


BASELINES: dict[str, Callable[[Floats], Iterator[Floats]]] = {
    "alone": alone,
    "object's mean": object_mean,
    "two means": two_means,
    "ALS": als,
}


def random_probes(scenario: Scenario, budget_factor: int = 1) -> Floats:
    cells = scenario.table.cells
    budgets = np.array([scenario.budget(player) for player in range(scenario.peers)])
    turns = np.random.default_rng(scenario.seed).permuted(np.indices(cells.shape)[1], axis=1)
    return np.asarray(cells * (turns < budget_factor * budgets[:, None]) / TOP_GRADE)


def errors(scenario: Scenario, name: str, budget_factor: int = 1) -> Floats:
    """For each of a baseline's settings: see `error_of`."""
    table, seen = scenario.table, random_probes(scenario, budget_factor)
    guesses = (np.where(seen, seen, guess.clip(-1, 1)) for guess in BASELINES[name](seen))
    return np.array([error_of(table.cells, guess, table.scale) for guess in guesses])


def _means(
    values: Floats, known: Flags, axis: int | None = None, penalty: float = _NO_PENALTY
) -> Floats:
    totals = (values * known).sum(axis, keepdims=True)
    return np.asarray(totals / (known.sum(axis, keepdims=True) + penalty))


def _regress(targets: Floats, known: Flags, inputs: Floats, penalty: float) -> Floats:
    """A ridge regression for each row of `targets`, on its known cells."""
    products = np.einsum("ij,ik->ijk", inputs, inputs)
    normal = np.tensordot(known.astype(np.float64), products, 1) + penalty * np.eye(inputs.shape[1])
    moments = np.where(known, targets, 0) @ inputs
    return np.linalg.solve(normal, moments[:, :, None])[:, :, 0].astype(np.float64)
