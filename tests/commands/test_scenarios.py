"""Small versions of the scenarios that ship, on real processes."""

import json

import pytest
from results import BRISK, CHECKOUT, PATIENT

SCENARIOS = CHECKOUT / "scenarios"
# Deadlines this short are missed on a busy machine, which costs accuracy. Alone, it would be 0.2.
HURRIED = [*BRISK, "--set=expect.mean-error-below=0.15"]


@pytest.fixture
def play(lightbin):
    def run(name, *options, command=("testnet", "run", "--transport=tls")):
        small = ["--objects=200", "--flips=1", "--budget=120"]
        result = lightbin(*command, SCENARIOS / f"{name}.toml", *small, *options)
        assert (result.status, result.complaint) == (0, "")
        return result

    return run


def late_rounds(result):
    return {name: set(peer["late_rounds"]) for name, peer in result.peers.items()}


@pytest.mark.parametrize("path", sorted(SCENARIOS.glob("*.toml")), ids=lambda path: path.stem)
def test_each_has_a_test_here(path):
    assert f"test_{path.stem.replace('-', '_')}" in globals()


def test_hijack(play):
    result = play("hijack", *PATIENT, "--peers=10", "--set=adversaries.1.count=2")
    assert result.summary["lost_trust"] == ["p0008", "p0010"]
    assert result.summary["late_honest_posts"] == 0
    for cost in ("cpu_s", "memory_bytes", "bytes_sent"):
        each = [peer[cost] for peer in result.peers.values()]
        assert min(each) > 0
        assert result.summary[cost] == pytest.approx(sum(each), rel=0.01)


def test_strangers(play):
    real = play("strangers", *PATIENT, "--peers=9")
    assert [peer.get("accepted") for peer in real.peers.values()] == [None] * 5 + [28] * 4
    assert len(real.predictions) == 5 * 200


def test_two_faces(play, lightbin):
    result = play("two-faces", *HURRIED)
    assert result.summary["exposed"] == ["p0007"]
    assert len(list(result.folder.glob("peers/007-*/peer.log"))) == 2
    assert lightbin("verify", result.folder).status == 0


def test_siege(play):
    liars = {peer["adversary"]: peer for peer in play("siege", *HURRIED).peers.values()}
    assert liars["censor"]["sealer"]
    assert liars["withholder"]["sealer"]
    assert liars["garbage"]["accepted"] == 0
    assert liars["garbage"]["refused"]
    assert liars["spammer"]["accepted"] <= 28 < sum(liars["spammer"]["refused"].values())


def test_rigged_election(play, lightbin):
    real = play("rigged-election", *PATIENT, "--objects=400")
    leaders = real.summary["leaders"]
    posts = map(json.loads, lightbin("board", real.folder, "--format=json").output.splitlines())
    withheld = {p["player"] for p in posts if (p["phase"], p["type"]) == ("seed", "present")}
    quitters = {real.peers[leader]["adversary"] for leader in withheld.intersection(leaders)}
    assert quitters == {"deserter", "captured-seed"}
    assert play("rigged-election", command=["sim"]).summary["leaders"] == leaders


def test_churn(play):
    result = play("churn", *HURRIED)
    late = late_rounds(result)
    assert late["p0007"] >= set(range(7))
    assert late["p0002"] >= {9, 10, 11}
    assert late["p0003"] >= {15, 16}
    assert late["p0005"] >= {25, 26, 27}
    assert [fault["round"] for fault in result.summary["faults"]] == [7, 9, 12, 15, 17, 19, 25]
    assert [name for name, peer in result.peers.items() if not peer["board_hash"]] == ["p0005"]
    assert len(result.predictions) == 6 * 200


def test_blackout(play):
    result = play("blackout", *HURRIED)
    assert len(result.summary["faults"]) == 2
    assert len({peer["board_hash"] for peer in result.peers.values()} - {None}) == 1
    assert len(result.predictions) == 5 * 200


def test_partition(play):
    result = play("partition", *HURRIED, "--set=faults.4.seconds=1")
    late = late_rounds(result)
    assert late["p0006"] & late["p0007"] >= {9, 10, 11, 12}
    assert [fault["round"] for fault in result.summary["faults"]] == [9, 13, 17, 17]


def test_bad_network(play):
    assert len(play("bad-network", *HURRIED).predictions) == 6 * 200


def test_a_fault_that_never_struck_fails_the_run(lightbin):
    options = ["--peers=4", "--objects=20", "--set=faults=[{do='kill', seconds=3600}]"]
    result = lightbin("testnet", "run", "--transport=tls", *options)
    assert (result.status, result.failed_checks) == (1, ["faults"])
    assert "ended before it could kill every peer" in result.complaint
