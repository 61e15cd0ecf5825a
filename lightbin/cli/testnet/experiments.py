"""`lightbin experiment election`, `scoring` and `file-sharing`."""

import csv
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from multiprocessing.pool import Pool
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

from lightbin.cli.layouts import TableLayout
from lightbin.cli.output import echo
from lightbin.cli.parameters import (
    Count,
    Folder,
    Jobs,
    Out,
    WholeNumber,
    at_least,
    each_parsed_by,
    option,
    parsed_by,
    several,
)
from lightbin.cli.tables.opinions import read_table
from lightbin.cli.testnet.plots import plots_if_installed
from lightbin.errors import InputError
from lightbin.opinion_table import OpinionTable
from lightbin.protocol.election.election import race_count
from lightbin.protocol.reputation.mechanism import Hybrid
from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.testnet.experiments.cases import Case
from lightbin.testnet.experiments.election import measure
from lightbin.testnet.experiments.election_odds import ElectionRules, solve
from lightbin.testnet.experiments.file_sharing import RESPONDERS, Swarm, share_files
from lightbin.testnet.experiments.file_sharing_plots import plot_degrees, plot_sweeps
from lightbin.testnet.experiments.file_sharing_trends import (
    METRICS,
    Sweep,
    alphas_within,
    degree_spread,
    most_efficient,
    standard_error,
    trends,
    values,
)
from lightbin.testnet.experiments.metrics import Metrics
from lightbin.testnet.experiments.plots import PLOTS, Means
from lightbin.testnet.experiments.scoring import GRADED_DATA, REAL_CASES, TABLES
from lightbin.testnet.experiments.search import GOALS, search
from lightbin.testnet.workers import worker_pool

_USUAL_ELECTIONS = [(16, 1), (16, 5), (64, 5), (64, 21)]
_MOST_PEERS = 256
_JESTER_LAYOUT = TableLayout(scale=(-10, 10))
_MOST_AGENTS = 1000
_STEPS, _STEPS_AFTER_QUIESCENCE = 100, 50
_TENTHS = tuple(n / 10 for n in range(11))


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ValueError(f"needs a number from 0 to 1, not {text!r}")


_Share = Annotated[float, parsed_by(_share, "SHARE")]
_Shares = Annotated[Sequence[float], each_parsed_by(_share, "SHARE")]
_Seed = Annotated[WholeNumber, option("of the first run")]
_Table = Literal["accuracy", "attacks", "shares", "reputation", "search"]
_Topologies = Annotated[Sequence[Literal["preferential", "uniform"]], several("of links", "NAME")]
_Rules = Annotated[Sequence[Literal["greedy", "weighted"]], several("to pick a source", "NAME")]
_Parts = Annotated[tuple[str, str], option("the hybrid's parts", "NAME NAME")]


def election(
    *,
    peers: Annotated[int | None, at_least(2), option("one case, not the usual four")] = None,
    dishonest: Annotated[WholeNumber | None, option("default: as many as are tolerated")] = None,
    trials: Annotated[Count, option("races in each case")] = 4000,
    seed: _Seed = 0,
) -> None:
    cases = _election_cases(peers, dishonest)
    margin = 1 / math.sqrt(trials)
    echo(f"The chance that a race has an honest leader: measured (within {margin:.3f}), and exact.")
    echo(
        "plain: bins alone, and the adversary sees the others' first. committed: it chooses first."
    )
    echo()
    heads = "".join(f"{rules:<17}" for rules in ElectionRules)
    echo(f"peers  dishonest  {heads}races  no honest leader")
    for size, liars in cases:
        cells = "".join(
            f"{measure(rules, size, liars, trials, seed):.3f} "
            f"({solve(rules, size, liars).honest_chance:.3f})    "
            for rules in ElectionRules
        )
        races = race_count(size)
        all_lost = (1 - solve(ElectionRules.LIGHTBIN, size, liars).honest_chance) ** races
        echo(f"{size:>5}  {liars:>9}  {cells}{races:>5}  at most {all_lost:.2g}")


def scoring(
    *,
    only: Annotated[Sequence[_Table], option("repeatable (default: all but search)")] = (),
    data: Annotated[Folder | None, option("real tables to include: see the docs")] = None,
    seeds: Annotated[Count, option("runs of each case")] = 5,
    jobs: Jobs = None,
    out: Out = Path("lightbin-scoring"),
) -> None:
    tables = _read_data(data) if data else {}
    out.mkdir(parents=True, exist_ok=True)
    with worker_pool(jobs) as pool:
        for name in only or TABLES:
            echo()
            if name == "search":
                for aim, goal in GOALS.items():
                    echo(f"search: {goal.case.adversary} against {aim}")
                    for policy, harm in search(goal, pool.imap):
                        echo(f"  {goal.metric} {harm:.3g} near {policy}")
                continue
            echo(f"{name}: means over {seeds} seeds")
            cases = list(TABLES[name](tables))
            means = _run_cases(pool, cases, seeds, out / f"{name}.csv")
            if name in PLOTS:
                with plots_if_installed():
                    PLOTS[name](means, out / f"{name}.svg")
    echo(f"The results are in {out}")


