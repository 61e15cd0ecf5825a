"""What a trusted server would achieve with no liars: random probes, and the best low-rank fit.

The fit is alternating least squares, with its rank and penalty chosen in hindsight.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from lightbin.protocol.scoring.arrays import Flags, Floats

_RANKS = (2, 4, 8)
_PENALTIES = (1, 3, 8)
_SWEEPS = 15
_BIAS_PENALTY = 3


def completions(truth: Floats, budgets: list[int], seed: int) -> Iterator[Floats]:
    """Each fit's version of `truth`, whose cells run from -1 to 1 with 0 for no opinion."""
    random = np.random.default_rng(seed)
    turns = random.permuted(np.indices(truth.shape)[1], axis=1)
    known = (turns < np.array(budgets)[:, None]) & (truth != 0)
    seen = truth * known
    _, strengths, directions = np.linalg.svd(seen, full_matrices=False)
    for rank, penalty in product(_RANKS, _PENALTIES):
        traits = directions[:rank].T * np.sqrt(strengths[:rank] / known.mean())
        biases = seen.sum(axis=0) / (known.sum(axis=0) + _BIAS_PENALTY)
        for _ in range(_SWEEPS):
            tastes = _regress(seen - biases, known, traits, penalty)
            solved = _regress(
                seen.T, known.T, np.pad(tastes, [(0, 0), (0, 1)], constant_values=1), penalty
            )
            traits, biases = solved[:, :-1], solved[:, -1]
        yield np.where(known, truth, np.clip(tastes @ traits.T + biases, -1, 1))


def _regress(targets: Floats, known: Flags, inputs: Floats, penalty: float) -> Floats:
    """A ridge regression for each row of `targets`, on its known cells."""
    products = np.einsum("ij,ik->ijk", inputs, inputs)
    normal = np.tensordot(known.astype(np.float64), products, 1) + penalty * np.eye(inputs.shape[1])
    pulls = np.where(known, targets, 0) @ inputs
    return np.linalg.solve(normal, pulls[:, :, None])[:, :, 0].astype(np.float64)
