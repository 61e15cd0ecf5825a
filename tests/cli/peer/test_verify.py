import asyncio
import shutil
import sqlite3
from contextlib import closing
from zlib import crc32

import pytest
from groups import likes, make_homes, open_nodes, score_all, until

from lightbin.node.store.board import BoardStore
from lightbin.node.store.verify import verify_board
from lightbin.protocol.board.posts import hash_post
from lightbin.protocol.effects import Writes
from lightbin.protocol.wire import encode


@pytest.fixture
def board(demo, tmp_path):
    """A connection to a copy of the demo's board, alone in its folder."""
    shutil.copy(demo.folder / "board.db", tmp_path)
    with closing(sqlite3.connect(tmp_path / "board.db", isolation_level=None)) as sql:
        yield sql


def flipped(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


def cover_up(board):
    """A forger would make the checksums match."""
    for table in ("origin", "posts", "blocks", "finalizations"):
        for rowid, _, *row in board.execute(f"SELECT rowid, * FROM {table}").fetchall():
            board.execute(
                f"UPDATE {table} SET checksum = ? WHERE rowid = ?", (crc32(encode(row)), rowid)
            )
        total = f"SELECT sum(checksum) FROM {table}"
        board.execute(f"UPDATE totals SET total = ({total}) WHERE name = ?", (table,))


def complaint_of(lightbin):
    result = lightbin("verify", ".")
    assert (result.status, result.output) == (1, "")
    return result.complaint


def test_the_board_alone_gives_the_hash_leaders_and_seed_that_peers_reported(demo, board, lightbin):
    result = lightbin("verify", ".")
    assert result.status == 0
    peer = demo.summary["peers"][0]
    for fact in [peer["board_hash"], peer["seed"], *demo.summary["leaders"]]:
        assert fact in result.output


def test_changing_any_byte_of_a_post_in_the_file_fails_and_says_where(board, lightbin, tmp_path):
    (raw,) = board.execute("SELECT raw FROM posts WHERE author = 2 AND round = 6").fetchone()
    content = (tmp_path / "board.db").read_bytes()
    start = content.index(raw)
    for index in range(start, start + len(raw)):
        (tmp_path / "board.db").write_bytes(flipped(content, index))
        assert "the post by p0003 in round 6" in complaint_of(lightbin)


def test_a_changed_post_with_a_matching_hash_fails_by_its_signature(board, lightbin):
    where = "WHERE author = 2 AND round = 8"
    raw = flipped(board.execute(f"SELECT raw FROM posts {where}").fetchone()[0], -65)
    board.execute(f"UPDATE posts SET raw = ?, hash = ? {where}", (raw, hash_post(raw)))
    cover_up(board)
    assert "the post by p0003 in round 8: bad post signature" in complaint_of(lightbin)


@pytest.mark.parametrize(("table", "what"), [("blocks", "block"), ("finalizations", "certificate")])
def test_a_forged_signature_fails(board, lightbin, table, what):
    raw = flipped(board.execute(f"SELECT raw FROM {table} WHERE rowid = 4").fetchone()[0], -1)
    board.execute(f"UPDATE {table} SET raw = ? WHERE rowid = 4", (raw,))
    cover_up(board)
    complaint = complaint_of(lightbin)
    assert what in complaint
    assert "signature" in complaint


def test_a_certificate_short_of_a_quorum_fails(board, lightbin, tmp_path):
    certificate = next(iter(verify_board(tmp_path / "board.db").ledger.finalizations.values()))
    short = type(certificate)(
        certificate.kind, certificate.slot, certificate.block, certificate.signatures[:10]
    )
    board.execute("DELETE FROM finalizations WHERE slot = ?", (certificate.slot,))
    cover_up(board)
    with closing(BoardStore(tmp_path / "board.db")) as store:
        store.save(Writes(0, [short]))
    assert "10 votes, short of 11" in complaint_of(lightbin)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("DELETE FROM posts WHERE author = 2 AND round = 10", "(round 10): post"),
        ("UPDATE posts SET author = 99 WHERE author = 2 AND round = 10", "by 99 in round 10"),
        ("DELETE FROM finalizations WHERE rowid > 20", "of epoch 0 is not in the log"),
    ],
)
def test_a_board_with_parts_missing_fails(board, lightbin, damage, complaint):
    board.execute(damage)
    assert "damaged" in complaint_of(lightbin)
    cover_up(board)
    assert complaint in complaint_of(lightbin)


def test_a_board_without_one_of_its_tables_fails(board, lightbin):
    board.execute("DROP TABLE blocks")
    assert "its tables are not lightbin's" in complaint_of(lightbin)


def test_a_changed_genesis_fails(board, lightbin):
    (genesis,) = board.execute("SELECT genesis FROM origin").fetchone()
    board.execute(
        "UPDATE origin SET genesis = ?", (genesis.replace(encode("o0001"), encode("other")),)
    )
    cover_up(board)
    assert "signature" in complaint_of(lightbin)


def test_a_summary_of_another_board_fails(demo, board, lightbin, tmp_path):
    summary = (demo.folder / "summary.json").read_text()
    (tmp_path / "summary.json").write_text(summary.replace(demo.summary["peers"][0]["seed"], "00"))
    assert "reported another board or seed" in complaint_of(lightbin)


def test_a_file_that_is_no_database_fails(lightbin, tmp_path):
    (tmp_path / "board.db").write_bytes(b"junk" * 100)
    assert "not a database" in complaint_of(lightbin)


async def test_a_home_holds_before_during_and_after_a_run_while_its_node_is_open(
    lightbin, tmp_path
):
    homes, resume = make_homes(tmp_path, count=2), asyncio.Event()

    async def slowly(name):
        await resume.wait()
        return likes(name)

    async with open_nodes(homes) as nodes:
        assert "0 ended" in lightbin("verify", homes[0].path).output
        scoring = asyncio.create_task(score_all(nodes, slowly))
        await until(lambda: nodes[0].status().phase == "sample")
        assert "Under way" in lightbin("verify", homes[0].path).output
        resume.set()
        scores, _ = await scoring
        assert scores.board_hash in lightbin("verify", homes[0].path).output
