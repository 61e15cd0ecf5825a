"""The scoring experiments: which runs make up each table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lightbin.opinion_table import OpinionTable
from lightbin.testnet.adversaries import ADVERSARIES
from lightbin.testnet.experiments import metrics, populations
from lightbin.testnet.experiments.metrics import Metrics
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.run import Run
from lightbin.testnet.scenario.scenario import Scenario

GRADED_DATA = "jester-graded"
# File name, peers, budget.
REAL_CASES = [
    ("us-house-110", 32, 256),
    ("us-house-110", 128, 256),
    ("us-house-110", 415, 128),
    ("un-assembly", 158, 256),
    ("jester", 500, 30),
    ("bluebirds", 39, 30),
    (GRADED_DATA, 500, 30),
]
# Peers, budget, liars.
ATTACK_CASES = [(64, 192, 5), (256, 96, 21)]
LIAR_COUNTS = (2, 5, 9, 13, 17, 21)

_LIARS = [name for name, kind in ADVERSARIES.items() if kind.speaks]


@dataclass(frozen=True)
class Case:
    name: str
    table: Callable[[int], OpinionTable]
    """From a seed."""
    budgets: Sequence[int]
    measure: Callable[[Run], Metrics]
    adversary: str = ""
    liars: int = 0

    def run(self, seed: int) -> Metrics:
        byzantine = [(self.adversary, self.liars)] if self.liars else []
        return self.measure(simulate(Scenario(self.table(seed), self.budgets, seed, byzantine)))


def accuracy_cases(data: Mapping[str, OpinionTable]) -> Iterator[Case]:
    for name, peers, budget in REAL_CASES:
        if name in data:
            table = partial(_first_rows, data[name], peers)
            yield Case(f"{name}, {peers} at {budget}", table, [budget], _beside_baseline)
    for name, generate, peers, budgets in [
        ("planted", populations.equal_clusters, 64, [128]),
        ("planted", populations.equal_clusters, 256, [48]),
        ("planted", populations.equal_clusters, 64, [32, 64, 288]),
        ("unequal clusters", populations.unequal_clusters, 64, [128]),
        ("a quarter loners", populations.with_loners, 64, [128]),
        ("pure noise", populations.noise, 64, [128]),
    ]:
        label = f"{name}, {peers} at {'/'.join(map(str, budgets))}"
        yield Case(label, partial(generate, peers), budgets, _beside_baseline)


def attack_cases(data: Mapping[str, OpinionTable]) -> Iterator[Case]:
    for peers, budget, liars in ATTACK_CASES:
        table = partial(populations.infiltrated, peers, liars)
        for name in _LIARS:
            yield Case(f"planted, {peers} at {budget}", table, [budget], metrics.harm, name, liars)
    if house := data.get("us-house-110"):
        calm = Case(
            "us-house-110, 128 at 256", partial(_first_rows, house, 128), [256], metrics.harm
        )
        yield calm
        yield from (replace(calm, adversary=name, liars=13) for name in _LIARS)


def share_cases(_: Mapping[str, OpinionTable]) -> Iterator[Case]:
    table = partial(populations.equal_clusters, 64)
    for name in _LIARS:
        for liars in LIAR_COUNTS:
            yield Case("planted, 64 at 192", table, [192], metrics.harm, name, liars)


def reputation_cases(_: Mapping[str, OpinionTable]) -> Iterator[Case]:
    for peers, budget, liars in [ATTACK_CASES[0], (1024, 48, 85)]:
        table = partial(populations.infiltrated, peers, liars)
        for name in ("hijack", "push", "lone", "slander", "tactician"):
            yield Case(
                f"planted, {peers} at {budget}", table, [budget], metrics.weighings, name, liars
            )


TABLES = {
    "accuracy": accuracy_cases,
    "attacks": attack_cases,
    "shares": share_cases,
    "reputation": reputation_cases,
}


def _first_rows(table: OpinionTable, peers: int, _seed: int) -> OpinionTable:
    return replace(table, players=table.players[:peers], cells=table.cells[:peers])


def _beside_baseline(run: Run) -> Metrics:
    return {
        **metrics.accuracy(run),
        "baseline": metrics.baseline(run.scenario, 1),
        "baseline, twice the budget": metrics.baseline(run.scenario, 2),
    }
