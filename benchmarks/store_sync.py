"""How long a large store takes to open, and to sync to a new peer, beside its signature checks.

python benchmarks/store_sync.py --members 100 --rounds 1000
"""

import argparse
import asyncio
import tempfile
import time
from contextlib import closing
from pathlib import Path

from lightbin import Home, new_group
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.hooks import Hooks
from lightbin.node.store.board import BoardStore
from lightbin.protocol.board.blocks import Block, check_block, sign_block
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.board.posts import NO_HASH, Entry, check_post, sign_post
from lightbin.protocol.board.votes import Certificate, VoteKind, check_certificate, sign_vote
from lightbin.protocol.effects import Writes
from lightbin.protocol.group import Group
from lightbin.protocol.versions import VERSION
from lightbin.testnet.launcher.fork_server import fork_peers

BODY = bytes(200)


def write_history(group, identities, home, rounds):
    """Returns the seconds that checking all of its signatures takes."""
    previous, parent, check_s = [NO_HASH] * len(identities), group.id, 0
    with closing(BoardStore(home.board_file)) as store:
        for number in range(rounds):
            posts = [
                sign_post(group, key, Entry(0, author, 0, number, previous[author], number, BODY))
                for author, key in enumerate(identities)
            ]
            previous, slot = tuple(post.hash for post in posts), number + 1
            block = Block(0, slot, slot, parent, number, True, previous, (), (), VERSION)
            signed = sign_block(group, identities[group.proposer(slot)], block)
            parent = signed.hash
            votes = [
                (
                    sealer,
                    sign_vote(group, identities[sealer], VoteKind.FINALIZE, slot, parent).signature,
                )
                for sealer in group.sealers[: group.quorum]
            ]
            certificate = Certificate(VoteKind.FINALIZE, slot, parent, tuple(votes))
            store.save(Writes(0, [*posts, signed, certificate]))

            started = time.perf_counter()
            for post in posts:
                check_post(group, post)
            check_block(group, signed)
            check_certificate(group, certificate, {})
            check_s += time.perf_counter() - started
    return check_s


def main(launcher):
    """The process that holds the full store."""

    async def serve(home, rounds):
        started = time.perf_counter()
        board = Driver(home, Hooks())
        async with board.running():
            await board.until(lambda: len(board.epoch.blocks) == rounds)
            launcher.send((time.perf_counter() - started, str(board.connections.address)))
            await asyncio.to_thread(launcher.recv)

    asyncio.run(serve(*launcher.recv()))


async def sync(home, rounds, addresses):
    board = Driver(home, Hooks())
    async with board.running():
        started = time.perf_counter()
        board.connections.add_addresses(addresses)
        await board.until(lambda: len(board.epoch.blocks) == rounds)
        return time.perf_counter() - started


def compare():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--members", type=int, default=100)
    parser.add_argument("--sealers", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--transport", choices=["libp2p", "tls"], default="libp2p")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        homes = {f"p{i}": Home.create(Path(folder, f"p{i}")) for i in range(options.members)}
        keys = {name: home.public_key for name, home in homes.items()}
        group = Group(new_group(keys, ["unused"], sealers=list(homes)[: options.sealers]))
        holder = group.name(min(Overlay(group, 0).neighbours(0)))
        for name in ("p0", holder):
            homes[name].join(group.genesis, transport=options.transport)
        identities = [home.identity() for home in homes.values()]
        check_s = write_history(group, identities, homes[holder], options.rounds)

        modules = ["store_sync", f"lightbin.node.net.transports.{options.transport}"]
        with fork_peers(1, modules) as (connection,):
            connection.send((homes[holder], options.rounds))
            open_s, address = connection.recv()
            sync_s = asyncio.run(sync(homes["p0"], options.rounds, {holder: address}))

    print(f"{options.members * options.rounds:,} posts, {options.sealers} sealers")
    print(f"open        {open_s:6.2f} s")
    print(f"signatures  {check_s:6.2f} s")
    print(f"sync        {sync_s:6.2f} s, {check_s / sync_s:.2f} of the speed of the signatures")


if __name__ == "__main__":
    compare()
