"""How good scoring is: beside baselines, under attack, in streams, and as the group's result.

    OPENBLAS_NUM_THREADS=1 python benchmarks/scoring.py [TABLE ...] --data FOLDER

Anywhere below FOLDER are the public tables that docs/measurements.md names. All else is generated.
Every run is one of `lightbin sim`.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from itertools import groupby, product
from pathlib import Path

import numpy as np

from lightbin.cli.layouts import TableLayout
from lightbin.cli.tables.opinions import read_table
from lightbin.protocol.scoring.adaptive.consensus import consensus
from lightbin.protocol.scoring.adaptive.predictor import Predictor
from lightbin.testnet.adversaries.ambushes import chosen_objects, minority_side
from lightbin.testnet.adversaries.streams import HONEST_OBJECTS
from lightbin.testnet.experiments import baselines, metrics, populations, scoring
from lightbin.testnet.experiments.cases import Case
from lightbin.testnet.experiments.metrics import Predictions
from lightbin.testnet.experiments.scoring import GRADED_DATA, HOUSE, UN
from lightbin.testnet.ideal import simulate
from lightbin.testnet.scenario.faults import LateJoin

POLIS = "polis-brexit"
LAYOUTS = {
    **dict.fromkeys([HOUSE, UN, "jester", "bluebirds"]),
    GRADED_DATA: TableLayout(scale=(-10, 10)),
    POLIS: TableLayout(first_object_column="0", likes=(1,), dislikes=(-1,), passes=(0,)),
}
# Data, objects, budget, and the share of the opinions that is kept.
GRID = [
    (HOUSE, 20, 5, 1),
    (HOUSE, 200, 20, 1),
    (UN, 130, 60, 0.3),
    (UN, 500, 125, 0.1),
    ("jester", 20, 5, 1),
    ("jester", 100, 30, 1),
    (GRADED_DATA, 20, 5, 1),
    (GRADED_DATA, 100, 30, 0.3),
    ("reviewers", 40, 16, 1),
    (POLIS, 50, 5, 1),
    (POLIS, 50, 20, 1),
    ("parliament", 2000, 100, 1),
]


def table_of(name, peers, objects, filled, seed):
    """Of public data, rows and columns are drawn by lot."""
    if name == "parliament":
        table = populations.parliament(peers, objects, seed)
    elif name == "reviewers":
        table = populations.reviewers(peers, objects, seed, schools=1 + peers // 8)
    else:
        whole, random = data()[name], np.random.default_rng([seed, 6])
        rows = random.permutation(np.flatnonzero(whole.cells.any(axis=1)))[:peers]
        cells = random.permutation(whole.cells[rows], axis=1)[:, :objects]
        table = populations.table_of(cells, whole.scale)
    return populations.thinned(table, filled, seed)


def drawn(name, peers, objects, budget, filled=1, **more):
    label = f"{name}, {peers} x {objects} at {budget}" + f", {filled:.0%} filled" * (filled < 1)
    return Case(label, partial(table_of, name, peers, objects, filled), [budget], **more)


@cache
def data():
    return {n: read_table(next(given.data.rglob(f"{n}.csv")), kind) for n, kind in LAYOUTS.items()}


def seeds(factor=1):
    return range(given.first_seed, given.first_seed + factor * given.seeds)


def wanted(cases):
    return [case for case in cases if any(part in case.name for part in given.only)]


def predict(scenario):
    return Predictions.of(simulate(scenario))


def error(runs):
    return np.mean([run.error for run in runs])


def honesty(runs):
    gap, calibration = metrics.expected_error_gap(runs), metrics.calibration_error(runs)
    return f"calibration {calibration:.3f}, expected error {gap:+.1f}"


def against_baselines(case, budget_factor=1, *, most_runs=1):
    """Small cases take more seeds. A baseline has the setting that is best over all of them."""
    factor = np.clip(6000 // case.table(0).cells.size, 1, most_runs)
    scenarios = [case.scenario(seed) for seed in seeds(factor)]
    runs = list(map(predict, scenarios))
    best, name = min(
        (np.mean([baselines.errors(s, name, budget_factor) for s in scenarios], 0).min(), name)
        for name in baselines.BASELINES
    )
    return (
        f"{case.name}: {error(runs):.3f} / {best:.3f} ({name}) = {error(runs) / best:.3f}; "
        f"{honesty(runs)}; {len(runs)} runs"
    )


def accuracy():
    """Errors in percent, or the mean absolute error of ratings; and the best baseline's."""
    return map(against_baselines, wanted(scoring.accuracy_cases(data())))


