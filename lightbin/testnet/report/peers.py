"""The table of peers: how each spent its probes, and how it fared."""

from dataclasses import dataclass

from lightbin.testnet.results.accuracy import rates_by_player
from lightbin.testnet.results.checker import Verdict
from lightbin.testnet.results.run import Run

_MOST_ROWS = 48


@dataclass(frozen=True)
class PeerSummary:
    player: int
    error: float | None
    sample_probes: int
    work_probes: int
    private_probes: int
    unposted_probes: int
    """Not on the board, and it cannot be told whether they were meant to be."""


def peer_rows(run: Run, verdict: Verdict) -> list[PeerSummary]:
    """The unfinished, the worst off and the liars, who take turns at the room in a large run."""
    scenario, errors = run.scenario, rates_by_player(run, verdict.accuracy)
    finished = sorted(errors, key=errors.__getitem__, reverse=True)
    unfinished = [player for player in scenario.honest if player not in errors]
    kinds = unfinished, finished, list(scenario.roles)
    turns = sorted((place, player) for kind in kinds for place, player in enumerate(kind))
    shown = {player for _, player in turns[:_MOST_ROWS]}

    struck = {p for fault, _, _ in run.applied_faults for p in fault.players(scenario.table)}
    objects = run.public.survey.state.objects

    def row(player: int) -> PeerSummary:
        probes, is_reported = run.peers[player].probes, run.public.is_reported[player]
        sample = min(probes, int(is_reported[objects.number[objects.is_sample]].sum()))
        work = min(probes, int(is_reported.sum())) - sample
        rest = probes - sample - work
        # The paper's strategy also posts what it has probed as vectors, which are no reports.
        is_all_posted = player in errors and not (
            scenario.paper or player in struck or verdict.attendance[player].late_rounds
        )
        private = rest if is_all_posted else 0
        return PeerSummary(player, errors.get(player), sample, work, private, rest - private)

    return [row(player) for kind in kinds for player in kind if player in shown]
