"""The node from trio, and from code with no event loop."""

import contextvars
import inspect
import os
import pydoc
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import aclosing, closing

import pytest
from groups import NO_DEADLINES, OBJECTS, likes

import lightbin
from lightbin.bridges import UsableFromTrio
from lightbin.bridges.background import BackgroundCall
from lightbin.bridges.blocking import BlockingProxy
from lightbin.node.scoring.calls import Calls

trio = pytest.importorskip("trio")

FEW = OBJECTS[:6]


@pytest.fixture
def home(tmp_path):
    home = lightbin.Home.create(tmp_path / "ann", transport="tls")
    home.found(FEW, timing=NO_DEADLINES)
    return home


def run_in_trio(main):
    async def within_limit():
        with trio.fail_after(120):
            await main()

    trio.run(within_limit)


def verdicts(scores):
    return {name: score.value for name, score in scores.items()}


def test_trio_admits_joins_and_scores_with_its_callbacks_in_its_own_run(tmp_path, transport):
    ann_home, bob_home = (
        lightbin.Home.create(tmp_path / name, transport=transport) for name in ("ann", "bob")
    )
    ann_home.found(timing=NO_DEADLINES)
    runs, label = set(), contextvars.ContextVar("label")

    def admit(applicant):
        runs.add(("admit", trio.lowlevel.current_trio_token()))
        return applicant.credentials == b"right"

    async def probe(name):
        await trio.lowlevel.checkpoint()
        runs.add((label.get(), trio.lowlevel.current_trio_token()))
        return likes(name)

    async def main():
        async with lightbin.Node(ann_home, admit=admit) as ann:
            events = ann.events()
            await ann.add_objects(name for name in FEW)
            assert await anext(events) == lightbin.events.ObjectsAdded("ann", tuple(FEW))
            label.set("probe")
            scores = await ann.score(probe, len(FEW))
            assert verdicts(scores) == {name: likes(name) for name in FEW}
            with pytest.raises(lightbin.LightbinError, match="does not admit"):
                await bob_home.accept(ann.group.calling_card(), credentials=b"wrong")
            await bob_home.accept(ann.group.calling_card(), credentials=b"right")
            assert ann.group.member("bob").role == "guest"
            with pytest.raises(lightbin.InputError, match="no member"):
                await ann.group.remove("eve")
        assert [event async for event in events]
        assert (ann.name, ann.home.path, ann.reputation()["ann"]) == ("ann", ann_home.path, 1)
        with pytest.raises(lightbin.LightbinError, match="not open"):
            await ann.sync()
        assert runs == {(who, trio.lowlevel.current_trio_token()) for who in ("admit", "probe")}

    run_in_trio(main)


def test_in_trio_a_plain_probe_may_block_use_the_node_or_return_a_coroutine(home):
    async def later(name):
        await trio.lowlevel.checkpoint()
        return likes(name)

    async def main():
        def probe(name):
            assert not trio.lowlevel.in_trio_run()
            return later(name) if name in node.objects()[:3] else likes(name)

        node = lightbin.Node(home)
        async with node:
            scores = await node.score(probe, len(FEW))
        assert (scores.failures, verdicts(scores)) == ({}, {name: likes(name) for name in FEW})

    run_in_trio(main)


@pytest.mark.parametrize("call", ["score", "follow"])
def test_cancelling_in_trio_ends_the_probe_and_closes_the_node_first(home, call):
    steps = []

    async def main():
        async def probe(_):
            try:
                scope.cancel()
                await trio.sleep_forever()
            finally:
                with trio.CancelScope(shield=True):
                    await trio.sleep(0.05)
                steps.append("probe ended")

        with trio.CancelScope() as scope:
            async with lightbin.Node(home) as node:
                try:
                    if call == "score":
                        await node.score(probe, 3)
                    async for _ in node.follow(probe):
                        pass
                finally:
                    steps.append("call ended")
        assert scope.cancelled_caught
        assert steps == ["probe ended", "call ended"]
        async with lightbin.Node(home) as node:
            assert (await node.score(likes, len(FEW))).unscored == ()

    run_in_trio(main)


def test_trio_follows_and_gets_the_error_of_a_probe_that_keeps_failing(home):
    async def broken(_):
        raise KeyError("no such file")

    async def main():
        async with lightbin.Node(home) as node:
            told = {}
            async with aclosing(node.follow(likes, share=1)) as following:
                while len(told) < len(FEW):
                    told.update([await anext(following)])
            assert told.keys() == set(FEW)
            await node.add_objects(OBJECTS)
            with pytest.raises(KeyError, match="no such file"):
                await node.score(broken, 30)

    run_in_trio(main)


