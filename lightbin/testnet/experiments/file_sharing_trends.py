"""Whether a sweep over alpha bears out the thesis, and which alpha to use."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lightbin.protocol.reputation.arrays import Floats
from lightbin.testnet.experiments.file_sharing import SwarmResult, correlations
from lightbin.testnet.sweep.estimates import margin_of

METRICS = ("efficiency", "squared_error", "rank_correlation")

# For each alpha, in rising order, a result for each seed.
Sweep = dict[float, list[SwarmResult]]


@dataclass(frozen=True)
class Trend:
    """`effect` is above 0 if the claim is true. `margin` is half its 95% interval."""

    claim: str
    effect: float
    margin: float

    @property
    def verdict(self) -> str:
        if abs(self.effect) <= self.margin:
            return "unclear"
        return "holds" if self.effect > 0 else "reversed"


def values(sweep: Sweep, metric: str) -> Floats:
    """A row for each alpha, and a column for each seed."""
    return np.array([[getattr(result, metric) for result in runs] for runs in sweep.values()])


def standard_error(samples: Floats) -> Floats:
    errors: Floats = samples.std(axis=-1, ddof=1) / np.sqrt(samples.shape[-1])
    return errors


def degree_spread(sweep: Sweep, when: str) -> float:
    """The standard deviation over the mean, which is large where a few hubs have most links."""
    degrees = values(sweep, when)
    return float(degrees.std() / (degrees.mean() or 1))


def trends(sweep: Sweep) -> Iterator[Trend]:
    """Runs with one seed share their draws, so each claim is judged on paired differences."""
    efficiency, error, correlation = (values(sweep, metric) for metric in METRICS)
    yield _trend("efficiency rises with alpha", efficiency[-1] - efficiency[0])
    yield _trend("squared error falls with alpha", error[0] - error[-1])
    yield _trend("rank correlation rises with alpha", correlation[-1] - correlation[0])
    if len(sweep) > 2:
        # The best of many would win by chance alone, so the other seeds choose for each.
        seeds = np.arange(efficiency.shape[1])
        others = efficiency.sum(1, keepdims=True) - efficiency
        hybrid = efficiency[1 + others[1:-1].argmax(axis=0), seeds]
        end = np.where(others[0] > others[-1], efficiency[0], efficiency[-1])
        yield _trend("the best hybrid beats both ends", hybrid - end)
        yield _trend(
            "less squared error goes with efficiency", correlations(-error.T, efficiency.T)
        )


def most_efficient(sweeps: Sequence[Sweep]) -> tuple[float, float]:
    """The alpha with the best mean efficiency over all the sweeps, and that mean."""
    means = np.mean([values(sweep, "efficiency").mean(axis=1) for sweep in sweeps], axis=0)
    return list(sweeps[0])[means.argmax()], float(means.max())


def alphas_within(
    bound: float, epsilon: Callable[[float], float], grid: Sequence[float]
) -> list[float]:
    """Those of `grid` whose guarantee meets the bound, and the thousandths at its very edge."""
    allowed = [
        alpha for alpha in (n / 1000 for n in range(1001)) if epsilon(alpha) <= bound + 1e-12
    ]
    return sorted({*allowed[:1], *allowed[-1:], *(set(grid) & set(allowed))})


def _trend(claim: str, differences: Floats) -> Trend:
    return Trend(claim, float(differences.mean()), margin_of(differences.tolist()))
