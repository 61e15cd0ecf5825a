"""`lightbin reputation`, `audit`, `recommend` and `experiment file-sharing`."""

import csv
import sys

import pytest

from lightbin import reputation
from lightbin.protocol.reputation.mechanisms import NAMES

EDGES = [
    ("me", "ann", 2),
    ("me", "bob", 1),
    ("ann", "bob", 2),
    ("bob", "me", 1),
    ("bob", "eve", -1),
]


@pytest.fixture(autouse=True)
def edges(tmp_path):
    (tmp_path / "edges.csv").write_text("".join(f"{a},{b},{w}\n" for a, b, w in EDGES))


def rows(result):
    assert result.status == 0
    return list(csv.DictReader(result.output.splitlines()))


@pytest.mark.parametrize("name", NAMES)
def test_the_command_prints_what_the_library_returns(lightbin, name):
    result = lightbin(
        "reputation", "edges.csv", "--from", "me", "--mechanism", name, "--restart", 0.3
    )
    printed = [(row["peer"], float(row["score"])) for row in rows(result)]
    assert printed == list(reputation(EDGES, "me", name, restart=0.3).items())


def test_sampled_scores_come_with_their_error(lightbin):
    result = lightbin("reputation", "edges.csv", "--from", "me", "--walks", 100, "--top", 2)
    assert len(rows(result)) == 2
    assert "within 0.05" in result.complaint


def test_a_score_is_explained(lightbin):
    options = "--from me --explain bob --mechanism max-flow"
    result = lightbin("reputation", "edges.csv", *options.split())
    assert (
        result.output
        == "path,amount,mechanism\nme > ann > bob,2.0,max-flow\nme > bob,1.0,max-flow\n"
    )


def test_ids_stay_text(lightbin, tmp_path, monkeypatch):
    (tmp_path / "edges.csv").write_text('me,=1+1\nme,"a,b"\nme,\x1b[2J\nme,007\n')
    arguments = "reputation", "edges.csv", "--from", "me"
    assert {row["peer"] for row in rows(lightbin(*arguments))} >= {"'=1+1", "a,b", "007"}
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\\x1b[2J" in lightbin(*arguments).output


def test_the_audit_shows_the_gain_under_each_mechanism(lightbin, monkeypatch):
    arguments = "audit", "edges.csv", "--from", "me", "--attacker", "ann"
    found = {row["mechanism"]: row for row in rows(lightbin(*arguments))}
    assert list(found) == list(NAMES)
    assert float(found["pagerank"]["score_gain"]) > 0.1
    assert "sybil" in found["pagerank"]["score_move"]
    assert (found["hitting-time"]["score_gain"], found["hitting-time"]["rank_gain"]) == ("0.0", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "to 1: cut all its edges" in lightbin(*arguments, "--mechanism", "hitting-time").output


def test_objects_are_recommended_from_a_table_of_ratings(lightbin, tmp_path):
    (tmp_path / "votes.txt").write_text("ann bob 5\nann dull 1\neve dull 5\nme seen 4\n")
    options = "edges.csv votes.txt --from me --long --scale 1 5"
    advice = rows(lightbin("recommend", *options.split()))
    assert [(row["object"], float(row["score"]) > 0) for row in advice] == [
        ("bob", True),
        ("dull", False),
    ]


def test_the_experiment_tunes_alpha_within_its_bound(lightbin, tmp_path):
    options = "--agents 12 --steps 8 --trials 2 --malicious 0.4 --rule greedy --jobs 1 --tune 0.15"
    result = lightbin("experiment", "file-sharing", *options.split(), "--out", "out")
    runs = list(csv.DictReader((tmp_path / "out/runs.csv").read_text().splitlines()))
    totals = dict.fromkeys(["0.0", "0.1", "0.15"], 0)
    for run in runs:
        totals[run["alpha"]] += float(run["efficiency"])
    assert len(runs) == 12
    assert f"alpha={float(max(totals, key=totals.get)):g})" in result.output
    assert "squared error falls with alpha: " in result.output
    assert all("<svg" in (tmp_path / "out" / f"{n}.svg").read_text() for n in ("sweep", "degrees"))


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("reputation edges.csv --from zed", "there is no peer 'zed'"),
        ("reputation edges.csv --from me --explain zed", "there is no peer 'zed'"),
        ("reputation edges.csv --from me --restart nan", "restart must be"),
        ("reputation edges.csv --from me --mechanism karma", "unknown mechanism"),
        ("reputation absent.csv --from me", "No such file"),
        ("audit edges.csv --from me --attacker me", "another peer than the viewer"),
        ("audit edges.csv --from me --attacker ann --sybils 9999999", "to 100,000 sybils"),
        ("experiment file-sharing --malicious 40", "from 0 to 1"),
        ("experiment file-sharing --agents 3", "from 6 to"),
        ("experiment file-sharing --mechanisms pagerank max-flow --tune 0.1", "see --bound"),
    ],
)
def test_bad_input_gets_one_clear_message(lightbin, command, complaint):
    result = lightbin(*command.split())
    assert (result.status, result.output, result.complaint.count("\n")) == (2, "", 1)
    assert complaint in result.complaint
