import subprocess
import sys

import pytest
from results import Result

from lightbin.cli.main import main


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
