"""A tiny run on made-up opinions, which the parent of a large testnet plays before it forks.

Libraries build tables on first use, and Python rewrites code as it warms up. Done once before the
fork, all that is shared; done after, it costs each peer megabytes of its own.
"""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

from lightbin.node.home.founding import new_group
from lightbin.node.home.home import Home
from lightbin.node.node import Node


def warm_up() -> None:
    with TemporaryDirectory() as folder:
        asyncio.run(_tiny_run(Path(folder)))


async def _tiny_run(folder: Path) -> None:
    async def probe(name: str) -> bool:
        return int(name) % 3 == 0

    homes = {name: Home.create(folder / name, transport="tls") for name in "ab"}
    keys = {name: home.public_key for name, home in homes.items()}
    genesis = new_group(keys, [str(number) for number in range(100)])
    for home in homes.values():
        home.join(genesis)
    async with Node(homes["a"]) as first, Node(homes["b"]) as second:
        first.add_addresses({"b": str(second.address)})
        await asyncio.gather(first.score(probe, 50), second.score(probe, 50))
