"""A mean over seeds, and how sure it is."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtrit

CONFIDENCE = 0.95

Point = tuple[str | float, ...]


class Estimate(NamedTuple):
    point: Point
    metric: str
    runs: int
    mean: float
    low: float | None
    high: float | None


def margin_of(values: Sequence[float]) -> float:
    """Half the confidence interval of their mean, by Student's t."""
    quantile = float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2))
    return quantile * statistics.stdev(values) / math.sqrt(len(values))


def estimate(point: Point, metric: str, values: Sequence[float]) -> Estimate:
    """A single run has no interval."""
    runs, mean = len(values), statistics.fmean(values)
    if runs < 2:
        return Estimate(point, metric, runs, mean, None, None)
    margin = margin_of(values)
    return Estimate(point, metric, runs, mean, mean - margin, mean + margin)
