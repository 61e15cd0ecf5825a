"""The live view, and exports."""

import asyncio
import csv
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

from results import SHORT, rows_of

from lightbin import Home, Node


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
