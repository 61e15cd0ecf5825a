"""What `report.html` says, and how Chromium draws it."""

import html
import re
import signal
from dataclasses import replace

import numpy as np
import pytest
from browser import CHROMIUM, open_tab
from daemons import eventually

from lightbin.cli.testnet import live
from lightbin.opinion_table import planted
from lightbin.testnet.ideal import simulate
from lightbin.testnet.report import render_report
from lightbin.testnet.report.peers import peer_rows
from lightbin.testnet.results.checker import judge
from lightbin.testnet.results.run import AppliedFault, Outcome, PeerRecord, Run
from lightbin.testnet.results.shares import shares_of
from lightbin.testnet.scenario.faults import Kill
from lightbin.testnet.scenario.scenario import Scenario
from lightbin.testnet.scenario.settings import Expectations

ALIKE = [f"{'the committee ' * 3}{number}{' of reviewers' * 3}" for number in (1, 2)]
NAMES = [*ALIKE, "דוד 7", "محمد ۱۲", "reviewer-01", "reviewer-02", "<b>\u2069\u202e", "x" * 64]
CRASH = "pipe=echo '<script>alert(1)</script>' >&2; exit 3"

_MEASURE = """{
const box = element => element.getBoundingClientRect();
const all = selector => [...document.querySelectorAll(selector)];
const texts = all("svg text");
({
  is_too_wide: document.documentElement.scrollWidth > %d,
  answers_fit: box(document.querySelector("header")).bottom <= %d,
  is_legible: texts.length > 0 && texts.every(text => box(text).height >= 12),
  cut_off: texts.filter(text => box(text).left < 0 || box(text).right > innerWidth).length,
  outside: performance.getEntriesByType("resource").length + document.scripts.length,
})}"""
_EDGES = """[".marker", ".lanes rect:nth-child(13)", ".stopped"].map(selector => {
  const box = document.querySelector(selector).getBoundingClientRect();
  return [box.left, box.right];
})"""


def page_of(run):
    return render_report(run, judge(run), shares_of(run))


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def first_screen(page):
    return words_of(page[page.index("<header>") : page.index("</header>")])


@pytest.fixture(scope="module")
def troubled():
    """It has awkward names, a liar, a crashed program, a kill and three failed checks."""
    table = replace(planted(8, 60, 2, 1, seed=0), players=NAMES)
    expect = Expectations(mean_error_below=1e-9, max_error_below=1e-9)
    liars, kill = [("hijack", 1), (CRASH, 1)], Kill(round=10, peers=("דוד 7",))
    return simulate(Scenario(table, [20], 0, liars, faults=[kill], expect=expect))


@pytest.fixture(scope="module")
def large():
    """400 peers with nothing on their board. The later a peer, the later it is killed."""
    scenario = Scenario(planted(400, 20, 2, 0, seed=0), [5], 0, [("hijack", 40)])
    run = Run(scenario, "tls", [PeerRecord(pid) for pid in range(400)], scenario.new_recording())
    run.opened_at_s, run.seconds, run.failure = list(range(62)), 70, "the run stalled"
    for number in range(60):
        kill = Kill(peers=(scenario.group.name(number),))
        run.applied_faults.append(AppliedFault(kill, number, number))
    for player in range(60, 360):
        view = np.zeros(400)
        view[[player, 60 + (player + 1) % 300]] = 1
        run.peers[player].outcome = Outcome(np.ones(20), np.zeros(20, bool), view, [], None)
    return run


def test_the_first_screen_has_every_failure_the_liars_and_the_worst_off(troubled):
    said, verdict = first_screen(page_of(troubled)), judge(troubled)
    assert said.startswith("3 checks failed")
    for words in [
        "An attack did not run",
        ": <script>alert(1)</script>",
        "Too many errors on average",
        "Too many errors for one peer",
        "xxxxxxxxx…xxxxxxxxxx played hijack",
        "reports the opposite of the victims' opinions",
        f"wrong on {verdict.accuracy.lightbin.wrong.max()} of 60 objects",
        "Not counted: דוד 7, who did not finish",
    ]:
        assert words in said


