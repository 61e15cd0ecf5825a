"""`node run`, with each kind of probe."""

import shlex
import signal
import sys
from pathlib import Path

import pytest
from daemons import HOSTILE, QUICK, eventually

from lightbin.cli.peer.probes import CommandProbe, ProbeError

OBJECTS = [f"o{number}" for number in range(12)]


def own_opinions(peer):
    scores = peer("scores", "--json").json["scores"]
    return {score["object"]: score for score in scores if score["own"]}


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_a_command_gets_names_as_data_and_the_daemon_scores_each_batch(ann, start, tmp_path):
    Path("judge").write_text(
        'read -r name; [ "$name" = "$LIGHTBIN_OBJECT" ] && [ $# = 0 ] || exit 3\n'
        'printf "%s\\n" "$name" >> seen; case $name in o1) echo no;; *) echo yes;; esac'
    )
    daemon = start(ann, "--command", "sh judge", "--jobs", 2, "--budget", 100)
    ann("objects add", "--", *HOSTILE)
    daemon.until_it_says("ready for 5 objects")
    ann("objects add", "o1", "o2")
    daemon.until_it_says("ready for 7 objects")

    assert sorted(Path("seen").read_text().splitlines()) == sorted([*HOSTILE, "o1", "o2"])
    assert not (tmp_path / "run").exists()
    assert [name for name, score in own_opinions(ann).items() if not score["value"]] == ["o1"]
    assert "a daemon is running" in ann("node run", status=1).complaint
    assert (ann.home / "api-token").read_text().strip() not in daemon.log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes in /proc")
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_daemon_and_its_probes_children(ann, start, how):
    ann("objects add", *OBJECTS)
    Path("judge").write_text("trap '' TERM INT; sleep 100 & echo $$ $! > new; mv new pids; wait")
    daemon = start(ann, "--command", "sh judge")
    eventually(Path("pids").exists)
    pids = Path("pids").read_text().split()
    assert [is_alive(pid) for pid in pids] == [True, True]

    assert daemon.stop(how) == 0
    eventually(lambda: not any(map(is_alive, pids)), 10)
    assert "Traceback" not in daemon.log.read_text()
    assert not (ann.home / "api-url").exists()


def test_the_daemon_outlives_a_probe_that_keeps_failing(ann, start):
    ann("objects add", *OBJECTS)
    Path("judge").write_text("echo >> calls; [ $(wc -l < calls) -gt 8 ] && echo yes")
    daemon = start(ann, "--command", "sh judge", "--share", 1)
    daemon.until_it_says("probes keep failing")
    ann("objects add", "later")
    eventually(lambda: "later" in own_opinions(ann))


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo maybe", "'maybe' is not yes, no or pass"),
        ("true", "'' is not yes"),
        ("echo yes; exit 1", "status 1"),
        ("yes", "far more than an answer"),
    ],
)
async def test_a_command_that_gives_no_answer_fails(script, why):
    command = CommandProbe(shlex.join(["sh", "-c", script]), None, 60, by_status=False)
    with pytest.raises(ProbeError, match=why):
        await command.probe("o1", {})


async def test_an_answer_counts_although_the_command_leaves_a_child_running():
    command = CommandProbe("sh -c 'sleep 1000 & echo yes'", None, 60, by_status=False)
    assert await command.probe("o1", {}) is True


async def test_a_command_may_answer_by_its_status_and_has_a_time_limit():
    grep = CommandProbe("grep -x good", None, 60, by_status=True)
    names = ["good", "bad", "bad\ngood", "a\0b"]
    assert [await grep.probe(name, {}) for name in names] == [True, False, None, None]
    with pytest.raises(ProbeError, match="took over"):
        await CommandProbe("sleep 100", None, 0.05, by_status=True).probe("o1", {})


def test_a_table_gives_ratings_and_is_read_again_when_it_grows(peer, start):
    ann = peer("ann")
    ann("group create", *QUICK, "--scale", 1, 5)
    Path("t.csv").write_text("player;a;b\nbob;1;1\nann;4,5;2\n")
    daemon = start(ann, "--table", "t.csv", "--budget", 9)
    ann("objects add", "a", "b", "unknown")
    daemon.until_it_says("ready for 3 objects")
    Path("t.csv").write_text("player;c\nann;5\n")
    ann("objects add", "c")
    daemon.until_it_says("ready for 4 objects")
    assert {name: s["rating"] for name, s in own_opinions(ann).items()} == {
        "a": 4.5,
        "b": 2,
        "c": 5,
    }


def test_questions_and_answers_survive_a_restart(ann, start):
    def waiting():
        return ann("questions", "--json").json["objects"]

    ann("objects add", *OBJECTS)
    daemon = start(ann, "--ask", "--budget", 8)
    ann("answer", eventually(waiting)[0], "yes")
    first, *rest = eventually(lambda: len(names := waiting()) > 1 and names)
    ann("answer", first, "perhaps", status=2)
    ann("answer", first, "no")
    ann("answer", first, "yes", status=1)
    assert daemon.stop() == 0

    daemon = start(ann, "--ask", "--budget", 8)
    eventually(lambda: waiting() == rest)
    ann("objects retire", rest[0])
    eventually(lambda: rest[0] not in waiting())
    assert own_opinions(ann)[first]["value"] is False


def test_unanswered_questions_do_not_keep_a_person_out_of_the_next_run(peer, start):
    ann, bob = peer("ann"), peer("bob")
    ann("group create", *QUICK, "--work-round", "300ms")
    start(ann, "--ask", "--budget", 9)
    bob("group join", ann("group invite").output)
    diligent = start(bob, "--command", "echo yes", "--budget", 9)
    for count, name in enumerate(("first", "second"), 1):
        bob("objects add", name)
        diligent.until_it_says(f"ready for {count} object")
        eventually(lambda name=name: name in ann("questions", "--json").json["objects"])


def test_questions_that_nobody_answers_do_not_keep_the_next_run_from_starting(peer, start):
    ann, bob = peer("ann"), peer("bob")
    ann("group create", *QUICK, "--work-round", "300ms", "--short-round", "1s")
    start(ann)
    bob("group join", ann("group invite").output)
    start(bob, "--ask", "--budget", 9)
    for name in ("first", "second"):
        ann("objects add", name)
        eventually(lambda name=name: name in bob("questions", "--json").json["objects"])


def test_by_default_daemons_share_the_work_on_objects_that_come_singly(peer, start):
    ann, bob = peer("ann"), peer("bob")
    ann("group create", *QUICK)
    start(ann, "--command", "echo yes")
    bob("group join", ann("group invite").output)
    start(bob, "--command", "echo yes")
    for number in range(40):
        ann("objects add", f"o{number}")
    eventually(lambda: not bob("scores", "--json").json["unscored"])
    assert 0 < len(own_opinions(bob)) <= 40 / 4 + 8

    ann("opinions set", "o39", "no", "--publish")
    said = {"peer": "ann", "value": False}.items()
    eventually(
        lambda: any(said <= r.items() for r in bob("explain", "o39", "--json").json["reasons"])
    )
