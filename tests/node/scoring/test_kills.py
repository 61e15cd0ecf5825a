"""`kill -9`, lost stores and full disks, on real processes."""

import select
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from groups import PATIENCE_S, make_homes

from lightbin import Timing
from lightbin.node.net.transports import Address, bind
from lightbin.node.store.board import BoardStore
from lightbin.node.store.verify import verify_board
from lightbin.protocol.board.blocks import SignedBlock
from lightbin.protocol.board.posts import Post

PEER = Path(__file__).with_name("scoring_peer.py")


class Cluster:
    def __init__(self, folder, transport, stack):
        # Bound but not listening, these keep the ports from others while the peers are down.
        claims = [stack.enter_context(bind(Address("127.0.0.1", 0))) for _ in range(4)]
        addresses = {f"m{i}": str(Address(*claim.getsockname())) for i, claim in enumerate(claims)}
        self.homes = make_homes(
            folder, 4, transport, addresses, Timing(250, 600_000, 600_000, deals=4)
        )
        self.processes = {}
        self._stack = stack

    def start(self, *members, limit=()):
        for member in members:
            command = [sys.executable, PEER, self.homes[member].path, *limit]
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            process = self._stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            self._stack.callback(process.kill)
            self.processes[member] = process

    def kill(self, *members):
        for member in members:
            self.processes[member].kill()
        for member in members:
            self.processes[member].wait()

    def probes(self, member):
        log = self.homes[member].path.with_suffix(".probes")
        return log.read_text().split() if log.exists() else []

    def await_probes(self, member, count):
        deadline = time.monotonic() + PATIENCE_S
        while len(self.probes(member)) < count:
            assert time.monotonic() < deadline
            time.sleep(0.002)

    def stored(self, member):
        with closing(BoardStore(self.homes[member].board_file)) as store:
            return store.load(self.homes[member].group())

    def finish(self):
        """Checks that all agree, on a board that verifies and convicts nobody."""
        hashes = set()
        for process in self.processes.values():
            assert select.select([process.stdout], [], [], PATIENCE_S)[0]
            hashes.add(process.stdout.readline().strip() or process.stderr.read())
        self.kill(*self.processes)
        boards = [verify_board(home.board_file) for home in self.homes]
        assert hashes == {board.board_hash for board in boards}
        assert len(hashes) == 1
        assert not boards[0].ledger.tip.exposed

        signed = {}
        for item in (item for member in range(4) for item in self.stored(member)):
            if isinstance(item, Post | SignedBlock):
                place = item.position if isinstance(item, Post) else item.block.slot
                assert signed.setdefault(place, item.hash) == item.hash
        return boards[0]


@pytest.fixture
def cluster(tmp_path, transport):
    with ExitStack() as stack:
        yield Cluster(tmp_path, transport, stack)


def test_peers_killed_singly_and_all_at_once_finish_the_run_and_probe_nothing_twice(cluster):
    cluster.start(0, 1, 2, 3)
    survivors = set()
    for probes, victims in [(5, [0]), (20, [0, 1, 2, 3]), (30, [1, 2])]:
        cluster.await_probes(0, probes)
        cluster.kill(*victims)
        own = (i for i in cluster.stored(victims[0]) if isinstance(i, Post))
        survivors |= {post.hash for post in own}
        cluster.start(*victims)
    assert survivors <= cluster.finish().ledger.posts.keys()
    for member in range(4):
        assert 35 <= len(cluster.probes(member)) == len(set(cluster.probes(member))) <= 40


def test_a_peer_restored_without_its_board_does_not_fork_its_feed(cluster):
    cluster.start(0, 1, 2, 3)
    cluster.await_probes(3, 20)
    cluster.kill(3)
    for file in cluster.homes[3].path.glob("board.db*"):
        file.unlink()
    cluster.start(3)
    posts = cluster.finish().ledger.posts.values()
    assert len({post.entry.incarnation for post in posts if post.entry.author == 3}) == 2


def test_a_full_disk_is_a_clear_error_and_loses_nothing(cluster):
    cluster.start(0, 1, 2)
    cluster.start(3, limit=["300000"])
    assert cluster.processes[3].wait(PATIENCE_S) == 1
    complaint = cluster.processes[3].stderr.read()
    assert ".db: disk I/O error" in complaint
    assert "Traceback" not in complaint

    cluster.start(3)
    cluster.finish()
    assert len(cluster.probes(3)) == len(set(cluster.probes(3)))
