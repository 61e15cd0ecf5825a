"""Searching fault schedules for one that breaks a promise."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lightbin.testnet.netsim.epoch_checker import BrokenPromise
from lightbin.testnet.netsim.plan import Plan, draw_plan
from lightbin.testnet.netsim.state_sync import StateSyncWorld
from lightbin.testnet.netsim.world import World
from lightbin.testnet.workers import worker_pool

_SEEDS_A_STATE_SYNC = 8


@dataclass(frozen=True)
class Trial:
    plan: Plan
    rounds: int
    failure: str | None


def tries_checkpoints(seed: int) -> bool:
    return seed % _SEEDS_A_STATE_SYNC == 0


def try_seed(seed: int, on_event: Callable[[str], None] | None = None) -> Trial:
    world = World(draw_plan(seed), on_event)
    failure = None
    try:
        world.run()
        if tries_checkpoints(seed):
            StateSyncWorld(seed).run()
    except BrokenPromise as broken:
        failure = str(broken)
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        failure = f"crash: {error!r} in {where.name}, line {where.lineno}"
    return Trial(world.plan, sum(len(epoch.log) for epoch in world.checker.epochs), failure)


def try_seeds(seeds: range, jobs: int | None) -> Iterator[Trial]:
    if jobs == 1 or len(seeds) == 1:
        yield from map(try_seed, seeds)
        return
    with worker_pool(jobs) as pool:
        yield from pool.imap(try_seed, seeds, chunksize=4)
