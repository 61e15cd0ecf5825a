"""One set of tests for both transports."""

import asyncio
import os
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
from signers import Signers

from lightbin import InputError, LightbinError
from lightbin.node.transports import Address, load_transport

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


@pytest.mark.parametrize("text", ["host:1", "10.0.0.1:65535", "[::1]:80"])
def test_an_address_reads_back_as_written(text):
    assert str(Address.parse(text)) == text


@pytest.mark.parametrize("text", ["host", ":1", "host:", "host:65536", "host:-1", "[]:1"])
def test_a_malformed_address_is_refused(text):
    with pytest.raises(InputError, match="host:port"):
        Address.parse(text)
