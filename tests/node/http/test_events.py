"""`/v1/events` as a program meets it."""

import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp
import pytest

from lightbin import Node
from lightbin.node.http import event_log, event_stream
from lightbin.node.http.event_types import QuestionsChanged
from lightbin.node.http.questions import Questions
from lightbin.node.http.server import serve


class Reader:
    def __init__(self, response):
        self.response, self.last_id, self.names = response, None, []

    async def next(self):
        block = (await self.response.content.readuntil(b"\n\n")).decode()
        fields = dict(line.split(": ", 1) for line in block.splitlines() if line)
        self.last_id = fields.get("id", self.last_id)
        self.names.append(fields.get("event", "heartbeat"))
        return self.names[-1], json.loads(fields.get("data", "null"))

    async def until(self, wanted):
        while (event := await self.next())[0] != wanted:
            pass
        return event[1]


@asynccontextmanager
async def reading(url, peer, last_id=None):
    headers = {"Authorization": f"Bearer {(peer.home / 'api-token').read_text().strip()}"}
    headers |= {"Last-Event-ID": last_id} if last_id else {}
    async with aiohttp.request("GET", f"{url}/v1/events", headers=headers) as response:
        assert response.content_type == "text/event-stream"
        assert response.headers["Cross-Origin-Resource-Policy"] == "same-origin"
        yield Reader(response)


async def test_a_reader_is_told_of_each_kind_of_change(ann, monkeypatch):
    monkeypatch.setattr(event_stream, "HEARTBEAT_S", 0.05)
    questions = Questions()
    async with Node(ann.home) as node, serve(node, questions) as url, reading(url, ann) as reader:
        assert await reader.next() == ("reset", {})
        await node.add_objects(name := ["two\n\ndata: lines"])
        assert await reader.until("objects_added") == {"by": "ann", "objects": name}
        assert (await reader.until("health"))["unscored"] == 1
        await node.group.invite()
        assert await reader.until("motions") == {"total": 0}
        asking = asyncio.create_task(questions.ask("o1"))
        assert await reader.until("questions") == {"total": 1}
        asking.cancel()
        assert await reader.until("questions") == {"total": 0}
        await node.set_opinions({name[0]: True})
        await reader.until("scores")
        await reader.until("heartbeat")


async def test_a_reader_resumes_after_a_break_and_is_reset_after_a_restart(ann, caplog):
    async with Node(ann.home) as node:
        async with serve(node) as url:
            async with reading(url, ann) as first:
                await node.post("news", b"1")
                await first.until("posted")
            await node.post("news", b"2")
            await node.post("news", b"3")
            async with reading(url, ann, first.last_id) as second:
                assert [(await second.until("posted"))["number"] for _ in "23"] == [2, 3]
                await second.until("health")
                assert "reset" not in second.names
        async with serve(node) as url:
            for number in range(8):
                await node.post("news", bytes([number]))
            for last_id in (first.last_id, "nonsense"):
                async with reading(url, ann, last_id) as third:
                    assert await third.next() == ("reset", {})
    assert not caplog.records


async def test_the_stream_ends_in_good_order_when_the_server_does(ann):
    async with Node(ann.home) as node:
        server = serve(node)
        async with reading(await server.__aenter__(), ann) as reader:
            await reader.next()
            await server.__aexit__(None, None, None)
            # A handler that had to be cancelled would leave the body cut short, and this raise.
            await reader.response.read()


@pytest.mark.parametrize(("limit", "most"), [("MAX_HELD_EVENTS", 3), ("MAX_HELD_BYTES", 35)])
async def test_a_slow_reader_is_reset_and_holds_nothing_back(monkeypatch, limit, most):
    monkeypatch.setattr(event_log, limit, most)
    log = event_log.EventLog()
    reader = log.read(None)
    await anext(reader)
    for count, expected in [(3, b'{"total":0}'), (4, b"{}"), (1, b'{"total":0}')]:
        for total in range(count):
            log.append(QuestionsChanged(total))
        assert (await anext(reader)).data == expected
        for total in range(1, count * (expected != b"{}")):
            assert json.loads((await anext(reader)).data) == {"total": total}
    await reader.aclose()
