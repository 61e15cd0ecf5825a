"""Reading scenarios, placing adversaries, and expectations. All in the ideal simulator."""

import json
import os
import subprocess
import sys

import pytest

from lightbin.opinion_table import planted
from lightbin.testnet.scenario.roles import Part
from lightbin.testnet.scenario.scenario import Scenario

SMALL = ["--peers=8", "--objects=100", "--flips=1", "--budget=60", "--seed=1"]


@pytest.fixture
def sim(lightbin, tmp_path):
    def run(text, *options):
        (tmp_path / "s.toml").write_text(text)
        return lightbin("sim", "s.toml", *options)

    return run


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("peer = 4", "s.toml: unknown key 'peer'; did you mean 'peers'?"),
        ("[expect]\nmean_error_below = 0.1", "did you mean 'mean-error-below'?"),
        ("objects = 4", "'objects'; it belongs under 'data'"),
        ("[data]\npeers = 4", "'data.peers'; it belongs at the top"),
        ("[[fault]]\ndo = 'heal'", "did you mean 'faults'?"),
        ("[[faults]]\ndo = 'kil'", "faults.1.do cannot be 'kil'; did you mean 'kill'?"),
        ("[[faults]]\nround = 1", "faults.1 needs the key 'do'"),
        ("[[faults]]\ndo = 'restart'\nstor = false", "'faults.1.stor'; did you mean 'store'?"),
        ("[[faults]]\ndo = 'delay'", "faults.1: needs the key 'ms'"),
        ("[[faults]]\ndo = 'loss'\nshare = 30", "faults.1.share: expected a number <= 1"),
        ("[[faults]]\ndo = 'kill'\npeers = ['p001']", "no peer 'p001'; did you mean"),
        ("[[faults]]\ndo = 'kill'\npeers = [0]", "they run from 1 to 16"),
        ("[[faults]]\ndo = 'kill'\nround = 28", "the last round is 27"),
        ("[[faults]]\ndo = 'join'\nround = 2", "nobody could begin"),
        ("[[faults]]\ndo = 'partition'\nsides = [[1], [1]]", "on two sides"),
        ("transport = 'tsl'", "did you mean 'tls'?"),
        ("peers = '4'", "peers: expected a whole number, got text"),
        ("[[adversaries]]\nname = 'lone'\nseats = [1]\ncluster = 1", "only one of"),
        ("# empty", "sets nothing"),
        ("data.likes = ['yea']", "other table options"),
        ("peers = ", "s.toml: Invalid value"),
        ("[expect]\nboards-agree = false", "always checked"),
        ("[expect]\nexposed = ['twin']", "no peer 'twin'"),
        ("[[adversaries]]\nname = 'twin'", "twin needs real links"),
        ("[[adversaries]]\nname = 'exec=true'", "use `lightbin testnet run`"),
        ("[[adversaries]]\nname = 'lone'\ncount = 2\nplayers = [1]", "disagree"),
        ("[[adversaries]]\nname = 'lone'\ncount = 8\ncluster = 1", "too few"),
        ("[[adversaries]]\nname = 'lone'\nplayers = [1, 1]", "two parts"),
        ("tolerate = 1\n[[adversaries]]\nname = 'lone'\nseats = [5]", "no seat 5 among 4"),
    ],
)
def test_a_bad_scenario_gets_one_message_that_names_the_fault(sim, text, complaint):
    result = sim(text)
    assert (result.status, result.complaint.count("\n")) == (2, 1)
    assert complaint in result.complaint
    assert not result.folder.exists()


def test_options_override_the_file_whose_paths_are_relative_to_it(lightbin, tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "votes.csv").write_text("player,a,b\nann,yea,0\nbob,yea,yea\ncy,0,yea\n")
    (folder / "echo.sh").write_text("cat")
    text = """
    seed = 5
    budget = 1
    data = {file = "votes.csv", likes = ["yea"], dislikes = [0]}
    adversaries = [{name = "pipe=sh echo.sh"}]
    """
    (folder / "s.toml").write_text(text)
    result = lightbin("sim", folder / "s.toml", "--budget=2", "--set=adversaries.1.players=['ann']")
    assert (result.status, result.summary["run_seed"]) == (0, 5)
    assert [(p["budget"], p["honest"]) for p in result.peers.values()] == [
        (2, False),
        (2, True),
        (2, True),
    ]


def test_adversaries_are_placed_by_player_cluster_and_seat():
    parts = [
        Part("random", seats=(3,)),
        Part("hijack", 2, cluster="p0002"),
        Part("invert", players=("p0009",)),
    ]
    scenario = Scenario(planted(12, 100, 3, 1, seed=0), [50], 0, parts, tolerate=2)
    assert scenario.roles == {2: "random", 7: "hijack", 8: "invert", 10: "hijack"}
    assert list(scenario.group.sealers) == [0, 1, 2, 3, 4, 5, 7]


def test_adversaries_attack_the_cluster_that_they_are_placed_in(sim):
    text = "[[adversaries]]\nname = 'hijack'\nplayers = [2]\n[expect]\nlost-trust = ['hijack']"
    result = sim(text, *SMALL)
    assert (result.status, result.summary["lost_trust"]) == (0, ["p0002"])
    assert "p0002" not in {row["player"] for row in result.predictions}
    scenario = Scenario(planted(8, 100, 2, 1, seed=1), [60], 1, [Part("hijack", players=(2,))])
    assert scenario.plot.victims.tolist() == [3, 5, 7]


def test_each_expectation_can_fail_and_the_exit_status_says_so(sim):
    text = """
    faults = [{do = "join", round = 2, peers = [3]}]
    [expect]
    mean-error-below = 0
    max-error-below = 0
    exposed = [1]
    lost-trust = [1]
    no-late-posts = true
    """
    result = sim(text, *SMALL)
    assert (result.status, result.summary["ok"]) == (1, False)
    assert result.failed_checks == [
        "mean error",
        "max error",
        "exposed",
        "lost trust",
        "no late posts",
    ]
    assert "expected below 0.00%" in (result.folder / "report.html").read_text()


def test_the_simulator_has_absences_and_says_which_faults_it_left_out(sim):
    text = """faults = [
        {do = "join", round = 7, peers = [1]},
        {do = "kill", round = 9, peers = [2, 3]},
        {do = "restart", round = 11, peers = [2]},
        {do = "delay", ms = 50},
    ]"""
    result = sim(text, *SMALL)
    late = [peer["late_rounds"] for peer in result.peers.values()]
    # Each is awaited only once. The second is a leader, and the third is not.
    assert late[:4] == [[0], [9], [10], []]
    assert {row["player"] for row in result.predictions} == result.peers.keys() - {"p0003"}
    assert "Left out    delay every peer by 50 ms" in result.output


def test_a_run_in_which_nobody_survives_fails(sim):
    result = sim("faults = [{do = 'kill', round = 9}]", *SMALL)
    assert (result.status, result.failed_checks) == (1, ["finished"])


def test_the_trace_is_the_same_under_any_hash_seed(tmp_path):
    def results(hash_seed):
        liars = ["--byzantine=pipe=cat:1", "--byzantine=spoiler:1", "--byzantine=echo:1"]
        command = [sys.executable, "-m", "lightbin", "sim", *SMALL, *liars, f"--out={tmp_path}"]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        subprocess.run(command, env=environment, check=True, capture_output=True)
        board_hash = json.loads((tmp_path / "summary.json").read_text())["peers"][0]["board_hash"]
        return board_hash, [path.read_bytes() for path in sorted(tmp_path.glob("*.csv"))]

    assert results("1") == results("2")
