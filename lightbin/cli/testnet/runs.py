"""`lightbin demo`, `testnet run`, `sim`, `sweep` and `adversaries`."""

from pathlib import Path
from typing import Annotated, Literal

from lightbin.cli.output import echo
from lightbin.cli.parameters import Count, Jobs, Out, option
from lightbin.cli.testnet.scenarios.options import (
    Assignments,
    NetworkScenarioOptions,
    ScenarioOptions,
    Seed,
    Transport,
)

_YOUR_OWN = {
    "pipe=COMMAND": "Rewrites each post of an ordinary node, as a line of JSON.",
    "exec=COMMAND": "Is the whole peer, and speaks the wire protocol (`testnet run` only).",
    "python=FILE.py": "Is a subclass of lightbin.testnet.adversaries.Adversary.",
}

_ScenarioFile = Annotated[Path | None, option("a TOML file, which options override")]
_Scheduler = Annotated[str | None, option("run on this Dask cluster", "ADDRESS")]


def demo(
    *, seed: Seed = None, transport: Transport = None, out: Out = Path("lightbin-demo")
) -> None:
    options = NetworkScenarioOptions(seed=seed, transport=transport, byzantine=[("hijack", 2)])
    run(options=options, out=out)


def run(
    scenario: _ScenarioFile = None,
    /,
    *,
    scheduler: _Scheduler = None,
    options: NetworkScenarioOptions = NetworkScenarioOptions(),
    out: Out = Path("lightbin-run"),
) -> None:
    from lightbin.cli.testnet.runner import run_testnet

    run_testnet(scenario, options, out, scheduler)


def sim(
    scenario: _ScenarioFile = None,
    /,
    *,
    options: ScenarioOptions = ScenarioOptions(),
    out: Out = Path("lightbin-run"),
) -> None:
    from lightbin.cli.testnet.runner import run_sim

    run_sim(scenario, options, out)


def sweep(
    scenario: _ScenarioFile = None,
    /,
    *,
    vary: Annotated[Assignments, option("a key of the scenario; repeatable", "KEY=A,B,C")] = (),
    seeds: Annotated[Count, option("runs of each case")] = 5,
    driver: Annotated[Literal["sim", "testnet"] | None, option("default: sim, if it can")] = None,
    jobs: Annotated[Jobs, option("processes (default: one a core, for sim)")] = None,
    scheduler: _Scheduler = None,
    options: NetworkScenarioOptions = NetworkScenarioOptions(),
    out: Out = Path("lightbin-sweep"),
) -> None:
    from lightbin.cli.testnet.scenarios.reading import read_tree
    from lightbin.cli.testnet.sweep import plan_jobs, run_jobs

    run_jobs(plan_jobs(read_tree(scenario, options), vary, seeds, driver), out, jobs, scheduler)


def adversaries() -> None:
    from lightbin.testnet.adversaries.catalogue import FAMILIES

    for family, members in FAMILIES.items():
        is_real_only = all(kind.needs_network for kind in members.values())
        _echo_behaviours(
            f"{family.capitalize()}{' (`testnet run` only)' if is_real_only else ''}",
            {name: (kind.__doc__ or "").partition("\n")[0] for name, kind in members.items()},
        )
        echo()
    _echo_behaviours("Your own", _YOUR_OWN)


def _echo_behaviours(heading: str, behaviours: dict[str, str]) -> None:
    echo(heading)
    for name, behaviour in behaviours.items():
        echo(f"  {name:<16}{behaviour}")
