"""The built-in adversaries, as real processes."""

import tomllib
from itertools import zip_longest

import numpy as np
import pytest
from checkout import CHECKOUT
from results import BRISK, PATIENT, SHORT

from lightbin.opinion_table import planted
from lightbin.testnet.adversaries.catalogue import FAMILIES
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.history import races
from lightbin.testnet.scenario.scenario import Scenario

pytestmark = pytest.mark.usefixtures("shared_fork_server")

SMALL = ["--objects=100", "--clusters=1", "--flips=1", "--budget=50", "--seed=1"]
REAL = ["testnet", "run", "--transport=tls"]


def test_every_one_is_listed_and_documented(lightbin):
    listed = {line.split()[0] for line in lightbin("adversaries").output.splitlines() if line}
    manual = (CHECKOUT / "docs" / "adversaries.md").read_text()
    for name in (name for family in FAMILIES.values() for name in family):
        assert name in listed
        assert f"`{name}`" in manual


def test_those_of_scoring_do_on_real_processes_what_they_do_in_the_simulator(real_and_simulated):
    """It is also the run on TLS in which only some of the peers seal."""
    names = [name for name, kind in FAMILIES["scoring"].items() if kind.speaks]
    names.remove("captured-seed")
    # The last to be named is the first accomplice, who as a kidnapper never makes the others wait.
    names.sort(key=lambda name: name == "kidnap")
    liars = [f"--byzantine={name}:1" for name in names]
    options = [*SMALL, *PATIENT, f"--peers={4 + len(names)}", "--tolerate=1", *liars]
    real, simulated = real_and_simulated(*options)
    assert real == simulated


def pairs_that_no_scenario_has():
    """One that needs a seat with one that does not. Small runs cost far less than a large one."""
    scenarios = (tomllib.loads(path.read_text()) for path in CHECKOUT.glob("scenarios/*.toml"))
    used = {part["name"] for scenario in scenarios for part in scenario.get("adversaries", ())}
    names = sorted(FAMILIES["board"].keys() - used)
    seated = [name for name in names if FAMILIES["board"][name].needs_seat]
    others = [name for name in names if name not in seated]
    return [list(filter(None, pair)) for pair in zip_longest(seated, others)]


@pytest.mark.parametrize("names", pairs_that_no_scenario_has(), ids="+".join)
def test_those_of_the_board_that_no_scenario_has_all_act_and_break_no_invariant(lightbin, names):
    parts = [f"{{name='{name}'}}" for name in names]
    if names[0] == "rusher":
        # Seat 2 proposes in round 0, which waits for the silent one. So there is a round to rush.
        parts = ["{name='rusher', seats=[2]}", *parts[1:], "{name='silent'}"]
    shape = [f"--peers={3 + len(parts)}", "--tolerate=1", "--set=topology.rings=4"]
    liars = f"--set=adversaries=[{','.join(parts)}]"
    result = lightbin(*REAL, *BRISK, *SMALL, *SHORT, *shape, liars)
    assert (result.status, result.complaint) == (0, "")
    assert len(result.predictions) == 3 * 20


def test_one_that_can_misbehave_only_as_a_sealer_is_broken_without_a_seat(lightbin):
    names = ["staller", "equivocator", "forger", "smuggler", "rusher", "censor", "withholder"]
    liars = [f"--byzantine={name}:1" for name in names]
    result = lightbin(*REAL, *BRISK, *SMALL, *SHORT, "--peers=8", "--tolerate=0", *liars)
    assert (result.status, result.failed_checks) == (1, ["adversaries"])
    for peer in list(result.peers.values())[1:]:
        assert peer["broken"].endswith("it needs a seat among the sealers")


def test_those_that_need_a_seat_are_seated_first():
    parts = [("rusher", 1), ("garbler", 2), ("forger", 1), ("hijack", 1)]
    scenario = Scenario(planted(12, 10, 1, 0, seed=0), [5], 0, parts, tolerate=2)
    seated = {role for player, role in scenario.roles.items() if scenario.group.is_sealer(player)}
    assert seated == {"rusher", "forger"}


@pytest.mark.parametrize(
    ("name", "last_round", "needs"),
    [
        ("spoiler", 0, "to join in time, and to be there when the election begins"),
        ("deserter", 0, "to join in time, and to be there when the election begins"),
        ("random", 5, "objects to report on"),
        ("invert", 5, "objects to report on"),
        ("hijack", 7, "work to report on, after the sample"),
        ("sleeper", 25, "work to report on in its last deal"),
    ],
)
def test_one_that_is_stopped_just_before_its_attack_is_broken(lightbin, name, last_round, needs):
    def stopped_after(number, *options):
        fault = f"--set=faults=[{{do='kill', round={number + 1}, peers=[6]}}]"
        return lightbin("sim", *SMALL, "--peers=6", f"--byzantine={name}:1", fault, *options)

    result = stopped_after(last_round)
    assert (result.status, result.failed_checks) == (1, ["adversaries"])
    assert f"({name}) never had the chance to misbehave: it needs {needs};" in result.complaint
    assert stopped_after(last_round, "--allow-broken-adversaries").status == 0
    assert needs in (result.folder / "report.html").read_text()
    assert stopped_after(last_round + 1).status == 0


def test_an_attack_that_ran_and_found_nothing_to_lie_about_is_not_broken(lightbin):
    """At this budget, the victims leave no object without a witness."""
    options = ["--peers=8", "--objects=20", "--clusters=1", "--flips=0", "--budget=20", "--seed=1"]
    result = lightbin("sim", *options, "--byzantine=lone:1")
    assert (result.status, result.summary["mean_error"]) == (0, 0)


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
