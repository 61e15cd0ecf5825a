"""The built-in adversaries, as real processes."""

from results import BRISK, CHECKOUT, PATIENT

from lightbin.testnet.adversaries.catalogue import FAMILIES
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


def test_spoilers_win_more_races_than_their_share_and_deserters_are_dropped():
    def races_won(name):
        table = planted(12, 4, 1, 0, seed=0)
        runs = [simulate(Scenario(table, [2], seed, [(name, 4)])).public for seed in range(12)]
        winners = [side.member for run in runs for race in run.election.races for side in race]
        return sum(member >= 8 for member in winners), runs

    spoilt, runs = races_won("deserter")
    assert spoilt > 1.2 * races_won("invert")[0]
    assert not any(leader >= 8 for run in runs for leader in run.beacon.links)
