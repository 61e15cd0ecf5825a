"""Searching for the lying policy that does the most harm, by the cross-entropy method."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from unittest.mock import patch

import numpy as np

from lightbin.testnet.adversaries.liars import Tactician
from lightbin.testnet.experiments import metrics, populations
from lightbin.testnet.experiments.scoring import Case

Policy = tuple[float, ...]

# As many as their victims. With fewer, no policy stands out; with more, a camp forms against them.
_LIARS = 13
_GENERATIONS = 8
_POPULATION = 24
_ELITE = 5
_SEEDS_PER_POLICY = 2
# Far from the seeds that the tables use, so that those test the policy afresh.
_FIRST_SEED = 1000


def search(
    map_: Callable[[Callable[[Policy], float], Iterable[Policy]], Iterable[float]],
) -> Iterator[tuple[Policy, float]]:
    """Each generation's mean policy for a `Tactician`, and its best members' harm."""
    random = np.random.default_rng(0)
    mean, spread = np.full(len(Tactician.policy), 0.4), np.full(len(Tactician.policy), 0.5)
    for generation in range(_GENERATIONS):
        policies = random.normal(mean, spread, (_POPULATION, len(mean))).clip(0, 1)
        first_seed = _FIRST_SEED + generation * _SEEDS_PER_POLICY
        harms = np.array(list(map_(partial(_harm, first_seed), map(tuple, policies))))
        elite = np.argsort(-harms)[:_ELITE]
        mean, spread = policies[elite].mean(axis=0), policies[elite].std(axis=0) + 0.05
        yield tuple(mean.round(2).tolist()), float(harms[elite].mean())


def _harm(first_seed: int, policy: Policy) -> float:
    table = partial(populations.equal_clusters, 64)
    case = Case("search", table, [192], metrics.harm, "tactician", _LIARS)
    with patch.object(Tactician, "policy", policy):
        seeds = range(first_seed, first_seed + _SEEDS_PER_POLICY)
        return float(np.mean([case.run(seed)["victims wrong"] for seed in seeds]))
