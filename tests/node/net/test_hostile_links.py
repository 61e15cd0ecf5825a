"""A member that abuses its links, over real sockets. Rounds must keep closing."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
from groups import make_homes, until

from lightbin import Timing
from lightbin.node.driver.driver import Driver
from lightbin.node.driver.health import linked_members
from lightbin.node.driver.hooks import Hooks
from lightbin.node.net.transports import Address, load_transport
from lightbin.protocol.board.messages import Flood, SyncStatus, write_frames
from lightbin.protocol.board.rounds import RoundPlan
from lightbin.protocol.limits import MAX_FRAME_MESSAGES, MAX_POST_BYTES
from lightbin.protocol.link.frames import Envelope, Hello
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import encode


def behind_its_length(frame):
    return len(encode(frame)).to_bytes(4) + encode(frame)


def framed(*messages):
    return b"".join(behind_its_length(Envelope(0, b"", frame)) for frame in write_frames(messages))


@pytest.fixture
def siege(tmp_path, transport):
    """Three honest boards, and a stream to the first from the fourth member."""

    @asynccontextmanager
    async def open_siege():
        *homes, own = make_homes(tmp_path, transport=transport, timing=Timing(1000))
        group = own.group()
        async with AsyncExitStack() as stack:
            boards = [Driver(home, Hooks()) for home in homes]
            for board in boards:
                await stack.enter_async_context(board.running())
            for board in boards:
                board.connections.add_addresses(
                    {f"m{i}": str(other.connections.address) for i, other in enumerate(boards)}
                )
            listen = load_transport(transport)(
                group.id, own.identity(), Address("127.0.0.1", 0), print
            )
            stream = await (await stack.enter_async_context(listen)).dial(
                homes[0].public_key, boards[0].connections.address
            )
            stack.push_async_callback(stream.close)
            await stream.write(behind_its_length(Hello(VERSION)))
            yield boards, stream

    return open_siege


async def play_round(boards, number, body=b""):
    for board in boards:
        board.peer.take_plan(0, RoundPlan(number, frozenset(range(4)), 0.2), is_batch=True)
        board.publish(0, number, body)
    logs = [board.peer.replica.ledger.rounds for board in boards]
    await until(lambda: all(number < len(rounds) for rounds in logs))
    assert len({rounds[number].block_hash for rounds in logs}) == 1


def linked(board):
    return [member.name for member in linked_members(board.peer)]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"\xff\xff\xff\xff", "a frame of 4,294,967,295 bytes"),
        ((100_000).to_bytes(4) + b"\x91" * 100_000, "malformed frame"),
        (framed(bytes(100)), "malformed post"),
    ],
    ids=["huge", "nested", "junk post"],
)
async def test_bad_bytes_end_the_link(siege, caplog, data, complaint):
    async with siege() as (boards, stream):
        await stream.write(data)
        with suppress(OSError):
            while await stream.read():
                pass
        assert f"dropped 'm3': {complaint}" in caplog.text
        await play_round(boards, 0)


async def test_rounds_close_under_a_torrent_of_valid_frames(siege):
    async with siege() as (boards, stream):

        async def spam():
            while True:
                await stream.write(framed(*[Flood(99)] * MAX_FRAME_MESSAGES))
                await asyncio.sleep(0)

        spamming = asyncio.create_task(spam())
        await play_round(boards, 0)
        assert "m3" in linked(boards[0])
        spamming.cancel()


async def test_a_member_that_asks_but_never_reads_is_dropped(siege, transport):
    async with siege() as (boards, stream):
        await play_round(boards, 0, body=bytes(MAX_POST_BYTES - 200))
        request = framed(SyncStatus(0, 0, (0,) * 4, tuple(boards[0].peer.replica.ledger.posts)))
        await stream.write(request)
        await until(lambda: "m3" in linked(boards[0]))
        with suppress(OSError):
            for _ in range(2000):
                await stream.write(request)
                await asyncio.sleep(0.01)
                if "m3" not in linked(boards[0]):
                    break
        assert "m3" not in linked(boards[0])
        await play_round(boards, 1)
