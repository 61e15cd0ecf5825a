"""What strangers' stock py-libp2p hosts, and the machine, can do to the libp2p transport."""

import asyncio
import struct
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
from groups import until
from signers import Signers

from lightbin.node.net.transports import Address, load_transport

pytest.importorskip("libp2p", reason="py-libp2p is not installed")

from libp2p.crypto import secp256k1
from libp2p.stream_muxer.yamux import yamux
from libp2p_hosts import connect, keys_of, running_host

from lightbin.bridges.to_trio import shared_guest
from lightbin.node.net.transports.libp2p.connection import MAX_STREAMS
from lightbin.node.net.transports.libp2p.lent import peer_id

SIGNERS = Signers(2)
ANN, BOB = SIGNERS.keys
ANY_PORT = Address("127.0.0.1", 0)
HELLO = b"\x13/multistream/1.0.0\n"


@asynccontextmanager
async def besieged(*, lent=False, strangers_keys=None):
    """Yields Ann's transport and a stranger's host. Bob's link with her must outlast the siege."""
    accepted, listen = asyncio.Queue(), load_transport("libp2p")
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        bob = await enter(listen(SIGNERS.group.id, BOB, None, print))
        if lent:
            listen = (await enter(running_host(keys_of(ANN)))).lent.listen
        ann = await enter(listen(SIGNERS.group.id, ANN, ANY_PORT, accepted.put_nowait))
        failure = asyncio.create_task(ann.failure())
        before = await bob.dial(ANN.public_key, ann.address), await accepted.get()
        stranger = await enter(running_host(strangers_keys, lends=False))
        yield ann, stranger
        after = await bob.dial(ANN.public_key, ann.address), await accepted.get()
        for outbound, inbound in (before, after):
            await outbound.write(b"!")
            assert (inbound.peer, await inbound.read()) == (BOB.public_key, b"!")
        await asyncio.gather(*(stream.close() for stream in (*before, *after)))
        assert failure.cancel()


async def until_refused(stream):
    with suppress(Exception):
        while await stream.read(100):
            pass


@pytest.mark.parametrize("lent", [False, True], ids=["own", "lent"])
async def test_a_key_of_another_kind_gets_no_link(lent):
    async with besieged(lent=lent, strangers_keys=secp256k1.create_new_key_pair()) as (ann, host):
        with suppress(Exception):
            await connect(host, ANN.public_key, ann.address)
            stream = await host.call(host.new_stream, peer_id(ANN.public_key), [ann.protocol])
            await host.call(until_refused, stream)


@pytest.mark.parametrize("lent", [False, True], ids=["own", "lent"])
async def test_a_malformed_protocol_name_ends_only_its_stream(lent):
    async with besieged(lent=lent) as (ann, host):
        connection = await connect(host, ANN.public_key, ann.address)
        for name in (b"\x02\xff\n", b"\xff" * 11):
            stream = await host.call(connection.open_stream)
            await host.call(stream.write, HELLO + name)
            await host.call(until_refused, stream)
        assert not connection.is_closed


async def test_a_name_too_long_to_read_ends_the_handshake():
    async with besieged() as (ann, _):
        reader, writer = await asyncio.open_connection(*ann.address)
        writer.write(HELLO + b"\xff\xff\xff\x7f")
        assert await asyncio.wait_for(reader.read(), 20) == HELLO
        writer.close()


def header(kind, flags, stream_id, length):
    return struct.pack(yamux.YAMUX_HEADER_FORMAT, 0, kind, flags, stream_id, length)


@pytest.mark.parametrize(
    "frames",
    [
        [header(yamux.TYPE_DATA, yamux.FLAG_SYN, 101, yamux.MAX_WINDOW_SIZE)],
        [header(yamux.TYPE_DATA, yamux.FLAG_SYN, 101 + 2 * n, 0) for n in range(MAX_STREAMS + 1)],
    ],
    ids=["past the window", "too many streams"],
)
async def test_a_stranger_who_would_fill_the_memory_is_cut_off(frames):
    async with besieged() as (ann, host):
        connection = await connect(host, ANN.public_key, ann.address)
        await host.call(connection.secured_conn.write, b"".join(frames))
        # Sooner than its time for a handshake runs out.
        await asyncio.wait_for(host.call(connection.event_closed.wait), 20)


async def test_a_stock_host_can_identify_a_node():
    async with besieged() as (ann, host):
        await connect(host, ANN.public_key, ann.address)
        await until(lambda: peer_id(ANN.public_key) in host._identified_peers)


async def test_the_owner_learns_that_trio_has_crashed_and_can_listen_anew():
    async def crash():
        raise ZeroDivisionError

    listen, accepted = load_transport("libp2p"), asyncio.Queue()
    async with (
        listen(SIGNERS.group.id, ANN, ANY_PORT, accepted.put_nowait) as ann,
        listen(SIGNERS.group.id, BOB, None, print) as bob,
        shared_guest() as guest,
    ):
        streams = await bob.dial(ANN.public_key, ann.address), await accepted.get()
        guest.start_soon(crash)
        for transport in (ann, bob):
            assert (await transport.failure()).subgroup(ZeroDivisionError)
        with pytest.raises(ConnectionError):
            await streams[0].read()
        await asyncio.gather(*(stream.close() for stream in streams))
        async with besieged():
            pass


IN_A_BARE_PROCESS = """
import asyncio, builtins, io, signal, sys, threading
from contextlib import AsyncExitStack
from lightbin.crypto.keys import Identity
from lightbin.node.net.transports import Address, load_transport

def open_with_no_name_server(path, *arguments, real=open, **options):
    return io.StringIO() if path == "/etc/resolv.conf" else real(path, *arguments, **options)

def note_import(event, arguments):
    if event == "import" and arguments[0] == "libp2p.abc":
        print("imported on the loop:", threading.current_thread() is threading.main_thread())

async def interrupt():
    signal.raise_signal(signal.SIGINT)

async def interrupt_in_trio():
    from lightbin.bridges.to_trio import shared_guest
    async with shared_guest() as guest:
        guest.start_soon(interrupt)
        await asyncio.Future()

async def dial():
    listen = load_transport("libp2p")(bytes(32), key, Address("127.0.0.1", 0), lambda _: None)
    transport = await stack.enter_async_context(listen)
    await transport.dial(key.public_key, transport.address)
    return transport

signal.signal(signal.SIGINT, signal.default_int_handler)
builtins.open = open_with_no_name_server
sys.addaudithook(note_import)
key, stack, loop = Identity.generate(), AsyncExitStack(), asyncio.new_event_loop()
transport = loop.run_until_complete(dial())
for work in (interrupt, interrupt_in_trio):
    task = loop.create_task(work())
    try:
        loop.run_until_complete(task)
    except KeyboardInterrupt:
        print("interrupted")
    task.cancel()
    loop.run_until_complete(asyncio.gather(task, return_exceptions=True))
loop.run_until_complete(transport.dial(key.public_key, transport.address))
loop.run_until_complete(stack.aclose())
print("handler restored:", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


def test_it_loads_off_the_loop_needs_no_name_server_and_leaves_ctrl_c_to_the_application():
    command = [sys.executable, "-c", IN_A_BARE_PROCESS]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == [
        "imported on the loop: False",
        "interrupted",
        "interrupted",
        "handler restored: True",
    ], done.stderr
