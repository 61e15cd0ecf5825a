"""Using asyncio objects from trio."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

import trio

from lightbin.bridges.background import BackgroundCall, is_in_background
from lightbin.bridges.proxy import Function, Proxy
from lightbin.bridges.to_trio import Visitor


class TrioProxy(Proxy):
    async def __aenter__(self) -> Self:
        await self.wait_for(self._target.__aenter__)
        return self

    async def __aexit__(self, *failure: object) -> None:
        with trio.CancelScope(shield=True):
            await self.wait_for(partial(self._target.__aexit__, *failure))

    @staticmethod
    async def wait_for[T](function: Callable[[], Awaitable[T]]) -> T:
        """As with trio's own calls, one that raises `Cancelled` has ended and has no result."""
        await trio.lowlevel.checkpoint_if_cancelled()
        token, ended = trio.lowlevel.current_trio_token(), trio.Event()

        def tell(_: object) -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(ended.set)

        call = BackgroundCall(function)
        call.outcome.add_done_callback(tell)
        try:
            await ended.wait()
        except BaseException as interruption:
            call.cancel()
            with trio.CancelScope(shield=True):
                await ended.wait()
            if not (isinstance(interruption, trio.Cancelled) and call.has_succeeded):
                raise
        return call.outcome.result()

    @classmethod
    def _waiting_method(cls, method: Function) -> Function:
        async def call(self: Self, /, *args: Any, **kwargs: Any) -> Any:
            bound = self._bind(partial(method, self._target), *args, **kwargs)
            return self._hand_back(await self.wait_for(bound))

        return call

    @classmethod
    def _iterator(cls, source: AsyncIterator[Any]) -> object:
        return _TrioIterator(source)

    @classmethod
    def _callback(cls, function: Function) -> Function:
        """Whatever the target would run on its loop runs in the caller's trio run."""
        in_trio = Visitor().call_to_the_end

        async def call(*args: Any, **kwargs: Any) -> Any:
            return await in_trio(lambda: _settled(function(*args, **kwargs)))

        def call_plain(*args: Any, **kwargs: Any) -> Any:
            if is_in_background():
                return call(*args, **kwargs)
            result = function(*args, **kwargs)
            return in_trio(partial(_settled, result)) if inspect.isawaitable(result) else result

        return call if inspect.iscoroutinefunction(function) else call_plain


class _TrioIterator[T]:
    def __init__(self, source: AsyncIterator[T]) -> None:
        self._source = source

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        return await TrioProxy.wait_for(self._source.__anext__)

    async def aclose(self) -> None:
        if isinstance(self._source, AsyncGenerator):
            with trio.CancelScope(shield=True):
                await TrioProxy.wait_for(self._source.aclose)


async def _settled(result: object) -> object:
    return await result if inspect.isawaitable(result) else result
