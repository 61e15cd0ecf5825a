import csv
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from lightbin.cli.main import main


@dataclass
class Result:
    status: int
    output: str
    complaint: str
    folder: Path

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def predictions(self):
        with (self.folder / "predictions.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def lightbin(tmp_path, capsys, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr(), tmp_path / "lightbin-run")

    return run


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-m", "lightbin", "demo", "--seed", "7"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    return Result(done.returncode, done.stdout, done.stderr, folder / "lightbin-demo")
