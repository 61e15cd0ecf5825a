"""A stream's errors, waits and trust, period by period."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lightbin.testnet.results.accuracy import errors_of
from lightbin.testnet.results.run import Run
from lightbin.testnet.results.stream import wait_quantile


class Period(NamedTuple):
    objects: int
    """How many had arrived by its end."""
    mean_error: float
    max_error: float
    median_wait_rounds: int
    max_wait_rounds: int
    median_wait_s: float
    max_wait_s: float
    liars_distrusted: float | None
    honest_distrusted: float | None
    """As it ended: the share of these that an honest peer of their cluster distrusted."""


def periods_of(run: Run) -> Iterator[Period]:
    if not (run.stream and (players := list(run.outcomes))):
        return
    scenario = run.scenario
    is_liar = np.isin(np.arange(scenario.peers), list(scenario.roles))
    for lots in run.stream.periods():
        span = slice(lots[0].objects.start, lots[-1].objects.stop)
        likes = [outcome.probabilities[span] >= 0.5 for outcome in run.outcomes.values()]
        rates = errors_of(scenario.table.cells[players, span], likes).rates
        median, longest = (wait_quantile(lots, quantile) for quantile in (0.5, 1))
        votes, judges = scenario.count_distrust(lots[-1].distrusted)
        liars, honest = (
            float(votes[who].sum() / judges[who].sum()) if judges[who].any() else None
            for who in (is_liar, ~is_liar)
        )
        waits = median.round, longest.round, round(median.seconds, 3), round(longest.seconds, 3)
        yield Period(span.stop, float(rates.mean()), float(rates.max()), *waits, liars, honest)
