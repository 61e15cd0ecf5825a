"""What the liars' false reports did: predictions that they aimed at, beside all the others.

A run has no control without its liars, so the difference is an estimate of the harm.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lightbin.protocol.scoring.arrays import Flags, Floats
from lightbin.testnet.adversaries.base import Mimic
from lightbin.testnet.results.run import Run
from lightbin.testnet.results.shares import Shares

_LEAST_SPARED = 10
_DEVIATIONS = 2


class Sample(NamedTuple):
    """Of errors."""

    size: int
    objects: int
    mean: float


class ErrorComparison(NamedTuple):
    attacked: Sample
    spared: Sample
    excess: float | None
    """Of the attacked. It is 0 if chance explains it, and `None` if too few were spared."""


@dataclass(frozen=True)
class Harm:
    lies: dict[int, int]
    """By adversary: its false reports that stand on the board."""
    predictions: ErrorComparison
    """Of the honest who finished, on objects that they have an opinion on and did not probe."""
    shares: ErrorComparison
    """How far the group's share of an object is from the true one."""
    targets: set[int]
    """The honest players that false reports were aimed at."""


def harm_of(run: Run, shares: Shares) -> Harm:
    scenario, players = run.scenario, list(run.outcomes)
    truth, lies = scenario.table.cells[players], {}
    is_attacked = np.zeros(truth.shape, bool)
    is_lied_about = np.zeros(truth.shape[1], bool)
    for liar in scenario.roles:
        is_false = _false_reports(run, liar)
        lies[liar] = int(is_false.sum())
        is_attacked[np.ix_(np.isin(players, _audience(run, liar)), is_false)] = True
        is_lied_about |= is_false

    is_wrong, is_predicted = np.zeros((2, *truth.shape), bool)
    for row, outcome in enumerate(run.outcomes.values()):
        is_wrong[row] = outcome.likes != (truth[row] > 0)
        is_predicted[row] = ~outcome.probed & (truth[row] != 0)
    gaps = shares.errors[None]
    return Harm(
        lies,
        _compare(is_wrong, is_predicted, is_attacked),
        _compare(gaps, ~np.isnan(gaps), is_lied_about[None, : gaps.size]),
        {player for player, row in zip(players, is_attacked, strict=True) if row.any()},
    )


def _audience(run: Run, liar: int) -> list[int]:
    """The honest players of the cluster that it passes for, or all if that has none."""
    scenario = run.scenario
    mates = np.flatnonzero(scenario.clusters == scenario.clusters[liar]).tolist()
    return [player for player in mates if player not in scenario.roles] or scenario.honest


def _false_reports(run: Run, liar: int) -> Flags:
    """A mimic's lies are those against the taste that it puts on, and not against its own."""
    scenario = run.scenario
    is_mimic = isinstance(scenario.adversaries[liar], Mimic)
    opinions = scenario.row(liar) if is_mimic else scenario.table.cells[liar]
    return np.asarray(np.sign(run.public.grades[liar]) * np.sign(opinions) < 0)


def _compare(errors: Flags | Floats, is_counted: Flags, is_attacked: Flags) -> ErrorComparison:
    """Columns are objects. Peers of one taste err together, so chance goes by their number."""

    def sample(is_in: Flags) -> Sample:
        size, objects = int(is_in.sum()), int(is_in.any(axis=0).sum())
        return Sample(size, objects, float(errors[is_in].mean()) if size else 0.0)

    attacked, spared = sample(is_counted & is_attacked), sample(is_counted & ~is_attacked)
    if not attacked.size or spared.objects < _LEAST_SPARED:
        return ErrorComparison(attacked, spared, None)
    gap = attacked.mean - spared.mean
    noise = errors[is_counted].std() * math.sqrt(1 / attacked.objects + 1 / spared.objects)
    return ErrorComparison(attacked, spared, gap if gap > _DEVIATIONS * noise else 0.0)
