"""Two communities with different standards label a stream of posts, and members come and go.

Both hide spam. The library also hides rudeness, and the pub hides lectures. Nobody says which
community a moderator is in: each just reads up to a third of the posts, as they arrive.
"""

import asyncio
import random
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import lightbin

HIDDEN = {"library": {"spam", "rude"}, "pub": {"spam", "lecture"}}
POSTS_A_DAY, AT_A_TIME = 40, 20
kind_of: dict[str, str] = {}


class Moderator:
    def __init__(self, node: lightbin.Node) -> None:
        self.node = node
        self.labels: dict[str, lightbin.Score] = {}
        self._news = asyncio.Condition()
        self._hidden = HIDDEN[node.name.split("-")[0]]

    def allows(self, post: str) -> bool:
        """Stands in for a person who reads a post, and says whether it may stay."""
        return kind_of[post] not in self._hidden

    async def moderate(self) -> None:
        """A label comes as soon as it is settled, and again if it changes."""
        async for post, score in self.node.follow(self.allows, share=1 / 3):
            self.labels[post] = score
            async with self._news:
                self._news.notify_all()

    async def has_labelled(self, posts: list[str]) -> None:
        async with self._news:
            await self._news.wait_for(lambda: all(post in self.labels for post in posts))


async def pass_a_day(day: int, server: lightbin.Node, moderators: list[Moderator]) -> None:
    posts = [f"day-{day}/post-{number}" for number in range(POSTS_A_DAY)]
    kinds = random.Random(day).choices(["spam", "rude", "lecture", "chat"], k=len(posts))
    kind_of.update(zip(posts, kinds, strict=True))
    for start in range(0, len(posts), AT_A_TIME):
        await server.add_objects(new := posts[start : start + AT_A_TIME])
        for moderator in moderators:
            await moderator.has_labelled(new)

    labels = [(each, post, each.labels[post]) for each in moderators for post in posts]
    read = sum(score.probed for *_, score in labels) / len(labels)
    right = sum(score.value == each.allows(post) for each, post, score in labels) / len(labels)
    print(
        f"day {day}: {len(moderators)} moderators read {read:.0%} of {len(posts)} posts, "
        f"and {right:.0%} of their labels are right"
    )


async def flag(post: str, reporter: lightbin.Node, reader: lightbin.Node) -> None:
    """A label that nobody asked for costs no probe, and reaches the others at once."""
    await reporter.publish({post: False})
    await reader.sync()
    why = await reader.explain(post)
    print(f"{reporter.name} flags {post}. {reader.name} is {why.score.probability:.0%} to keep it:")
    for reason in why.reasons:
        verdict = "keeps" if reason.value else "hides"
        print(f"  {reason.peer} {verdict} it, weight {reason.weight:.1f}")


async def main(folder: Path) -> None:
    home = lightbin.Home.create(folder / "server", transport="tls")
    home.found()
    async with (
        asyncio.TaskGroup() as tasks,  # Following ends when the node closes.
        lightbin.Node(home, scores=False) as server,
        AsyncExitStack() as online,
    ):
        invite = await server.group.invite(uses=9)

        async def welcome(name: str) -> Moderator:
            home = lightbin.Home.create(folder / name)
            await home.accept(invite)
            moderator = Moderator(await online.enter_async_context(lightbin.Node(home)))
            await moderator.node.sync()
            tasks.create_task(moderator.moderate())
            return moderator

        moderators = [await welcome(f"{place}-{n}") for place in HIDDEN for n in range(1, 5)]
        await pass_a_day(1, server, moderators)

        print("pub-4 leaves, and pub-5 joins")
        await moderators.pop().node.group.leave()
        moderators.append(await welcome("pub-5"))
        await pass_a_day(2, server, moderators)

        *_, reporter, reader = moderators
        spam = (post for post in reversed(kind_of) if kind_of[post] == "spam")
        unread = next(post for post in spam if not reader.labels[post].probed)
        await flag(unread, reporter.node, reader.node)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
