"""Using asyncio objects from code with no event loop."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial
from typing import Any, Self

from lightbin.bridges.background import BackgroundCall
from lightbin.bridges.own_thread import on_its_own_thread
from lightbin.bridges.proxy import Function, Proxy


class BlockingProxy(Proxy):
    def __enter__(self) -> Self:
        opening = BackgroundCall(self._target.__aenter__)
        try:
            opening.wait()
        except BaseException:
            if opening.has_succeeded:  # Ctrl-C came too late to stop it.
                self.__exit__(None, None, None)
            raise
        return self

    def __exit__(self, *failure: object) -> None:
        BackgroundCall(partial(self._target.__aexit__, *failure)).wait()

    @classmethod
    def _waiting_method(cls, method: Function) -> Function:
        def call(self: Self, /, *args: Any, **kwargs: Any) -> Any:
            bound = self._bind(partial(method, self._target), *args, **kwargs)
            return self._hand_back(BackgroundCall(bound).wait())

        return call

    @classmethod
    def _iterator(cls, source: AsyncIterator[Any]) -> object:
        return BlockingIterator(source)

    @classmethod
    def _callback(cls, function: Function) -> Function:
        """A plain function may block, or use the proxy, so it never runs on the loop."""

        async def call(*args: Any, **kwargs: Any) -> Any:
            result = await on_its_own_thread(partial(function, *args, **kwargs))
            return await result if inspect.isawaitable(result) else result

        return call


class BlockingIterator[T]:
    def __init__(self, source: AsyncIterator[T]) -> None:
        self._source = source

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        try:
            return BackgroundCall(self._source.__anext__).wait()
        except StopAsyncIteration:
            raise StopIteration from None

    def close(self) -> None:
        if isinstance(self._source, AsyncGenerator):
            BackgroundCall(self._source.aclose).wait()
