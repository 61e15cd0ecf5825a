"""Homes, a backup and an invite that lightbin 0.1.0 wrote. See `released/write.py`."""

import asyncio
import json
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest
from checkout import CHECKOUT
from groups import open_nodes, until
from msgspec import structs
from released.released_group import FIRST, SECOND, likes, observe

import lightbin
from lightbin import Home, Node
from lightbin.node.net.invites import Invite
from lightbin.node.store.verify import verify_board

NAMES = ("ann", "bob", "cho")


@pytest.fixture
def expected(tmp_path):
    with tarfile.open(CHECKOUT / "tests" / "released" / "homes.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    for name in NAMES:
        # The ports that they had are anybody's now.
        Home(tmp_path / name).configure(contacts={})
        with closing(sqlite3.connect(tmp_path / name / "board.db")) as sql, sql:
            sql.execute("DELETE FROM addresses")
    return json.loads((tmp_path / "expected.json").read_text())


def version_of(path):
    with closing(sqlite3.connect(path)) as sql:
        return sql.execute("PRAGMA user_version").fetchone()[0]


# Given a moment, the sealer would end the run that was under way, and learn from it.
@pytest.mark.virtual_clock
@pytest.mark.parametrize("name", ["ann", "bob"])
async def test_a_home_opens_whole(tmp_path, expected, name):
    expected[name]["objects"].remove("nai\u0308ve")
    for _ in range(2):
        async with Node(tmp_path / name, stands_in=False) as node:
            assert await observe(node) == expected[name]


async def test_an_opinion_in_another_normal_form_finds_its_object(tmp_path, expected):
    assert expected["cho"]["scores"]["caf\u00e9"]["value"]
    async with Node(tmp_path / "cho", stands_in=False) as node:
        score = (await node.scores())["cafe\u0301"]
        assert (score.value, score.probed, node.status().unsealed) == (False, True, 1)


async def test_the_group_goes_on_from_the_middle_of_its_run(tmp_path, expected):
    homes = [Home(tmp_path / name) for name in NAMES]
    async with open_nodes(homes) as nodes:
        results = await asyncio.gather(*(node.score(likes, 9) for node in nodes))
        assert [scores.unscored for scores in results] == [()] * 3
        assert [post.data for post in await nodes[0].posts()] == [b"hello", b"queued"]

        old = Invite.parse(expected["invite"])
        invite = structs.replace(old, contacts=((homes[0].public_key, nodes[0].address),))
        await (dee := Home.create(tmp_path / "dee")).accept(str(invite))
        async with Node(dee) as newcomer:
            await newcomer.post("chat", b"read it all")
            assert newcomer.objects() == nodes[0].objects()
            assert [post.data for post in await newcomer.posts()][:2] == [b"hello", b"queued"]
    assert verify_board(dee.board_file).board_hash == results[0].board_hash


async def test_a_backup_restores_and_its_snapshot_founds_a_successor(tmp_path, expected):
    home = lightbin.restore(tmp_path / "bob.zip", tmp_path / "restored")
    home.configure(contacts={})
    lightbin.move_to_successor(home, lightbin.successor(home, ["bob"], without=["ann", "cho"]))
    async with Node(home) as node:
        await node.post("chat", b"sealed")
        await until(lambda: not node.status().problems)
        scores = await node.scores()
    assert scores.unscored == (*SECOND, "na\u00efve")
    assert {name: scores[name].value for name in FIRST} == {
        name: score["value"] for name, score in expected["bob"]["scores"].items()
    }


def test_verify_reads_an_old_board_and_leaves_it_as_it_is(tmp_path, expected):
    assert verify_board(tmp_path / "ann" / "board.db").epochs == 6
    assert version_of(tmp_path / "ann" / "board.db") == 1


@pytest.mark.parametrize("file", ["board.db", "journal.db"])
async def test_a_kill_during_the_migration_leaves_the_old_format_whole(tmp_path, expected, file):
    program = f"""
import os, signal, lightbin, lightbin.node.store.tables
lightbin.node.store.tables.Transaction.add_up = lambda _: os.kill(os.getpid(), signal.SIGKILL)
lightbin.Home({str(tmp_path / "bob")!r}).open_{"store" if file == "board.db" else "journal"}()
"""
    killed = await asyncio.to_thread(subprocess.run, [sys.executable, "-c", program])
    assert (killed.returncode, version_of(tmp_path / "bob" / file)) == (-9, 1)
    async with Node(tmp_path / "bob", stands_in=False) as node:
        assert (await observe(node))["scores"] == expected["bob"]["scores"]
