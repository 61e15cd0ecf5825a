"""The scoring experiments: which runs make up each table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from lightbin.opinion_table import OpinionTable
from lightbin.testnet.adversaries.catalogue import FAMILIES
from lightbin.testnet.experiments import metrics, populations
from lightbin.testnet.experiments.cases import Case, beside_baselines

HOUSE, UN, GRADED_DATA = "us-house-110", "un-assembly", "jester-graded"
# File name, peers, budget.
REAL_CASES = [
    (HOUSE, 32, 256),
    (HOUSE, 128, 256),
    (HOUSE, 415, 128),
    (UN, 158, 256),
    ("jester", 500, 30),
    ("bluebirds", 39, 30),
    (GRADED_DATA, 500, 30),
]
LIAR_COUNTS = (2, 5, 9, 13, 17, 21)

_LIARS = [
    name
    for family, members in FAMILIES.items()
    for name, kind in members.items()
    if kind.speaks and family not in ("election", "board")
]

Data = Mapping[str, OpinionTable]


def accuracy_cases(data: Data) -> Iterator[Case]:
    for name, peers, budget in REAL_CASES:
        if name in data:
            table = partial(_first_rows, data[name], peers)
            yield Case(f"{name}, {peers} at {budget}", table, [budget], beside_baselines)
    for name, generate, peers, budgets in [
        ("planted", populations.equal_clusters, 64, [128]),
        ("planted", populations.equal_clusters, 256, [48]),
        ("planted", populations.equal_clusters, 64, [32, 64, 288]),
        ("unequal clusters", populations.unequal_clusters, 64, [128]),
        ("a quarter loners", populations.with_loners, 64, [128]),
        ("pure noise", populations.noise, 64, [128]),
    ]:
        label = f"{name}, {peers} at {'/'.join(map(str, budgets))}"
        yield Case(label, partial(generate, peers), budgets, beside_baselines)


def attack_cases(data: Data) -> Iterator[Case]:
    tables = {name: partial(_first_rows, data[name], 128) for name in (HOUSE, UN) if name in data}
    tables["parliament"] = partial(populations.parliament, 128, 1865)
    cases = [
        Case(f"{name}, 128 at 256", table, [256], liars=liars)
        for name, table in tables.items()
        for liars in (13, 42)
    ]
    cases += [
        Case("planted, 64 at 192", partial(populations.infiltrated, 64, 5), [192], liars=5),
        Case("planted, 64 at 192", partial(populations.equal_clusters, 64), [192], liars=21),
    ]
    if GRADED_DATA in data:
        table = partial(_first_rows, data[GRADED_DATA], 128)
        cases.append(Case(f"{GRADED_DATA}, 128 at 30", table, [30], liars=13))
    table = partial(populations.parliament, 20, 600)
    cases.append(Case("stream of a parliament, 20 at 150", table, [150], liars=2, arrive=5))
    return (replace(case, adversary=name) for case in cases for name in _LIARS)


def share_cases(_: Data) -> Iterator[Case]:
    table = partial(populations.equal_clusters, 64)
    for name in _LIARS:
        for liars in LIAR_COUNTS:
            yield Case("planted, 64 at 192", table, [192], metrics.harm, name, liars)


def reputation_cases(_: Data) -> Iterator[Case]:
    for peers, budget, liars in [(64, 192, 5), (1024, 48, 85)]:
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
