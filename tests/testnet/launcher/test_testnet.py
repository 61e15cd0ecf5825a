"""Real runs, a process for each peer."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from groups import PATIENCE_S
from orphans import SPAWNER, await_end_of, await_that, is_running, orphans_in
from results import BRISK, SHORT

pytestmark = pytest.mark.usefixtures("shared_fork_server")

SMALL = ["--peers", "4", "--objects", "120", "--budget", "60", "--flips", "1", "--seed", "3"]
# A run that is to stall need not wait longer for it on a busy machine.
STALLING = [*SMALL, *BRISK, "--transport=tls", "--set=deadlines.adapt=false"]


def test_the_demo_exposes_its_liars_and_beats_both_baselines(demo):
    assert (demo.status, demo.complaint) == (0, "")
    assert "round 27 (trust) is sealed: 28 of 28" in demo.output
    assert "all 14 honest peers agree" in demo.output
    assert "Lost trust  p0015 (hijack) and p0016 (hijack)\n" in demo.output
    summary = demo.summary
    assert summary["mean_error"] < 0.013 < 0.04 < summary["mean_error_plain_majority"]
    assert summary["mean_error_alone"] > 0.3


def test_the_demo_has_a_process_a_peer_one_board_and_one_seed(demo):
    peers = demo.summary["peers"]
    assert (
        len({peer["pid"] for peer in peers})
        == len(list(demo.folder.glob("peers/*/peer.log")))
        == 16
    )
    assert len({(peer["board_hash"], peer["seed"]) for peer in peers}) == 1
    assert [peer["honest"] for peer in peers] == [True] * 14 + [False] * 2
    assert max(peer["probes"] for peer in peers) == 250
    assert len(demo.predictions) == 14 * 1000
    assert sum(row["probed"] == "1" for row in demo.predictions) == 14 * 250


def test_the_demo_predicts_what_the_simulator_does(demo, lightbin):
    simulated = lightbin("sim", "--byzantine", "hijack:2", "--seed", "7")
    assert simulated.summary["peers"][0]["seed"] == demo.summary["peers"][0]["seed"]
    assert simulated.predictions == demo.predictions


def test_a_silent_peer_is_tolerated(lightbin, transport):
    result = lightbin(
        "testnet", "run", *SMALL, *BRISK, "--transport", transport, "--byzantine=silent:1"
    )
    assert result.status == 0
    assert "all 3 honest peers agree" in result.output
    assert lightbin("verify", result.folder).status == 0


def test_too_many_silent_peers_end_in_one_clear_message_and_a_report(lightbin):
    result = lightbin("testnet", "run", *STALLING, "--byzantine=silent:2")
    assert result.status == 2
    assert result.complaint.count("\n") == 1
    assert "stalled" in result.complaint
    assert "at most 1 may be Byzantine, and here they are p0003 and p0004" in result.complaint
    assert result.summary["ok"] is False
    assert "A check failed" in (result.folder / "report.html").read_text()


@contextmanager
def run_under_way(folder, *options):
    command = [sys.executable, "-m", "lightbin", "testnet", "run", "--peers=5", "--transport=tls"]
    # The pause holds the run up, so that it cannot end before the test has had its way.
    hold = 'faults=[{do="pause", round=1}, {do="resume", round=1, seconds=3600}]'
    with subprocess.Popen(
        [*command, "--set", hold, *options],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell that runs tests in the background has them ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as launcher:
        try:
            assert any("pause" in line for line in launcher.stdout)
            processes = psutil.Process(launcher.pid).children(recursive=True)
            assert len(processes) >= 1 + 5
            yield launcher, processes
        finally:
            with suppress(ProcessLookupError):
                launcher.kill()


def test_a_run_shares_the_machine_but_not_its_folder_and_ctrl_c_leaves_no_process(
    tmp_path, lightbin
):
    with run_under_way(tmp_path, "--seed=3") as (launcher, processes):
        beside = lightbin("testnet", "run", *SMALL, *SHORT, "--transport=tls", "--out=other")
        assert beside.status == 0
        for command in (["sim"], ["testnet", "run"]):
            assert "another run is using" in lightbin(*command).complaint
        os.killpg(launcher.pid, signal.SIGINT)
        assert launcher.wait(PATIENCE_S) == 130
        assert not any(map(is_running, processes))
        assert launcher.stderr.read() == "lightbin: interrupted\n"
    assert "the run was interrupted" in (tmp_path / "lightbin-run" / "report.html").read_text()


def test_after_kill_9_of_the_launcher_no_peer_or_adversary_survives(tmp_path):
    liars = [f"--byzantine=pipe={SPAWNER} cat:1", f"--byzantine=exec={SPAWNER} sleep 999:1"]
    # By joining late, the mute one keeps nobody waiting.
    faults = '[{do="join", peers=[4], seconds=0.001}, {do="pause", round=1, peers=[1, 2]}'
    faults += ', {do="resume", round=1, seconds=3600}]'
    with run_under_way(tmp_path, *BRISK, *liars, f"--set=faults={faults}") as (launcher, processes):
        await_that(lambda: len(orphans_in(tmp_path)) == 2)
        assert all(map(is_running, orphans_in(tmp_path)))
        launcher.kill()
        await_end_of([*processes, *orphans_in(tmp_path)])


def test_a_peer_that_dies_fails_the_run_by_name_and_leaves_a_report(tmp_path):
    with run_under_way(tmp_path, "--set=faults.1.peers=[1, 2, 3]") as (launcher, processes):
        # The latest to be forked is not among those paused.
        max(processes, key=lambda process: (process.create_time(), process.pid)).kill()
        _, complaint = launcher.communicate(timeout=PATIENCE_S)
    assert launcher.returncode == 1
    assert "exited early with signal 9" in complaint
    assert "exited early" in (tmp_path / "lightbin-run" / "report.html").read_text()


def test_ratings_and_unequal_budgets_on_real_processes(real_and_simulated, tmp_path):
    rows = [["player", *range(30)], *([p, *((p + o) % 5 + 1 for o in range(30))] for p in range(4))]
    (tmp_path / "stars.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    options = ["--data", "stars.csv", "--scale", "1", "5", "--budget", "10/25", "--seed", "1"]
    real, simulated = real_and_simulated(*options)
    assert real == simulated
    probed = [row for row in real if row["probed"] == "1"]
    assert len(probed) == 2 * (10 + 25)
    for row in probed:
        assert float(row["rating"]) == pytest.approx(
            (int(row["player"]) + int(row["object"])) % 5 + 1, abs=0.03
        )


PAPER = ["--strategy=paper", "--constant=b=1", "--clusters=1", "--flips=1", "--tolerate=0"]


def test_the_papers_strategy_on_real_processes(real_and_simulated):
    real, simulated = real_and_simulated(*PAPER, "--peers=6", "--objects=300", "--seed=1")
    assert real == simulated
    assert any(row["probed"] == "0" for row in real)


@pytest.mark.parametrize("command", [["sim"], ["testnet", "run", "--transport", "tls"]])
def test_the_papers_strategy_says_when_the_budget_is_too_small(lightbin, command):
    result = lightbin(*command, *PAPER, "--peers=4", "--objects=40", "--budget=20")
    assert result.status == 2
    assert "needs more than the budget of 20 probes" in result.complaint


def test_a_stall_is_blamed_on_the_faults_before_the_liars(lightbin):
    faults = '--set=faults=[{round=2, do="restart", peers=[1, 2], store=false}]'
    result = lightbin("testnet", "run", *STALLING, "--byzantine=hijack:2", faults)
    assert result.status == 1
    assert "a lost store bars p0001 and p0002 from voting" in result.complaint
