"""A flipped bit in either store is refused by name or mended, and never served."""

import asyncio
import os
import shutil
import sqlite3
from contextlib import closing
from random import Random

import pytest
from groups import likes, make_homes

import lightbin
from lightbin import Home, LightbinError, Node, Timing
from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.node.net.transports.offline import Offline
from lightbin.node.store.verify import BoardFault, verify_board


async def everything(home):
    async with Node(home, host=Offline(), stands_in=False) as node:
        return (
            dict(await node.scores()),
            await node.explain("o7"),
            await node.posts("chat"),
            node.objects(),
            node.reputation("trust"),
            node.status().height,
        )


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    (home,) = make_homes(tmp_path_factory.mktemp("sound"), 1, timing=Timing(100, deals=1))

    async def live():
        async with Node(home) as node:
            await node.post("chat", b"the first")
            await node.score(likes, 20)
            await node.set_opinions({"o7": True})
            await node.post("chat", b"the second")
            await node.trust("m0", 2)
            await node.sync()
        return await everything(home)

    return home, asyncio.run(live())


@pytest.fixture
def home(sound, tmp_path):
    return Home(shutil.copytree(sound[0].path, tmp_path / "home"))


def execute(path, statement):
    with closing(sqlite3.connect(path)) as sql, sql:
        assert sql.execute(statement).rowcount


@pytest.mark.parametrize("file", ["board.db", "journal.db"])
async def test_a_flipped_bit_changes_no_answer(sound, tmp_path, file):
    content, random, refusals = (sound[0].path / file).read_bytes(), Random(0), 0
    for at in random.sample([i for i, byte in enumerate(content) if byte], 40):
        home = Home(shutil.copytree(sound[0].path, tmp_path / str(at)))
        flipped = content[at] ^ 1 << random.randrange(8)
        (home.path / file).write_bytes(content[:at] + bytes([flipped]) + content[at + 1 :])
        try:
            assert await everything(home) == sound[1]
        except LightbinError as error:
            assert file in str(error)  # noqa: PT017
            refusals += 1
    assert refusals


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE sayings SET data = x'00' WHERE number = 1",
        "UPDATE sayings SET topic = 'chit' WHERE number = 1",
        "DELETE FROM sayings WHERE number = 2",
    ],
)
async def test_a_damaged_post_is_refused_and_then_made_anew_from_the_log(sound, home, damage):
    execute(home.board_file, damage)
    with pytest.raises(BoardFault, match="table sayings"):
        verify_board(home.board_file)
    with pytest.raises(LightbinError, match=r"table sayings is damaged.*Restart"):
        await everything(home)
    assert await everything(home) == sound[1]
    verify_board(home.board_file)


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("board.db", "UPDATE charter SET piece = zeroblob(9)"),
        ("board.db", "DELETE FROM scored"),
        ("journal.db", "UPDATE verdicts SET probability = 0.25"),
        ("journal.db", "UPDATE checkpoint SET piece = zeroblob(9)"),
    ],
)
async def test_what_follows_from_the_log_is_made_anew(sound, home, caplog, file, damage):
    execute(home.path / file, damage)
    assert await everything(home) == sound[1]
    assert "made anew" in caplog.text


@pytest.mark.parametrize(
    "damage", ["UPDATE opinions SET grade = -grade", "DELETE FROM opinions WHERE object = 'o7'"]
)
async def test_damaged_opinions_are_neither_used_nor_backed_up(home, tmp_path, damage):
    execute(home.journal_file, damage)
    with pytest.raises(LightbinError, match="table opinions"):
        await everything(home)
    with pytest.raises(LightbinError, match="table opinions"):
        lightbin.back_up(home, tmp_path / "backup")


async def test_a_queued_change_that_has_vanished_is_noticed(tmp_path):
    _, member = make_homes(tmp_path, 2, sealers=["m0"], timing=Timing(10))
    async with Node(member) as node:
        with seal_timeout(0):
            await node.post("chat", b"queued")
    execute(member.board_file, "DELETE FROM outbox")
    with pytest.raises(LightbinError, match="table outbox"):
        await Node(member).__aenter__()


def test_a_board_is_verified_in_a_folder_that_cannot_be_written(home, monkeypatch):
    # File modes do not bind root, so the test looks at what a reader leaves in the folder.
    monkeypatch.setattr(os, "access", lambda *_: False)
    before = sorted(home.path.iterdir())
    assert verify_board(home.board_file).epochs == 1
    assert sorted(home.path.iterdir()) == before
