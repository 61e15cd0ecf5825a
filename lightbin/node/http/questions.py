"""Probes that wait for a person, or for a program at the far end of the API."""

import asyncio
from collections.abc import Iterator, Mapping

from lightbin.node.http.messages import Opinion
from lightbin.protocol.names import canonical


class Questions:
    """Give `ask` to `Node.score` as the probe, with a high `concurrency`."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[str, asyncio.Future[Opinion]]] = {}
        """By canonical name."""

    def __iter__(self) -> Iterator[str]:
        return (name for name, answer in self._waiting.values() if not answer.done())

    def __contains__(self, name: str) -> bool:
        return canonical(name) in self._waiting and not self._waiting[canonical(name)][1].done()

    async def ask(self, name: str) -> Opinion:
        answer: asyncio.Future[Opinion] = asyncio.get_running_loop().create_future()
        self._waiting[canonical(name)] = (name, answer)
        try:
            return await answer
        finally:
            self._waiting.pop(canonical(name), None)

    async def answer(self, opinions: Mapping[str, Opinion]) -> None:
        """Those that nobody asked for are ignored."""
        for name in filter(self.__contains__, opinions):
            self._waiting[canonical(name)][1].set_result(opinions[name])
        # The probes wake first, and journal their answers before our caller hears of success.
        await asyncio.sleep(0)
