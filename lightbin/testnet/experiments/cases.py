"""A case of a scoring experiment, and its runs beside those that it is judged against."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lightbin.opinion_table import OpinionTable
from lightbin.testnet.experiments import baselines, metrics
from lightbin.testnet.experiments.metrics import Metrics, Predictions
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.run import Run
from lightbin.testnet.scenario.scenario import Scenario

# Without guests no verdict depends on the mechanism, and this is the quickest.
_MECHANISM = "shortest-path"
_SILENT_RUNS_KEPT = 16

_silent_runs: dict[object, Predictions] = {}


def beside_baselines(run: Run) -> Metrics:
    scenario = run.scenario
    return {
        **metrics.accuracy(run),
        **{name: baselines.errors(scenario, name).min() for name in baselines.BASELINES},
        "ALS at twice the budget": baselines.errors(scenario, "ALS", budget_factor=2).min(),
    }


def beside_silence(run: Run) -> Metrics:
    """All the adversaries of a case share one silent run for each seed."""
    scenario, liars = run.scenario, len(run.scenario.roles)
    key = hash(scenario.table.cells.tobytes()), *scenario.budgets, scenario.seed, scenario.arrive
    if (key, liars) not in _silent_runs:
        if len(_silent_runs) == _SILENT_RUNS_KEPT:
            del _silent_runs[next(iter(_silent_runs))]
        silent = simulate(replace(scenario, byzantine=[("silent", liars)]))
        _silent_runs[key, liars] = Predictions.of(silent)
    return metrics.harm_beyond(run, _silent_runs[key, liars])


@dataclass(frozen=True)
class Case:
    name: str
    table: Callable[[int], OpinionTable]
    """From a seed."""
    budgets: Sequence[int]
    measure: Callable[[Run], Metrics] = beside_silence
    adversary: str = ""
    liars: int = 0
    arrive: int | None = None

    def scenario(self, seed: int) -> Scenario:
        liars = [(self.adversary, self.liars)] if self.liars else []
        table = self.table(seed)
        return Scenario(table, self.budgets, seed, liars, mechanism=_MECHANISM, arrive=self.arrive)

    def run(self, seed: int) -> Metrics:
        return self.measure(simulate(self.scenario(seed)))
