"""Calling a function that may block for good. That must hold up neither the loop nor the exit."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any


async def on_its_own_thread[T](function: Callable[..., T], *arguments: object) -> T:
    def call() -> T:
        try:
            return function(*arguments)
        except StopIteration:
            raise RuntimeError("the function raised StopIteration") from None

    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    return await loop.run_in_executor(_OwnThread(), context.run, call)


class _OwnThread(Executor):
    def submit[T](self, call: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()

        def work() -> None:
            try:
                result.set_result(call(*args, **kwargs))
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=work, name="lightbin-callback", daemon=True).start()
        return result
