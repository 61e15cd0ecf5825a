"""A group that lasts: objects come and go, opinions change, and members are not always there."""

import asyncio
import itertools
import threading

import pytest
from groups import until
from tastes import Examiners, batch, likes, wrong

from lightbin import InputError, LightbinError, Timing, events
from lightbin.testing import Group

pytestmark = pytest.mark.virtual_clock

FOUR = ["a1", "a2", "a3", "a4"]
QUICK = Timing(100, 60_000, 60_000, deals=3)
IMPATIENT = Timing(100, 1500, 60_000, deals=3)


async def test_scoring_again_costs_only_the_new_objects_and_keeps_the_old_scores():
    examiners = Examiners(FOUR)
    async with Group(FOUR, batch(1), timing=QUICK) as group:
        first = (await group.score(examiners, 30))["a1"]
        assert dict((await group.score(examiners, 30))["a1"]) == dict(first)
        assert examiners.asked["a1"].total() == 30

        await group["a2"].add_objects([*batch(2, 30), *batch(1, 5)])
        await group["a3"].retire_objects(batch(1, 10))
        examiners.asked["a1"].clear()
        second = (await group.score(examiners, 12))["a1"]
    assert len(examiners.asked["a1"]) == 12
    assert set(examiners.asked["a1"]) <= set(batch(2))
    assert list(second) == batch(1)[10:] + batch(2, 30)
    assert all(second[name] == first[name] for name in batch(1)[10:])
    assert wrong("a1", second) == 0
    assert second.board_hash != first.board_hash


async def test_trust_carries_over_so_a_known_liar_gets_no_fresh_start():
    peers = [*FOUR, "a5", "a-liar"]
    examiners = Examiners(peers)
    lies = itertools.chain([False] * 20, itertools.repeat(True))
    examiners.add("a-liar", lambda peer, name: likes(peer, name) != next(lies))
    async with Group(peers, batch(1, 150), timing=QUICK) as group:
        await group.score(examiners, 120)
        await group["a1"].add_objects(batch(2, 12))
        scores = (await group.score(examiners, 4))["a1"]
        explanations = [await group["a1"].explain(name) for name in batch(2, 12)]
    assert scores.distrusted == ("a-liar",)
    weights = [(r.peer, r.weight) for why in explanations for r in why.reasons]
    assert max(weight for peer, weight in weights if peer == "a-liar") < 0.2
    assert max(weight for peer, weight in weights if peer != "a-liar") > 2


async def test_held_opinions_cost_nothing_and_a_changed_one_counts_at_once():
    examiners = Examiners(FOUR)
    async with Group(FOUR, batch(1), timing=QUICK) as group:
        node, held = group["a1"], batch(1, 25)
        await node.set_opinions({name: likes("a1", name) for name in held})
        before = await node.scores()
        assert before.unscored == tuple(batch(1))
        assert [name for name in before if before[name].probed] == held

        scores = (await group.score(examiners, 20))["a1"]
        assert examiners.asked["a1"].keys().isdisjoint(held)
        assert sum(score.probed for score in scores.values()) == 25 + 20

        guessed = next(name for name, score in scores.items() if not score.probed)
        await node.set_opinions({guessed: not scores[guessed].value})
        await group.stop("a1")
        changed = (await (await group.start("a1")).scores())[guessed]
    assert (changed.value, changed.probed) == (not scores[guessed].value, True)


async def test_an_object_that_is_added_again_is_scored_again():
    examiners = Examiners(FOUR)
    async with Group(FOUR, batch(1), timing=QUICK) as group:
        scores = (await group.score(examiners, 25))["a1"]
        guessed = [name for name, score in scores.items() if not score.probed][:3]
        await group["a2"].add_objects(guessed, again=True)
        again = (await group.score(examiners, 25))["a1"]
    assert all(again[name].probed for name in guessed)
    assert max(examiners.asked["a1"].values()) == 1


async def test_a_time_out_gives_predictions_so_far_and_says_who_is_awaited():
    examiners, stuck, go_on = Examiners(FOUR), asyncio.Event(), asyncio.Event()

    async def slow(name):
        if examiners.asked["a4"].total() == 22:
            stuck.set()
            await go_on.wait()
        return await examiners["a4"](name)

    async with Group(FOUR, batch(1), timing=QUICK) as group:
        others = asyncio.gather(
            group["a4"].score(slow, 36), *(group[p].score(examiners[p], 36) for p in FOUR[1:3])
        )
        node = group["a1"]
        while not (stuck.is_set() and (await node.scores()).waiting_for == ("a4",)):
            await node.score(examiners["a1"], 36, timeout=0.5)
        so_far = await node.score(examiners["a1"], 36, timeout=0.1)
        assert (so_far.waiting_for, so_far.unscored) == (("a4",), tuple(batch(1)))
        assert wrong("a1", so_far) < 12
        assert any(score.probability > 0.7 and not score.probed for score in so_far.values())

        go_on.set()
        final = await node.score(examiners["a1"], 36)
        await others
    assert (final.waiting_for, final.unscored) == ((), ())
    assert examiners.asked["a1"].total() <= 36


