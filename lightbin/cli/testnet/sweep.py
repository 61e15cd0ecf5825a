"""A sweep: from a grid of scenarios to jobs, and from those to results."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import product
from math import prod
from os.path import abspath, isfile
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec.structs import replace

from lightbin.cli.output import echo, echo_fields, warn
from lightbin.cli.testnet.plots import plots_if_installed
from lightbin.cli.testnet.scenarios.keys import Tree, read_value
from lightbin.cli.testnet.scenarios.reading import spec_of
from lightbin.cli.testnet.scenarios.spec import Spec, build
from lightbin.errors import InputError, LightbinError
from lightbin.node.net.transports import default_transport
from lightbin.testnet.ideal import check_simulable, simulate
from lightbin.testnet.launcher import check_launchable, launch
from lightbin.testnet.results.folder import claim_folder
from lightbin.testnet.results.run import SIM
from lightbin.testnet.scenario.faults import PeerStart, PeerStop
from lightbin.testnet.scenario.scenario import Scenario
from lightbin.testnet.sweep import results
from lightbin.testnet.sweep.clusters import map_locally, map_on_cluster
from lightbin.testnet.sweep.jobs import RUNS_FOLDER, Job, Result, ResultCache, measure
from lightbin.testnet.workers import file_hash
from lightbin.wording import counted

_MAX_RUNS = 100_000
_NETWORK_KEYS = ("transport", "topology", "deadlines")

Point = dict[str, object]


def run_jobs(jobs: list[Job], folder: Path, processes: int | None, scheduler: str | None) -> None:
    with claim_folder(folder, "sweep", results.FILES, kept=[RUNS_FOLDER]):
        cache = ResultCache(folder / RUNS_FOLDER)
        by_id = {job.id: job for job in jobs}
        to_do = [job for job in by_id.values() if not cache.get(job)]
        driver = jobs[0].driver
        echo(f"{counted(len(by_id), 'run')} by {driver}; {len(by_id) - len(to_do)} already done")
        if scheduler:
            arrivals = map_on_cluster(_run_job, to_do, scheduler)
        else:
            # A testnet fills the machine by itself.
            arrivals = map_locally(_run_job, to_do, processes or (None if driver == SIM else 1))
        try:
            with closing(arrivals):
                for number, result in enumerate(arrivals, 1):
                    cache.put(job := by_id[result.job_id], result)
                    echo(f"{number} of {len(to_do)}: {job.label}: {result.failure or 'ok'}")
        finally:  # Whatever stops a sweep, its finished runs are written down.
            done = [(job, kept) for job in jobs if (kept := cache.get(job))]
            with plots_if_installed():
                results.write_all(jobs, done, folder)
            part = f" (only {len(done)} of {len(jobs)} runs)" * (len(done) < len(jobs))
            echo()
            echo_fields(("Results", f"{folder / results.RESULTS_FILE}{part}"))
    if failed := [job for job, result in done if result.failure]:
        report = cache.report_of(failed[0])
        raise LightbinError(f"{len(failed)} of {len(done)} runs failed; see {report}")
    echo_fields(("Verdict", "all checks hold in every run"))


def plan_jobs(
    tree: Tree, vary: Sequence[tuple[str, str]], seeds: int, driver: str | None
) -> list[Job]:
    """Every case is built once here, so that a bad one stops the sweep before it starts."""
    cases = list(_cases(tree, vary, seeds))
    scenarios = [build(spec, spec.seed or 0) for _, spec in cases]
    of_the_network = [key for key, _ in vary if key.partition(".")[0] in _NETWORK_KEYS]
    needs_network = bool(of_the_network) or any(map(_needs_network, scenarios))
    driver = driver or ("testnet" if needs_network else SIM)
    if driver == SIM and of_the_network:
        raise InputError(f"sim has no network, so varying {of_the_network[0]} would change nothing")
    jobs = []
    for (point, spec), scenario in zip(cases, scenarios, strict=True):
        if driver == SIM:
            check_simulable(scenario)
        else:
            spec = replace(spec, transport=(transport := spec.transport or default_transport()))
            check_launchable(scenario, transport)
        inputs = {path: file_hash(Path(path)) for path in _input_files(spec)}
        numbers = range(scenario.seed, scenario.seed + seeds)
        jobs += [Job(point, seed, driver, msgspec.to_builtins(spec), inputs) for seed in numbers]
    if driver == SIM and needs_network:
        warn("sim has no network and no time, so it leaves out faults of those")
    return jobs


def _cases(tree: Tree, vary: Sequence[tuple[str, str]], seeds: int) -> Iterator[tuple[Point, Spec]]:
    axes = {key: _values(key, text) for key, text in vary}
    if len(axes) < len(vary):
        raise InputError("--vary names a key twice")
    if "seed" in axes:
        raise InputError("to vary the seed, use --seeds and --seed")
    if (runs := seeds * prod(map(len, axes.values()))) > _MAX_RUNS:
        raise InputError(f"a sweep has at most {_MAX_RUNS:,} runs, not {runs:,}")
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        spec = spec_of(tree, point.items())
        # Workers elsewhere have another working folder.
        data = replace(spec.data, file=spec.data.file and abspath(spec.data.file))
        parts = tuple(replace(part, folder=abspath(part.folder)) for part in spec.adversaries)
        yield point, replace(spec, data=data, adversaries=parts)


def _values(key: str, text: str) -> list[object]:
    values = read_value(f"[{text}]")
    if not isinstance(values, list):
        values = list(map(read_value, _split(text)))
    if not values or any(values.count(value) > 1 for value in values):
        raise InputError(f"--vary {key} needs values that differ, such as {key}=1,2,3")
    return values


def _split(text: str) -> list[str]:
    """At the commas, but for those within the brackets of a name such as a hybrid's."""
    parts: list[str] = []
    for piece in text.split(","):
        if parts and parts[-1].count("(") > parts[-1].count(")"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return parts


def _needs_network(scenario: Scenario) -> bool:
    return any(adversary.needs_network for adversary in scenario.adversaries.values()) or any(
        fault.seconds or not isinstance(fault, PeerStop | PeerStart) for fault in scenario.faults
    )


def _input_files(spec: Spec) -> Iterator[str]:
    """The data, and whatever files the adversaries' commands name."""
    if spec.data.file:
        yield spec.data.file
    for part in spec.adversaries:
        with suppress(ValueError):
            command = part.name.partition("=")[2].replace(".py:", ".py ")
            words = shlex.shlex(command, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            yield from filter(isfile, (str(Path(part.folder, word)) for word in words))


def _run_job(job: Job) -> Result:
    spec = msgspec.convert(job.spec, Spec)
    try:
        job.check_inputs()
        scenario = build(spec, job.seed)
    except InputError as error:
        raise InputError(f"{job.label}: {error}") from None
    if job.driver == SIM:
        return measure(job, simulate(scenario))
    assert spec.transport
    with TemporaryDirectory() as folder:
        return measure(job, launch(scenario, spec.transport, Path(folder)))
