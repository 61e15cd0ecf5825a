import shutil
import sqlite3
from contextlib import closing

import pytest
from groups import likes, make_homes, open_nodes
from signers import Signers

from lightbin import InputError, LightbinError, Node
from lightbin.node.store.board import BoardStore
from lightbin.protocol.board.votes import VoteKind
from lightbin.protocol.effects import Writes

SIGNERS = Signers()


def execute(path, statement):
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.execute(statement)


def test_what_is_saved_is_loaded_until_a_finalization_makes_it_moot(tmp_path):
    post = SIGNERS.post(1)
    block = SIGNERS.block([post])
    early, late = SIGNERS.vote(0, VoteKind.NOTARIZE, block), SIGNERS.vote(0, VoteKind.NULLIFY, 2)
    finalization = SIGNERS.certificate(VoteKind.FINALIZE, block)
    with closing(BoardStore(tmp_path / "board.db")) as store:
        store.save(Writes(0, [post, block, early, late]))
        assert store.load(SIGNERS.group) == [post, block, early, late]
        store.save(Writes(0, [finalization]))
        assert store.load(SIGNERS.group) == [post, block, finalization, late]


def test_a_torn_last_write_is_dropped_whole(tmp_path):
    first, second, third = SIGNERS.posts([0, 1, 2])
    (live := tmp_path / "live").mkdir()
    with closing(BoardStore(live / "board.db")) as store:
        store.save(Writes(0, [first]))
        store.save(Writes(0, [second, third]))
        shutil.copytree(
            live, tmp_path / "crashed", ignore=shutil.ignore_patterns("*-shm", "*-mark")
        )
    log = tmp_path / "crashed" / "board.db-wal"
    log.write_bytes(log.read_bytes()[:-100])
    with closing(BoardStore(tmp_path / "crashed" / "board.db")) as store:
        assert store.load(SIGNERS.group) == [first]


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("UPDATE posts SET raw = zeroblob(90) WHERE round = 7", "post by m0 in round 7 is damaged"),
        ("DELETE FROM posts WHERE round = 7", "table posts is damaged: it has lost"),
        ("DELETE FROM blocks WHERE slot = 5", "table blocks is damaged: it has lost"),
        ("DELETE FROM finalizations WHERE slot = 9", "table finalizations is damaged"),
        ("UPDATE finalizations SET raw = zeroblob(9) WHERE slot = 5", "slot 5 is damaged"),
    ],
)
async def test_damage_in_the_middle_is_refused_by_name(tmp_path, damage, complaint):
    (home,) = make_homes(tmp_path, 1)
    async with open_nodes([home]) as nodes:
        with pytest.raises(InputError):
            await nodes[0].score(lambda o: likes(o) if nodes[0].status().round < 9 else "?", 50)
    execute(home.board_file, damage)
    with pytest.raises(LightbinError, match=complaint):
        await Node(home).__aenter__()


def test_a_store_from_a_later_version_is_refused(tmp_path):
    BoardStore(tmp_path / "board.db").close()
    execute(tmp_path / "board.db", "PRAGMA user_version = 3")
    with pytest.raises(InputError, match="has format 3"):
        BoardStore(tmp_path / "board.db")


async def test_the_secret_stays_out_of_the_board(tmp_path):
    (home,) = make_homes(tmp_path, 1)
    async with open_nodes([home]) as (node,):
        await node.score(likes, 32)
    with closing(sqlite3.connect(home.journal_file)) as sql:
        (secret,) = sql.execute("SELECT secret FROM secrets").fetchone()
    assert secret not in home.board_file.read_bytes()


def test_damage_in_the_middle_of_the_write_ahead_log_is_refused(tmp_path):
    (live := tmp_path / "live").mkdir()
    with closing(BoardStore(live / "board.db")) as store:
        for slot in range(1, 30):
            store.save(Writes(0, [SIGNERS.vote(0, VoteKind.NULLIFY, slot)]))
        shutil.copytree(live, tmp_path / "crashed", ignore=shutil.ignore_patterns("*-shm"))
    log = tmp_path / "crashed" / "board.db-wal"
    content = bytearray(log.read_bytes())
    content[len(content) // 2] ^= 1
    log.write_bytes(content)
    with pytest.raises(LightbinError, match=r"has lost its last \d+ saves"):
        BoardStore(tmp_path / "crashed" / "board.db")
    with closing(BoardStore(tmp_path / "crashed" / "board.db")) as store:
        assert store.lost_saves


def test_a_peer_that_holds_a_finalization_beyond_an_epochs_end_is_given_the_last(tmp_path):
    first, last = (
        SIGNERS.certificate(VoteKind.FINALIZE, SIGNERS.block(slot=slot)) for slot in (1, 2)
    )
    with closing(BoardStore(tmp_path / "board.db")) as store:
        store.save(Writes(0, [first, last]))
        assert store.finalizations(0, after_slot=0, most=9) == [first, last]
        assert store.finalizations(0, after_slot=5, most=9) == [last]
