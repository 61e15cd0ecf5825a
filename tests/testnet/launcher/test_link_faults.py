"""Network faults and the paced clock, apart from any testnet."""

import asyncio
from random import Random

import pytest

from lightbin.opinion_table import planted
from lightbin.testnet.launcher import pace
from lightbin.testnet.launcher.control import LinkFaults
from lightbin.testnet.launcher.peer.faulty_transport import FaultInjector
from lightbin.testnet.launcher.schedule import FaultSchedule
from lightbin.testnet.scenario.faults import Delay, Heal, Loss, Partition

KEY = b"the key of player 1"
FRAMES = [len(body).to_bytes(4) + body for body in (b"%d" % n for n in range(400))]


class Wire:
    """What is written comes back, cut up without regard for frames."""

    peer = KEY

    def __init__(self):
        self.reader = asyncio.StreamReader()

    async def read(self):
        return await self.reader.read(7)

    async def write(self, data):
        self.reader.feed_data(data)

    async def close(self):
        self.reader.feed_eof()


def with_faults(wire, link_faults, exec_peers=()):
    heard = set()
    injector = FaultInjector(link_faults, {KEY: 1}, set(exec_peers), Random(0), heard.add)
    return injector.wrap(wire), heard


async def frames_from(stream):
    data = b""
    while chunk := await stream.read():
        data += chunk
    frames = []
    while data:
        end = 4 + int.from_bytes(data[:4])
        frames, data = [*frames, data[:end]], data[end:]
    return frames


@pytest.mark.parametrize("direction", ["out", "in from an exec peer"])
async def test_loss_drops_whole_frames(direction):
    wire = Wire()
    stream, heard = with_faults(wire, LinkFaults(losses={1: 0.25}), [1] * (direction != "out"))
    for frame in FRAMES:
        await (stream if direction == "out" else wire).write(frame)
    await wire.close()
    arrived = await frames_from(stream)
    assert 260 < len(arrived) < 340
    assert arrived == [frame for frame in FRAMES if frame in arrived]
    assert heard == (set() if direction == "out" else {1})


async def test_delay_holds_frames_back_and_keeps_their_order():
    wire, loop = Wire(), asyncio.get_running_loop()
    stream, _ = with_faults(wire, LinkFaults(delays_s={1: 0.05}))
    began = loop.time()
    for frame in FRAMES:
        await stream.write(frame)
    assert await wire.reader.readexactly(len(b"".join(FRAMES))) == b"".join(FRAMES)
    assert loop.time() - began >= 0.05
    await stream.close()


async def test_a_partition_stops_both_directions():
    wire = Wire()
    stream, _ = with_faults(wire, LinkFaults(blocked=frozenset([1])))
    await wire.write(FRAMES[0])
    for attempt in (stream.read(), stream.write(FRAMES[0])):
        with pytest.raises(ConnectionError):
            await attempt


def test_both_ends_of_a_link_have_the_same_faults_until_it_heals():
    schedule = FaultSchedule([], planted(4, 1, 1, 0, seed=0))
    for fault in (Partition(sides=((1,), (2,))), Delay(peers=(3,), ms=20), Loss(share=0.5)):
        schedule.update_links(fault)
    first, _, third, fourth = map(schedule.link_faults, range(4))
    assert (first.blocked, third.blocked) == ({1, 2, 3}, {0, 1})
    assert fourth.delays_s == {2: 0.02}
    assert third.delays_s[3] == 0.02
    assert third.losses[3] == fourth.losses[2] == 0.5
    schedule.update_links(Heal())
    assert schedule.link_faults(2) == LinkFaults()


def test_the_clock_stands_still_while_a_host_is_slow_to_answer(monkeypatch):
    machine = {"now": 0.0}
    monkeypatch.setattr(pace, "monotonic", lambda: machine["now"])
    clock = pace.LoadAwareClock(lambda: machine.update(now=50.0) or 2, adapts=True)
    machine["now"] = 1.0
    assert clock.sample()
    assert clock.now() == 1


def test_the_clock_slows_while_no_core_is_idle_and_then_recovers(monkeypatch):
    machine = {"now": 0.0, "idle": 0.0}
    monkeypatch.setattr(pace, "monotonic", lambda: machine["now"])
    clock = pace.LoadAwareClock(lambda: machine["idle"], adapts=True)

    def paced_s_in_ten():
        before = clock.now()
        for _ in range(10):
            machine["now"] += 1
            clock.sample()
        return clock.now() - before

    paced_s_in_ten()
    assert paced_s_in_ten() == 2.5
    machine["idle"] = 2
    paced_s_in_ten()
    assert paced_s_in_ten() == 10
