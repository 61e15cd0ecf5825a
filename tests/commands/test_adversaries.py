"""The built-in adversaries, as real processes."""

import numpy as np
from results import BRISK, CHECKOUT, PATIENT

from lightbin.testnet.adversaries.catalogue import FAMILIES
from lightbin.testnet.history import races
from lightbin.testnet.ideal import simulate
from lightbin.testnet.scenario import Scenario
from lightbin.testnet.table import planted

SMALL = ["--objects=100", "--clusters=1", "--flips=1", "--budget=50", "--seed=1", "--tolerate=1"]
REAL = ["testnet", "run", "--transport=tls"]


def one_of_each(names):
    return [f"--peers={4 + len(names)}", *(f"--byzantine={name}:1" for name in names)]


def test_every_one_is_listed_and_documented(lightbin):
    listed = {line.split()[0] for line in lightbin("adversaries").output.splitlines() if line}
    manual = (CHECKOUT / "docs" / "adversaries.md").read_text()
    for name in (name for family in FAMILIES.values() for name in family):
        assert name in listed
        assert f"`{name}`" in manual


def test_those_of_scoring_do_on_real_processes_what_they_do_in_the_simulator(lightbin):
    names = [name for name, kind in FAMILIES["scoring"].items() if kind.speaks]
    options = [*SMALL, *one_of_each([name for name in names if name != "captured-seed"])]
    real = lightbin(*REAL, *PATIENT, *options)
    assert real.status == 0
    predictions = real.predictions
    assert lightbin("sim", *options).predictions == predictions


def test_those_of_the_board_that_no_scenario_has_break_no_promise(lightbin):
    told = "".join(path.read_text() for path in (CHECKOUT / "scenarios").glob("*.toml"))
    names = [name for name in FAMILIES["board"] if f'"{name}"' not in told]
    result = lightbin(*REAL, *BRISK, *SMALL, *one_of_each(names), "--set=topology.rings=4")
    assert (result.status, result.complaint) == (0, "")
    assert len(result.predictions) == 4 * 100


def test_a_real_leader_captures_a_seed_only_by_withholding_once(lightbin):
    result = lightbin(*REAL, *PATIENT, *SMALL, "--peers=6", "--byzantine=captured-seed:3")
    assert result.status == 0
    leaders = {"p0004", "p0005", "p0006"}.intersection(result.summary["leaders"])
    posts = lightbin("board", result.folder).output.splitlines()
    seed_posts = {tuple(line.split()[2:4]) for line in posts if line.split()[1] == "seed"}
    assert any((leader, "present") in seed_posts for leader in leaders)


def test_spoilers_withhold_only_to_their_gain_and_deserters_are_dropped():
    def runs_with(name):
        table = planted(12, 4, 1, 0, seed=0)
        return [simulate(Scenario(table, [2], seed, [(name, 4)])) for seed in range(4)]

    def share_of_the_first_bins(run):
        return sum(np.mean(np.array(stages[0].winners) >= 8) for stages in races(run))

    spoilt, fair = runs_with("deserter"), runs_with("invert")
    gains = np.subtract(*(list(map(share_of_the_first_bins, runs)) for runs in (spoilt, fair)))
    assert gains.min() >= 0 < gains.max()
    assert any(leader >= 8 for run in spoilt for leader in run.public.election.leaders)
    assert not any(leader >= 8 for run in spoilt for leader in run.public.beacon.links)
