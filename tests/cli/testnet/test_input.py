"""Options, good and bad."""

import pytest

CLEAN = "player,a,b,c\nann,1,0,\nbob,0,0,1\n"


def assert_refused(result, complaint):
    assert result.status == 2
    assert result.complaint.count("\n") == 1
    assert complaint in result.complaint
    assert not result.folder.exists()


@pytest.mark.parametrize("command", ["sim", "testnet run"])
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--data absent.csv", "absent.csv: No such file"),
        ("--data .", "directory"),
        ("--data table.csv --peers 3", "only 2 players, fewer than the 3 peers"),
        ("--data table.csv --flips 3", "not --data"),
        ("--budget 0", "--budget: needs a whole number from 1 up, not '0'"),
        ("--budget 9999999", "the budget must be from 1"),
        ("--peers many", "--peers"),
        ("--peers 50000", "too many"),
        ("--byzantine hijack", "NAME:COUNT"),
        ("--byzantine hijak:1", "did you mean 'hijack'?"),
        ("--byzantine silent:9 --byzantine random:7", "leave none of the 16 honest"),
        ("--tolerate 6", "takes 19 sealers"),
        ("--mechanism karma", "unknown mechanism"),
        ("--objects 5 --flips 6", "cannot flip"),
        ("--out table.csv", "not a folder"),
        ("--budget 1,000", "--budget"),
        ("--scale 1 5", "--scale is for the ratings of --data"),
        ("--data table.csv --scale 5 1", "from low to high"),
        ("--data table.csv --scale 1 5", "'0' is not a rating from 1 to 5"),
        ("--data table.csv --scale 0 1 --strategy paper", "only likes and dislikes"),
        ("--constant b=2", "for --strategy paper"),
        ("--strategy paper --constant c=2", "unknown constant"),
        ("--strategy paper --constant b=0", "--constant b=0: needs a whole number"),
        ("--byzantine pype=cat:1", "did you mean 'pipe'?"),
        ("--byzantine pipe=:1", "needs a command"),
        ("--byzantine python=absent.py:1", "cannot load absent.py"),
        ("--set topology.ring=1", "did you mean 'rings'?"),
        ("--set faults.1.round=1", "faults has 0 entries"),
        ("--set peers", "needs a name, then ="),
        ("absent.toml", "absent.toml: No such file"),
        ("--colour", "unrecognized"),
        ("one.toml two.toml", "unrecognized arguments: two.toml"),
        ("--strategy none", "--strategy"),
        ("--peers 2.5", "needs a whole number"),
    ],
)
def test_a_bad_option_gets_one_clear_message(lightbin, tmp_path, command, options, complaint):
    (tmp_path / "table.csv").write_text(CLEAN)
    assert_refused(lightbin(*command.split(), *options.split()), complaint)


def test_verify_needs_a_board(lightbin):
    assert_refused(lightbin("verify", "nowhere"), "there is no nowhere/board.db")


def test_a_run_replaces_an_earlier_runs_results_but_nobody_elses_files(lightbin, tmp_path):
    assert [lightbin("sim", "--objects", "40").status for _ in range(2)] == [0, 0]
    (tmp_path / "report.html").write_text("mine")
    assert "in the way" in lightbin("sim", "--out", ".").complaint
    assert (tmp_path / "report.html").read_text() == "mine"
