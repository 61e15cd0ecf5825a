"""Four readers with one taste split 200 articles between them, each probing at most 80."""

import asyncio
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import lightbin

READERS = ["ann", "bob", "cho", "dev"]
ARTICLES = [f"article-{number}" for number in range(200)]


async def read(article: str) -> bool:
    """Stands in for the costly part: a download, a test run, a person's judgement."""
    return "7" in article


async def main(folder: Path) -> None:
    # In real use each reader makes its own home, and shares only its public key and address.
    homes = {name: lightbin.Home.create(folder / name) for name in READERS}
    genesis = lightbin.new_group({name: home.public_key for name, home in homes.items()}, ARTICLES)
    for home in homes.values():
        home.join(genesis)

    async with AsyncExitStack() as stack:
        nodes = [await stack.enter_async_context(lightbin.Node(home)) for home in homes.values()]
        for node in nodes:
            node.add_addresses({other.name: other.address for other in nodes})
        scores, *_ = await asyncio.gather(*(node.score(read, budget=80) for node in nodes))

    probed = sum(score.probed for score in scores.values())
    right = sum([score.value == await read(article) for article, score in scores.items()])
    print(f"ann read {probed} articles and is right about {right} of {len(scores)}")
    print("her view of the others:", {n: round(s, 2) for n, s in nodes[0].reputation().items()})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
