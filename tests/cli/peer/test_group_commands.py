"""Founding, membership, backup and recovery, from the command line."""

import asyncio
import io
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from daemons import HOSTILE, QUICK, eventually

from lightbin import Home, Node


def members(peer):
    return {member["name"]: member for member in peer("group members", "--json").json["peers"]}


def address_of(peer):
    return peer("status", "--json").json["address"]


def invite(host, guest):
    guest("group join", host("group invite").output)
    return guest


def test_members_come_change_and_go(ann, peer, served, monkeypatch):
    bob, cho, dee = (peer(name, address=None) for name in ("bob", "cho", "dee"))
    with served(ann):
        piped = io.BytesIO(ann("group invite").output.encode())
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
        bob("group join")

        revoked = ann("group invite").output.strip()
        assert len(ann("group invites", "--json").json["invites"]) == 1
        ann("group revoke", revoked)
        cho("group join", revoked, status=1)

        assert "needs 1 more sealer" in bob("group admit", "cho", cho.key).complaint
        (motion,) = ann("group motions", "--json").json["motions"]
        assert "passed: admit cho" in ann("group approve", motion["id"]).output
        cho("group join", ann("group card").output)

        ann("group appoint", "cho", "guest")
        ann("group replace-key", "cho", dee.key)
        bob("group change-key")
        eventually(lambda: members(ann)["cho"]["role"] == "guest")
        assert members(ann)["cho"]["key"] == dee.key
        assert members(ann)["bob"]["key"] != bob.key

        ann("trust", "bob", 2)
        ann("mute", "cho")
        _, for_bob, for_cho = ann("group members", "--json", "--graph", "trust").json["peers"]
        assert for_bob["reputation"] > 0
        assert for_cho["leaning"] == "muted"

        ann("group remove", "cho")
        bob("group leave")
        eventually(lambda: list(members(ann)) == ["ann"])


def test_a_change_with_no_quorum_is_queued_and_sealed_later(peer, served):
    ann, *others = founders = [peer(name) for name in ("ann", "bob", "cho", "dee")]
    sealers = [f"--sealer={other.home.name}={other.key}" for other in others]
    assert "4, of which 1 may be offline" in ann("group create", *QUICK, *sealers).output

    complaint = ann("objects add", "o1", "--wait", "50ms").complaint
    assert "no member answered" in complaint
    assert "queued, not sealed" in complaint
    shown = ann("status").output
    assert "1 change not yet sealed" in shown
    assert "4, of which 1 may be offline" in shown

    with served(ann), ExitStack() as stack:
        for other in founders[1:3]:
            genesis, where = ann.home / "group.genesis", f"ann={address_of(ann)}"
            other("group join", "--genesis", genesis, "--peer", where)
            stack.enter_context(served(other))
        eventually(lambda: others[0]("objects list").output == "object\no1\n")
        assert "needs 2 more sealers" in ann("group invite", "--wait", "1m").complaint


def test_a_restored_member_has_its_opinions_and_takes_part(ann, peer, served):
    ann("objects add", "o1", "o2")
    with served(ann):
        bob = invite(ann, peer("bob"))
        with served(bob):
            bob("opinions set", "o1", "no")
            bob("pin", "ann")
            bob("backup", "bob.zip")
        shutil.rmtree(bob.home)
        assert Path("bob.zip").stat().st_mode & 0o077 == 0

        again = peer("bob-again", init=False)
        assert bob.key in again("restore", "bob.zip").output
        again("restore", "bob.zip", status=2)
        again("objects add", "o3", "--wait", "1m")
        assert "o1,0,0.0,1," in again("scores").output
        assert members(again)["ann"]["leaning"] == "pinned"
        assert ann("objects list").output.split() == ["object", "o1", "o2", "o3"]


def test_a_group_recovers_from_the_loss_of_its_sealer(ann, peer, served):
    with served(ann):
        bob, cho = (invite(ann, peer(name)) for name in ("bob", "cho"))
        bob("objects add", "o1", "--wait", "1m")
    bob("group recover", "--sealers", "bob", "--without", "ann")
    cho("group recover", "--genesis", bob.home / "group.genesis")
    with served(bob):
        cho("config", "--peer", f"bob={address_of(bob)}")
        cho("objects add", "o2", "--wait", "1m")
        assert bob("objects list").output.split() == ["object", "o1", "o2"]
        assert list(members(bob)) == ["bob", "cho"]


