import asyncio
import threading
from contextlib import AsyncExitStack, ExitStack, contextmanager

import pytest
from daemons import QUICK, Daemon, Outcome

from lightbin import Node
from lightbin.cli.main import main
from lightbin.node.http.server import serve


@pytest.fixture
def peer(tmp_path, capsys, monkeypatch):
    """Makes a home, and returns a function that runs commands on it in this process."""
    monkeypatch.chdir(tmp_path)

    def make(name, *, address="127.0.0.1:0", init=True):
        def run(command, *arguments, status=0):
            words = [*command.split(), "--home", run.home, *arguments]
            outcome = Outcome(main([str(word) for word in words]), *capsys.readouterr())
            assert outcome.status == status, outcome.complaint
            return outcome

        run.home = tmp_path / name
        if init:
            where = ["--address", address] if address else []
            shown = run("init", "--name", name, "--transport", "tls", *where).output
            run.key = dict(line.split(None, 1) for line in shown.splitlines())["key"]
        return run

    return make


@pytest.fixture
def ann(peer):
    """The founder of a group of one."""
    ann = peer("ann")
    ann("group create", *QUICK)
    return ann


@pytest.fixture
def start():
    """Starts a daemon in a process of its own."""
    with ExitStack() as stack:

        def start(peer, *options):
            daemon = Daemon.on(peer.home, *options)
            stack.callback(daemon.stop)
            return daemon.until_it_says("the API is at")

        yield start


@pytest.fixture
def served():
    """Serves a home as an application would, on a thread. It is far quicker than a daemon."""

    @contextmanager
    def served(peer, **options):
        stack = asyncio.run_coroutine_threadsafe(enter(peer.home, options), loop).result(30)
        try:
            yield (peer.home / "api-url").read_text().strip()
        finally:
            asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result(30)

    async def enter(home, options):
        async with AsyncExitStack() as stack:
            node = await stack.enter_async_context(Node(home, scores=False))
            await stack.enter_async_context(serve(node, **options))
            return stack.pop_all()

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield served
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