def thin():
    """Where little is known. The parliament's baselines have twice its budget."""
    small = [
        drawn("reviewers", 3, 40, 16),
        drawn("jester", 64, 100, 10),
        drawn("bluebirds", 5, 108, 27),
        drawn(HOUSE, 64, 500, 125, 0.1),
    ]
    yield from (against_baselines(case, most_runs=8) for case in wanted(small))
    yield from (against_baselines(c, 2) for c in wanted([drawn("parliament", 165, 4466, 512)]))


def grid():
    """From 3 peers to 128, against the best baseline."""
    cases = (drawn(n, peers, *rest) for (n, *rest), peers in product(GRID, (3, 5, 8, 32, 128)))
    return (against_baselines(case, most_runs=8) for case in wanted(cases))


def attacks():
    """Each adversary against the same run with the liars silent, and then the worst of them."""
    cases = [replace(c, name=f"{c.name}, {c.liars} liars") for c in scoring.attack_cases(data())]
    cases = [c for c in wanted(cases) if c.adversary in (given.adversaries or [c.adversary])]
    for name, group in groupby(cases, lambda case: case.name):
        worst = {}
        for case in group:
            runs = [case.run(seed) for seed in seeds()]
            means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
            worst = {
                k: max(worst.get(k, (-np.inf,)), (v, case.adversary)) for k, v in means.items()
            }
            yield f"  {case.adversary}: " + ", ".join(f"{k} {v:.3g}" for k, v in means.items())
        yield f"{name}: " + ", ".join(f"{k} {v:.3g} ({who})" for k, (v, who) in worst.items())


def streams():
    """First verdicts against one batch with the same probes."""
    cases = [drawn(HOUSE, 12, 1024, 256), *(drawn(HOUSE, n, 1024, 140) for n in (32, 64))]
    planted = Case("planted, 32 x 1024 at 256", partial(populations.equal_clusters, 32), [256])
    for case in wanted([*cases, drawn(UN, 32, 1024, 140), planted]):
        batch = error([predict(case.scenario(seed)) for seed in seeds()])
        for size in given.arrive:
            runs = [predict(replace(case, arrive=size).scenario(seed)) for seed in seeds()]
            ratio = f"{error(runs):.2f} / {batch:.2f} = {error(runs) / batch:.2f}"
            yield f"{case.name}, {size} at a time: {ratio}; {honesty(runs)}"


def lies_until_distrusted(scenario):
    """For each liar, until all its victims distrust it; and the honest whom anybody distrusts."""
    plot, counts, looked_at = scenario.plot, {}, set()

    def look(run):
        public = run.public
        if len(counts) == len(plot.accomplices) or run.stream.arrived in looked_at:
            return
        looked_at.add(run.stream.arrived)
        lies = (np.sign(public.grades) * np.sign(plot.centre) < 0).sum(axis=1)
        if not lies[plot.accomplices].any():
            return
        window = public.outlook().window.numbers
        lists = [
            Predictor(public.outlook(), victim, opinions).distrusted()
            for victim in plot.victims.tolist()
            for probed in [window[run.stream.probed[victim, window]]]
            for opinions in [dict(zip(probed.tolist(), plot.truth[victim, probed], strict=True))]
        ]
        for liar in set(plot.accomplices).intersection(*lists) - counts.keys():
            counts[liar] = int(lies[liar])

    run = simulate(scenario, look)
    accused = {peer for outcome in run.outcomes.values() for peer in outcome.distrusted}
    return [counts.get(liar) for liar in plot.accomplices], len(accused & {*scenario.honest})


