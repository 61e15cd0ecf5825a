"""What a sweep leaves: a row a run, means with confidence intervals, plots and a manifest."""

import json
import platform
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from lightbin.spreadsheet import write_csv
from lightbin.testnet.sweep.estimates import Estimate, estimate
from lightbin.testnet.sweep.jobs import METRICS, Job, Result
from lightbin.testnet.sweep.plot import plot
from lightbin.testnet.workers import code_hash, file_hash

RESULTS_FILE = "results.csv"
MEANS_FILE = "means.csv"
MANIFEST_FILE = "manifest.json"
PLOT_FILES = ("plot.svg", "plot.pdf")
FILES = (RESULTS_FILE, MEANS_FILE, *PLOT_FILES, MANIFEST_FILE)

_PACKAGES = ("lightbin", "numpy", "scipy", "msgspec", "pynacl", "cryptography")

Done = Sequence[tuple[Job, Result]]


def write_all(planned: Sequence[Job], done: Done, folder: Path) -> None:
    keys = list(planned[0].point)
    metrics = [name for name in METRICS if any(name in result.metrics for _, result in done)]
    rows = (
        [*_cells(j), j.seed, int(not r.failure), *map(r.metrics.get, metrics), r.failure, j.id]
        for j, r in done
    )
    write_csv(folder / RESULTS_FILE, [*keys, "seed", "ok", *metrics, "failure", "run"], rows)
    estimates = list(_estimates(done))
    header = [*keys, "metric", "runs", "mean", "low", "high"]
    write_csv(folder / MEANS_FILE, header, ([*point, *rest] for point, *rest in estimates))
    try:
        if estimates:
            plot(keys, estimates, [folder / name for name in PLOT_FILES])
    finally:  # matplotlib may be missing.
        manifest = json.dumps(_manifest(planned, done, folder), indent=2)
        (folder / MANIFEST_FILE).write_text(manifest + "\n", encoding="utf-8")


def _cells(job: Job) -> tuple[str | float, ...]:
    return tuple(
        value
        if isinstance(value, str | int | float) and type(value) is not bool
        else json.dumps(value)
        for value in job.point.values()
    )


def _estimates(done: Done) -> Iterator[Estimate]:
    samples = defaultdict(list)
    for job, result in done:
        for metric, value in result.metrics.items():
            samples[_cells(job), metric].append(value)
    for (point, metric), values in samples.items():
        yield estimate(point, metric, values)


def _manifest(jobs: Sequence[Job], done: Done, folder: Path) -> dict[str, object]:
    finished = {job.id for job, _ in done}
    return {
        "format": 1,
        "driver": jobs[0].driver,
        "platform": platform.platform(),
        "versions": {"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
        "code_sha256": code_hash(),
        "inputs_sha256": {path: hashed for job in jobs for path, hashed in job.inputs.items()},
        "outputs_sha256": {
            name: file_hash(folder / name) for name in FILES if (folder / name).exists()
        },
        "scenarios": [job.spec for job in {_cells(job): job for job in jobs}.values()],
        "runs": [
            {"run": job.id, **job.point, "seed": job.seed, "board_hash": result.board_hash}
            for job, result in done
        ],
        "missing_runs": [{**job.point, "seed": job.seed} for job in jobs if job.id not in finished],
    }
