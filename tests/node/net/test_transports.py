"""One set of tests for both transports."""

import asyncio
import os
import socket
import sys
import threading
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress

import psutil
import pytest
from groups import until
from signers import Signers

from lightbin import InputError, LightbinError
from lightbin.node.net import transports
from lightbin.node.net.transports import Address, bind, load_transport, sockets, supervisor
from lightbin.node.net.transports.memory import Switchboard
from lightbin.node.net.transports.offline import Offline
from lightbin.protocol.limits import MAX_OBSERVERS, MAX_STRANGERS

SIGNERS = Signers(3)
KEYS = [key.public_key for key in SIGNERS.keys]
ANY_PORT = Address("127.0.0.1", 0)


@pytest.fixture
def ends(transport):
    """Opens a transport for each key. Each gets an `accepted` queue."""

    @asynccontextmanager
    async def open_ends(*keys, group=SIGNERS.group, address=ANY_PORT):
        async with AsyncExitStack() as stack:
            opened = []
            for key in keys:
                accepted = asyncio.Queue()
                listen = load_transport(transport)(group.id, key, address, accepted.put_nowait)
                opened.append(await stack.enter_async_context(listen))
                opened[-1].accepted = accepted
            yield opened

    return open_ends


async def read_exactly(stream, count):
    data = b""
    while len(data) < count:
        data += await stream.read()
    return data


async def is_refused(dialling):
    """A TLS client finishes its handshake before the server has judged it."""
    with suppress(OSError):
        stream = await dialling
        try:
            return await stream.read() == b""
        finally:
            await stream.close()
    return True


async def test_each_end_knows_the_other_member_and_bytes_pass_both_ways(ends):
    async with ends(*SIGNERS.keys[:2]) as (first, second):
        outbound = await first.dial(KEYS[1], second.address)
        inbound = await second.accepted.get()
        assert (outbound.peer, inbound.peer) == (KEYS[1], KEYS[0])

        large = os.urandom(3_000_000)
        _, received = await asyncio.gather(outbound.write(large), read_exactly(inbound, len(large)))
        assert received == large
        await inbound.write(b"thanks")
        assert await read_exactly(outbound, 6) == b"thanks"

        await outbound.close()
        with suppress(OSError):
            assert await inbound.read() == b""
        await inbound.close()


async def test_whoever_answers_in_anothers_place_is_known_by_its_own_key(ends):
    async with ends(SIGNERS.keys[0], SIGNERS.keys[2]) as (dialler, impostor):
        stream = await dialler.dial(KEYS[1], impostor.address)
        assert stream.peer == KEYS[2]
        await asyncio.gather(stream.close(), (await impostor.accepted.get()).close())


async def test_an_end_with_no_address_can_still_dial(ends):
    async with ends(SIGNERS.keys[0], address=None) as (hidden,), ends(SIGNERS.keys[1]) as (other,):
        assert hidden.address is None
        outbound = await hidden.dial(KEYS[1], other.address)
        inbound = await other.accepted.get()
        await inbound.write(b"hello")
        assert await read_exactly(outbound, 5) == b"hello"
        await asyncio.gather(outbound.close(), inbound.close())


async def test_the_same_keys_in_another_group_get_no_stream(ends):
    other_group = Signers(3, nonce=b"other").group
    async with (
        ends(SIGNERS.keys[0], group=other_group) as (outsider,),
        ends(SIGNERS.keys[1]) as (member,),
    ):
        assert await is_refused(outsider.dial(KEYS[1], member.address))
        assert member.accepted.empty()


async def test_plain_text_and_idle_connections_do_not_keep_a_member_out(ends):
    async with ends(*SIGNERS.keys[:2]) as (first, second):
        idlers = [await asyncio.open_connection(*second.address) for _ in range(20)]
        idlers[0][1].write(b"GET / HTTP/1.1\r\n\r\n")
        stream = await first.dial(KEYS[1], second.address)
        inbound = await second.accepted.get()
        assert inbound.peer == KEYS[0]
        assert second.accepted.empty()
        for _, writer in idlers:
            writer.close()
        await asyncio.gather(stream.close(), inbound.close())


async def test_a_port_that_is_taken_is_an_error(ends):
    async with ends(SIGNERS.keys[0]) as (first,):
        with pytest.raises(LightbinError, match="cannot listen"):
            async with ends(SIGNERS.keys[1], address=first.address):
                pass


async def link(dialler, listener, address=None):
    outbound = await dialler.dial(KEYS[1], address or listener.address)
    return outbound, await listener.accepted.get()


async def close(streams):
    await asyncio.gather(*(stream.close() for stream in streams))


async def test_what_is_written_just_before_hanging_up_arrives(ends):
    async with ends(SIGNERS.keys[1]) as (second,):
        async with ends(SIGNERS.keys[0]) as (first,):
            outbound, inbound = await link(first, second)
            await outbound.write(b"goodbye")
            await outbound.close()
        await asyncio.sleep(0.05)
        assert await inbound.read() == b"goodbye"
        await inbound.close()


