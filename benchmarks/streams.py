"""What a stream costs on real nodes: the wait for a verdict, and bytes and CPU for each object.

    python benchmarks/streams.py --lot 5 --beside PATH

Each node has a process of its own, on TLS over loopback, with real stores and instant probes. PATH
is a checkout of an earlier commit. One that cannot follow scores whatever has come, each time.
"""

import argparse
import asyncio
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import lightbin

SHARE = 0.25
WARM_UP_LOTS = 10


def likes(member, name):
    return random.Random(f"{member % 2} {name}").random() < 0.5


async def verdicts(node, member, lot):
    async def probe(name):
        return likes(member, name)

    if hasattr(node, "follow"):
        async for verdict in node.follow(probe, SHARE):
            yield verdict
    seen = set()
    while True:
        await node.wait_for_objects()
        budget = max(1, round(SHARE * max(lot, len(node.objects()) - len(seen))))
        scores = await node.score(probe, budget)
        for name in scores.keys() - seen - {*scores.unscored}:
            seen.add(name)
            yield name, scores[name]


def board_bytes(home):
    with closing(sqlite3.connect(home.board_file)) as board:
        query = "SELECT total(length(raw)) FROM "
        return sum(
            board.execute(query + t).fetchone()[0] for t in ("posts", "blocks", "finalizations")
        )


async def take_part(home, member, options):
    """An object's name says when it was added, and whether it is one of those that count."""
    async with lightbin.Node(home) as node:
        print(node.address, flush=True)
        node.add_addresses(json.loads(await asyncio.to_thread(input)))

        async def feed():
            await asyncio.sleep(3)
            for number in range(-WARM_UP_LOTS, options.lots):
                due = time.monotonic() + options.interval
                await node.add_objects(
                    [f"{number} {i} {time.time():.3f}" for i in range(options.lot)]
                )
                await asyncio.sleep(due - time.monotonic())

        feeding = asyncio.create_task(feed() if member == 0 else asyncio.sleep(0))
        waits, wrong, before = {}, 0, None
        async for name, score in verdicts(node, member, options.lot):
            number, _, added_at = name.split()
            if int(number) >= -1:
                before = (
                    before
                    if int(number) >= 0 and before
                    else (time.process_time(), board_bytes(home))
                )
            if int(number) >= 0 and name not in waits:
                waits[name] = time.time() - float(added_at)
                wrong += score.value != likes(member, name)
            if len(waits) == options.lots * options.lot:
                break
        spent = time.process_time() - before[0], board_bytes(home) - before[1]
        print(json.dumps([statistics.median(waits.values()), wrong, *spent]), flush=True)
        await asyncio.gather(feeding, asyncio.to_thread(sys.stdin.read))


def measure(folder, options):
    homes = [lightbin.Home.create(folder / f"m{i}", transport="tls") for i in range(options.nodes)]
    genesis = lightbin.new_group({home.path.name: home.public_key for home in homes}, [])
    peers, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    try:
        for home in homes:
            home.join(genesis)
            command = [sys.executable, *sys.argv, "--home", home.path]
            peers.append(subprocess.Popen(command, **pipes))
        addresses = {f"m{i}": peer.stdout.readline().strip() for i, peer in enumerate(peers)}
        for peer in peers:
            print(json.dumps(addresses), file=peer.stdin, flush=True)
        waits, wrong, cpu_s, stored = zip(
            *(json.loads(p.stdout.readline()) for p in peers), strict=True
        )
    finally:
        for peer in peers:
            peer.kill()
            peer.wait()
    objects = options.lots * options.lot
    print(
        f"median wait {statistics.median(waits):.2f} s (worst node {max(waits):.2f}); for each "
        f"object {statistics.fmean(stored) / objects / 1000:.1f} KB of board and "
        f"{1000 * statistics.fmean(cpu_s) / objects:.1f} ms of CPU a node; "
        f"{statistics.fmean(wrong) / objects:.1%} wrong"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=12)
    parser.add_argument("--lot", type=int, default=5, help="objects at a time")
    parser.add_argument("--lots", type=int, default=30)
    parser.add_argument("--interval", type=float, default=1, help="seconds between lots")
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--home", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if options.home:
        asyncio.run(take_part(lightbin.Home(options.home), int(options.home.name[1:]), options))
        return
    with TemporaryDirectory() as folder:
        measure(Path(folder), options)
    if options.beside:
        shared = [
            f"--{name}={getattr(options, name)}" for name in ("nodes", "lot", "lots", "interval")
        ]
        print(f"{options.beside}: ", end="", flush=True)
        environment = os.environ | {"PYTHONPATH": str(options.beside)}
        subprocess.run([sys.executable, __file__, *shared], env=environment, check=True)


if __name__ == "__main__":
    main()
