"""Searching for the lying policy that does the most harm, by the cross-entropy method."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from lightbin.testnet.adversaries.ambushes import Opportunist
from lightbin.testnet.adversaries.liars import Tactician
from lightbin.testnet.adversaries.stalkers import Shadow
from lightbin.testnet.experiments import populations
from lightbin.testnet.experiments.cases import Case

Policy = tuple[float, ...]

GENERATIONS, POPULATION = 8, 24
_ELITE_PART = 4
# Far from the seeds that the tables use, so that those test the policy afresh.
_FIRST_SEED = 1000


class Goal(NamedTuple):
    liar: type[Tactician | Shadow | Opportunist]
    case: Case
    metric: str


def _goal(liar: type[Tactician | Shadow | Opportunist], metric: str) -> Goal:
    """A fifth lie. With fewer, the differences between policies are lost in chance."""
    table = partial(populations.parliament, 64, 600)
    return Goal(
        liar, Case("search", table, [100], adversary=liar.__name__.lower(), liars=13), metric
    )


GOALS = {
    "the mean": _goal(Tactician, "times the errors"),
    "the worst-off peer": _goal(Shadow, "worst loss"),
    "chosen objects": _goal(Opportunist, "rise on chosen objects"),
}


def search(
    goal: Goal,
    map_: Callable[[Callable[[Policy], float], Iterable[Policy]], Iterable[float]],
    generations: int = GENERATIONS,
    population: int = POPULATION,
) -> Iterator[tuple[Policy, float]]:
    """Each generation's mean policy, and its best members' harm. Each has a seed of its own."""
    random, size = np.random.default_rng(0), len(goal.liar.policy)
    mean, spread = np.full(size, 0.5), np.full(size, 0.5)
    for seed in range(_FIRST_SEED, _FIRST_SEED + generations):
        policies = random.normal(mean, spread, (population, size)).clip(0, 1)
        harms = np.array(list(map_(partial(_harm, goal, seed), map(tuple, policies))))
        elite = np.argsort(-harms)[: max(population // _ELITE_PART, 1)]
        mean, spread = policies[elite].mean(axis=0), policies[elite].std(axis=0) + 0.1
        yield tuple(mean.round(2).tolist()), float(harms[elite].mean())


def _harm(goal: Goal, seed: int, policy: Policy) -> float:
    with patch.object(goal.liar, "policy", policy):
        return goal.case.run(seed)[goal.metric]