async def test_as_many_links_as_the_door_allows_leave_room_for_a_member(ends):
    async with ends(*SIGNERS.keys[:2]) as (first, second):
        links = [await link(first, second) for _ in range(MAX_OBSERVERS + MAX_STRANGERS + 1)]
        for outbound, inbound in (links[0], links[-1]):
            await outbound.write(b"!")
            assert await inbound.read() == b"!"
        await close(stream for pair in links for stream in pair)


async def test_more_idle_strangers_than_there_are_places_do_not_keep_a_member_out(
    ends, monkeypatch
):
    monkeypatch.setattr(supervisor, "MAX_HANDSHAKES", 4)
    monkeypatch.setattr(sockets, "_LEAST_STAY_S", 0)
    async with ends(*SIGNERS.keys[:2]) as (first, second):
        idlers = [await asyncio.open_connection(*second.address) for _ in range(12)]
        await close(await link(first, second))
        for reader, _ in idlers[:8]:
            with suppress(OSError):
                await reader.read()
        for _, writer in idlers:
            writer.close()


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a second loopback address")
async def test_a_crowd_from_one_address_displaces_only_its_own(monkeypatch):
    monkeypatch.setattr(sockets, "_LEAST_STAY_S", 0)
    displaced = []

    async def greet(connection):
        with connection:
            host, _ = connection.getpeername()
            try:
                await asyncio.Future()
            finally:
                displaced.append(host)

    with bind(ANY_PORT, listening=True) as listener, ExitStack() as callers:
        accepting = asyncio.create_task(sockets.accept_connections(listener, greet, 4))
        for host in ["127.0.0.1", *["127.0.0.2"] * 13]:
            caller = socket.create_connection(listener.getsockname(), source_address=(host, 0))
            callers.enter_context(caller)
        await until(lambda: len(displaced) == 10)
        assert set(displaced) == {"127.0.0.2"}
        accepting.cancel()
        await asyncio.wait([accepting])
    assert sockets.origin_of("2001:db8:0:1::1") == sockets.origin_of("2001:db8:0:2::2")


async def test_every_address_of_a_name_is_tried(ends, monkeypatch):
    async with ends(*SIGNERS.keys[:2]) as (first, second):
        with bind(ANY_PORT) as deaf:
            found = [
                (socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", tuple(where))
                for where in (deaf.getsockname(), second.address)
            ]
            monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
            await close(await link(first, second, second.address._replace(host="peer.test")))


async def test_slow_names_leave_the_loops_threads_to_the_store(monkeypatch):
    answer = threading.Event()

    def look_up(*_, flags=0, **__):
        if not flags:
            answer.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    slow = [asyncio.create_task(sockets.resolve(Address("peer.test", 1))) for _ in range(40)]
    try:
        await asyncio.sleep(0)
        await asyncio.to_thread(int)
        assert not any(task.done() for task in slow)
    finally:
        answer.set()
        await asyncio.gather(*slow, return_exceptions=True)


async def test_neither_end_delays_small_writes(ends):
    async with ends(*SIGNERS.keys[:2]) as (first, second):
        streams = await link(first, second)
        port = second.address.port
        connections = psutil.Process().net_connections("tcp")
        both = [c.fd for c in connections if c.raddr and port in (c.laddr.port, c.raddr.port)]
        assert len(both) == 2
        for descriptor in both:
            with socket.socket(fileno=os.dup(descriptor)) as end:
                assert end.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        await close(streams)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can shut a listener down")
async def test_the_owner_learns_of_a_broken_listener_and_can_listen_anew(ends, monkeypatch):
    made = []

    def noting_bind(*arguments, **options):
        made.append(bind(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(supervisor, "bind", noting_bind)
    async with ends(*SIGNERS.keys[:2]) as (first, second):
        made[1].shutdown(socket.SHUT_RDWR)
        assert isinstance(await second.failure(), OSError)
        waiting = asyncio.create_task(first.failure())
        async with ends(SIGNERS.keys[1]) as (anew,):
            await close(await link(first, anew))
    await asyncio.sleep(0)
    assert waiting.cancel()


async def test_the_owner_learns_of_its_own_failure_to_take_a_stream(ends, transport):
    taken, fault = [], RuntimeError()

    def accept(stream):
        taken.append(stream)
        raise fault

    listen = load_transport(transport)(SIGNERS.group.id, SIGNERS.keys[1], ANY_PORT, accept)
    async with ends(SIGNERS.keys[0]) as (first,), listen as second:
        outbound = await first.dial(KEYS[1], second.address)
        assert await second.failure() is fault
        await close([outbound, *taken])


@pytest.mark.parametrize("host", [Offline(), Switchboard()], ids=["offline", "memory"])
async def test_a_transport_with_no_socket_never_fails(host):
    async with host.listen(SIGNERS.group.id, SIGNERS.keys[0], None, print) as end:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(end.failure(), 0.01)


def test_asking_for_a_missing_libp2p_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(transports, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="install-libp2p"):
        load_transport("libp2p")


@pytest.mark.parametrize("text", ["host:1", "10.0.0.1:65535", "[::1]:80"])
def test_an_address_reads_back_as_written(text):
    assert str(Address.parse(text)) == text


@pytest.mark.parametrize("text", ["host", ":1", "host:", "host:65536", "host:-1", "[]:1"])
def test_a_malformed_address_is_refused(text):
    with pytest.raises(InputError, match="host:port"):
        Address.parse(text)
