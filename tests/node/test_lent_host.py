"""A node on the application's own py-libp2p host, which runs under trio on another thread."""

import asyncio
import secrets
import threading
from concurrent.futures import Future
from contextlib import asynccontextmanager

import pytest
from groups import OBJECTS, likes, score_all

import lightbin

libp2p = pytest.importorskip("libp2p", reason="py-libp2p is not installed")


@asynccontextmanager
async def running_host(private_key):
    import trio
    from libp2p.crypto import ed25519
    from multiaddr import Multiaddr

    started, stop = Future(), threading.Event()

    async def serve():
        host = libp2p.new_host(key_pair=ed25519.create_new_key_pair(private_key))
        async with host.run([Multiaddr("/ip4/127.0.0.1/tcp/0")]):
            started.set_result((host, lightbin.LentHost(host)))
            await trio.to_thread.run_sync(stop.wait)

    thread = threading.Thread(target=trio.run, args=[serve])
    thread.start()
    try:
        yield await asyncio.wrap_future(started)
    finally:
        stop.set()
        await asyncio.to_thread(thread.join)


async def test_a_node_links_over_a_lent_host_and_leaves_it_running(tmp_path):
    key = secrets.token_bytes(32)
    lender, other = (
        lightbin.Home.create(tmp_path / "ann", private_key=key),
        lightbin.Home.create(tmp_path / "bob"),
    )
    lender.found(OBJECTS, timing=lightbin.Timing(250, 600_000, 600_000, deals=1))
    async with running_host(key) as (host, lent):
        protocols = set(host.get_mux().handlers)
        async with lightbin.Node(lender, host=lent) as ann:
            assert ann.address.split(":")[1] in str(host.get_addrs()[0])
            await other.accept(await ann.group.invite())
            async with lightbin.Node(other) as bob:
                await bob.sync()
                first, second = await score_all([ann, bob], likes, 45)
                assert ann.reputation()["bob"] > 0
        assert first.board_hash == second.board_hash
        assert set(host.get_mux().handlers) == protocols
        assert host.get_addrs()

        with pytest.raises(lightbin.InputError, match="not the home's"):
            await lightbin.Node(other, host=lent).__aenter__()