def test_a_node_that_was_made_outside_trio_says_so(home):
    with pytest.raises(lightbin.LightbinError, match="inside the trio run"):
        trio.run(lightbin.Node(home).__aenter__)


class Counter(UsableFromTrio):
    """Nothing in the bridges knows its methods."""

    async def count(self, first):
        await first()
        return 1

    async def ask(self, function):
        return list(inspect.signature(function).parameters), await function(1, second=2)


class BlockingCounter(BlockingProxy, of=Counter):
    _target = Counter()


def test_a_callback_keeps_its_signature_and_gets_all_arguments():
    async def add(first, second):
        return first + second

    async def main():
        assert await Counter().ask(add) == (["first", "second"], 3)

    run_in_trio(main)
    assert BlockingCounter().ask(lambda first, second: first - second) == (["first", "second"], -1)


def test_a_result_that_crosses_a_cancellation_is_not_lost(monkeypatch):
    monkeypatch.setattr(BackgroundCall, "cancel", lambda _: None)  # It comes too late.

    async def main():
        with trio.CancelScope() as scope:
            counted = await Counter().count(scope.cancel)
            await Counter().count(pytest.fail)
        assert (counted, scope.cancelled_caught) == (1, True)

    run_in_trio(main)


def test_blocking_code_admits_joins_scores_and_follows(home, tmp_path):
    bob_home = lightbin.Home.create(tmp_path / "bob")

    def admit(applicant):
        ann.post("applied", applicant.name.encode())
        return True

    with lightbin.BlockingNode(home, admit=admit) as ann:
        events = ann.events()
        assert verdicts(ann.score(likes, len(FEW))) == {name: likes(name) for name in FEW}
        with closing(sqlite3.connect(":memory:")) as database:
            ann.add_objects(name for (name,) in database.execute("select 'o9'"))
        with closing(ann.follow(likes, share=1)) as following:
            assert next(score for name, score in following if name == "o9").value
        bob_home.accept_blocking(ann.group.calling_card())
        with lightbin.BlockingNode(bob_home) as bob:
            bob.sync()
            assert (bob.name, bob.posts("applied")[0].data) == ("bob", b"bob")
        with pytest.raises(lightbin.InputError, match="no member"):
            ann.group.remove("eve")
    assert lightbin.events.ObjectsAdded("ann", ("o9",)) in list(events)
    with pytest.raises(lightbin.LightbinError, match="not open"):
        ann.status()


def test_leaving_a_blocking_loop_stops_following(home, monkeypatch):
    ended, follow = threading.Event(), Calls.follow

    async def watched(*arguments):
        try:
            async for verdict in follow(*arguments):
                yield verdict
        finally:
            ended.set()

    monkeypatch.setattr(Calls, "follow", watched)
    with lightbin.BlockingNode(home) as node:
        for _ in node.follow(likes, share=1):
            break
        assert ended.wait(120)


def test_a_probe_that_exits_ends_the_call_and_not_the_background_loop(home):
    with lightbin.BlockingNode(home) as node:
        with pytest.raises(SystemExit):
            node.score(lambda _: sys.exit(), 3)
        assert node.score(likes, 3).unscored == ()


@pytest.mark.parametrize("style", ["blocking", "trio"])
def test_ctrl_c_cancels_the_call_and_closes_the_node(home, style):
    released = threading.Event()

    def probe(_):
        os.kill(os.getpid(), signal.SIGINT)
        released.wait()

    def blocking():
        with lightbin.BlockingNode(home) as node:
            node.score(probe, 3)

    async def main():
        async with lightbin.Node(home) as node:
            await node.score(probe, 3)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            blocking() if style == "blocking" else run_in_trio(main)
    finally:
        signal.signal(signal.SIGINT, before)
        released.set()
    with lightbin.BlockingNode(home) as node:
        assert node.score(likes, len(FEW)).unscored == ()


def test_help_shows_all_of_a_nodes_methods_with_no_async():
    names = [name for name in vars(lightbin.Node) if not name.startswith("_")]
    page = pydoc.render_doc(lightbin.BlockingNode, renderer=pydoc.plaintext)
    assert [name for name in names if f"|  {name}" not in page] == []
    assert "|  async " not in page
    for kind in (lightbin.Node, lightbin.BlockingNode):
        assert "admit" in inspect.signature(kind).parameters
        assert "at most `budget` probes" in kind.score.__doc__


def test_asyncio_needs_no_trio_and_no_background_loop(home):
    program = f"""
import asyncio, sys, threading, lightbin

async def main():
    async with lightbin.Node({str(home.path)!r}) as node:
        assert type(node) is lightbin.Node
        await node.score(bool, 2)
    assert "lightbin" not in [thread.name for thread in threading.enumerate()]
    assert "trio" not in sys.modules

asyncio.run(main())
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
