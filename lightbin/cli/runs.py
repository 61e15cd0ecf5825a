"""`lightbin demo`, `testnet run` and `sim`."""

import secrets
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lightbin.cli.live import watching
from lightbin.cli.scenarios.reading import read_tree, spec_of
from lightbin.cli.scenarios.spec import Spec, build
from lightbin.cli.terminal import (
    EXIT_BAD_INPUT,
    EXIT_CHECK_FAILED,
    EXIT_OK,
    complain,
    say,
    say_rows,
)
from lightbin.node.net.transports import default_transport
from lightbin.testnet.ideal import check_simulable, simulate
from lightbin.testnet.results.checker import judge
from lightbin.testnet.results.findings import findings
from lightbin.testnet.results.folder import REPORT_FILE, claim_folder
from lightbin.testnet.results.outputs import write_results
from lightbin.testnet.results.run import Observer, Run
from lightbin.testnet.scenario.roles import Part
from lightbin.testnet.scenario.scenario import Scenario


def demo(options: Namespace) -> int:
    spec = Spec(seed=options.seed, transport=options.transport, adversaries=(Part("hijack", 2),))
    return _launch(spec, options.out)


def testnet(options: Namespace) -> int:
    return _launch(spec_of(read_tree(options)), options.out)


def sim(options: Namespace) -> int:
    scenario = _scenario(spec_of(read_tree(options)))
    check_simulable(scenario)
    return _conduct(scenario, "on an ideal board", options.out, partial(simulate, scenario))


def _launch(spec: Spec, folder: Path) -> int:
    from lightbin.testnet.launcher import check_launchable, launch

    scenario, transport = _scenario(spec), spec.transport or default_transport()
    check_launchable(scenario, transport)
    how = f"a process each, linked by {transport}"
    return _conduct(scenario, how, folder, partial(launch, scenario, transport, folder))


def _scenario(spec: Spec) -> Scenario:
    return build(spec, secrets.randbelow(10**6) if spec.seed is None else spec.seed)


def _conduct(scenario: Scenario, how: str, folder: Path, start: Callable[[Observer], Run]) -> int:
    with claim_folder(folder):
        if scenario.title:
            say(scenario.title)
        liars = ", ".join(f"{part.size} {part.name}" for part in scenario.parts) or "all honest"
        say(f"{scenario.peers} peers ({liars}), {how}; seed {scenario.seed}")
        with watching() as observe:
            run = start(observe)
        verdict = judge(run)
        write_results(run, verdict, folder)
    say()
    say_rows([*findings(run, verdict), ("Report", str(folder / REPORT_FILE))])
    if not (failed := verdict.first_failure):
        say_rows([("Verdict", f"all checks hold ({run.seconds:.1f} s)")])
        return EXIT_OK
    names = ", ".join(check.name for check in verdict.checks if not check.ok)
    say_rows([("Verdict", f"failed: {names} ({run.seconds:.1f} s)")])
    complain(run.failure or f"the {failed.name} check failed: {failed.detail}")
    return EXIT_BAD_INPUT if run.was_impossible else EXIT_CHECK_FAILED
