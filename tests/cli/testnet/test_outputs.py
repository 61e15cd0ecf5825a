import re
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from checkout import CHECKOUT

from lightbin.opinion_table import planted
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.checker import judge
from lightbin.testnet.scenario.scenario import Scenario


def test_the_summarys_errors_are_those_of_the_predictions_file(lightbin, tmp_path):
    truth = np.random.default_rng(0).choice(["1", "0", ""], (5, 40))
    rows = [["player", *range(40)], *([player, *row] for player, row in enumerate(truth))]
    (tmp_path / "table.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    result = lightbin("sim", "--data", "table.csv", "--budget", "10", "--byzantine", "random:1")
    values = np.array([row["value"] for row in result.predictions]).reshape(4, 40)
    known = truth[:4] != ""
    rates = ((values != truth[:4]) & known).sum(axis=1) / known.sum(axis=1)
    assert result.summary["mean_error"] == pytest.approx(rates.mean())
    assert result.summary["max_error"] == pytest.approx(rates.max())


def test_names_stay_text_in_the_spreadsheet_the_page_and_the_terminal(lightbin, tmp_path):
    header = 'player,=cmd(),-1,"a,""b"""\n'
    (tmp_path / "table.csv").write_text(header + "@ann,1,0,1\n<script>\x1b[2J,1,0,1\n")
    result = lightbin("sim", "--data", "table.csv", "--byzantine", "silent:1")
    assert [(row["player"], row["object"]) for row in result.predictions] == [
        ("'@ann", "'=cmd()"),
        ("'@ann", "-1"),
        ("'@ann", 'a,"b"'),
    ]
    page = (result.folder / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<script>\\x1b[2J" in result.output


@pytest.fixture
def real_run():
    """A sound run, as the launcher would have recorded it."""
    run = simulate(Scenario(planted(4, 40, 1, 0, seed=0), budgets=[20], seed=0))
    run.driver = "tls"
    for pid, record in enumerate(run.peers, 1):
        record.pid = pid
    assert judge(run).ok
    return run


def failures(run):
    return {check.name: check.detail for check in judge(run).checks if not check.ok}


@pytest.mark.parametrize(
    ("field", "value", "check"),
    [
        ("outcome", None, "finished"),
        ("probes", 21, "budget"),
        ("board_hash", "00", "board hash"),
        ("seed", "00", "seed"),
        ("pid", 1, "processes"),
    ],
)
def test_one_peer_can_fail_each_check(real_run, field, value, check):
    setattr(real_run.peers[2], field, value)
    assert list(failures(real_run)) == [check]


def test_the_stored_board_can_fail_a_run_on_which_the_peers_agree(real_run):
    real_run.public.board_hash, real_run.board_error = b"another", "a bad signature"
    assert list(failures(real_run)) == ["board hash", "signatures"]


def test_a_second_history_or_an_honest_peer_exposed_fails_a_real_run(real_run):
    rounds = real_run.public.rounds
    real_run.claimed_blocks = {(3, rounds[3].block_hash): 0, (3, b"other"): 1}
    rounds[-1] = replace(rounds[-1], exposed={2})
    assert list(failures(real_run)) == ["one history", "blame"]
    assert failures(real_run)["one history"].startswith("p0002 closed")


def test_the_election_experiment_prints_measured_and_exact_chances(lightbin):
    result = lightbin(
        "experiment", "election", "--peers", "16", "--dishonest", "1", "--trials", "400"
    )
    cells = re.findall(r"(\S+) \((0\.\d+)\)", result.output.splitlines()[-1])
    assert [exact for _, exact in cells] == ["0.600", "0.866", "0.925"]
    assert all(abs(float(measured) - float(exact)) < 0.07 for measured, exact in cells)


def test_fuzz_fails_with_a_seed_to_replay(lightbin, monkeypatch):
    assert lightbin("fuzz", "--runs", "3", "--seed", "0", "--jobs", "1").status == 0
    monkeypatch.setattr("lightbin.protocol.board.simplex.Simplex.may_extend", lambda *_: False)
    monkeypatch.setattr("lightbin.testnet.netsim.world._PATIENCE_S", 60)
    result = lightbin("fuzz", "--runs", "3", "--seed", "0", "--jobs", "1")
    assert result.status == 1
    assert "lightbin fuzz --runs 1 --seed 0" in result.complaint


def test_the_wheel_holds_all_that_a_run_needs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    assert (tmp_path / "lightbin" / "py.typed").exists()

    # Ahead of the real ones on the path.
    for extra in ("matplotlib", "numba"):
        (tmp_path / f"{extra}.py").write_text("raise ImportError('it is an extra')")
    run = [sys.executable, "-m", "lightbin", "testnet", "run", "--peers=2", "--objects=40"]
    subprocess.run(run, cwd=tmp_path, check=True, capture_output=True)
    where = [sys.executable, "-c", "import lightbin; print(lightbin.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(tmp_path))


def test_the_scoring_experiment_writes_each_runs_figures_and_a_plot(
    lightbin, tmp_path, monkeypatch
):
    monkeypatch.setattr("lightbin.testnet.experiments.scoring.LIAR_COUNTS", (2, 9))
    monkeypatch.setattr("lightbin.testnet.experiments.scoring._LIARS", ["hijack"])
    result = lightbin(
        "experiment", "scoring", "--only", "shares", "--seeds", "2", "--out", "figures"
    )
    assert "9 hijack" in result.output
    assert (tmp_path / "figures" / "shares.csv").read_text().count("victims wrong") == 4
    assert "hijack" in (tmp_path / "figures" / "shares.svg").read_text()
