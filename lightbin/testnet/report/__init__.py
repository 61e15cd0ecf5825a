"""`report.html`: one page that explains a run. It needs no network and runs no script."""

from collections import defaultdict
from copy import copy
from dataclasses import dataclass
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from lightbin.protocol.scoring.adaptive.camps import form_camps
from lightbin.protocol.scoring.adaptive.reports import SAMPLE_DEAL, ReportTable
from lightbin.protocol.scoring.adaptive.witnesses import as_witnesses
from lightbin.protocol.scoring.arrays import Opinions
from lightbin.testnet.adversaries.command import describe_exit
from lightbin.testnet.results.accuracy import report_table_of
from lightbin.testnet.results.checker import Verdict
from lightbin.testnet.results.findings import findings, refused
from lightbin.testnet.results.history import races
from lightbin.testnet.results.run import SIM, Run
from lightbin.wording import counted, in_bytes, listing

_MOST_PEERS_DRAWN = 64
Curves = dict[str, list[tuple[float, float]]]
"""By method: an honest peer's mean probes, and its mean share of wrong objects."""


@cache
def _page() -> Template:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        {f.__name__: f for f in (as_witnesses, counted, describe_exit, in_bytes, listing)}
    )
    return environment.get_template("page.html.jinja")


def render_report(run: Run, verdict: Verdict) -> str:
    return _page().render(
        run=run,
        scenario=run.scenario,
        verdict=verdict,
        is_real=run.driver != SIM,
        findings=list(findings(run, verdict)),
        rows=_peer_rows(run, verdict),
        clusters=_clusters(run),
        races=races(run) if len(run.rounds) > 1 else [],
        curves=_error_curves(run, verdict),
        refused={player: refused(run, verdict, player) for player in run.scenario.roles},
    )


@dataclass(frozen=True)
class _PeerRow:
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


def _peer_rows(run: Run, verdict: Verdict) -> list[_PeerRow]:
    """In a large run: some liars, then those who were late, then the rest."""
    scenario, wrong = run.scenario, {}
    if verdict.accuracy:
        wrong = dict(zip(run.outcomes, verdict.accuracy.lightbin.wrong.tolist(), strict=True))
    liars = list(scenario.roles)[: _MOST_PEERS_DRAWN // 3]
    honest = sorted(scenario.honest, key=lambda player: not verdict.attendance[player].late_rounds)
    drawn = [*sorted(honest[: _MOST_PEERS_DRAWN - len(liars)]), *liars]
    rows = (_row(run, p, wrong.get(p), verdict.attendance[p].late_rounds) for p in drawn)
    return sorted(rows, key=lambda row: row.cluster)


def _clusters(run: Run) -> list[list[int]]:
    if not (reported := report_table_of(run)):
        return []
    labels = range(reported.cluster_of.max() + 1)
    return [np.flatnonzero(reported.cluster_of == label).tolist() for label in labels]


def _row(run: Run, player: int, wrong: int | None, late_rounds: list[int]) -> _PeerRow:
    scenario, probes = run.scenario, run.peers[player].probes
    sample, work, cluster = 0, probes, 0
    if reported := report_table_of(run):
        dealt_in = np.abs(reported.dealt_in[player])
        sample = min(probes, int(np.count_nonzero(dealt_in == SAMPLE_DEAL)))
        work = min(probes - sample, int(np.count_nonzero(dealt_in > SAMPLE_DEAL)))
        cluster = int(reported.cluster_of[player]) + 1
    name, role = scenario.group.name(player), scenario.roles.get(player)
    return _PeerRow(
        player, name, role, cluster, sample, work, probes - sample - work, wrong, late_rounds
    )


def _error_curves(run: Run, verdict: Verdict) -> Curves:
    if not (accuracy := verdict.accuracy):
        return {}
    players = list(run.outcomes)
    truth = np.sign(run.scenario.table.cells[players])
    curves: Curves = defaultdict(list)
    if reported := report_table_of(run):
        dealt_in = np.abs(reported.dealt_in[players])
        for deal in range(SAMPLE_DEAL, reported.deals + 1):
            probed = (dealt_in > 0) & (dealt_in <= deal)
            for method, sides in _votes_after(reported, deal).items():
                # A tie is a coin toss, and so half wrong.
                wrong = (1 - sides[players] * truth)[(truth != 0) & ~probed].sum() / 2
                error = wrong / max(1, np.count_nonzero(truth))
                curves[method].append((probed.sum(axis=1).mean(), error))
    probes = float(np.mean([run.peers[player].probes for player in players]))
    curves["probing alone"].append((probes, accuracy.alone.rates.mean()))
    curves["lightbin"].append((probes, accuracy.lightbin.rates.mean()))
    return curves


def _votes_after(reported: ReportTable, deal: int) -> dict[str, Opinions]:
    """For each member and object: the side that its cluster's vote took."""
    past = copy(reported)
    past.reports = reported.reports * (reported.dealt_in <= deal)
    plain, weighted = np.zeros_like(past.reports), np.zeros_like(past.reports)
    for votes in past.votes_by_cluster():
        plain[votes.members] = np.sign(votes.tally(np.ones_like(votes.members))[0])
        # The first camp that holds a member is its own.
        for camp in reversed(list(form_camps(votes))):
            weighted[camp.votes.members] = np.sign(camp.votes.tally(camp.weights)[0])
    return {"plain majority": plain, "weighted vote": weighted}