async def test_one_idle_sealer_carries_members_who_come_during_and_after_a_run():
    peers = ["server", *FOUR, "a-late"]
    examiners = Examiners(peers[1:])
    async with Group(peers, batch(1), sealers=["server"], timing=IMPATIENT) as group:
        await group.stop("a-late")
        results = await group.score({peer: examiners[peer] for peer in FOUR}, 30)
        for peer in FOUR:
            await group.stop(peer)
        late = await (await group.start("a-late")).score(examiners["a-late"], 30)
    assert late.board_hash == results["a1"].board_hash
    assert examiners.asked["a-late"].total() == 30
    assert wrong("a1", results["a1"]) <= 1 >= wrong("a-late", late)


async def test_a_slow_peer_hands_in_what_it_has_and_probes_may_overlap():
    examiners, at_once, under_way = Examiners(FOUR), [], set()

    async def hangs_once(name):
        under_way.add(name)
        at_once.append(len(under_way))
        await asyncio.sleep(4 if len(at_once) == 15 else 0.01)
        under_way.remove(name)
        return likes("a1", name)

    async with Group(FOUR, batch(1), timing=Timing(100, 3000, 3000, deals=1)) as group:
        stream = group["a2"].events()
        slow = asyncio.create_task(group["a1"].score(hangs_once, 30, concurrency=3))
        await asyncio.gather(*(group[p].score(examiners[p], 30) for p in FOUR[1:]))
        assert sum(score.probed for score in (await slow).values()) == len(at_once) == 30
        reasons = [r for name in batch(1) for r in (await group["a2"].explain(name)).reasons]
    assert max(at_once) == 3
    assert sum(reason.peer == "a1" and reason.weight > 0 for reason in reasons) > 5
    assert [event async for event in stream][-1] == events.EpochBegan(1, (), ())


@pytest.mark.parametrize(("repeat", "times"), [(False, 1), (True, 2)])
async def test_an_interrupted_probe_is_made_again_only_if_asked(repeat, times):
    asked = []

    async def first_one_hangs(name):
        asked.append(name)
        if len(asked) == 1:
            await asyncio.Event().wait()
        return True

    async with Group(["a1"], batch(1), timing=QUICK) as group:
        call = asyncio.create_task(group["a1"].score(first_one_hangs, 10))
        await until(lambda: asked)
        call.cancel()
        await group["a1"].score(first_one_hangs, 10, repeat_interrupted=repeat)
    assert (asked.count(asked[0]), len(set(asked))) == (times, 10)


async def test_a_probe_that_takes_too_long_is_a_failure_and_not_the_end():
    async def first_one_hangs(name):
        if not hung:
            hung.append(name)
            await asyncio.Event().wait()
        return True

    hung = []
    async with Group(["a1"], batch(1), timing=QUICK) as group:
        scores = await group["a1"].score(first_one_hangs, 10, probe_timeout=0.2)
    assert {name: type(e) for name, e in scores.failures.items()} == {hung[0]: TimeoutError}


async def test_an_explanation_has_each_report_and_pins_and_mutes_change_it():
    peers = [*FOUR, "b1", "b2", "b3", "b4"]
    examiners = Examiners(peers)
    async with Group(peers, batch(1, 100), timing=QUICK) as group:
        node, scores = group["a1"], (await group.score(examiners, 50))["a1"]
        guessed = [name for name, score in scores.items() if not score.probed]

        async def weights_of(peer):
            reasons = [(n, r) for n in guessed for r in (await node.explain(n)).reasons]
            assert all(r.value == likes(r.peer, n) for n, r in reasons)
            assert all(n in examiners.asked[r.peer] for n, r in reasons)
            return max((r.weight for _, r in reasons if r.peer == peer), default=0)

        assert await weights_of("a2") > 1 > 0.5 > await weights_of("b1")
        await node.mute("a2")
        await node.pin("b1")
        assert await weights_of("b1") > 1 > 0 == await weights_of("a2")
        assert (node.reputation()["a2"], node.reputation()["b1"]) == (0, 1)
        await node.reset("a2")
        assert await weights_of("a2") > 1
        with pytest.raises(InputError, match="no object 'other'"):
            await node.explain("other")


