"""Two communities with different standards label a stream of posts, and members come and go.

Both hide spam. The library also hides rudeness, and the pub hides lectures. Nobody says which
community a moderator is in: each just labels a third of each day's posts.
"""

import asyncio
import random
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

import lightbin

HIDDEN = {"library": {"spam", "rude"}, "pub": {"spam", "lecture"}}
POSTS_A_DAY, BUDGET = 90, 30
kind_of: dict[str, str] = {}


def standard_of(moderator: str):
    """Stands in for a person who reads a post, and says whether it may stay."""
    return lambda post: kind_of[post] not in HIDDEN[moderator.split("-")[0]]


async def label_a_day(
    day: int, server: lightbin.Node, moderators: dict[str, lightbin.Node]
) -> None:
    posts = [f"day-{day}/post-{number}" for number in range(POSTS_A_DAY)]
    kinds = random.Random(day).choices(["spam", "rude", "lecture", "chat"], k=len(posts))
    kind_of.update(zip(posts, kinds, strict=True))
    await server.retire_objects(post for post in server.objects() if f"day-{day - 2}/" in post)
    await server.add_objects(posts)

    async def label(name: str, node: lightbin.Node) -> int:
        scores: Mapping[str, lightbin.Score] = {}
        # A newcomer may first find an earlier day's posts to score.
        while posts[-1] not in scores:
            await node.wait_for_objects()
            scores = await node.score(standard_of(name), BUDGET)
        return sum(scores[post].value == standard_of(name)(post) for post in posts)

    right = await asyncio.gather(*(label(name, node) for name, node in moderators.items()))
    print(
        f"day {day}: {len(right)} moderators read {BUDGET} of {len(posts)} posts each, "
        f"and {sum(right) / len(right) / len(posts):.0%} of their labels are right"
    )


async def main(folder: Path) -> None:
    home = lightbin.Home.create(folder / "server")
    home.found(timing=lightbin.Timing(gossip_delay_ms=250, deals=4))
    async with lightbin.Node(home, scores=False) as server, AsyncExitStack() as online:
        moderators = {}

        async def welcome(name: str) -> None:
            home = lightbin.Home.create(folder / name)
            await home.accept(await server.group.invite())
            moderators[name] = await online.enter_async_context(lightbin.Node(home))
            await moderators[name].sync()

        for number in range(1, 6):
            await welcome(f"library-{number}")
            await welcome(f"pub-{number}")
        await label_a_day(1, server, moderators)
        await label_a_day(2, server, moderators)

        print("pub-1 leaves, and pub-6 joins")
        await moderators.pop("pub-1").group.leave()
        await welcome("pub-6")
        await label_a_day(3, server, moderators)

        scores = await moderators["pub-6"].scores()
        post = next(post for post in reversed(list(scores)) if not scores[post].probed)
        why = await moderators["pub-6"].explain(post)
        print(f"pub-6 never read {post} ({kind_of[post]}): {why.score.probability:.0%} to keep it")
        for reason in why.reasons:
            verdict = "keeps" if reason.value else "hides"
            print(f"  {reason.peer} {verdict} it, weight {reason.weight:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
