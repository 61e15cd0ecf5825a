"""One run of a scenario: started, watched, checked and written down."""

import secrets
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Self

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
from lightbin.testnet.results.run import Observer, Run, RunInterrupted
from lightbin.testnet.scenario.scenario import Scenario
from lightbin.wording import counted


def run_sim(file: Path | None, options: ScenarioOptions, folder: Path) -> None:
    scenario = _scenario(spec_of(read_tree(file, options)))
    check_simulable(scenario)
    _run(scenario, "on an ideal board", folder, partial(simulate, scenario))


def run_testnet(
    file: Path | None, options: ScenarioOptions, folder: Path, scheduler: str | None
) -> None:
    from lightbin.testnet.launcher import check_launchable, launch
    from lightbin.testnet.launcher.hosts.cluster import Cluster

    spec = spec_of(read_tree(file, options))
    scenario, transport = _scenario(spec), spec.transport or default_transport()
    cluster = None if scheduler is None else Cluster.at(scheduler)
    check_launchable(scenario, transport, cluster)
    how = f"a process each{f' on {cluster}' if cluster else ''}, linked by {transport}"
    _run(scenario, how, folder, partial(launch, scenario, transport, folder, cluster=cluster))


def _scenario(spec: Spec) -> Scenario:
    return build(spec, secrets.randbelow(10**6) if spec.seed is None else spec.seed)


class _DeferredInterrupt:
    """Ctrl-C ends a run between two steps, so that it can be reported. A second does not wait."""

    def __enter__(self) -> Self:
        self.is_pending = False
        self._usual = signal.getsignal(signal.SIGINT)
        # A shell has its background jobs ignore Ctrl-C.
        if self._usual is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, self._defer)
        return self

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGINT, self._usual)

    def check(self, observe: Observer, run: Run) -> None:
        if self.is_pending:
            raise RunInterrupted(f"the run was interrupted after {counted(run.sealed, 'round')}")
        observe(run)

    def _defer(self, *_: object) -> None:
        self.is_pending = True
        signal.signal(signal.SIGINT, self._usual)


def _run(scenario: Scenario, how: str, folder: Path, start: Callable[[Observer], Run]) -> None:
    with claim_folder(folder), _DeferredInterrupt() as interrupt:
        if scenario.title:
            echo(scenario.title)
        liars = ", ".join(f"{part.size} {part.name}" for part in scenario.parts) or "all honest"
        echo(f"{scenario.peers} peers ({liars}), {how}; seed {scenario.seed}")
        with watching() as observe:
            run = start(partial(interrupt.check, observe))
        verdict = judge(run)
        write_results(run, verdict, folder)
    echo()
    echo_fields(*findings(run, verdict), ("Report", str(folder / REPORT_FILE)))
    if interrupt.is_pending:
        raise KeyboardInterrupt
    if verdict.ok:
        echo_fields(("Verdict", f"all checks hold ({run.seconds:.1f} s)"))
        return
    names, failed = ", ".join(check.name for check in verdict.failures), verdict.failures[0]
    echo_fields(("Verdict", f"failed: {names} ({run.seconds:.1f} s)"))
    error = InputError if run.was_impossible else LightbinError
    raise error(run.failure or f"the {failed.name} check failed: {failed.detail}")
