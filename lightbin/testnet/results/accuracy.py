"""How good a run's predictions are, beside two baselines."""

from dataclasses import dataclass

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.adaptive.reports import ReportTable
from lightbin.protocol.scoring.arrays import Flags, Floats, Grades, Ints
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.testnet.results.run import Run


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
    """The same reports and the peer's own probes, with every cluster mate's vote counted alike."""
    alone: Errors
    """As many probes at random, and the peer's more frequent answer guessed for the rest."""
    rating_error: float | None
    """Where there is a scale: the mean absolute error, in its units."""


def report_table_of(run: Run) -> ReportTable | None:
    strategy = run.public and run.public.strategy
    return strategy.survey if isinstance(strategy, Adaptive) else None


def accuracy_of(run: Run) -> Accuracy:
    scenario, reported = run.scenario, report_table_of(run)
    players, outcomes = list(run.outcomes), list(run.outcomes.values())
    truth = scenario.table.cells[players]
    stream = RandomStream("baselines", scenario.seed)
    alone = []
    for player, row in zip(players, truth, strict=True):
        probed = np.zeros(len(row), bool)
        probed[stream.permutation(len(row))[: run.peers[player].probes]] = True
        alone.append(np.where(probed, row > 0, np.sign(row[probed]).sum() >= 0))
    return Accuracy(
        errors_of(truth, [outcome.likes for outcome in outcomes]),
        errors_of(truth, _plain_majorities(run, reported, stream)) if reported else None,
        errors_of(truth, alone),
        _rating_error(truth, scenario.table.scale, outcomes) if scenario.table.scale else None,
    )


def _plain_majorities(run: Run, reported: ReportTable, stream: RandomStream) -> list[Flags]:
    truth = run.scenario.table.cells
    coins = stream.words(truth.shape[1]) % 2 == 1
    majorities = {}
    for label in np.unique(reported.cluster_of):
        margins = reported.reports[reported.cluster_of == label].sum(axis=0)
        majorities[label] = np.where(margins == 0, coins, margins > 0)
    return [
        np.where(outcome.probed, truth[player] > 0, majorities[reported.cluster_of[player]])
        for player, outcome in run.outcomes.items()
    ]


def _rating_error(truth: Grades, scale: Scale, outcomes: list[Outcome]) -> float:
    predicted = np.array([outcome.grades for outcome in outcomes])
    gaps = np.abs(scale.ratings(predicted) - scale.ratings(truth.astype(np.float64)))[truth != 0]
    return float(gaps.mean()) if len(gaps) else 0.0


def errors_of(truth: Grades, likes: list[Flags]) -> Errors:
    known = truth != 0
    return Errors(((np.array(likes) != (truth > 0)) & known).sum(axis=1), known.sum(axis=1))
