"""Objects that come a few at a time, to members that follow."""

import asyncio
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

import pytest
from groups import until
from tastes import Examiners, batch, likes, wrong

from lightbin import InputError, LightbinError, Timing
from lightbin.protocol.scoring.rate import ADVANCE, MOST_SAVED
from lightbin.testing import Group

pytestmark = pytest.mark.virtual_clock

FOUR = ["a1", "a2", "a3", "a4"]
TIMING = Timing(100, 1500, 60_000)


class Follower:
    """Keeps all that a node's `follow` yields."""

    def __init__(self, node, probe, **options):
        self.told, self.first, self.latest = [], {}, {}
        self._task = asyncio.create_task(self._follow(node.follow(probe, **options)))

    async def _follow(self, verdicts):
        async with aclosing(verdicts):
            async for name, score in verdicts:
                self.told.append(name)
                self.first.setdefault(name, score)
                self.latest[name] = score

    async def has(self, names):
        await until(lambda: self._task.done() or self.first.keys() >= set(names))
        if self._task.done():
            self._task.result()

    async def stop(self):
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)


@asynccontextmanager
async def following(group, probes, **options):
    async with AsyncExitStack() as stack:
        followers = {name: Follower(group[name], probes[name], **options) for name in probes}
        for follower in followers.values():
            stack.push_async_callback(follower.stop)
        await asyncio.sleep(1)
        yield followers


async def feed(group, followers, names, size=4):
    """Returns how long each lot took."""
    loop, waits = asyncio.get_running_loop(), []
    for start in range(0, len(names), size):
        began_at = loop.time()
        await group["a1"].add_objects(lot := names[start : start + size])
        await asyncio.gather(*(follower.has(lot) for follower in followers))
        waits.append(loop.time() - began_at)
    return waits


async def test_followers_share_the_work_within_their_budget_and_wait_for_no_deadline():
    peers = [*FOUR, "a5", "a6"]
    examiners, names = Examiners(peers), batch(1, 120)
    async with Group(peers, timing=TIMING) as group, following(group, examiners) as followers:
        waits = await feed(group, followers.values(), names)
        await asyncio.sleep(1)
        before = group["a1"].status()
        await asyncio.sleep(60)
        assert group["a1"].status() == before
        assert (before.phase, before.unscored) == ("idle", 0)
    assert max(waits) < 0.3
    for peer, follower in followers.items():
        assert wrong(peer, follower.first) <= 4
        assert examiners.asked[peer].total() == len(examiners.asked[peer]) <= 120 / 4 + ADVANCE


async def test_the_budget_and_the_place_in_the_stream_outlast_restarts():
    examiners, told = Examiners(["a1"]), []
    async with Group(["a1"], timing=TIMING) as group:
        for number in range(5):
            async with following(group, examiners, share=0.1) as followers:
                await feed(group, followers.values(), batch(number, 10), size=2)
            told += followers["a1"].first
            await group.stop("a1")
            await group.start("a1")
    assert sorted(told) == [name for number in range(5) for name in batch(number, 10)]
    assert 5 <= examiners.asked["a1"].total() <= 5 + ADVANCE


async def test_probes_by_the_hour_are_saved_up_only_so_far():
    examiners = Examiners(["a1"])
    async with (
        Group(["a1"], timing=Timing(60_000)) as group,
        following(group, examiners, per_hour=20) as followers,
    ):
        await feed(group, followers.values(), batch(1, 40), size=40)
        await asyncio.sleep(10)
        assert 0 < examiners.asked["a1"].total() <= ADVANCE
        await asyncio.sleep(10 * 3600)
        examiners.asked["a1"].clear()
        await feed(group, followers.values(), batch(2, 100), size=100)
        await asyncio.sleep(10)
    assert ADVANCE < examiners.asked["a1"].total() <= MOST_SAVED


async def test_a_free_follower_learns_from_its_own_opinions_and_the_others_probes():
    examiners, names = Examiners([*FOUR, "a-free"]), batch(1, 80)
    probes = {peer: examiners[peer] for peer in FOUR}
    async with (
        Group(list(examiners), timing=TIMING) as group,
        following(group, probes, share=0.5),
        following(group, {"a-free": examiners["a-free"]}, share=0) as free,
    ):
        await group["a-free"].set_opinions({name: likes("a", name) for name in names[:20]})
        await feed(group, free.values(), names)
        await group["a1"].add_objects(batch(2, 4))
        assert (await group["a-free"].score(examiners["a-free"], 0)).unscored == ()
    assert not examiners.asked["a-free"]
    assert wrong("a-free", free["a-free"].first, names[20:]) <= 2


async def test_what_is_published_reaches_the_others_and_what_is_only_set_does_not():
    examiners, names = Examiners(FOUR), batch(1, 60)
    async with Group(FOUR, timing=TIMING) as group:
        async with following(group, examiners, share=0.5) as followers:
            await feed(group, followers.values(), names)
        await group["a1"].add_objects(["said", "kept"])
        async with following(group, {"a2": examiners["a2"]}, share=0) as followers:
            await group["a1"].set_opinions({"kept": False})
            assert await group["a1"].publish({"said": False, "other": True}) == ["other"]
            await followers["a2"].has(["said"])
            await until(lambda: followers["a2"].latest["said"].probability < 0.4)
            assert (await group["a2"].explain("kept")).reasons == ()

            await group["a1"].publish({"said": True})
            await until(lambda: followers["a2"].latest["said"].value)
            (reason,) = (await group["a2"].explain("said")).reasons
    assert (reason.peer, reason.value) == ("a1", True)