def file_sharing(
    *,
    topology: _Topologies = ("preferential", "uniform"),
    rule: _Rules = ("greedy", "weighted"),
    malicious: Annotated[_Shares, several("of agents", "SHARE")] = (0.05, 0.1, 0.2, 0.4),
    alphas: Annotated[_Shares, several("of the first mechanism", "SHARE")] = _TENTHS,
    mechanisms: _Parts = ("hitting-time", "shortest-path"),
    quiescence: Annotated[bool, option("count only the steps after views settle")] = False,
    tune: Annotated[_Share | None, option("find the best alpha within it", "EPSILON")] = None,
    bound: Annotated[Literal["rank", "value"], option("what --tune bounds")] = "rank",
    agents: Count = 50,
    steps: Annotated[Count | None, option("default: 100, or 50 after quiescence")] = None,
    trials: Annotated[int, at_least(2), option("runs of each case")] = 10,
    seed: _Seed = 0,
    jobs: Jobs = None,
    out: Out = Path("lightbin-file-sharing"),
) -> None:
    if not RESPONDERS < agents <= _MOST_AGENTS:
        raise InputError(f"the experiment takes from {RESPONDERS + 1} to {_MOST_AGENTS} agents")
    first, second = map(mechanism_named, mechanisms)
    hybrid = Hybrid(first, second, 0)
    alphas = sorted(set(alphas)) if tune is None else _alphas_within(hybrid, tune, bound, alphas)
    seeds = range(seed, seed + trials)
    steps = steps or (_STEPS_AFTER_QUIESCENCE if quiescence else _STEPS)
    out.mkdir(parents=True, exist_ok=True)

    echo(f"alpha is the share of {first.name}, and the rest is {second.name}.")
    echo(f"Means of {trials} runs of {agents} agents, with standard errors.")
    sweeps: dict[Swarm, Sweep] = {}
    with worker_pool(jobs) as pool:
        for case in dict.fromkeys(product(topology, rule, malicious)):
            swarm = Swarm(*case, agents, steps, quiescence)
            runs = {a: [(swarm, replace(hybrid, alpha=a), each) for each in seeds] for a in alphas}
            sweep = sweeps[swarm] = {a: pool.starmap(share_files, runs[a]) for a in alphas}
            blind = [(replace(swarm, rule="blind"), second, each) for each in seeds]
            _echo_sweep(swarm, sweep, {0: pool.starmap(share_files, blind)})

    _write_runs(sweeps, seeds, out / "runs.csv")
    with plots_if_installed():
        plot_sweeps(sweeps, out / "sweep.svg")
        plot_degrees(sweeps, out / "degrees.svg")
    echo()
    echo(f"The results are in {out}")
    if tune is not None:
        alpha, efficiency = most_efficient(list(sweeps.values()))
        name = f"hybrid({', '.join(mechanisms)}, alpha={alpha:g})"
        echo(f"Most efficient within the bound, at {efficiency:.3f}: {name}")
        echo(f"Its guarantee: {mechanism_named(name).guarantee}")


def _election_cases(peers: int | None, dishonest: int | None) -> list[tuple[int, int]]:
    if peers is None:
        if dishonest is not None:
            raise InputError("--dishonest needs --peers")
        return _USUAL_ELECTIONS
    dishonest = (peers - 1) // 3 if dishonest is None else dishonest
    if not dishonest < peers <= _MOST_PEERS:
        raise InputError(f"the experiment takes up to {_MOST_PEERS} peers, at least one honest")
    return [(peers, dishonest)]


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


def _run_cases(pool: Pool, cases: Sequence[Case], seeds: int, path: Path) -> Means:
    results = pool.imap(_run_case, [(case, seed) for case in cases for seed in range(seeds)])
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
            figures = "  ".join(f"{metric} {value:.3g}" for metric, value in mean.items())
            echo(f"  {label:<44}{figures}")
            means.append((case, mean))
    return means


def _run_case(job: tuple[Case, int]) -> Metrics:
    case, seed = job
    return case.run(seed)


def _alphas_within(hybrid: Hybrid, limit: float, bound: str, grid: Sequence[float]) -> list[float]:
    def epsilon(alpha: float) -> float:
        guarantee = replace(hybrid, alpha=alpha).guarantee
        return guarantee.rank if bound == "rank" else guarantee.value

    if not (alphas := alphas_within(limit, epsilon, grid)):
        raise InputError(
            f"no hybrid of these two is {limit:g}-{bound}-strategyproof: "
            "see --bound and --mechanisms"
        )
    return alphas


def _echo_sweep(swarm: Swarm, sweep: Sweep, blind: Sweep) -> None:
    echo()
    echo(f"{swarm.topology} graph, {swarm.rule} rule, {swarm.malicious_share:.0%} malicious")
    echo("  alpha  " + "".join(f"{metric.replace('_', ' '):<18}" for metric in METRICS).rstrip())
    tables = [values(sweep, metric) for metric in METRICS]
    for alpha, *rows in zip(sweep, *tables, strict=True):
        cells = (f"{row.mean():.3f} ({standard_error(row):.3f})" for row in rows)
        echo(f"  {alpha:<7g}" + "".join(f"{cell:<18}" for cell in cells).rstrip())
    echo(f"  Choosing blindly, efficiency is {values(blind, 'efficiency').mean():.3f}.")
    first, last = (degree_spread(sweep, when) for when in ("first_degrees", "last_degrees"))
    echo(f"  The spread of links to an agent went from {first:.2f} to {last:.2f} of their mean.")
    if swarm.quiescence:
        echo(f"  Views settled after {values(sweep, 'steps_to_quiescence').mean():.0f} steps.")
    for trend in trends(sweep) if len(sweep) > 1 else ():
        echo(f"  {trend.claim}: {trend.verdict} ({trend.effect:+.3f}, within {trend.margin:.3f})")


def _write_runs(sweeps: Mapping[Swarm, Sweep], seeds: range, path: Path) -> None:
    figures = *METRICS, "steps_to_quiescence"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["topology", "rule", "malicious", "alpha", "seed", *figures])
        for swarm, sweep in sweeps.items():
            case = swarm.topology, swarm.rule, swarm.malicious_share
            writer.writerows(
                (*case, alpha, seed, *(getattr(result, figure) for figure in figures))
                for alpha, runs in sweep.items()
                for seed, result in zip(seeds, runs, strict=True)
            )
