import asyncio
import inspect
from importlib.util import find_spec

import pytest
from hypothesis import settings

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
        asyncio.get_running_loop().set_exception_handler(
            lambda _, context: unhandled.append(context)
        )
        async with asyncio.timeout(pyfuncitem.config.getoption("--hang-after")):
            await pyfuncitem.obj(**arguments)

    asyncio.run(run())
    assert unhandled == []
    return True
