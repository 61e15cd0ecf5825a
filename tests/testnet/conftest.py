from contextlib import nullcontext

import pytest

from lightbin.testnet.launcher.fork_server import open_fork_server
from lightbin.testnet.launcher.hosts import host
from lightbin.testnet.launcher.peer import process, warm_up

TLS_MODULES = [process.__name__, "lightbin.node.net.transports.tls"]


@pytest.fixture(scope="session")
def fork_server():
    with open_fork_server(32, [*TLS_MODULES, warm_up.__name__], small_heap=False) as server:
        yield server


@pytest.fixture
def shared_fork_server(fork_server, monkeypatch):
    """Spares each run on TLS the imports. Its peers do not have the test's working folder."""

    def open_server(peers, modules):
        is_shared = modules == TLS_MODULES
        return nullcontext(fork_server) if is_shared else open_fork_server(peers, modules)

    monkeypatch.setattr(host, "open_fork_server", open_server)
