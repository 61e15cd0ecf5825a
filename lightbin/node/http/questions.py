"""Probes that wait for a person, or for a program at the far end of the API."""

import asyncio
from collections.abc import Iterator, Mapping

from lightbin.node.http.messages import Opinion


class Questions:
    """Give `ask` to `Node.score` as the probe, with a high `concurrency`."""

    def __init__(self) -> None:
        self._waiting: dict[str, asyncio.Future[Opinion]] = {}

    def __iter__(self) -> Iterator[str]:
        return (name for name, answer in self._waiting.items() if not answer.done())

    async def ask(self, name: str) -> Opinion:
        self._waiting[name] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[name]
        finally:
            del self._waiting[name]

    async def answer(self, opinions: Mapping[str, Opinion]) -> None:
        """Those that nobody asked for are ignored."""
        for name in opinions.keys() & self:
            self._waiting[name].set_result(opinions[name])
        # The probes wake first, and journal their answers before our caller hears of success.
        await asyncio.sleep(0)
