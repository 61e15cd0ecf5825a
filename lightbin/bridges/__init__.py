"""Between asyncio and code that runs on trio, or on no event loop. Nothing here knows of nodes."""

import sys
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Self, cast

lazy import trio

lazy from lightbin.bridges.from_trio import TrioProxy


def is_in_trio() -> bool:
    return "trio" in sys.modules and trio.lowlevel.in_trio_task()


class UsableFromTrio:
    """A base for an asyncio class. Calling the class in a trio task gives a proxy for trio."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if is_in_trio():
            return cast(Self, TrioProxy.make(cls, *args, **kwargs))
        return super().__new__(cls)


def usable_from_trio[**P, T](
    function: Callable[P, Coroutine[Any, Any, T]],
) -> Callable[P, Coroutine[Any, Any, T]]:
    """Lets a trio task await an asyncio function."""

    @wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if is_in_trio():
            return await TrioProxy.wait_for(lambda: function(*args, **kwargs))
        return await function(*args, **kwargs)

    return call
