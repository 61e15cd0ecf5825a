"""Watching a run: a view that redraws itself on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from lightbin.cli.output import echo, printable
from lightbin.testnet.results.run import SIM, AppliedFault, Observer, PeerState, Run

_REDRAW_S = 0.2
_MARKS = {"up to date": "#", "behind": "+", PeerState.PAUSED: "=", PeerState.DOWN: "."}


@contextmanager
def watching() -> Iterator[Observer]:
    if not sys.stdout.isatty():
        yield _LineView().observe
        return
    with Live(transient=True, auto_refresh=False) as live:
        yield _ScreenView(live).observe


class _LineView:
    def __init__(self) -> None:
        self._sealed = self._periods = self._faults = 0

    def observe(self, run: Run) -> None:
        for fault in run.applied_faults[self._faults :]:
            self._echo_rounds(run, fault.round)
            echo(_describe(run, fault))
        self._faults = len(run.applied_faults)
        self._echo_rounds(run, run.sealed)

    def _echo_rounds(self, run: Run, sealed: int) -> None:
        if stream := run.stream:
            for lots in stream.periods()[self._periods :]:
                self._periods += 1
                done, total = lots[-1].objects.stop, len(run.scenario.table.objects)
                echo(f"{done} of {total} objects have verdicts")
            return
        phases = run.scenario.phases
        for number in range(self._sealed, sealed):
            echo(f"round {number} ({phases[number]}) is sealed: {number + 1} of {len(phases)}")
        self._sealed = sealed


class _ScreenView:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._began_at = time.monotonic()
        self._drawn_at = self._began_at - _REDRAW_S
        self._faults = 0

    def observe(self, run: Run) -> None:
        for fault in run.applied_faults[self._faults :]:
            self._live.console.print(Text(printable(_describe(run, fault))))
        self._faults = len(run.applied_faults)
        if (now := time.monotonic()) >= self._drawn_at + _REDRAW_S:
            self._drawn_at = now
            self._live.update(_render(run, now - self._began_at), refresh=True)


def _render(run: Run, elapsed_s: float) -> Group:
    phases = run.scenario.phases
    doing = (
        f"round {run.sealed}: {phases[run.sealed]}" if run.sealed < len(phases) else "predicting"
    )
    steps = len(phases), run.sealed
    if stream := run.stream:
        steps = stream.total, len(stream.lots)
        doing = f"lot {len(stream.lots)} of {stream.total}, round {run.sealed}"
    headline = f"{doing if run.opened_at_s else 'linking up'}, {elapsed_s:.0f} s"
    if run.pace < 1:
        headline += f"; a machine is busy, so deadlines are {1 / run.pace:g} times as long"
    parts = Text(headline), ProgressBar(*steps, width=48)
    if run.driver == SIM:
        return Group(*parts)
    strip = Text("\n", overflow="fold")
    for player, record in enumerate(run.peers):
        pace = "up to date" if record.rounds + 1 >= run.sealed else "behind"
        mark = _MARKS[pace if record.state is PeerState.RUNNING else record.state]
        strip.append(mark, "red" if player in run.scenario.roles else "blue")
    legend = "  ".join(f"{mark} {meaning}" for meaning, mark in _MARKS.items())
    return Group(*parts, strip, Text(f"{legend}  (Byzantine in red)", "dim"))


def _describe(run: Run, applied: AppliedFault) -> str:
    return f"in round {applied.round}: {applied.fault.describe(run.scenario.table)}"
