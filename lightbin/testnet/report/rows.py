"""The peers that the report draws, and what it says of each."""

from dataclasses import dataclass

import numpy as np

from lightbin.protocol.scoring.adaptive.reports import SAMPLE_DEAL
from lightbin.testnet.results.accuracy import survey_of
from lightbin.testnet.results.checker import Verdict
from lightbin.testnet.results.run import Run

_MOST_PEERS_DRAWN = 64


@dataclass(frozen=True)
class Row:
    player: int
    name: str
    adversary: str | None
    cluster: int
    """From 1; 0 is none."""
    sample_probes: int
    work_probes: int
    private_probes: int
    wrong: int | None
    late_rounds: list[int]


def peer_rows(run: Run, verdict: Verdict) -> list[Row]:
    """In a large run: some liars, then those who were late, then the rest."""
    scenario, wrong = run.scenario, {}
    if verdict.accuracy:
        wrong = dict(zip(run.outcomes, verdict.accuracy.lightbin.wrong.tolist(), strict=True))
    liars = list(scenario.roles)[: _MOST_PEERS_DRAWN // 3]
    honest = sorted(scenario.honest, key=lambda player: not verdict.attendance[player].late_rounds)
    drawn = [*sorted(honest[: _MOST_PEERS_DRAWN - len(liars)]), *liars]
    rows = (
        _row(run, player, wrong.get(player), verdict.attendance[player].late_rounds)
        for player in drawn
    )
    return sorted(rows, key=lambda row: row.cluster)


def clusters(run: Run) -> list[list[int]]:
    if not (survey := survey_of(run)):
        return []
    labels = range(survey.cluster_of.max() + 1)
    return [np.flatnonzero(survey.cluster_of == label).tolist() for label in labels]


def _row(run: Run, player: int, wrong: int | None, late_rounds: list[int]) -> Row:
    scenario, probes = run.scenario, run.peers[player].probes
    sample, work, cluster = 0, probes, 0
    if survey := survey_of(run):
        dealt_in = np.abs(survey.dealt_in[player])
        sample = min(probes, int(np.count_nonzero(dealt_in == SAMPLE_DEAL)))
        work = min(probes - sample, int(np.count_nonzero(dealt_in > SAMPLE_DEAL)))
        cluster = int(survey.cluster_of[player]) + 1
    name, role = scenario.group.name(player), scenario.roles.get(player)
    return Row(
        player, name, role, cluster, sample, work, probes - sample - work, wrong, late_rounds
    )
