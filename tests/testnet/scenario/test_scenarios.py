"""Small versions of the scenarios that ship, on real processes."""

import json

import pytest
from checkout import CHECKOUT
from results import BRISK, PATIENT, SHORT, rows_of

pytestmark = pytest.mark.usefixtures("shared_fork_server")

SCENARIOS = CHECKOUT / "scenarios"
# Deadlines this short are missed on a busy machine, which costs accuracy. Alone, it would be 0.2.
HURRIED = [*BRISK, "--set=expect.mean-error-below=0.15"]
SMALL = ["--objects=200", "--flips=1", "--budget=120"]
CASES = {}


def case(name, *options):
    """What a run of the scenario with these options must show, beyond its own checks."""
    return lambda check: CASES.setdefault(name, (options, check))


@pytest.mark.parametrize("path", sorted(SCENARIOS.glob("*.toml")), ids=lambda path: path.stem)
def test_each_scenario_shows_what_its_title_says(lightbin, path):
    options, check = CASES[path.stem]
    result = lightbin("testnet", "run", "--transport=tls", path, *SMALL, *options)
    assert (result.status, result.complaint) == (0, "")
    check(result, lightbin)


def test_no_case_has_lost_its_scenario():
    assert CASES.keys() == {path.stem for path in SCENARIOS.glob("*.toml")}


def late_rounds(result):
    return {name: set(peer["late_rounds"]) for name, peer in result.peers.items()}


@case("hijack", *PATIENT, "--peers=10", "--tolerate=0", "--set=adversaries.1.count=2")
def hijack(result, lightbin):
    assert result.summary["lost_trust"] == ["p0008", "p0010"]
    assert result.summary["late_honest_posts"] == 0
    for cost in ("cpu_s", "memory_bytes", "bytes_sent"):
        each = [peer[cost] for peer in result.peers.values()]
        assert min(each) > 0
        assert result.summary[cost] == pytest.approx(sum(each), rel=0.01)
        honest = sum(peer[cost] for peer in result.peers.values() if peer["honest"])
        assert result.summary[f"honest_{cost}"] == pytest.approx(honest, rel=0.01)


@case("strangers", *PATIENT, "--peers=9", "--tolerate=0")
def strangers(result, lightbin):
    assert [peer.get("accepted", 0) > 12 for peer in result.peers.values()] == [False] * 5 + [
        True
    ] * 4
    assert not any(late_rounds(result).values())
    assert len(result.predictions) == 5 * 200


@case("two-faces", *HURRIED)
def two_faces(result, lightbin):
    assert result.summary["exposed"] == ["p0007"]
    assert len(list(result.folder.glob("peers/007-*/peer.log"))) == 2
    assert lightbin("verify", result.folder).status == 0


@case("siege", *HURRIED)
def siege(result, lightbin):
    liars = {peer["adversary"]: peer for peer in result.peers.values()}
    assert liars["censor"]["sealer"]
    assert liars["withholder"]["sealer"]
    assert liars["garbage"]["accepted"] == 0
    assert liars["garbage"]["refused"]
    posts = lightbin("board", result.folder, f"--player={liars['spammer']['player']}").output
    assert (
        sum(" note " not in line for line in posts.splitlines())
        <= 28
        < sum(liars["spammer"]["refused"].values())
    )


@case("rigged-election", *PATIENT, "--objects=400")
def rigged_election(result, lightbin):
    leaders = result.summary["leaders"]
    posts = map(json.loads, lightbin("board", result.folder, "--format=json").output.splitlines())
    withheld = {p["player"] for p in posts if (p["phase"], p["type"]) == ("seed", "present")}
    quitters = {result.peers[leader]["adversary"] for leader in withheld.intersection(leaders)}
    assert quitters == {"deserter", "captured-seed"}
    simulated = lightbin("sim", SCENARIOS / "rigged-election.toml", *SMALL)
    assert (simulated.status, simulated.summary["leaders"]) == (0, leaders)


@case("churn", *HURRIED)
def churn(result, lightbin):
    late = late_rounds(result)
    assert 0 in late["p0007"]
    assert late["p0002"] & {9, 10}
    assert late["p0003"] & {15, 16}
    assert late["p0005"] & {25, 26}
    assert [fault["round"] for fault in result.summary["faults"]] == [7, 9, 12, 15, 17, 19, 25]
    assert [name for name, peer in result.peers.items() if not peer["board_hash"]] == ["p0005"]
    assert len(result.predictions) == 6 * 200


@case("blackout", *HURRIED)
def blackout(result, lightbin):
    assert len(result.summary["faults"]) == 2
    assert len({peer["board_hash"] for peer in result.peers.values()} - {None}) == 1
    assert len(result.predictions) == 5 * 200


@case("partition", *HURRIED, "--set=faults.4.seconds=1")
def partition(result, lightbin):
    late = late_rounds(result)
    assert late["p0006"] & {9, 10}
    assert late["p0007"] & {9, 10}
    assert [fault["round"] for fault in result.summary["faults"]] == [9, 13, 17, 17]


@case("bad-network", *HURRIED)
def bad_network(result, lightbin):
    assert [fault["round"] for fault in result.summary["faults"]] == [8, 10, 14]
    assert len(result.predictions) == 6 * 200


@case("stream", "--objects=80", "--budget=48", "--tolerate=1", "--set=expect.mean-error-below=0.2")
def stream(result, lightbin):
    assert [fault["round"] for fault in result.summary["faults"]] == [30, 50]
    assert len(result.predictions) == 6 * 80
    assert len(rows_of(result.folder / "consensus.csv")) == 80
    assert result.summary["over_time"][-1]["objects"] == 80
    assert result.peers["p0001"]["board_hash"] in lightbin("verify", result.folder).output


def test_a_fault_that_was_never_applied_fails_the_run(lightbin):
    options = ["--peers=4", *SHORT, "--set=faults=[{do='kill', seconds=3600}]"]
    result = lightbin("testnet", "run", "--transport=tls", *options)
    assert (result.status, result.failed_checks) == (1, ["faults"])
    assert "ended before it could kill every peer" in result.complaint
