"""A group that lasts: epoch after epoch of new objects, with members who come, go and restart.

    OPENBLAS_NUM_THREADS=1 python benchmarks/soak.py --epochs 1000 --keep 32
    python benchmarks/soak.py --epochs 1 --objects 100000 --budget 30000 --members 4

All nodes are in this process, on TLS over loopback, with real stores.
"""

import argparse
import asyncio
import gc
import random
import statistics
import tempfile
import time
from pathlib import Path

import psutil

import lightbin

KEPT_BATCHES = 5
CHURN_EVERY = 4
FIRST_REPORT = 10


def likes(member, name):
    return random.Random(f"{member % 2} {name}").random() < 0.5


class Soak:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.nodes, self.admitted = {}, 0

    async def admit(self):
        member = self.admitted = self.admitted + 1
        home = lightbin.Home.create(self.folder / f"m{member}", transport="tls")
        await home.accept(await self.server.group.invite())
        await self.start(member, home)

    async def time_a_join(self):
        """Seconds and CPU seconds until a newcomer is a member and has scores. It then leaves."""
        started, cpu = time.monotonic(), time.process_time()
        await self.admit()
        await (node := self.nodes.pop(self.admitted)).scores()
        spent = time.monotonic() - started, time.process_time() - cpu
        await node.group.leave()
        await node.__aexit__()
        return spent

    async def start(self, member, home):
        node = self.nodes[member] = await lightbin.Node(home).__aenter__()
        while node.status().epoch < self.server.status().epoch or node.role != "member":
            await node.sync()

    async def churn(self, number):
        """By turns, the oldest member makes way for a new one, and one restarts."""
        # The first stays, so that one store has seen everything as it happened.
        member = list(self.nodes)[1]
        node = self.nodes.pop(member)
        if number // CHURN_EVERY % 2:
            await node.group.leave()
        await node.__aexit__()
        await (self.admit() if number // CHURN_EVERY % 2 else self.start(member, node.home))

    async def score(self, number, objects, budget):
        names = [f"{number}/{index}" for index in range(objects)]
        await self.server.retire_objects(f"{number - KEPT_BATCHES}/{i}" for i in range(objects))
        await self.server.add_objects(names)

        async def take_part(member, node):
            async def probe(name):
                return likes(member, name)

            while names[-1] not in node.objects():
                await node.sync()
            scores = await node.score(probe, budget)
            return sum(scores[name].value != likes(member, name) for name in names) / objects

        return statistics.fmean(
            await asyncio.gather(*map(take_part, self.nodes, self.nodes.values(), strict=False))
        )


def mebibytes(file):
    """With its write-ahead log."""
    return sum(part.stat().st_size for part in file.parent.glob(f"{file.name}*")) / 2**20


async def soak(folder, options):
    home = lightbin.Home.create(folder / "server", transport="tls")
    home.found(timing=lightbin.Timing(250, 600_000, 3_600_000))
    async with lightbin.Node(home, scores=False) as server:
        group = Soak(folder, server)
        if options.keep:
            await server.group.keep_history(options.keep)
        for _ in range(options.members):
            await group.admit()
        print("epoch  seconds  CPU s  errors  join s  CPU s  memory MiB  board MiB  journal MiB")
        recent, number, report_at = [], 0, min(FIRST_REPORT, options.epochs)
        while report_at <= options.epochs:
            number += 1
            if options.churn and number % CHURN_EVERY == 0:
                await group.churn(number)
            started, cpu = time.monotonic(), time.process_time()
            errors = await group.score(number, options.objects, options.budget)
            recent = [*recent[-7:], (time.monotonic() - started, time.process_time() - cpu, errors)]
            if (epoch := server.status().epoch) >= report_at:
                report_at = (epoch // options.every + 1) * options.every
                gc.collect()
                seconds, cpu_s, errors = map(statistics.median, zip(*recent, strict=True))
                joins = [await group.time_a_join() for _ in range(3)]
                join_s, join_cpu_s = map(statistics.median, zip(*joins, strict=True))
                home = group.nodes[1].home
                print(
                    f"{epoch:5}  {seconds:7.2f}  {cpu_s:5.2f}  {errors:6.1%}"
                    f"  {join_s:6.2f}  {join_cpu_s:5.2f}"
                    f"  {psutil.Process().memory_info().rss / 2**20:10.0f}"
                    f"  {mebibytes(home.board_file):9.1f}  {mebibytes(home.journal_file):11.1f}",
                    flush=True,
                )
        await asyncio.gather(*(node.__aexit__() for node in group.nodes.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--every", type=int, default=100, help="epochs between rows")
    parser.add_argument("--keep", type=int, help="epochs of history (default: all)")
    parser.add_argument("--churn", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--members", type=int, default=6)
    parser.add_argument("--objects", type=int, default=60, help="new ones in each epoch")
    parser.add_argument("--budget", type=int, default=24)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(soak(Path(folder), parser.parse_args()))


if __name__ == "__main__":
    main()
