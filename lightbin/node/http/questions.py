"""Probes that wait for a person, or for a program at the far end of the API."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lightbin.errors import LightbinError
from lightbin.node.http.messages import Opinion
from lightbin.protocol.names import canonical


@dataclass
class _Question:
    name: str
    answer: asyncio.Future[Opinion]
    held: tuple[Opinion, asyncio.TimerHandle] | None = None
    """An answer that can still be undone, and the timer that hands it in."""

    def settle(self, opinion: Opinion) -> None:
        self.drop_held()
        if not self.answer.done():
            self.answer.set_result(opinion)

    def drop_held(self) -> None:
        if self.held:
            self.held[1].cancel()
        self.held = None


class Questions:
    """Give `ask` to `Node.score` as the probe, with a high `concurrency`."""

    def __init__(self) -> None:
        self._open: dict[str, _Question] = {}
        """By canonical name."""

    def __iter__(self) -> Iterator[str]:
        return (each.name for each in self._open.values() if not (each.answer.done() or each.held))

    async def ask(self, name: str) -> Opinion:
        question = _Question(name, asyncio.get_running_loop().create_future())
        self._open[canonical(name)] = question
        try:
            return await question.answer
        except asyncio.CancelledError:
            # As when the daemon stops. The probe ends at once all the same, and nothing is lost.
            if question.held:
                return question.held[0]
            raise
        finally:
            question.drop_held()
            self._open.pop(canonical(name), None)

    def check_is_open(self, name: str) -> None:
        if not self._find(name):
            raise LightbinError(f"no question about {name!r} is waiting")

    async def answer(self, opinions: Mapping[str, Opinion]) -> None:
        """Those that nobody asked for are ignored."""
        for name, opinion in opinions.items():
            if question := self._find(name):
                question.settle(opinion)
        # The probes wake first, and journal their answers before our caller hears of success.
        await asyncio.sleep(0)

    def answer_after(self, name: str, opinion: Opinion, delay_s: float) -> None:
        """Until then, nothing else knows of the answer."""
        if question := self._find(name):
            question.drop_held()
            timer = asyncio.get_running_loop().call_later(delay_s, question.settle, opinion)
            question.held = opinion, timer

    def undo(self, name: str) -> None:
        """The question waits again, in its old place."""
        if not (question := self._find(name)):
            raise LightbinError(f"the answer about {name!r} is handed in: change your opinion")
        question.drop_held()

    def _find(self, name: str) -> _Question | None:
        question = self._open.get(canonical(name))
        return question if question and not question.answer.done() else None
