"""Stock py-libp2p hosts, each under trio on a thread of its own."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import asynccontextmanager

import libp2p
import trio
from libp2p.crypto import ed25519
from multiaddr import Multiaddr

import lightbin
from lightbin.bridges.to_trio import Visitor
from lightbin.node.net.transports.libp2p.lent import multiaddr, peer_id

TCP, QUIC = "/ip4/127.0.0.1/tcp/0", "/ip4/127.0.0.1/udp/0/quic-v1"


def keys_of(identity):
    return ed25519.create_new_key_pair(identity.private_bytes)


@asynccontextmanager
async def running_host(keys=None, at=TCP, *, lends=True, **options):
    """The host gets `lent`, and `call` for trio functions. Its crash fails the test."""
    started, stop = Future(), threading.Event()

    async def serve():
        host = libp2p.new_host(key_pair=keys, enable_quic=at == QUIC, **options)
        async with host.run([Multiaddr(at)]):
            await host.get_network().auto_connector.stop()
            host.lent, host.call = lends and lightbin.LentHost(host), Visitor().call
            started.set_result(host)
            await trio.to_thread.run_sync(stop.wait, abandon_on_cancel=True)

    running = asyncio.create_task(asyncio.to_thread(trio.run, serve))
    try:
        yield await asyncio.wrap_future(started)
    finally:
        stop.set()
        await running


async def connect(host, key, address):
    """Returns the multiplexed connection, on which no stream has a protocol yet."""
    dial = host.get_network().dial_addr
    return (await host.call(dial, multiaddr(address), peer_id(key))).muxed_conn
