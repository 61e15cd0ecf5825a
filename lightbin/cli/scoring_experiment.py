"""`lightbin experiment scoring`."""

import csv
from argparse import Namespace
from collections.abc import Sequence
from multiprocessing.pool import Pool
from pathlib import Path
from statistics import fmean

from lightbin.cli.options.tables import TableLayout
from lightbin.cli.tables import read_table
from lightbin.cli.terminal import EXIT_OK, say
from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable
from lightbin.testnet.experiments.metrics import Metrics
from lightbin.testnet.experiments.plots import PLOTS, Means
from lightbin.testnet.experiments.scoring import GRADED_DATA, REAL_CASES, TABLES, Case
from lightbin.testnet.experiments.search import search
from lightbin.testnet.workers import worker_pool

_JESTER_LAYOUT = TableLayout(scale=(-10, 10))


def scoring(options: Namespace) -> int:
    data = _read_data(options.data) if options.data else {}
    options.out.mkdir(parents=True, exist_ok=True)
    with worker_pool(options.jobs) as pool:
        for name in options.only or TABLES:
            say()
            if name == "search":
                for policy, harm in search(pool.imap):
                    say(f"{harm:.1f} wrong near {policy}")
                continue
            say(f"{name}: means over {options.seeds} seeds")
            cases = list(TABLES[name](data))
            means = _run(pool, cases, options.seeds, options.out / f"{name}.csv")
            if name in PLOTS:
                PLOTS[name](means, options.out / f"{name}.svg")
    say(f"Every run's figures, and the plots, are in {options.out}")
    return EXIT_OK


def _read_data(folder: Path) -> dict[str, OpinionTable]:
    names = dict.fromkeys(name for name, _, _ in REAL_CASES)
    data = {
        name: read_table(path, _JESTER_LAYOUT if name == GRADED_DATA else None)
        for name in names
        if (path := folder / f"{name}.csv").exists()
    }
    if not data:
        raise InputError(f"{folder} has none of {', '.join(f'{name}.csv' for name in names)}")
    return data


def _run(pool: Pool, cases: Sequence[Case], seeds: int, path: Path) -> Means:
    results = pool.imap(_run_one, [(case, seed) for case in cases for seed in range(seeds)])
    means = []
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["case", "adversary", "liars", "seed", "metric", "value"])
        for case in cases:
            runs = [next(results) for _ in range(seeds)]
            for seed, metrics in enumerate(runs):
                writer.writerows(
                    (case.name, case.adversary, case.liars, seed, *m) for m in metrics.items()
                )
            mean = {metric: fmean(run[metric] for run in runs) for metric in runs[0]}
            label = f"{case.name}, {case.liars} {case.adversary}" if case.liars else case.name
            say(
                f"  {label:<44}"
                + "  ".join(f"{metric} {value:.3g}" for metric, value in mean.items())
            )
            means.append((case, mean))
    return means


def _run_one(job: tuple[Case, int]) -> Metrics:
    case, seed = job
    return case.run(seed)
