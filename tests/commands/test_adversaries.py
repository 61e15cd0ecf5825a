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


def test_spoilers_withhold_only_to_their_gain():
    def share_of_the_first_bins(name, seed):
        scenario = Scenario(planted(9, 1, 1, 0, seed=0), [1], seed, [(name, 4)])
        return sum(np.mean(np.array(race[0].winners) >= 5) for race in races(simulate(scenario)))

    spoilt, fair = (
        np.array([share_of_the_first_bins(name, seed) for seed in range(4)])
        for name in ("spoiler", "invert")
    )
    assert (spoilt >= fair).all()
    assert (spoilt > fair).any()