async def test_only_a_node_that_stands_in_posts_in_another_members_run(peer):
    ann, bob = peer("ann"), peer("bob")
    ann("group create", *QUICK, "--short-round", "1d", "--member", f"bob={bob.key}")
    bob("group join", "--genesis", ann.home / "group.genesis")
    async with Node(bob.home) as scorer:
        async with Node(ann.home, scores=False, stands_in=False) as visitor:
            visitor.add_addresses({"bob": scorer.address})
            await scorer.add_objects(["o1"])
            scoring = asyncio.create_task(scorer.score(bool, 1))
            while visitor.status().phase == "idle":
                await asyncio.sleep(0.01)
            await visitor.post("topic", b"a block is sealed meanwhile")
            assert (visitor.status().round, visitor.status().waiting_for) == (0, ("ann",))
        async with Node(ann.home, scores=False) as sealer:
            sealer.add_addresses({"bob": scorer.address})
            assert (await scoring)["o1"].probed


def test_names_stay_text_in_csv_json_and_on_a_terminal(ann, monkeypatch):
    ann("objects add", "--", *HOSTILE)
    assert "\x1b" not in ann("scores").output
    assert "\n'=cmd|" in ann("scores").output
    assert "\n'--version" in ann("objects list").output
    as_json = ann("objects list", "--json")
    assert as_json.json["objects"] == HOSTILE
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = ann("scores").output + ann("explain", HOSTILE[2]).output
    assert shown.count(r"\x1b[2J") == 2
    assert "\x1b" not in shown + as_json.output


def test_settings_and_timings_are_kept(peer):
    ann = peer("ann", address=None)
    Path("objects.csv").write_text("id;object\n1;a\n2;b\n")
    ann("config", "--address", "127.0.0.1:0", "--name", "anne")
    ann("group create", "--objects", "objects.csv", "--work-round", "1d12h", "--patient")
    group = Home(ann.home).group()
    assert (group.timing.work_round_ms, group.timing.patient) == (129_600_000, True)
    assert (group.terms.objects, group.name(0)) == (("a", "b"), "anne")
    assert "only dials out" in ann("config", "--dial-out-only").output
    Path("held.csv").write_text("player,a,b\nanne,no,\n")
    assert "recorded 1 opinion" in ann("opinions load", "held.csv").output
    assert "a,0,0.0,1," in ann("scores").output


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["init"], "not empty"),
        (["config", "--address", "nowhere"], "host:port"),
        (["config", "--name", "eve"], "keeps its name"),
        (["group create"], "another group"),
        (["group create", "--work-round", "10"], "such as 500ms"),
        (["group create", "--gossip-delay", "0s"], "--gossip-delay is out of range"),
        (["group create", "--deals", "11"], "--deals is out of range"),
        (["group create", "--sealer", "bob=12"], "64 hex digits"),
        (["group join", "hello"], "not an invite"),
        (["group join", "hello", "--genesis", "file"], "not both"),
        (["group recover"], "either --sealers or --genesis"),
        (["group recover", "--sealers", "ann", "--genesis", "file"], "either --sealers"),
        (["node run", "--ask", "--command", "true"], "only one of"),
        (["group leave"], "only sealer"),
        (["objects add"], "name some objects"),
        (["objects add", "x" * 257], "length <= 256"),
        (["objects add", "\udcff"], "not valid text"),
        (["objects retire", "nothing"], "no object 'nothing'"),
        (["explain", "nothing"], "no object 'nothing'"),
        (["pin", "nobody"], "no member 'nobody'"),
        (["node run", "--command", "no-such-program"], "names no program"),
        (["node run", "--table", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_one_clear_error(ann, words, why):
    (line,) = ann(*words, status=2).complaint.splitlines()
    assert why in line


def test_a_command_through_a_daemon_loads_nothing_heavy(ann, served):
    program = (
        "import sys; from lightbin.cli.main import main; assert not main(sys.argv[1:]);"
        "assert not {'aiohttp', 'numpy', 'rich', 'lightbin.testnet'} & sys.modules.keys()"
    )
    with served(ann):
        command = [sys.executable, "-c", program, "status", "--home", ann.home]
        subprocess.run(command, check=True, timeout=60)
