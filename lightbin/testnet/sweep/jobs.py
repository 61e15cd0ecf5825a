"""One run of a sweep, and the cache of finished ones from which a sweep resumes."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from lightbin.errors import InputError
from lightbin.testnet.report import render_report
from lightbin.testnet.results.checker import judge
from lightbin.testnet.results.outputs import summarize
from lightbin.testnet.results.run import Run
from lightbin.testnet.results.shares import shares_of
from lightbin.testnet.workers import code_hash, file_hash

RUNS_FOLDER = "runs"
METRICS = (
    "mean_error",
    "max_error",
    "mean_error_plain_majority",
    "mean_error_alone",
    "mean_absolute_error",
    "median_wait_rounds",
    "median_wait_s",
    "late_honest_posts",
    "seconds",
    "cpu_s",
    "memory_bytes",
    "bytes_sent",
    "honest_cpu_s",
    "honest_memory_bytes",
    "honest_bytes_sent",
)


@dataclass(frozen=True)
class Job:
    point: dict[str, object]
    """The values of the keys that vary."""
    seed: int
    driver: str
    spec: dict[str, Any]
    inputs: dict[str, str]
    """The hash of each file that it reads."""

    @cached_property
    def id(self) -> str:
        """It changes with anything that could change the result."""
        causes = [self.spec | {"seed": self.seed}, self.driver, self.inputs, code_hash()]
        return hashlib.sha256(json.dumps(causes).encode()).hexdigest()[:24]

    @property
    def label(self) -> str:
        return ", ".join(f"{k}={value}" for k, value in {**self.point, "seed": self.seed}.items())

    def check_inputs(self) -> None:
        """Called where the job runs, which may be another machine."""
        for path, expected in self.inputs.items():
            if file_hash(Path(path)) != expected:
                raise InputError(f"a worker's {path} is not the one that the sweep began with")


class Result(msgspec.Struct):
    job_id: str
    code_hash: str
    metrics: dict[str, int | float]
    board_hash: str | None
    failure: str | None
    report: str | None
    """The page, if the run failed."""


def measure(job: Job, run: Run) -> Result:
    verdict = judge(run)
    summary = summarize(run, verdict)
    metrics = {name: summary[name] for name in METRICS if summary.get(name) is not None}
    return Result(
        job.id,
        code_hash(),
        json.loads(json.dumps(metrics)),
        run.board_hash,
        "; ".join(f"{check.name}: {check.detail}" for check in verdict.failures) or None,
        None if verdict.ok else render_report(run, verdict, shares_of(run)),
    )


class ResultCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def report_of(self, job: Job) -> Path:
        return self._folder / f"{job.id}.html"

    def get(self, job: Job) -> Result | None:
        """A file that an interruption cut short is no result."""
        try:
            return msgspec.json.decode(self._file_of(job).read_bytes(), type=Result)
        except FileNotFoundError, msgspec.DecodeError:
            return None

    def put(self, job: Job, result: Result) -> None:
        if result.code_hash != code_hash():
            raise InputError("a worker runs another version of lightbin than this one")
        if result.report:
            self.report_of(job).write_text(result.report, encoding="utf-8")
        figures = msgspec.structs.replace(result, report=None)
        self._file_of(job).write_bytes(msgspec.json.encode(figures))

    def _file_of(self, job: Job) -> Path:
        return self._folder / f"{job.id}.json"
