"""`report.html`: one page that explains a run. It needs no network and runs no script."""

from functools import cache, partial

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from lightbin.testnet.adversaries.command import describe_exit
from lightbin.testnet.report import answers
from lightbin.testnet.report.charts import error_chart, stream_charts, ticks
from lightbin.testnet.report.names import Names
from lightbin.testnet.report.peers import peer_rows
from lightbin.testnet.report.timeline import timeline_of
from lightbin.testnet.report.trust import trust_grid
from lightbin.testnet.results.checker import Verdict, opinion_groups
from lightbin.testnet.results.findings import findings, refused
from lightbin.testnet.results.harm import harm_of
from lightbin.testnet.results.history import races
from lightbin.testnet.results.run import SIM, Run
from lightbin.testnet.results.shares import Shares
from lightbin.wording import counted, in_bytes, listing

_OBJECTS_AT_EACH_END = 3


@cache
def _page() -> Template:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = counted, describe_exit, in_bytes, listing, ticks
    environment.filters.update({each.__name__: each for each in filters})
    return environment.get_template("page.html.jinja")


def render_report(run: Run, verdict: Verdict, shares: Shares) -> str:
    scenario, groups, harm = run.scenario, opinion_groups(run), harm_of(run, shares)
    group_of = {member: number for number, group in enumerate(groups, 1) for member in group}
    ranked = [n for n in np.argsort(-shares.share, kind="stable").tolist() if shares.reported[n]]
    del ranked[_OBJECTS_AT_EACH_END:-_OBJECTS_AT_EACH_END]
    effect = answers.whether_it_worked(run, verdict, harm)
    return _page().render(
        run=run,
        scenario=scenario,
        verdict=verdict,
        is_real=run.driver != SIM,
        names=Names(scenario.table.players),
        few=partial(answers.few, run),
        headline=answers.headline(run, verdict, effect),
        failures=list(answers.failures(verdict)),
        last_words=answers.last_words(run, verdict),
        gangs=answers.gangs(run, harm),
        whether_it_worked=effect,
        worst_off=answers.worst_off(run, verdict),
        findings=list(findings(run, verdict)),
        timeline=timeline_of(run, verdict),
        error_chart=None if run.stream else verdict.accuracy and error_chart(run, verdict.accuracy),
        stream_charts=stream_charts(run),
        shares=shares,
        share_errors=shares.errors[~np.isnan(shares.errors)],
        ranked=ranked,
        ranked_names=Names([scenario.table.objects[number] for number in ranked]),
        trust=trust_grid(run, group_of),
        groups=groups,
        group_of=group_of,
        races=races(run) if len(run.public.rounds) > 1 else [],
        harm=harm,
        refused=partial(refused, run, verdict),
        boards={board.hex() for board, _ in run.public.shown if board},
        rows=peer_rows(run, verdict),
    )
