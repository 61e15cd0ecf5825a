"""`report.html`: one page that explains a run. It needs no network and runs no script."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from lightbin.protocol.moves import Report
from lightbin.protocol.scoring.arrays import Floats
from lightbin.testnet.adversaries.command import describe_exit
from lightbin.testnet.results.accuracy import cluster_margins
from lightbin.testnet.results.checker import Verdict, opinion_groups
from lightbin.testnet.results.findings import findings, refused
from lightbin.testnet.results.history import races
from lightbin.testnet.results.run import SIM, Run
from lightbin.testnet.results.trends import periods_of
from lightbin.wording import counted, in_bytes, listing

_MOST_PEERS_DRAWN = 64
Curves = dict[str, list[tuple[float, float]]]
"""By method: an honest peer's mean probes, and its mean share of wrong objects."""


def beside_own(view: Floats, me: int) -> Floats:
    """Any mechanism's scores as parts of the viewer's own."""
    return np.asarray(np.clip(view / (view[me] or 1), 0, 1))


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
        {f.__name__: f for f in (beside_own, counted, describe_exit, in_bytes, listing)}
    )
    return environment.get_template("page.html.jinja")


def render_report(run: Run, verdict: Verdict) -> str:
    groups = opinion_groups(run)
    return _page().render(
        run=run,
        scenario=run.scenario,
        verdict=verdict,
        is_real=run.driver != SIM,
        findings=list(findings(run, verdict)),
        rows=_peer_rows(run, verdict, groups),
        groups=groups,
        races=races(run) if len(run.public.rounds) > 1 else [],
        curves={} if run.stream else _error_curves(run, verdict),
        periods=[period._asdict() for period in periods_of(run)],
        refused={player: refused(run, verdict, player) for player in run.scenario.roles},
    )


@dataclass(frozen=True)
class _PeerRow:
    player: int
    name: str
    adversary: str | None
    group: int
    """Its opinion group, from 1; 0 is none."""
    sample_probes: int
    work_probes: int
    private_probes: int
    wrong: int | None
    late_rounds: list[int]


def _peer_rows(run: Run, verdict: Verdict, groups: list[list[int]]) -> list[_PeerRow]:
    """In a large run: some liars, then those who were late, then the rest."""
    scenario, wrong = run.scenario, {}
    if verdict.accuracy:
        wrong = dict(zip(run.outcomes, verdict.accuracy.lightbin.wrong.tolist(), strict=True))
    liars = list(scenario.roles)[: _MOST_PEERS_DRAWN // 3]
    honest = sorted(scenario.honest, key=lambda player: not verdict.attendance[player].late_rounds)
    drawn = [*sorted(honest[: _MOST_PEERS_DRAWN - len(liars)]), *liars]
    group_of = {member: number for number, group in enumerate(groups, 1) for member in group}
    objects = run.public.survey.state.objects

    def row(player: int) -> _PeerRow:
        probes, is_reported = run.peers[player].probes, run.public.is_reported[player]
        sample = min(probes, int(is_reported[objects.number[objects.is_sample]].sum()))
        work = probes if scenario.paper else min(probes, int(is_reported.sum())) - sample
        who = player, scenario.group.name(player), scenario.roles.get(player)
        spent, late = (sample, work, probes - sample - work), verdict.attendance[player].late_rounds
        return _PeerRow(*who, group_of.get(player, 0), *spent, wrong.get(player), late)

    return sorted(map(row, drawn), key=lambda each: each.group)


def _error_curves(run: Run, verdict: Verdict) -> Curves:
    if not (accuracy := verdict.accuracy):
        return {}
    players = list(run.outcomes)
    truth = np.sign(run.scenario.table.cells[players])
    curves: Curves = defaultdict(list)
    grades, is_reported = np.zeros_like(run.public.grades), np.zeros_like(run.public.is_reported)
    for _, posts in groupby(() if run.scenario.paper else run.public.posts, lambda p: p.round):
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
            curves["plain majority"].append((is_reported[players].sum(axis=1).mean(), error))
    probes = float(np.mean([run.peers[player].probes for player in players]))
    curves["probing alone"].append((probes, accuracy.alone.rates.mean()))
    curves["lightbin"].append((probes, accuracy.lightbin.rates.mean()))
    return curves