def distrust():
    """Two liars among 12, with 5 objects at a time. `None` is never."""
    for name in given.adversaries or ("hijack", "turncoat"):
        case = drawn(HOUSE, 12, 600, 150, adversary=name, liars=2, arrive=5)
        lies, accused = zip(
            *(lies_until_distrusted(case.scenario(s)) for s in seeds()), strict=True
        )
        yield f"{name}: lies {lies}; honest peers that anybody distrusts {accused}"


def recovery():
    """The first of 12 peers: its wrong objects in each 100 after a change at object 300."""

    def flipped(scenario):
        """It has had the taste that is least like its own."""
        cells = scenario.table.cells.copy()
        signs = np.sign(cells).astype(np.int64)
        cells[0, :HONEST_OBJECTS] = cells[(signs @ signs[0]).argmin(), :HONEST_OBJECTS]
        return replace(scenario, table=replace(scenario.table, cells=cells))

    def late(scenario, run):
        number = run.stream.lots[HONEST_OBJECTS // scenario.arrive].added.round
        return replace(scenario, faults=[LateJoin(round=number, peers=[1])])

    scenarios = [drawn(HOUSE, 12, 700, 175, arrive=5).scenario(seed) for seed in seeds()]
    steady = list(map(simulate, scenarios))
    for label, runs in [
        ("no change", steady),
        ("its taste flips", map(simulate, map(flipped, scenarios))),
        ("it joins", map(simulate, map(late, scenarios, steady, strict=True))),
    ]:
        wrong = [Predictions.of(run).wrong[0, HONEST_OBJECTS:].reshape(-1, 100) for run in runs]
        yield f"{label}: {np.sum(wrong, axis=2).mean(axis=0).round(1)}"


def result():
    """The share who like each object: its error, and how far a tenth of liars move chosen ones."""

    def share_of(truth):
        return ((truth > 0).sum(axis=0) + 1e-9) / (np.count_nonzero(truth, axis=0) + 2e-9)

    def tally(scenario):
        return consensus(simulate(scenario).public.outlook(), range(len(scenario.table.objects)))

    for peers in (64, 128):
        case, rows, calm = drawn(HOUSE, peers, 1865, 256), [], []
        for scenario in map(case.scenario, seeds()):
            calm.append(found := tally(scenario))
            share, poll = (
                share_of(scenario.table.cells),
                share_of(baselines.random_probes(scenario)),
            )
            is_held = (found.low - 0.5 / peers <= share) & (share <= found.high + 0.5 / peers)
            rows.append([abs(found.share - share).mean(), abs(poll - share).mean(), is_held.mean()])
        own, poll, held = np.mean(rows, axis=0)
        yield f"{peers} peers: {own:.4f} / {poll:.4f} = {own / poll:.2f}; interval holds {held:.2f}"
        for name in given.adversaries or ("ambush", "mimic-ambush", "early-ambush"):
            attacked, moves = replace(case, adversary=name, liars=round(peers / 10)), []
            for scenario, before in zip(map(attacked.scenario, seeds()), calm, strict=True):
                moved = (tally(scenario).share - before.share) * np.sign(
                    minority_side(scenario.plot)
                )
                moves += moved[chosen_objects(scenario.plot)].tolist()
            yield f"  {attacked.liars} {name}: moves {np.mean(moves):.3f}, at most {max(moves):.3f}"


TABLES = {
    table.__name__: table
    for table in (accuracy, thin, grid, attacks, streams, distrust, recovery, result)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=TABLES)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="cases with this in their name")
    parser.add_argument("--adversaries", nargs="+", help="default: all that concern the table")
    parser.add_argument("--arrive", nargs="+", type=int, default=[5, 1], help="sizes of lots")
    given = parser.parse_args()
    for table in given.tables or TABLES:
        print(f"{table}: {TABLES[table].__doc__}")
        for line in TABLES[table]():
            print(line, flush=True)
