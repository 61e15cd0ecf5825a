"""One run of a scenario: started, watched, checked and written down."""

import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lightbin.cli.output import echo, echo_fields
from lightbin.cli.testnet.live import watching
from lightbin.cli.testnet.scenarios.options import ScenarioOptions
from lightbin.cli.testnet.scenarios.reading import read_tree, spec_of
from lightbin.cli.testnet.scenarios.spec import Spec, build
from lightbin.errors import InputError, LightbinError
from lightbin.node.net.transports import default_transport
from lightbin.testnet.ideal import check_simulable, simulate
from lightbin.testnet.results.checker import judge
from lightbin.testnet.results.findings import findings
from lightbin.testnet.results.folder import REPORT_FILE, claim_folder
from lightbin.testnet.results.outputs import write_results
from lightbin.testnet.results.run import Observer, Run
from lightbin.testnet.scenario.scenario import Scenario


def run_sim(file: Path | None, options: ScenarioOptions, folder: Path) -> None:
    scenario = _scenario(spec_of(read_tree(file, options)))
    check_simulable(scenario)
    _run(scenario, "on an ideal board", folder, partial(simulate, scenario))


def run_testnet(file: Path | None, options: ScenarioOptions, folder: Path) -> None:
    from lightbin.testnet.launcher import check_launchable, launch

    spec = spec_of(read_tree(file, options))
    scenario, transport = _scenario(spec), spec.transport or default_transport()
    check_launchable(scenario, transport)
    how = f"a process each, linked by {transport}"
    _run(scenario, how, folder, partial(launch, scenario, transport, folder))


def _scenario(spec: Spec) -> Scenario:
    return build(spec, secrets.randbelow(10**6) if spec.seed is None else spec.seed)


def _run(scenario: Scenario, how: str, folder: Path, start: Callable[[Observer], Run]) -> None:
    with claim_folder(folder):
        if scenario.title:
            echo(scenario.title)
        liars = ", ".join(f"{part.size} {part.name}" for part in scenario.parts) or "all honest"
        echo(f"{scenario.peers} peers ({liars}), {how}; seed {scenario.seed}")
        with watching() as observe:
            run = start(observe)
        verdict = judge(run)
        write_results(run, verdict, folder)
    echo()
    echo_fields(*findings(run, verdict), ("Report", str(folder / REPORT_FILE)))
    if not (failed := verdict.first_failure):
        echo_fields(("Verdict", f"all checks hold ({run.seconds:.1f} s)"))
        return
    names = ", ".join(check.name for check in verdict.checks if not check.ok)
    echo_fields(("Verdict", f"failed: {names} ({run.seconds:.1f} s)"))
    error = InputError if run.was_impossible else LightbinError
    raise error(run.failure or f"the {failed.name} check failed: {failed.detail}")
