"""Duties that start again whenever they fail, so that none can stop the sealing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from lightbin.node.driver.driver import Driver

log = logging.getLogger("lightbin")

_RECOVERY_S = 10
_LONGEST_PAUSE_S = 300


async def keep_trying(driver: Driver, task: str, duty: Callable[[], Awaitable[None]]) -> None:
    pause_s, loop = 0.0, asyncio.get_running_loop()
    while True:
        began_at = loop.time()
        recovery = loop.call_later(_RECOVERY_S, driver.troubles.pop, task, None)
        try:
            return await duty()
        except Exception as error:
            driver.raise_if_stopped()
            log.debug("%s failed", task, exc_info=True)
            driver.troubles[task] = (
                f"{task} failed, and is tried again: {str(error) or repr(error)}"
            )
            driver.wake()
        finally:
            recovery.cancel()
        has_lasted = loop.time() - began_at > _LONGEST_PAUSE_S
        pause_s = min(max(1, 2 * pause_s * (not has_lasted)), _LONGEST_PAUSE_S)
        await asyncio.sleep(pause_s)
