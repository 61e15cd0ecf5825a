"""Real homes and nodes on loopback."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import lightbin

OBJECTS = [f"o{number}" for number in range(60)]
PATIENCE_S = 120
# Far longer than any test, so that a slow machine changes nothing.
NO_DEADLINES = lightbin.Timing(250, 600_000, 600_000)


def likes(name):
    return int(name[1:]) % 3 == 0


def make_homes(folder, count=4, transport="tls", addresses=None, timing=NO_DEADLINES, **options):
    homes = {f"m{i}": lightbin.Home.create(folder / f"m{i}") for i in range(count)}
    keys = {name: home.public_key for name, home in homes.items()}
    genesis = lightbin.new_group(keys, OBJECTS, timing=timing, **options)
    for home in homes.values():
        home.join(genesis, addresses, transport)
    return list(homes.values())


@asynccontextmanager
async def open_nodes(homes):
    async with AsyncExitStack() as stack:
        nodes = [await stack.enter_async_context(lightbin.Node(home)) for home in homes]
        introduce(nodes)
        yield nodes


def introduce(nodes):
    for node in nodes:
        node.add_addresses({other.name: other.address for other in nodes})


async def score_all(nodes, probe=likes, budget=30):
    return await asyncio.gather(*(node.score(probe, budget) for node in nodes))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)
