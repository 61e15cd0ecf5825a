"""Pictures of the file-sharing experiment."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from lightbin.testnet.experiments.file_sharing import Swarm
from lightbin.testnet.experiments.file_sharing_trends import METRICS, Sweep, standard_error, values
from lightbin.testnet.figures import new_figure


def plot_sweeps(sweeps: Mapping[Swarm, Sweep], path: Path) -> None:
    """A row for each topology and rule, and a curve for each malicious share."""
    rows = list(dict.fromkeys((swarm.topology, swarm.rule) for swarm in sweeps))
    figure = new_figure(11, 3 * len(rows))
    grid = figure.subplots(len(rows), len(METRICS), squeeze=False)
    for swarm, sweep in sweeps.items():
        for axes, metric in zip(
            grid[rows.index((swarm.topology, swarm.rule))], METRICS, strict=True
        ):
            samples, label = values(sweep, metric), f"{swarm.malicious_share:.0%} malicious"
            means, errors = samples.mean(axis=1), standard_error(samples)
            axes.errorbar(list(sweep), means, errors, marker=".", capsize=2, label=label)
            title = f"{swarm.topology}, {swarm.rule}"
            axes.set(title=title, xlabel="alpha", ylabel=f"{metric.replace('_', ' ')} ± s.e.")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path)


def plot_degrees(sweeps: Mapping[Swarm, Sweep], path: Path) -> None:
    """Appendix A: what each rule does to the shape of the graph, over all its runs."""
    curves: dict[str, list[int]] = {}
    for swarm, sweep in sweeps.items():
        for result in (result for runs in sweep.values() for result in runs):
            curves.setdefault(f"{swarm.topology}, at first", []).extend(result.first_degrees)
            curves.setdefault(f"{swarm.topology}, after {swarm.rule}", []).extend(
                result.last_degrees
            )
    axes = (figure := new_figure(7, 4)).subplots()
    for label, degrees in curves.items():
        axes.plot(np.bincount(degrees) / len(degrees), label=label)
    axes.set(xlabel="links to an agent", ylabel="share of agents")
    axes.legend()
    figure.savefig(path)
