"""Adversaries that users write: `pipe=`, `exec=` and `python=`."""

import json
import subprocess
import sys

import psutil
import pytest
from checkout import CHECKOUT
from groups import PATIENCE_S
from orphans import SPAWNER, await_end_of, await_that, is_running, orphans_in
from results import BRISK, PATIENT, rows_of

from lightbin.testnet.adversaries.command import Program

SMALL = ["--peers=6", "--objects=100", "--clusters=1", "--flips=1", "--budget=60", "--seed=1"]
REAL = ["testnet", "run", "--transport=tls", *SMALL]
HIJACK = f"pipe={sys.executable} {CHECKOUT / 'examples/adversaries/hijack.py'}"


@pytest.fixture
def script(tmp_path):
    """The adversary that runs `body` on each `post`, and prints what that leaves there."""

    def write(body):
        lines = "".join(f"    {line}\n" for line in [*body.splitlines(), "print(json.dumps(post))"])
        source = f"import json, sys\nfor post in map(json.loads, sys.stdin):\n{lines}"
        (tmp_path / "liar.py").write_text(source)
        return f"--byzantine=pipe={sys.executable} liar.py:1"

    return write


def board_hash(result):
    assert (result.status, result.complaint) == (0, "")
    return result.summary["peers"][0]["board_hash"]


