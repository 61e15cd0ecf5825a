"""`report.html`: one page with pictures of a run, which needs no network and runs no script."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from lightbin.protocol.scoring.adaptive.player import Adaptive
from lightbin.protocol.scoring.adaptive.survey import SAMPLE_DEAL
from lightbin.testnet.checker import Verdict
from lightbin.testnet.outputs import findings
from lightbin.testnet.run import Run

_MOST_PEERS_DRAWN = 64


@dataclass(frozen=True)
class _Row:
    player: int
    name: str
    adversary: str | None
    cluster: int
    sample_probes: int
    work_probes: int
    private_probes: int
    wrong: int | None
    board_hash: str | None
    lost_trust: bool


def write_report(run: Run, verdict: Verdict, path: Path) -> None:
    rows = sorted(
        (_row(run, verdict, player) for player in _players_to_draw(run)),
        key=lambda row: row.cluster,
    )
    views = {
        row.player: [outcome.view[other.player] for other in rows]
        for row in rows
        if not row.adversary and (outcome := run.peers[row.player].outcome)
    }
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        run=run,
        scenario=run.scenario,
        verdict=verdict,
        findings=findings(run, verdict),
        rows=rows,
        views=views,
    )
    path.write_text(page, encoding="utf-8")


def _players_to_draw(run: Run) -> list[int]:
    liars = list(run.scenario.roles)[: _MOST_PEERS_DRAWN // 3]
    return [*run.scenario.honest[: _MOST_PEERS_DRAWN - len(liars)], *liars]


def _row(run: Run, verdict: Verdict, player: int) -> _Row:
    scenario, record = run.scenario, run.peers[player]
    sample, work, cluster = 0, record.probes, 0
    if run.public and isinstance(strategy := run.public.strategy, Adaptive):
        dealt_in = np.abs(strategy.survey.dealt_in[player])
        sample = min(record.probes, int(np.count_nonzero(dealt_in == SAMPLE_DEAL)))
        work = min(record.probes - sample, int(np.count_nonzero(dealt_in > SAMPLE_DEAL)))
        cluster = int(strategy.survey.cluster_of[player]) + 1
    judged = verdict.accuracy if player in scenario.honest else None
    return _Row(
        player,
        scenario.group.name(player),
        scenario.roles.get(player),
        cluster,
        sample,
        work,
        record.probes - sample - work,
        int(judged.lightbin.wrong[player]) if judged else None,
        record.board_hash,
        player in verdict.lost_trust,
    )
