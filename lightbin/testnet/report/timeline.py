"""The course of a run. Bars, markers and lanes share one axis, which is the round."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from lightbin.protocol.scoring.phases import Phase
from lightbin.testnet.results.checker import Verdict
from lightbin.testnet.results.run import Run
from lightbin.testnet.scenario.faults import Kill, Pause, PeerStart, Resume

_MOST_BARS = 100
_MOST_LANES = 40

Span = tuple[int, int]
"""From a round up to another."""


class Bar(NamedTuple):
    round: int
    seconds: float
    phase: Phase | None
    """There is none if it was never sealed."""


class Lane(NamedTuple):
    stopped: tuple[Span, ...]
    late_rounds: tuple[int, ...]


@dataclass(frozen=True)
class TimelineChart:
    rounds: int
    rounds_a_bar: int
    """A bar shows the longest of these."""
    bars: list[Bar]
    lanes: list[tuple[Lane, list[int]]]
    """Each with all the players who fared just so."""
    left_out: list[int]
    """Players who have no lane, for lack of room."""


def timeline_of(run: Run, verdict: Verdict) -> TimelineChart:
    bars = list(_bars(run))
    step = math.ceil(len(bars) / _MOST_BARS) or 1
    longest = [
        max(bars[first : first + step], key=lambda bar: bar.seconds)
        for first in range(0, len(bars), step)
    ]
    stops, sharers = _stops(run, len(bars)), defaultdict(list)
    for player, attendance in enumerate(verdict.attendance):
        if any(lane := Lane(tuple(stops[player]), tuple(attendance.late_rounds))):
            sharers[lane].append(player)
    lanes = sorted(sharers.items(), key=lambda item: -_rounds_missed(item[0], len(bars)))
    left_out = sorted(player for _, players in lanes[_MOST_LANES:] for player in players)
    return TimelineChart(len(bars), step, longest, lanes[:_MOST_LANES], left_out)


def _bars(run: Run) -> Iterator[Bar]:
    """The stored board can lack the last rounds that some peer saw sealed."""
    phases = [closed.phase for closed in run.public.rounds]
    for number, (opened, closed) in enumerate(pairwise(run.opened_at_s)):
        yield Bar(number, closed - opened, phases[number] if number < len(phases) else Phase.IDLE)
    is_cut_short = run.failure and (run.stream or run.sealed < len(run.scenario.phases))
    if run.opened_at_s and is_cut_short:
        yield Bar(run.sealed, run.seconds - run.opened_at_s[-1], None)


def _stops(run: Run, rounds: int) -> dict[int, list[Span]]:
    """By player: when faults kept it from running."""
    since, killed = dict.fromkeys(run.scenario.latecomers, 0), set(run.scenario.latecomers)
    spans = defaultdict(list)
    for fault, number, _ in run.applied_faults:
        for player in fault.players(run.scenario.table):
            match fault:
                case Kill() | Pause():
                    since.setdefault(player, number)
                    killed |= {player} if isinstance(fault, Kill) else set()
                case Resume() if player in killed:
                    pass
                case _ if isinstance(fault, PeerStart):
                    spans[player].append((since.pop(player, number), number))
                    killed.discard(player)
    for player, number in since.items():
        spans[player].append((number, rounds))
    return spans


def _rounds_missed(lane: Lane, rounds: int) -> float:
    """Whoever was stopped counts for more than all who were merely late."""
    return sum(end - start + 1 for start, end in lane.stopped) + len(lane.late_rounds) / (
        rounds + 1
    )
