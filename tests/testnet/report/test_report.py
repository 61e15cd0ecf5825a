"""The report in a browser, the live view, and exports."""

import asyncio
import csv
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from browser import CHROMIUM
from results import SHORT, rows_of

from lightbin import Home, Node

SECTIONS = [
    "Rounds and faults",
    "Error against probes",
    "Who trusts whom",
    "Opinion groups",
    "Election",
    "Adversaries",
    "Peers and cost",
    "Checks",
]
# The report runs no script, so the test appends one to a copy, to say what the browser drew.
INSPECTOR = """<script>
const box = element => element.getBoundingClientRect();
const all = selector => [...document.querySelectorAll(selector)];
document.body.textContent = JSON.stringify({
  headings: all("h1, h2").map(heading => heading.textContent),
  pictures: all("svg[role=img]").map(svg => [box(svg).width, box(svg).height]),
  clipped: all("svg[role=img] :is(text, rect, circle)").filter(shape => {
    const inner = box(shape), outer = box(shape.ownerSVGElement);
    return inner.left < outer.left - 1 || inner.right > outer.right + 1
      || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
  }).length,
  overflows: document.documentElement.scrollWidth > innerWidth,
  fetched: performance.getEntriesByType("resource").length,
  scripts: document.scripts.length - 1,
});
</script>"""


def as_drawn(page, folder):
    (copy := folder / "inspected.html").write_text(page.read_text() + INSPECTOR)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    profile = f"--user-data-dir={folder / 'profile'}"
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), profile, copy.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(re.search(r"<body>(.*?)\s*</body>", dom, re.DOTALL)[1])


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
@pytest.mark.parametrize("verdict", ["All checks hold", "A check failed"])
def test_chromium_draws_the_report_from_one_file(demo, lightbin, tmp_path, verdict):
    result = demo
    if verdict == "A check failed":
        liar = "--byzantine=pipe=echo '<script>alert(1)</script>' >&2:1"
        fault = "--set=faults=[{do='kill', round=9, peers=[1]}]"
        result = lightbin("sim", "--peers=100", "--objects=100", "--seed=1", liar, fault)
    drawn = as_drawn(result.folder / "report.html", tmp_path)
    assert drawn.pop("headings") == [verdict, *SECTIONS]
    pictures = drawn.pop("pictures")
    assert [width > 400 and height > 40 for width, height in pictures] == [True] * 3
    assert drawn == {"clipped": 0, "overflows": False, "fetched": 0, "scripts": 0}


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_streams_report_charts_errors_waits_and_trust(lightbin, tmp_path):
    options = ["--peers=6", "--objects=30", "--arrive=5", "--byzantine=hijack:1", "--seed=1"]
    drawn = as_drawn(lightbin("sim", *options).folder / "report.html", tmp_path)
    assert drawn["headings"][1:] == ["Over time", *SECTIONS[2:]]
    assert (len(drawn["pictures"]), drawn["clipped"]) == (4, 0)


def test_the_report_refers_to_no_other_file(demo):
    assert not re.search(r"src=|href=|url\(|@import", (demo.folder / "report.html").read_text())


def test_a_terminal_gets_a_live_view_and_a_pipe_plain_lines(demo, tmp_path):
    screen, terminal = pty.openpty()
    options = [
        "--peers=4",
        *SHORT,
        "--transport=tls",
        "--set=faults=[{do='heal', round=3}]",
    ]
    command = [sys.executable, "-m", "lightbin", "testnet", "run", *options]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, cwd=tmp_path, stdout=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert run.returncode == 0
    for text in (b"linking up", b"up to date", b"\x1b[2K", b"in round 3: heal", b"all checks hold"):
        assert text in shown
    assert "\x1b" not in demo.output


def test_each_honest_peers_view_is_exported(demo):
    views = {}
    for row in rows_of(demo.folder / "reputation.csv"):
        views.setdefault(row["player"], {})[row["peer"]] = float(row["score"])
    assert list(views) == [name for name, peer in demo.peers.items() if peer["honest"]]
    assert views["p0001"]["p0003"] > 0 == views["p0001"].get("p0016", 0)


def test_the_board_lists_and_exports_what_peers_really_found(demo, lightbin):
    lines = lightbin("board", demo.folder).output.splitlines()
    assert sum(" report " in line for line in lines) == 16 * 11
    home, mine = demo.folder / "peers" / "002-p0002", ["--player=p0001", "--round=6"]
    post = json.loads(lightbin("board", home, *mine, "--format=json").output)
    values = {row["object"]: row["value"] for row in demo.predictions if row["player"] == "p0001"}
    assert (post["type"], post["phase"]) == ("report", "sample")
    assert post["values"] == [int(values[name]) for name in post["objects"]] != []
    rows = csv.DictReader(lightbin("board", home, *mine, "--format=csv").output.splitlines())
    assert [(row["key"], row["value"]) for row in rows] == [(o, values[o]) for o in post["objects"]]
    assert "did you mean" in lightbin("board", home, "--player=p001").complaint
    assert lightbin("board", "nowhere").status == 2


def test_the_board_of_a_lasting_group_has_every_epochs_posts_and_acts(lightbin, tmp_path):
    async def live():
        async with Node(home) as node:
            await node.post("news", b"hello")
            for names in (["a", "b"], ["c"]):
                await node.add_objects(names)
                await node.score(lambda name: name != "b", budget=2)

    (home := Home.create(tmp_path / "ann", transport="tls")).found()
    asyncio.run(live())
    posts = list(map(json.loads, lightbin("board", home.path, "--format=json").output.splitlines()))
    assert [post["type"] for post in posts if post["phase"] == "note"] == ["say", "add", "add"]
    reports = [post for post in posts if post["type"] == "report" and post["objects"]]
    said = {o: v for post in reports for o, v in zip(post["objects"], post["values"], strict=True)}
    assert {("c", 1)} < said.items() <= {("a", 1), ("b", 0), ("c", 1)}
    assert reports[0]["epoch"] < reports[-1]["epoch"]
    assert "topic=news" in lightbin("board", home.path).output