async def test_the_applications_posts_and_trust_reach_everyone_and_outlast_a_restart():
    async with Group(FOUR, timing=QUICK) as group:
        stream = group["a4"].events()
        await asyncio.gather(*(group["a1"].post("chat", bytes([n])) for n in range(3)))
        await group["a2"].post("other", b"")
        await group["a1"].trust("a2", 3, graph="downloads")
        await group["a2"].trust("a3", -1, graph="downloads")
        assert group["a2"].reputation("downloads")["a3"] == 0
        await group.sync()
        assert await anext(stream) == events.Posted(1, "a1", "chat", b"\0")

        await group.stop("a1")
        node = await group.start("a1")
        assert [post.data for post in await node.posts("chat", after=1)] == [b"\1", b"\2"]
        trust = node.reputation("downloads")
        assert trust["a2"] > trust["a4"] > trust["a3"]
        assert node.reputation("uploads")["a3"] == node.reputation("uploads")["a4"]


async def test_a_change_made_without_a_quorum_is_sealed_once_there_is_one():
    async with Group(["server", "a1"], sealers=["server"], timing=QUICK) as group:
        await group.stop("server")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(group["a1"].post("chat", b"anybody?"), 0.2)
        await group.stop("a1")
        assert (await group.start("a1")).status().unsealed == 1
        await group.start("server")
        await group.sync()
        assert [post.data for post in await group["server"].posts()] == [b"anybody?"]


async def test_many_long_names_are_added_in_as_many_notes_as_it_takes():
    names = [f"{number:0200}" for number in range(8000)]
    async with Group(["a1", "a2"], timing=QUICK) as group:
        await group["a1"].add_objects(names)
        await group.sync()
        assert group["a2"].objects() == names


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda node: node.add_objects("one"), "a list of objects"),
        (lambda node: node.add_objects([""]), "1 to 256 characters"),
        (lambda node: node.add_objects([7]), "names are text"),
        (lambda node: node.set_opinions({"x": "yes"}), "not True, False or None"),
        (lambda node: node.post("chat", "text"), "a post is bytes"),
        (lambda node: node.post("chat", bytes(40_000)), "at most 32,768"),
        (lambda node: node.trust("a1", float("nan")), "a number"),
        (lambda node: node.trust("nobody"), "no member 'nobody'"),
        (lambda node: node.pin("nobody"), "no member 'nobody'"),
        (lambda node: node.score(None, 5), "must be a function"),
        (lambda node: node.group.invite("king"), "unknown role"),
        (lambda node: node.group.leave(), "the only sealer"),
    ],
)
async def test_bad_input_is_refused_and_nothing_is_queued(call, complaint):
    async with Group(["a1"]) as group:
        with pytest.raises(InputError, match=complaint):
            await call(group["a1"])
        assert group["a1"].status().unsealed == 0


@pytest.mark.real_clock
async def test_blocking_probes_do_not_keep_the_node_from_sealing():
    release, at_once = threading.Event(), threading.Semaphore(0)

    def blocks(name):
        at_once.release()
        return group["a1"].status().phase == "sample" or release.wait()

    async with Group(["a1"], batch(1, 200), timing=QUICK) as group:
        call = asyncio.create_task(group["a1"].score(blocks, 200, concurrency=40))
        try:
            for _ in range(32):
                await until(lambda: at_once.acquire(blocking=False))
            await group["a1"].post("chat", b"still here")
        finally:
            release.set()
        await call


async def test_probes_that_outlast_a_time_out_are_not_lost():
    asked = []

    async def slow(name):
        asked.append(name)
        await asyncio.sleep(0.1)
        return True

    async with Group(["a1"], batch(1), timing=QUICK) as group:
        while (await group["a1"].score(slow, 6, timeout=0.07)).unscored:
            pass
        scores = await group["a1"].score(slow, 6)
    assert [name for name, score in scores.items() if score.probability == 1] == sorted(
        asked, key=batch(1).index
    )
    assert len(asked) == 6


async def test_an_opinion_changed_during_a_run_is_neither_probed_nor_reported_as_it_was():
    asked = []

    async def changes_its_mind(name):
        asked.append(name)
        await group["a1"].set_opinions(dict.fromkeys(batch(1), False))
        return True

    async with Group(["a1", "a2"], batch(1), timing=QUICK) as group:
        await group.score({"a1": changes_its_mind, "a2": lambda _: False}, 30)
        reasons = [r for name in batch(1) for r in (await group["a2"].explain(name)).reasons]
    assert len(asked) == 1
    assert {reason.value for reason in reasons} == {False}


