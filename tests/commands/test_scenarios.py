"""Small versions of the scenarios that ship, on real processes."""

import pytest
from results import BRISK, CHECKOUT, PATIENT

SCENARIOS = CHECKOUT / "scenarios"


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
    predictions = real.predictions
    assert [peer.get("accepted") for peer in real.peers.values()] == [None] * 5 + [28] * 4
    assert len(predictions) == 5 * 200


def test_two_faces(play, lightbin):
    result = play("two-faces", *BRISK)
    assert result.summary["exposed"] == ["p0007"]
    assert len(list(result.folder.glob("peers/007-*/peer.log"))) == 2
    assert lightbin("verify", result.folder).status == 0


def test_siege(play):
    liars = {peer["adversary"]: peer for peer in play("siege", *BRISK).peers.values()}
    assert liars["censor"]["sealer"]
    assert liars["withholder"]["sealer"]
    assert liars["garbage"]["accepted"] == 0
    assert liars["garbage"]["refused"]
    assert liars["spammer"]["accepted"] <= 28 < sum(liars["spammer"]["refused"].values())


def test_rigged_election(play, lightbin):
    options = [*PATIENT, "--set=adversaries.3.name=spoiler"]
    real = play("rigged-election", *options).summary
    simulated = play("rigged-election", *options, command=["sim"]).summary
    assert real["leaders"] == simulated["leaders"]
    assert real["peers"][0]["seed"] == simulated["peers"][0]["seed"]


def test_churn(play):
    result = play("churn", *BRISK)
    late = late_rounds(result)
    assert late["p0007"] >= set(range(7))
    assert late["p0002"] >= {9, 10, 11}
    assert late["p0003"] >= {15, 16}
    assert late["p0005"] >= {25, 26, 27}
    assert [fault["round"] for fault in result.summary["faults"]] == [7, 9, 12, 15, 17, 19, 25]
    assert [name for name, peer in result.peers.items() if not peer["board_hash"]] == ["p0005"]
    assert len(result.predictions) == 6 * 200


def test_blackout(play):
    result = play("blackout", *BRISK)
    assert len(result.summary["faults"]) == 2
    assert len({peer["board_hash"] for peer in result.peers.values()} - {None}) == 1
    assert len(result.predictions) == 5 * 200


def test_partition(play):
    result = play("partition", *BRISK, "--set=faults.4.seconds=1")
    late = late_rounds(result)
    assert late["p0006"] & late["p0007"] >= {9, 10, 11, 12}
    assert [fault["round"] for fault in result.summary["faults"]] == [9, 13, 17, 17]


def test_bad_network(play):
    assert len(play("bad-network", *BRISK).predictions) == 6 * 200