def test_a_crash_that_is_allowed_is_still_on_the_first_screen(lightbin):
    options = ["--peers=4", "--objects=20", f"--byzantine={CRASH}:1", "--allow-broken-adversaries"]
    result = lightbin("sim", *options)
    said = first_screen((result.folder / "report.html").read_text())
    assert said.startswith("All checks hold, but an attack did not run")
    assert "exit status 3" in said
    assert "Did it work?This run cannot tell" in said
    assert (result.status, "Broken      p0004" in result.output) == (0, True)


@pytest.mark.parametrize("is_misled", [False, True])
def test_an_attack_worked_if_its_victims_err_where_it_lied(is_misled):
    run = simulate(Scenario(planted(8, 100, 1, 0, seed=0), [30], 0, [("hijack", 1)]))
    truth, said = run.scenario.table.cells[0], run.public.grades[7]
    is_lie = np.sign(said) == -np.sign(truth)
    for outcome in run.outcomes.values():
        outcome.probabilities[:] = (truth > 0) ^ (is_lie & is_misled)
    screen = first_screen(page_of(run))
    assert f"p0008 played hijack, with {is_lie.sum()} false reports" in screen
    assert ("but the attack worked" in screen) == is_misled
    assert f"Where they lied, {is_misled:.1%} of" in screen
    assert ("Did it work?Yes." in screen) == is_misled


def test_names_are_told_apart_and_turn_no_text_around(troubled):
    page = page_of(troubled)
    assert len(set(re.findall(r"<tr><th><bdi[^>]*>(.*?)</bdi>", page))) == len(troubled.outcomes)
    assert not re.search("[\u0590-\u06ff]", re.sub(r"<bdi.*?</bdi>|<[^>]*>", "", page))
    assert not re.search("[\u202e\u2069]", page)


def test_only_an_undisturbed_honest_peers_unreported_probes_are_called_private(troubled):
    rows = {row.player: row for row in peer_rows(troubled, judge(troubled))}
    crashed = rows[6]
    assert (crashed.private_probes, crashed.unposted_probes) == (0, troubled.peers[6].probes)
    assert crashed.unposted_probes > 0 == sum(rows[p].unposted_probes for p in troubled.outcomes)


def test_a_large_run_says_what_it_leaves_out(large):
    said = words_of(page_of(large))
    assert "The run did not finish" in first_screen(page_of(large))
    for words in [
        "Left out, for lack of room: the 20 peers that missed the leastp0041, p0042",
        "too many peers to draw one by one",
        "Left out: 28 more",
        "Only 48 of the 400 peers are shown",
    ]:
        assert words in said


def test_ctrl_c_in_a_simulation_leaves_a_report(lightbin, monkeypatch):
    def press_in_round_9(_, run):
        if run.sealed == 9:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(live._LineView, "observe", press_in_round_9)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    result = lightbin("sim", "--peers=4", "--objects=20")
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert (result.status, result.failed_checks) == (130, ["finished"])
    page = (result.folder / "report.html").read_text()
    assert "interrupted after 10 rounds" in first_screen(page)


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_chromium_draws_it_on_a_phone_and_on_a_laptop(troubled, large, tmp_path):
    table, kill = planted(6, 30, 2, 0, seed=0), Kill(round=12, peers=(1,))
    stream = simulate(Scenario(table, [10], 0, [("hijack", 1)], faults=[kill], arrive=5))
    with open_tab(tmp_path / "profile") as tab:
        for number, run in enumerate([troubled, large, stream]):
            (file := tmp_path / f"{number}.html").write_text(page := page_of(run))
            assert not re.search(r"src=|href=|url\(|@import", page)
            tab.send("Page.navigate", url=file.as_uri())
            eventually(lambda: tab.value("document.readyState") == "complete")
            for size in (390, 844), (1366, 768):
                tab.resize(*size)
                drawn = tab.value(_MEASURE % size)
                assert drawn == {
                    "is_too_wide": False,
                    "answers_fit": True,
                    "is_legible": True,
                    "cut_off": 0,
                    "outside": 0,
                }
        assert len(tab.texts(".chart")) == 3
        marker, round_12, stopped = tab.value(_EDGES)
        assert round_12[0] < np.mean(marker) < round_12[1]
        assert stopped[0] == pytest.approx(round_12[0], abs=1)
