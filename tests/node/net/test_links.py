"""Which links give way when too much is queued."""

import asyncio
from unittest.mock import AsyncMock, Mock

from groups import until

from lightbin.node.net import links


async def never(*_):
    await asyncio.Future()


async def test_observers_that_never_read_cannot_cost_a_member_its_link(monkeypatch):
    monkeypatch.setattr(links, "MAX_QUEUED_BYTES", 1000)
    receiver, observers = Mock(), [bytes([number]) for number in range(9)]
    async with asyncio.TaskGroup() as tasks:
        table = links.Links(b"me", 0.1, receiver, Mock(), tasks, b"member".__eq__)
        for peer in (b"member", *observers):
            table.accept(Mock(peer=peer, read=never, write=never, close=AsyncMock()))
        for observer in observers:
            table.send(observer, bytes(96))
        table.send(b"member", bytes(396))
        await until(lambda: receiver.link_down.call_count >= 3)
        cut = [call.args[0] for call in receiver.link_down.call_args_list]
        await table.close()
    assert len(cut) == 3
    assert b"member" not in cut
