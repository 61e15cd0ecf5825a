import asyncio
import inspect
import threading
from importlib.util import find_spec

import pytest
from hypothesis import settings

import lightbin
from lightbin.threads import use_one_thread

pytest_plugins = ["command_fixtures", "daemon_fixtures"]

use_one_thread()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

needs_libp2p = pytest.mark.skipif(not find_spec("libp2p"), reason="py-libp2p is not installed")


def pytest_addoption(parser):
    parser.addoption("--hang-after", type=float, default=240, help="seconds for an async test")


@pytest.fixture(params=["tls", pytest.param("libp2p", marks=needs_libp2p)])
def transport(request):
    return request.param


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an async test on its own loop. A hang, or an error that nobody awaited, fails it."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    arguments = {
        name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters
    }
    unhandled = []

    async def run():
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, context: unhandled.append(context))
        seconds, cancel = pyfuncitem.config.getoption("--hang-after"), asyncio.current_task().cancel
        alarm = threading.Timer(seconds, loop.call_soon_threadsafe, [cancel, "the test hung"])
        alarm.start()
        try:
            await pyfuncitem.obj(**arguments)
        except asyncio.CancelledError as error:
            raise TimeoutError from error
        finally:
            alarm.cancel()

    is_virtual = pyfuncitem.get_closest_marker(
        "virtual_clock"
    ) and not pyfuncitem.get_closest_marker("real_clock")
    (lightbin.testing.run if is_virtual else asyncio.run)(run())
    assert unhandled == []
    return True
