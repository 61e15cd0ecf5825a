"""Line charts: error against probes for a batch, and errors, waits and trust for a stream."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lightbin.protocol.moves import Report
from lightbin.testnet.results.accuracy import Accuracy, cluster_margins
from lightbin.testnet.results.run import SIM, Run
from lightbin.testnet.results.trends import periods_of

_MOST_STEPS = 5

Point = tuple[float, float]


class ChartLine(NamedTuple):
    label: str
    colour: str
    points: list[Point]


@dataclass(frozen=True)
class Chart:
    title: str
    across: str
    unit: str
    lines: list[ChartLine]

    def ticks_on(self, axis: int) -> list[float]:
        values = (point[axis] for line in self.lines for point in line.points)
        return ticks(max(values, default=0) or 1)


def ticks(most: float) -> list[float]:
    """Round numbers, from 0 to `most` or just beyond."""
    unit = 10.0 ** math.floor(math.log10(most / _MOST_STEPS))
    step = next(unit * n for n in (1, 2, 5, 10, 20) if unit * n * _MOST_STEPS >= most)
    return [step * number for number in range(math.ceil(most / step) + 1)]


def error_chart(run: Run, accuracy: Accuracy) -> Chart:
    probes = float(np.mean([run.peers[player].probes for player in run.outcomes]))
    lines = [
        ChartLine("lightbin", "good", [(probes, 100 * accuracy.lightbin.rates.mean())]),
        ChartLine("probing alone", "other", [(probes, 100 * accuracy.alone.rates.mean())]),
        ChartLine(
            "plain majority", "warm", [] if run.scenario.paper else list(_majority_curve(run))
        ),
    ]
    return Chart("Wrong objects", "probes a peer", "%", lines)


def _majority_curve(run: Run) -> Iterator[Point]:
    players = list(run.outcomes)
    truth = np.sign(run.scenario.table.cells[players])
    grades, is_reported = np.zeros_like(run.public.grades), np.zeros_like(run.public.is_reported)
    for _, posts in groupby(run.public.posts, lambda post: post.round):
        reports = [(p.player, m) for p in posts if isinstance(m := p.move, Report)]
        for player, report in reports:
            objects = [number for number in report.objects if number < truth.shape[1]]
            is_reported[player, objects] = True
            grades[player, objects] = run.public.grades[player, objects]
        if reports:
            sides = np.sign(cluster_margins(run, grades)).astype(np.int8)
            agreed = sides[run.scenario.clusters[players]] * truth
            # A tie is a coin toss, and so half wrong.
            wrong = (1 - agreed)[(truth != 0) & ~is_reported[players]].sum() / 2
            error = wrong / max(1, np.count_nonzero(truth))
            yield is_reported[players].sum(axis=1).mean(), 100 * error


def stream_charts(run: Run) -> list[Chart]:
    periods, time = list(periods_of(run)), "rounds" if run.driver == SIM else "s"

    def chart(title: str, unit: str, *lines: tuple[str, str, str]) -> Chart:
        def points(key: str) -> list[Point]:
            values = ((period.objects, getattr(period, key)) for period in periods)
            return [(x, y * (100 if unit == "%" else 1)) for x, y in values if y is not None]

        drawn = [ChartLine(label, colour, points(key)) for label, colour, key in lines]
        return Chart(title, "objects so far", unit, drawn)

    errors = ("worst-off honest peer", "warm", "max_error"), ("mean", "main", "mean_error")
    waits = ("longest", "warm", f"max_wait_{time}"), ("median", "main", f"median_wait_{time}")
    trust = ("liars", "bad", "liars_distrusted"), ("honest peers", "good", "honest_distrusted")
    charts = [
        chart("Wrong first verdicts", "%", *errors),
        chart(f"Wait for a lot's verdicts, in {'seconds' if time == 's' else time}", "", *waits),
        chart("Distrusted by honest peers of like taste", "%", *trust),
    ]
    return [each for each in charts if any(line.points for line in each.lines)]
