"""How good a run's predictions are, beside two baselines."""

from dataclasses import dataclass

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.arrays import Flags, Floats, Grades, Ints
from lightbin.testnet.results.run import Outcome, Run


@dataclass(frozen=True)
class Errors:
    """For each honest player who finished."""

    wrong: Ints
    known: Ints

    @property
    def rates(self) -> Floats:
        """Leaves out players that have no opinion at all."""
        judged = self.known > 0
        return self.wrong[judged] / self.known[judged] if judged.any() else np.zeros(1)


@dataclass(frozen=True)
class Accuracy:
    lightbin: Errors
    plain_majority: Errors | None
    """The same reports and the peer's own probes, with a vote for each of its true cluster."""
    alone: Errors
    """As many probes at random, and the peer's more frequent answer guessed for the rest."""
    worst_off: int
    """The honest player with the highest rate of errors."""
    rating_error: float | None
    """Where there is a scale: the mean absolute error, in its units."""


def accuracy_of(run: Run) -> Accuracy:
    scenario = run.scenario
    players, outcomes = list(run.outcomes), list(run.outcomes.values())
    truth = scenario.table.cells[players]
    stream = RandomStream("baselines", scenario.seed)
    alone = []
    for player, row in zip(players, truth, strict=True):
        probed = np.zeros(len(row), bool)
        probed[stream.permutation(len(row))[: run.peers[player].probes]] = True
        alone.append(np.where(probed, row > 0, np.sign(row[probed]).sum() >= 0))
    errors = errors_of(truth, [outcome.likes for outcome in outcomes])
    return Accuracy(
        errors,
        None if scenario.paper else errors_of(truth, _plain_majorities(run, stream)),
        errors_of(truth, alone),
        players[np.argmax(errors.wrong / np.maximum(errors.known, 1))],
        _rating_error(truth, scenario.table.scale, outcomes) if scenario.table.scale else None,
    )


def rates_by_player(run: Run, accuracy: Accuracy | None) -> dict[int, float]:
    if not accuracy:
        return {}
    rates = accuracy.lightbin.wrong / np.maximum(accuracy.lightbin.known, 1)
    return dict(zip(run.outcomes, rates.tolist(), strict=True))


def cluster_margins(run: Run, grades: Grades) -> Ints:
    """For each cluster and object: by how many of these reports the likes lead."""
    clusters = run.scenario.clusters
    return np.array([np.sign(grades[clusters == c]).sum(axis=0) for c in range(clusters.max() + 1)])


def _plain_majorities(run: Run, stream: RandomStream) -> list[Flags]:
    truth, margins = run.scenario.table.cells, cluster_margins(run, run.public.grades)
    majorities = np.where(margins == 0, stream.words(truth.shape[1]) % 2 == 1, margins > 0)
    return [
        np.where(outcome.probed, truth[player] > 0, majorities[run.scenario.clusters[player]])
        for player, outcome in run.outcomes.items()
    ]


def _rating_error(truth: Grades, scale: Scale, outcomes: list[Outcome]) -> float:
    predicted = np.array([outcome.grades for outcome in outcomes])
    gaps = np.abs(scale.ratings(predicted) - scale.ratings(truth.astype(np.float64)))[truth != 0]
    return float(gaps.mean()) if len(gaps) else 0.0


def errors_of(truth: Grades, likes: list[Flags]) -> Errors:
    known = truth != 0
    return Errors(((np.array(likes) != (truth > 0)) & known).sum(axis=1), known.sum(axis=1))