@pytest.mark.parametrize(
    "options",
    [
        SMALL,
        ["--data=stars.csv", "--scale", "1", "5", "--seed=1"],
        [*SMALL, "--strategy=paper", "--constant=b=1", "--budget=100"],
    ],
    ids=["likes", "ratings", "paper"],
)
def test_cat_is_an_honest_peer(lightbin, tmp_path, options):
    rows = [["player", *range(30)], *([p, *((p + o) % 5 + 1 for o in range(30))] for p in range(4))]
    (tmp_path / "stars.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    honest = board_hash(lightbin("sim", *options))
    assert board_hash(lightbin("sim", *options, "--byzantine=pipe=cat:1")) == honest


def test_a_line_may_be_longer_than_the_pipes_hold(tmp_path):
    cat, line = Program("cat", tmp_path, {}, interactive=True), b"x" * 2**21
    assert cat.ask(line, PATIENCE_S) == line
    assert cat.stop(gracefully=True).error_output == ""


def test_a_pipe_hijacker_posts_just_what_the_built_in_one_does(lightbin):
    built_in = board_hash(lightbin("sim", "--seed=7", "--byzantine=hijack:3"))
    piped = lightbin("sim", "--seed=7", f"--byzantine={HIJACK}:3")
    assert board_hash(piped) == built_in
    assert piped.summary["mean_error_plain_majority"] > 5 * piped.summary["mean_error"]


def test_a_program_sees_reports_as_documented_and_may_reorder_them(lightbin, script, tmp_path):
    liar = script(
        "print(json.dumps(post), file=open('seen', 'a'))\n"
        "if post['type'] == 'report': post['objects'].reverse(); post['values'].reverse()"
    )
    assert board_hash(lightbin("sim", *SMALL, liar)) == board_hash(lightbin("sim", *SMALL))
    seen = list(map(json.loads, (tmp_path / "seen").read_text().splitlines()))
    assert {post["type"] for post in seen} >= {"join", "reveal", "report", "trust"}
    sample = next(post for post in seen if post["type"] == "report")
    assert [sample[key] for key in ("type", "player", "round", "phase")] == [
        "report",
        "p0006",
        6,
        "sample",
    ]
    assert sample["objects"] == sample["dealt"]
    assert set(sample["values"]) == {0, 1}


def test_bad_answers_and_void_posts_are_counted_by_reason(lightbin, script):
    liar = script(
        "if post['round'] == 1: post['link'] = '0' * 64\n"
        "if post['type'] != 'report': pass\n"
        "elif post['round'] == 6: post['objects'][0] = 'nothing'\n"
        "elif post['round'] == 10: post['values'].append(1)\n"
        "elif post['round'] == 14: post = {'type': 'trust', 'edges': {'p0001': 1}}\n"
        "elif post['round'] == 16: post = None"
    )
    result = lightbin("sim", *SMALL, liar)
    assert result.status == 0
    # Whoever misses a round offers its budget again in the next one of work, and is dealt after it.
    assert result.peers["p0006"]["late_rounds"] == [6, 10, 16]
    assert result.peers["p0006"]["accepted"] == 6
    assert result.peers["p0006"]["refused"] == {
        "a link that is not the one committed to": 1,
        "an unknown object, 'nothing'": 1,
        "a report whose objects and values differ in number": 1,
        "a trust in a round of another kind": 1,
    }


def test_a_program_whose_every_report_is_refused_never_attacked(lightbin, script):
    result = lightbin("sim", *SMALL, script("if 'values' in post: post['values'].append(1)"))
    assert (result.status, result.failed_checks) == (1, ["adversaries"])
    assert "never answered a report with a valid one: a report whose" in result.complaint


def test_a_program_that_is_silent_on_purpose_took_part(lightbin, script):
    result = lightbin("sim", *SMALL, script("post = None"))
    assert (result.status, result.peers["p0006"]["accepted"]) == (0, 0)
    assert result.peers["p0006"]["late_rounds"] == [0]


@pytest.mark.parametrize(
    ("command", "fault", "status"),
    [
        ("echo oops >&2; exit 3", "ended in round 0 (exit status 3)", 3),
        ("read -r x; printf '%s\\n' \"$x\"", "ended in round 1 (exit status 0)", 0),
        ("kill -9 0", "ended in round 0 (signal 9)", -9),
        ("no-such-program", "(exit status 127)", 127),
        ("while read -r x; do echo what; done", "never gave a valid answer", None),
        ("cat /dev/zero", "a line of over 16 MiB", None),
    ],
)
def test_a_broken_program_fails_the_run_unless_allowed(lightbin, command, fault, status):
    options = ["sim", *SMALL, f"--byzantine=pipe={command}:1"]
    result = lightbin(*options)
    assert (result.status, result.failed_checks) == (1, ["adversaries"])
    assert fault in result.complaint
    assert result.peers["p0006"]["exit_status"] == status
    assert len(result.predictions) == 5 * 100
    assert lightbin(*options, "--allow-broken-adversaries").status == 0


def test_programs_that_hang_flood_and_fork_neither_stall_a_testnet_nor_outlive_it(
    lightbin, tmp_path
):
    commands = [
        f"pipe={SPAWNER} yes flood >&2",
        f"exec={SPAWNER} yes flood",
        "exec=echo '<oops>' >&2; exit 7",
    ]
    liars = [f"--byzantine={command}:1" for command in commands]
    options = ["--peers=7", "--tolerate=1", "--set=deadlines.program-ms=2000", *BRISK]
    result = lightbin(*REAL, *options, *liars)
    assert (result.status, result.failed_checks) == (1, ["adversaries"])
    assert len(result.predictions) == 4 * 100
    hung, mute, crashed = (result.peers[name] for name in ("p0007", "p0006", "p0005"))
    assert hung["broken"].startswith("hung")
    assert mute["broken"] == "never linked and sent a frame"
    assert (crashed["exit_status"], crashed["error_output"]) == (7, "<oops>\n")
    assert "flood\n" in hung["error_output"]
    assert len(hung["error_output"]) < 5000
    assert "&lt;oops&gt;" in (result.folder / "report.html").read_text()
    assert len(orphans_in(tmp_path)) == 2
    assert not any(map(is_running, orphans_in(tmp_path)))


def test_after_kill_9_of_the_simulator_no_program_survives(tmp_path):
    liar = f"--byzantine=pipe={SPAWNER} head -n 1; sleep 999:1"
    command = [sys.executable, "-m", "lightbin", "sim", *SMALL, liar]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as simulator:
        assert any("sealed" in line for line in simulator.stdout)
        simulator.kill()
    await_end_of(orphans_in(tmp_path))


def test_after_kill_9_of_a_sweep_no_worker_or_program_survives(tmp_path):
    liar = f"--byzantine=pipe={SPAWNER} touch started; sleep 999:1"
    patient = "--set=deadlines.program-ms=999000"
    command = [sys.executable, "-m", "lightbin", "sweep", *SMALL, liar, patient, "--seeds=1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as sweep:
        await_that((tmp_path / "started").exists)
        descendants = psutil.Process(sweep.pid).children(recursive=True)
        sweep.kill()
    await_end_of([*descendants, *orphans_in(tmp_path)])


WHOLE_PEER = """
import asyncio, json, os, lightbin

async def main():
    plot = json.load(open(os.environ["LIGHTBIN_PLOT"] + "/plot.json"))
    async with lightbin.Node(os.environ["LIGHTBIN_HOME"]) as node:
        await node.score(lambda name: not plot["centre"][name], budget=60)
        await asyncio.sleep(999)

asyncio.run(main())
"""
SLOW_START = """
import sqlite3, sys, time

time.sleep(1)
board = sqlite3.connect("lightbin-run/peers/001-p0001/board.db")
print(board.execute("SELECT count(*) FROM posts").fetchone()[0], "posts so far", file=sys.stderr)
"""
PEEKER = """\
print('{"type": "peek"}')
board = json.loads(input())
print(json.dumps([[p["player"], p["round"]] for p in board["posts"]]), file=open("seen", "a"))
"""


def test_slow_starters_are_waited_for_and_a_peek_shows_the_round_so_far(lightbin, script, tmp_path):
    (tmp_path / "whole_peer.py").write_text(WHOLE_PEER)
    (tmp_path / "slow_start.py").write_text(SLOW_START)
    slow_start = f"{sys.executable} slow_start.py;"
    peeker = script(PEEKER).replace("pipe=", f"pipe={slow_start} ")
    whole_peer = f"--byzantine=exec={slow_start} {sys.executable} whole_peer.py:1"
    options = ["--set=deadlines.program-ms=60000", "--set=faults=[{do='delay', peers=[5], ms=2}]"]
    result = lightbin(*REAL, *PATIENT, *options, peeker, whole_peer)
    assert (result.status, result.complaint) == (0, "")
    assert [peer["late_rounds"] for peer in result.peers.values()] == [[]] * 6
    for name in ("p0005", "p0006"):
        assert result.peers[name]["error_output"].startswith("0 posts so far")
    assert "p0005" in result.summary["lost_trust"] + result.summary["isolated"]
    peeks = list(map(json.loads, (tmp_path / "seen").read_text().splitlines()))
    sealed = [
        json.loads(line)
        for line in lightbin("board", result.folder, "--format=json").output.splitlines()
    ]
    rounds = [post["round"] for post in sealed if post["player"] == "p0006"]
    for number, earlier, peek in zip(rounds, [None, *rounds], peeks, strict=False):
        honest = [p["player"] for p in sealed if p["round"] == number and p["player"] < "p0005"]
        assert all([player, number] in peek for player in honest)
        assert earlier is None or ["p0006", earlier] in peek
    assert len(peeks) == len(rounds) > 12
    opinions = rows_of(result.folder / "peers" / "plot" / "opinions.csv")
    probed = next(row for row in result.predictions if row["probed"] == "1")
    assert opinions[0][probed["object"]] == probed["value"]


CLASSES = """
from lightbin.testnet.adversaries import Adversary

class Contrary(Adversary):
    row = property(lambda self: -self.plot.truth[self.me])

class Buggy(Adversary):
    def rewrite(self, move, phase, situation):
        return move if situation.round < 2 else 1 / 0

class Short(Adversary):
    row = [1]
"""


def test_a_class_is_an_adversary_and_its_bugs_are_its_own(lightbin, tmp_path):
    (tmp_path / "mine.py").write_text(CLASSES)
    inverted = board_hash(lightbin("sim", *SMALL, "--byzantine=invert:1"))
    assert board_hash(lightbin("sim", *SMALL, "--byzantine=python=mine.py:Contrary:1")) == inverted
    buggy = lightbin("sim", *SMALL, "--byzantine=python=mine.py:Buggy:1")
    assert (buggy.status, buggy.peers["p0006"]["accepted"]) == (1, 2)
    assert "ZeroDivisionError" in buggy.peers["p0006"]["error_output"]
    assert "Short.row needs" in lightbin("sim", "--byzantine=python=mine.py:Short:1").complaint
    assert "Contrary, Buggy and Short" in lightbin("sim", "--byzantine=python=mine.py:1").complaint


def test_the_empty_reports_that_follow_refused_ones_do_not_redeem_a_pipe(lightbin, script):
    liar = script("if 'values' in post: post['values'] = [-1 for _ in post['values']]")
    result = lightbin("sim", *SMALL, liar)
    assert result.status == 1
    assert "never answered a report with a valid one" in result.complaint


def test_an_adversary_that_a_fault_stops_before_it_posts_has_not_been_defeated(lightbin):
    faults = '--set=faults=[{do="kill", peers=[6]}, {round=8, do="resume", peers=[6]}]'
    result = lightbin("sim", *SMALL, "--byzantine=hijack:1", faults)
    assert result.status == 1
    assert "p0006 (hijack) was stopped before it posted" in result.complaint
