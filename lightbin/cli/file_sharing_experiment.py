"""`lightbin experiment file-sharing`."""

import csv
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from lightbin.cli.terminal import EXIT_OK, say
from lightbin.errors import InputError
from lightbin.protocol.reputation.mechanism import Hybrid
from lightbin.protocol.reputation.mechanisms import mechanism_named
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
from lightbin.testnet.workers import worker_pool

_MOST_AGENTS = 1000
_STEPS, _STEPS_AFTER_QUIESCENCE = 100, 50


def file_sharing(options: Namespace) -> int:
    if not RESPONDERS < options.agents <= _MOST_AGENTS:
        raise InputError(f"the experiment takes from {RESPONDERS + 1} to {_MOST_AGENTS} agents")
    first, second = map(mechanism_named, options.mechanisms)
    hybrid = Hybrid(first, second, 0)
    alphas, seeds = _alphas(hybrid, options), range(options.seed, options.seed + options.trials)
    steps = options.steps or (_STEPS_AFTER_QUIESCENCE if options.quiescence else _STEPS)
    options.out.mkdir(parents=True, exist_ok=True)

    say(f"alpha is the share of {first.name}, and the rest is {second.name}.")
    say(f"Means of {options.trials} runs of {options.agents} agents, with standard errors.")
    sweeps: dict[Swarm, Sweep] = {}
    with worker_pool(options.jobs) as pool:
        for case in dict.fromkeys(product(options.topology, options.rule, options.malicious)):
            swarm = Swarm(*case, options.agents, steps, options.quiescence)
            runs = {a: [(swarm, replace(hybrid, alpha=a), seed) for seed in seeds] for a in alphas}
            sweep = sweeps[swarm] = {a: pool.starmap(share_files, runs[a]) for a in alphas}
            blind = [(replace(swarm, rule="blind"), second, seed) for seed in seeds]
            _tell(swarm, sweep, {0: pool.starmap(share_files, blind)})

    _write_runs(sweeps, seeds, options.out / "runs.csv")
    plot_sweeps(sweeps, options.out / "sweep.svg")
    plot_degrees(sweeps, options.out / "degrees.svg")
    say()
    say(f"Every run's figures, and the plots, are in {options.out}")
    if options.tune is not None:
        alpha, efficiency = most_efficient(list(sweeps.values()))
        name = f"hybrid({', '.join(options.mechanisms)}, alpha={alpha:g})"
        say(f"Most efficient within the bound, at {efficiency:.3f}: {name}")
        say(f"Its guarantee: {mechanism_named(name).guarantee}")
    return EXIT_OK


def _alphas(hybrid: Hybrid, options: Namespace) -> list[float]:
    if options.tune is None:
        return sorted(set(options.alphas))

    def epsilon(alpha: float) -> float:
        guarantee = replace(hybrid, alpha=alpha).guarantee
        return guarantee.rank if options.bound == "rank" else guarantee.value

    if not (alphas := alphas_within(options.tune, epsilon, options.alphas)):
        raise InputError(
            f"no hybrid of these two is {options.tune:g}-{options.bound}-strategyproof: "
            "see --bound and --mechanisms"
        )
    return alphas


def _tell(swarm: Swarm, sweep: Sweep, blind: Sweep) -> None:
    say()
    say(f"{swarm.topology} graph, {swarm.rule} rule, {swarm.malicious_share:.0%} malicious")
    say("  alpha  " + "".join(f"{metric.replace('_', ' '):<18}" for metric in METRICS).rstrip())
    tables = [values(sweep, metric) for metric in METRICS]
    for alpha, *rows in zip(sweep, *tables, strict=True):
        cells = (f"{row.mean():.3f} ({standard_error(row):.3f})" for row in rows)
        say(f"  {alpha:<7g}" + "".join(f"{cell:<18}" for cell in cells).rstrip())
    say(f"  Choosing blindly, efficiency is {values(blind, 'efficiency').mean():.3f}.")
    first, last = (degree_spread(sweep, when) for when in ("first_degrees", "last_degrees"))
    say(f"  The spread of links to an agent went from {first:.2f} to {last:.2f} of their mean.")
    if swarm.quiescence:
        say(f"  Views settled after {values(sweep, 'steps_to_quiescence').mean():.0f} steps.")
    for trend in trends(sweep) if len(sweep) > 1 else ():
        say(f"  {trend.claim}: {trend.verdict} ({trend.effect:+.3f}, within {trend.margin:.3f})")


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
