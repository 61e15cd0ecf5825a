"""Runs whose objects arrive in lots, in the simulator. `scenarios/stream.toml` is the real one."""

import json

import numpy as np
import pytest
from results import rows_of

from lightbin.opinion_table import planted
from lightbin.protocol.moves import Report
from lightbin.protocol.scoring.adaptive import state
from lightbin.testnet.adversaries import ADVERSARIES, Adversary
from lightbin.testnet.adversaries.catalogue import FAMILIES
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.checker import judge
from lightbin.testnet.results.trends import periods_of
from lightbin.testnet.scenario import scenario
from lightbin.testnet.scenario.scenario import Scenario

SHAPE = ["--peers=6", "--objects=40", "--clusters=1", "--flips=1", "--budget=20", "--seed=1"]
STREAM = ["sim", *SHAPE, "--arrive=5"]


def test_a_stream_spans_epochs_spends_its_budget_evenly_and_catches_its_liars():
    table = planted(12, 160, 2, 2, seed=0)
    run = simulate(Scenario(table, [56], 0, [("hijack", 2)], arrive=5))
    verdict, periods = judge(run), list(periods_of(run))
    assert verdict.ok
    assert run.public.group.epoch > 0
    assert all(45 <= run.peers[player].probes <= 56 for player in run.scenario.honest)
    assert run.stream.probed[:10, :80].sum() < 2 * run.stream.probed[:10, 80:].sum()
    assert verdict.accuracy.lightbin.rates.max() < 0.1
    assert (periods[-1].objects, np.median([p.median_wait_rounds for p in periods])) == (160, 4)
    assert periods[0].liars_distrusted < periods[-1].liars_distrusted == 1
    assert (verdict.lost_trust, periods[-1].honest_distrusted) == ([10, 11], 0)


def test_every_adversary_that_needs_no_network_takes_part(lightbin):
    names = [*FAMILIES["scoring"], *FAMILIES["election"]]
    liars = [f"--byzantine={name}:1" for name in names]
    result = lightbin(*STREAM, f"--peers={4 + len(names)}", *liars)
    assert (result.status, result.complaint) == (0, "")
    assert len(result.predictions) == 4 * 40


def test_cat_is_an_honest_follower_and_null_costs_one_deadline(lightbin):
    honest = lightbin(*STREAM).peers["p0001"]["board_hash"]
    piped = lightbin(*STREAM, "--byzantine=pipe=tee seen:1")
    assert piped.peers["p0001"]["board_hash"] == honest
    first = json.loads((piped.folder.parent / "seen").read_text().splitlines()[0])
    assert first["type"] == "join"
    assert 15 <= first["budget"] <= 20
    mute = lightbin(*STREAM, "--byzantine=pipe=while read -r x; do echo null; done:1")
    assert (mute.status, mute.peers["p0006"]["late_rounds"]) == (0, [0])


def test_one_that_keeps_its_hand_delays_no_verdict_for_good_and_may_publish(monkeypatch):
    class Hoarder(Adversary):
        def rewrite(self, move, phase, situation):
            return Report((), ()) if isinstance(move, Report) else move

        def volunteer(self, situation):
            return Report((0, 10**6), (-100, 100)) if situation.arrived == 20 else None

    monkeypatch.setitem(ADVERSARIES, "hoarder", Hoarder)
    run = simulate(Scenario(planted(6, 20, 1, 0, seed=0), [10], 0, [("hoarder", 1)], arrive=5))
    assert judge(run).ok
    assert np.flatnonzero(run.public.is_reported[5]).tolist() == [0]


def test_a_returning_peer_and_the_consensus_recall_objects_that_have_left_the_window(
    lightbin, monkeypatch
):
    monkeypatch.setattr(state, "WINDOW", 16)
    faults = "--set=faults=[{do='kill', round=16, peers=[1]}, {do='restart', round=50, peers=[1]}]"
    result = lightbin(*STREAM, "--objects=70", "--budget=50", "--flips=0", faults)
    assert (result.status, len(result.predictions)) == (0, 6 * 70)
    assert result.summary["max_error"] < 0.1
    truth = planted(6, 70, 1, 0, seed=1).cells[0] > 0
    shares = np.array([float(row["share"]) for row in rows_of(result.folder / "consensus.csv")])
    assert np.mean((shares > 0.5) != truth) < 0.1


def test_a_fault_that_the_stream_never_reaches_fails_the_run(lightbin):
    result = lightbin(*STREAM, "--objects=10", "--set=faults=[{do='kill', round=999}]")
    assert (result.status, result.failed_checks) == (1, ["faults"])


def test_a_table_too_large_for_a_batch_arrives_in_lots(lightbin, monkeypatch):
    monkeypatch.setattr(scenario, "MAX_RUN_OBJECTS", 25)
    result = lightbin("sim", *SHAPE)
    assert (result.status, result.summary["arrive"], len(result.predictions)) == (0, 25, 6 * 40)
    assert "at most 25 objects a lot" in lightbin("sim", *SHAPE, "--arrive=30").complaint
    assert "one batch" in lightbin(*STREAM, "--strategy=paper").complaint


@pytest.mark.parametrize("strategy", [[], ["--strategy=paper", "--constant=b=1", "--budget=300"]])
def test_a_batch_has_a_consensus_and_a_worst_off_peer(lightbin, strategy):
    result = lightbin("sim", *SHAPE, "--objects=300", "--budget=150", *strategy)
    table = planted(6, 300, 1, 1, seed=1)
    rows = rows_of(result.folder / "consensus.csv")
    assert [row["object"] for row in rows] == list(table.objects)
    assert np.abs([float(row["share"]) for row in rows] - (table.cells > 0).mean(0)).mean() < 0.15
    likes = np.reshape([row["value"] == "1" for row in result.predictions], (6, 300))
    worst = table.players[(likes != (table.cells > 0)).sum(axis=1).argmax()]
    assert result.summary["worst_off"] == worst
    assert f"Worst off   {worst}" in result.output
