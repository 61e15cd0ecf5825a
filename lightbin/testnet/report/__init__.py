"""`report.html`: one page that explains a run. It needs no network and runs no script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from lightbin.protocol.scoring.adaptive.witnesses import as_witnesses
from lightbin.testnet.adversaries.command import how_it_ended
from lightbin.testnet.report.curves import error_curves
from lightbin.testnet.report.rows import clusters, peer_rows
from lightbin.testnet.results.checker import Verdict
from lightbin.testnet.results.findings import findings, refused
from lightbin.testnet.results.history import races
from lightbin.testnet.results.run import SIM, Run
from lightbin.wording import counted, in_bytes, listing


def render_report(run: Run, verdict: Verdict) -> str:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        {f.__name__: f for f in (as_witnesses, counted, how_it_ended, in_bytes, listing)}
    )
    return environment.get_template("page.html.jinja").render(
        run=run,
        scenario=run.scenario,
        verdict=verdict,
        is_real=run.driver != SIM,
        findings=list(findings(run, verdict)),
        rows=peer_rows(run, verdict),
        clusters=clusters(run),
        races=races(run) if len(run.rounds) > 1 else [],
        curves=error_curves(run, verdict),
        refused={player: refused(run, verdict, player) for player in run.scenario.roles},
    )
