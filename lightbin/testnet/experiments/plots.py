"""Pictures of the scoring experiments."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lightbin.testnet.experiments.cases import Case
from lightbin.testnet.experiments.metrics import Metrics
from lightbin.testnet.figures import new_figure

Means = Sequence[tuple[Case, Metrics]]

_NAMED_CURVES = 4


def plot_shares(means: Means, path: Path) -> None:
    curves: dict[str, dict[int, float]] = {}
    for case, metrics in means:
        curves.setdefault(case.adversary, {})[case.liars] = metrics["victims wrong"]
    axes = (figure := new_figure(7, 4)).subplots()
    worst_first = sorted(curves, key=lambda name: -max(curves[name].values()))
    for rank, name in enumerate(worst_first):
        points = list(curves[name]), list(curves[name].values())
        if rank < _NAMED_CURVES:
            axes.plot(*points, marker="o", label=name, zorder=3)
        else:
            axes.plot(*points, color="0.75", label="the others" if rank == _NAMED_CURVES else None)
    axes.axvline(64 / 12, color="0.4", linestyle=":", label="the paper's n / 3B")
    axes.set(
        xlabel="liars among 64 peers, all aimed at one cluster",
        ylabel="wrong of 1024 objects, in that cluster",
        ylim=0,
    )
    axes.set_xticks(list(curves[worst_first[0]]))
    axes.legend(framealpha=1)
    figure.savefig(path)


def plot_reputation(means: Means, path: Path) -> None:
    axes = (figure := new_figure(7, 6)).subplots()
    rows, columns = np.arange(len(means)), list(means[0][1])
    for index, column in enumerate(columns):
        axes.barh(rows + index / 4, [metrics[column] for _, metrics in means], 1 / 4, label=column)
    axes.set_yticks(rows + 0.25, [f"{case.name}: {case.adversary}" for case, _ in means])
    axes.set(xlabel="wrong of 1024 objects, in the victims' cluster")
    axes.invert_yaxis()
    axes.legend(frameon=False)
    figure.savefig(path)


PLOTS = {"shares": plot_shares, "reputation": plot_reputation}