async def test_a_sealer_that_is_still_on_its_private_probes_does_not_hold_up_the_next_run():
    async def stuck_after_the_run(name):
        if group["a1"].status().epoch:
            await asyncio.Event().wait()
        return True

    async with Group(["a1", "a2"], batch(1), sealers=["a1"], timing=IMPATIENT) as group:
        stuck = asyncio.create_task(group["a1"].score(stuck_after_the_run, 32))
        await group["a2"].score(lambda _: True, 32)
        await group["a2"].add_objects(batch(2))
        assert (await group["a2"].score(lambda _: True, 32)).unscored == ()
    with pytest.raises(LightbinError, match="closed"):
        await stuck


async def test_a_mute_is_not_seen_on_the_board_and_works_on_a_member_that_has_left():
    async with Group(FOUR, batch(1), sealers=["a1"], timing=QUICK) as group:
        node = group["a1"]
        await node.mute("a2")
        await group.score(Examiners(FOUR), 45)
        await node.reset("a2")
        # One hop from the edges that it posted, and not two.
        assert node.reputation()["a2"] > 0.5
        await group["a3"].group.leave()
        await node.mute("a3")
        reasons = [r for name in batch(1) for r in (await node.explain(name)).reasons]
    assert {reason.weight for reason in reasons if reason.peer == "a3"} == {0}


async def test_on_a_scale_true_is_the_top_rating():
    async with Group(["a1"], ["x", "y"], scale=(1, 5)) as group:
        await group["a1"].set_opinions({"x": True, "y": False})
        assert [score.rating for score in (await group["a1"].scores()).values()] == [5, 1]


async def test_a_sealer_whose_application_has_gone_is_awaited_only_until_it_is_given_up_on():
    examiners, asked = Examiners(FOUR), asyncio.Event()

    async def hang(_):
        asked.set()
        await asyncio.Future()

    async with Group(FOUR, batch(1), timing=Timing(100, 600_000, 2000, deals=4)) as group:
        gone = asyncio.create_task(group["a1"].score(hang, 30))
        others = asyncio.gather(*(group[name].score(examiners[name], 30) for name in FOUR[1:]))
        await asked.wait()
        gone.cancel()
        # The last round is a short one. A wait for half of that would outlast the test.
        assert not (await others)[0].unscored


async def test_removing_a_member_that_vanished_releases_a_patient_run():
    examiners, timing = Examiners(FOUR), Timing(100, 500, 10**9, deals=1, patient=True)
    async with Group(FOUR, batch(1), sealers=["a1"], timing=timing) as group:
        await group.stop("a4")
        scoring = asyncio.gather(*(group[name].score(examiners[name], 30) for name in FOUR[:3]))
        await until(lambda: group["a1"].status().phase == "sample")
        await group["a1"].group.remove("a4")
        assert not (await scoring)[0].unscored


async def test_a_member_that_has_left_gets_its_predictions_and_waits_for_no_run():
    async with Group(FOUR, batch(1), sealers=["a1"], timing=QUICK) as group:
        await group["a4"].group.leave()
        assert (await group["a4"].score(bool, 30)).unscored == tuple(batch(1))


async def test_two_of_one_taste_trust_each_other_although_their_work_never_overlaps():
    async with Group(FOUR[:2], batch(1), timing=QUICK) as group:
        await group.score(Examiners(FOUR[:2]), 20)
        assert group["a1"].reputation()["a2"] > 0


async def test_a_peer_that_passes_on_everything_knows_that_it_is_guessing():
    async with Group(["a1"], batch(1, 10), timing=QUICK) as group:
        scores = await group["a1"].score(lambda _: None, 10)
    assert (scores.expected_error, scores.are_guesses) == (0.5, True)


async def test_what_a_time_out_leaves_unpredicted_is_unscored_until_the_next_call(
    monkeypatch,
):
    monkeypatch.setattr("lightbin.node.node._OVERTIME_S", -1)
    async with Group(FOUR, batch(1), sealers=["a1"], timing=QUICK) as group:
        await group.score(Examiners(FOUR), 30)
        late = await group.join("a5")
        await group.sync()
        assert (await late.score(bool, 1, timeout=0)).unscored == tuple(batch(1))
        assert (await late.scores()).unscored == ()