async def test_a_slow_member_delays_only_what_it_was_dealt_until_that_lapses():
    examiners, answers = Examiners(FOUR), asyncio.Event()

    async def slow(name):
        await answers.wait()
        return await examiners["a4"](name)

    loop, names = asyncio.get_running_loop(), batch(1, 40)
    async with (
        Group(FOUR, timing=TIMING) as group,
        following(group, {**examiners, "a4": slow}, concurrency=50) as followers,
    ):
        began_at, first = loop.time(), followers["a1"].first
        for name in names:
            await group["a1"].add_objects([name])
            await asyncio.sleep(0.5)
        assert 20 <= len(first) < 40
        await followers["a1"].has(names)
        assert 60 < loop.time() - began_at < 100

        answers.set()
        await asyncio.sleep(1)
        reasons = [r for name in names for r in (await group["a1"].explain(name)).reasons]
    assert sum(reason.peer == "a4" for reason in reasons) >= 5


async def test_a_follower_that_vanishes_costs_the_others_one_wait_and_catches_up_later():
    examiners = Examiners(FOUR)
    async with Group(FOUR, timing=TIMING) as group, following(group, examiners) as followers:
        await feed(group, followers.values(), batch(1, 20))
        await group.stop("a4")
        waits = await feed(group, [followers[peer] for peer in FOUR[:3]], batch(2, 120))
        assert sum(wait > 0.25 for wait in waits) <= 2

        await group.start("a4")
        async with following(group, {"a4": examiners["a4"]}) as back:
            await back["a4"].has(batch(2, 120))
    assert wrong("a4", back["a4"].latest, batch(2, 120)) <= 30


async def test_those_who_score_with_a_budget_share_their_work_beside_a_follower():
    examiners = Examiners([*FOUR, "b1"])
    async with (
        Group(list(examiners), timing=TIMING) as group,
        following(group, {"b1": examiners["b1"]}) as followers,
    ):
        await feed(group, followers.values(), batch(1), size=60)
        results = await group.score({peer: examiners[peer] for peer in FOUR}, 30)
    assert [examiners.asked[peer].total() for peer in FOUR] == [30] * 4
    assert max(wrong(peer, results[peer]) for peer in FOUR) <= 3


async def test_a_newcomer_joins_a_stream_and_gets_the_objects_before_it():
    examiners = Examiners(FOUR)
    async with Group(FOUR, timing=TIMING) as group, following(group, examiners) as followers:
        await feed(group, followers.values(), batch(1, 40))
        newcomer = await group.join("a5")
        async with following(group, {"a5": examiners.add("a5")}) as late:
            await feed(group, late.values(), batch(2, 40))
            assert newcomer.role == "member"
            reasons = [
                r for name in batch(2, 40) for r in (await group["a1"].explain(name)).reasons
            ]
    assert late["a5"].first.keys() == {*batch(1, 40), *batch(2, 40)}
    assert any(reason.peer == "a5" for reason in reasons)


async def test_objects_that_have_left_the_window_keep_their_reports_and_take_new_ones():
    examiners, old = Examiners(FOUR[:3]), batch(1, 1200)
    async with Group(list(examiners), old, timing=Timing(100, 1500, 60_000, deals=2)) as group:
        scores = (await group.score(examiners, 600))["a1"]
        await group["a1"].add_objects(batch(2, 2))
        await group.score(examiners, 1)
        name = next(n for n in old if not scores[n].probed and n not in examiners.asked["a2"])
        await group["a2"].publish({name: likes("a2", name)})
        await group.sync()
        await group.stop("a1")
        node = await group.start("a1")
        assert "a2" in {reason.peer for reason in (await node.explain(name)).reasons}

        await node.mute("a3")
        await node.reset("a3")
        assert wrong("a1", await node.scores(), old[:100]) <= wrong("a1", scores, old[:100]) + 2


async def test_a_later_follow_takes_over_and_a_probe_that_keeps_failing_ends_it():
    async with Group(["a1"], batch(1), timing=TIMING) as group:
        first = Follower(group["a1"], bool, share=0)
        await asyncio.sleep(1)
        with pytest.raises(ZeroDivisionError):
            async for _ in group["a1"].follow(lambda _: 1 / 0):
                pass
        with pytest.raises(LightbinError, match="taken over"):
            await first.has(["nothing"])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"share": 1.5}, "from 0 to 1"),
        ({"share": float("nan")}, "from 0 to 1"),
        ({"share": 0.5, "per_hour": 3}, "not both"),
        ({"per_hour": -1}, "per hour"),
        ({"advance": 1000}, "the advance"),
    ],
)
async def test_a_bad_rate_is_refused_at_once(options, complaint):
    async with Group(["a1"]) as group:
        with pytest.raises(InputError, match=complaint):
            group["a1"].follow(bool, **options)
