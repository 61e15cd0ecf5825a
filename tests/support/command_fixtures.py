import fcntl
import json
import os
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


@pytest.fixture
def real_and_simulated(lightbin):
    """The predictions of each. They write to one folder, so each must be seen to succeed."""

    def run(*options):
        real = lightbin("testnet", "run", "--transport=tls", *options)
        assert (real.status, real.complaint) == (0, "")
        predictions = real.predictions
        assert lightbin("verify", real.folder).status == 0
        simulated = lightbin("sim", *options)
        assert (simulated.status, simulated.summary["driver"]) == (0, "sim")
        return predictions, simulated.predictions

    return run


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Whichever worker first needs it runs it, for all of them."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "demo"
    folder.mkdir(exist_ok=True)
    with (folder / "outcome.json").open("a+") as outcome:
        fcntl.flock(outcome, fcntl.LOCK_EX)
        if not os.fstat(outcome.fileno()).st_size:
            command = [sys.executable, "-m", "lightbin", "demo", "--seed", "7"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
            json.dump([done.returncode, done.stdout, done.stderr], outcome)
        outcome.seek(0)
        return Result(*json.load(outcome), folder / "lightbin-demo")
