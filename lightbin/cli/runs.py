"""`lightbin demo`, `testnet run` and `sim`."""

import secrets
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import msgspec

from lightbin.cli.options.tables import TableLayout, table_layout
from lightbin.cli.tables import read_table
from lightbin.cli.terminal import (
    EXIT_BAD_INPUT,
    EXIT_CHECK_FAILED,
    EXIT_OK,
    complain,
    round_progress,
    say,
    say_rows,
)
from lightbin.errors import InputError
from lightbin.node.transports import default_transport
from lightbin.protocol.epoch import PublicState
from lightbin.protocol.paper_constants import PRINTED, SCALED, PaperConstants
from lightbin.protocol.reputation.mechanisms import DEFAULT_MECHANISM
from lightbin.testnet.checker import judge
from lightbin.testnet.folder import PREDICTIONS_FILE, REPORT_FILE, SUMMARY_FILE, claim_folder
from lightbin.testnet.ideal import simulate
from lightbin.testnet.outputs import findings, write_predictions, write_summary
from lightbin.testnet.report import write_report
from lightbin.testnet.run import Run
from lightbin.testnet.scenario import Scenario
from lightbin.testnet.table import Table, planted

_PEERS, _OBJECTS, _CLUSTERS, _FLIPS = 16, 1000, 2, 8


def demo(options: Namespace) -> int:
    seed = _seed(options)
    table = planted(_PEERS, _OBJECTS, _CLUSTERS, _FLIPS, seed)
    return _launch(Scenario(table, budgets=[250], seed=seed, byzantine=[("hijack", 2)]), options)


def testnet(options: Namespace) -> int:
    return _launch(_scenario(options), options)


def sim(options: Namespace) -> int:
    scenario = _scenario(options)
    return _conduct(
        scenario, "on an ideal board", options.out, lambda tick: simulate(scenario, tick)
    )


def _launch(scenario: Scenario, options: Namespace) -> int:
    from lightbin.testnet.launcher import check_launchable, launch

    transport = options.transport or default_transport()
    check_launchable(scenario, transport)
    return _conduct(
        scenario,
        f"a process each, linked by {transport}",
        options.out,
        lambda tick: launch(scenario, transport, options.out, tick),
    )


def _conduct(
    scenario: Scenario, how: str, folder: Path, start: Callable[[Callable[[int], None]], Run]
) -> int:
    phases = PublicState(scenario.group).phases
    with claim_folder(folder):
        liars = ", ".join(f"{count} {name}" for name, count in scenario.byzantine) or "all honest"
        say(f"{scenario.peers} peers ({liars}), {how}; seed {scenario.seed}")
        with round_progress(phases) as tick:
            run = start(tick)
        verdict = judge(run)
        write_predictions(run, folder / PREDICTIONS_FILE)
        write_summary(run, verdict, folder / SUMMARY_FILE)
        write_report(run, verdict, folder / REPORT_FILE)
    say()
    say_rows([*findings(run, verdict), ("Report", str(folder / REPORT_FILE))])
    if verdict.ok:
        say_rows([("Verdict", f"all checks hold ({run.seconds:.1f} s)")])
        return EXIT_OK
    failed = next(check for check in verdict.checks if not check.ok)
    complain(run.failure or f"the {failed.name} check failed: {failed.detail}")
    return EXIT_BAD_INPUT if run.was_impossible else EXIT_CHECK_FAILED


def _scenario(options: Namespace) -> Scenario:
    seed, paper = _seed(options), _paper_constants(options)
    table = _table(options, seed)
    budgets = options.budget or [max(1, len(table.objects) // (1 if paper else 4))]
    mechanism = options.mechanism or DEFAULT_MECHANISM
    return Scenario(table, budgets, seed, options.byzantine, options.tolerate, mechanism, paper)


def _paper_constants(options: Namespace) -> PaperConstants | None:
    if options.strategy != "paper":
        if options.constants or options.constant:
            raise InputError("--constants and --constant are for --strategy paper")
        return None
    if options.mechanism:
        raise InputError("--strategy paper uses no reputation, so it takes no --mechanism")
    values = msgspec.structs.asdict(PRINTED if options.constants == "printed" else SCALED)
    for setting in options.constant:
        name, _, text = setting.partition("=")
        if name.lower() not in values:
            raise InputError(f"unknown constant {name!r}; choose from {', '.join(values)}")
        values[name.lower()] = text
        try:
            constants = msgspec.convert(list(values.values()), PaperConstants, strict=False)
        except msgspec.ValidationError:
            wanted = (
                "a whole number from 1" if name.lower() == "b" else "a number above 0, up to 1000"
            )
            raise InputError(f"--constant {setting}: needs {wanted}") from None
        values = msgspec.structs.asdict(constants)
    return PaperConstants(**values)


def _table(options: Namespace, seed: int) -> Table:
    if options.data:
        if any(value is not None for value in (options.objects, options.clusters, options.flips)):
            raise InputError(
                "--objects, --clusters and --flips are for generated opinions, not --data"
            )
        return read_table(options.data, table_layout(options), options.peers)
    if table_layout(options) != TableLayout():
        raise InputError("--scale is for the ratings of --data, as are the other table options")
    peers, objects = options.peers or _PEERS, options.objects or _OBJECTS
    flips = min(_FLIPS, objects) if options.flips is None else options.flips
    return planted(peers, objects, options.clusters or min(_CLUSTERS, peers), flips, seed)


def _seed(options: Namespace) -> int:
    return secrets.randbelow(10**6) if options.seed is None else int(options.seed)
