"""Changes of sealers and keys, and what a node says when nothing can be sealed."""

import asyncio

import pytest
from groups import OBJECTS, likes, until

from lightbin import InputError, LightbinError, Timing
from lightbin.crypto.keys import Identity
from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.testing import Group

pytestmark = pytest.mark.virtual_clock

QUICK = Timing(50, 60_000, 60_000, deals=1)
FOUR = ["ann", "bob", "cho", "dee"]


def sealers_of(node):
    return [member.name for member in node.group.members() if member.role == "sealer"]


def problems(node):
    return " ".join(node.status().problems)


async def test_a_sealer_that_has_never_come_online_takes_no_seat_until_it_does():
    async with Group(["ann", "bob"], sealers=["ann"], timing=QUICK) as group:
        await group.stop("bob")
        await group["ann"].group.appoint("bob", "sealer")
        assert sealers_of(group["ann"]) == ["ann"]
        assert "the change of sealers waits for bob" in problems(group["ann"])
        await group["ann"].post("chat", b"sealed all the same")
        await group.start("bob")
        await until(lambda: sealers_of(group["ann"]) == ["ann", "bob"])
        await group["bob"].post("chat", b"and by both")
        await until(lambda: not problems(group["ann"]))


async def test_an_appointment_that_waits_can_be_undone():
    async with Group(["ann", "bob"], sealers=["ann"], timing=QUICK) as group:
        await group.stop("bob")
        await group["ann"].group.appoint("bob", "sealer")
        await group["ann"].group.appoint("bob", "member")
        assert not problems(group["ann"])


async def test_a_brief_visit_is_no_sign_that_a_member_could_seal():
    async with Group(["ann", "bob"], sealers=["ann"], timing=QUICK) as group:
        await group.stop("bob")
        visitor = await group.start("bob", stands_in=False)
        await visitor.sync()
        await group["ann"].group.appoint("bob", "sealer")
        assert sealers_of(group["ann"]) == ["ann"]


async def test_a_sealer_that_leaves_while_another_is_away_stays_until_that_one_is_back():
    async with Group(FOUR, timing=QUICK) as group:
        await group.stop("dee")
        await group["cho"].group.leave()
        assert "waits for dee" in problems(group["cho"])
        await group["ann"].post("chat", b"sealed with the leaver's vote")
        with pytest.raises(InputError, match="has left"):
            await group["cho"].post("chat", b"but it has no say")
        await group.start("dee")
        await until(lambda: sealers_of(group["ann"]) == ["ann", "bob", "dee"])
        await group.stop("cho")
        await group["ann"].post("chat", b"sealed without it")


async def test_a_mistyped_key_for_a_needed_sealer_can_be_put_right():
    async with Group(["ann", "bob"], timing=QUICK) as group:
        right = group["bob"].home.public_key
        for key in (Identity.generate().public_key, right):
            for node in group.values():
                await group.sync()
                await node.group.replace_key("bob", key)
        await group["bob"].post("chat", b"sealed")


async def test_a_key_that_is_replaced_during_a_run_is_dead_at_once():
    async with Group(FOUR[:3], OBJECTS, sealers=["ann"], timing=QUICK) as group:
        may_answer, new = asyncio.Event(), Identity.generate().public_key

        async def slowly(name):
            await may_answer.wait()
            return likes(name)

        runs = [asyncio.create_task(node.score(slowly, 20)) for node in group.values()]
        await until(lambda: group["ann"].status().phase == "sample")
        await group["ann"].group.replace_key("bob", new)
        await until(lambda: "replaced" in problems(group["bob"]))
        with seal_timeout(0), pytest.raises(LightbinError, match="replaced"):
            await group["bob"].group.change_key()
        may_answer.set()
        await asyncio.gather(runs[0], runs[2])
        runs[1].cancel()
        assert {m.name: m.key for m in group["ann"].group.members()}["bob"] == new


async def test_changes_made_after_a_change_of_key_in_a_run_are_sealed_under_the_new_one():
    async with Group(FOUR[:2], OBJECTS, sealers=["ann"], timing=QUICK) as group:
        may_answer = asyncio.Event()

        async def slowly(name):
            await may_answer.wait()
            return likes(name)

        scoring = asyncio.create_task(group.score(slowly, 20))
        await until(lambda: group["ann"].status().phase == "sample")
        await group["bob"].group.change_key()
        posting = asyncio.create_task(group["bob"].post("chat", b"later"))
        may_answer.set()
        await asyncio.gather(scoring, posting)
        assert [post.by for post in await group["bob"].posts()] == ["bob"]


@pytest.mark.parametrize("objects", [[], OBJECTS], ids=["idle", "objects wait"])
async def test_each_change_of_key_holds_at_once(objects):
    async with Group(FOUR, objects, timing=QUICK) as group:
        for _ in range(3):
            old = group["bob"].home.public_key
            await group["bob"].group.change_key()
            await until(lambda old=old: group["bob"].home.public_key != old)
        await group.stop("ann")
        await group["bob"].post("chat", b"with its vote")


@pytest.mark.parametrize("is_waiting", [True, False], ids=["a change waits", "idle"])
async def test_members_say_that_their_only_sealer_is_gone_and_that_it_is_back(caplog, is_waiting):
    async with Group(FOUR[:3], sealers=["ann"], timing=Timing(20)) as group:
        await group["bob"].post("chat", b"all is well")
        await group.stop("ann")
        if is_waiting:
            with seal_timeout(0):
                await group["bob"].post("chat", b"stuck")
        await until(lambda: all(node.status().unheard_sealers for node in group.values()))
        assert "the group waits for ann" in problems(group["cho"])
        await until(lambda: "the group waits for ann" in caplog.text)
        await group.start("ann")
        await until(lambda: not any(map(problems, group.values())))
        await until(lambda: "all is well again" in caplog.text)


async def test_a_sole_sealer_alone_has_no_problem():
    async with Group(FOUR[:2], sealers=["ann"], timing=QUICK) as group:
        await group.stop("bob")
        await group["ann"].post("chat", b"sealed")
        assert not problems(group["ann"])


async def test_a_failure_in_scoring_is_a_problem_and_sealing_goes_on(monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    async with Group(FOUR[:2], OBJECTS, sealers=["ann"], timing=QUICK) as group:
        monkeypatch.setattr(group["ann"].home.open_journal(), "secret", fail)
        await group.stop("ann")
        await group.start("ann")
        await group["bob"].score(likes, 20, timeout=0)
        scoring = asyncio.create_task(group["bob"].score(likes, 20))
        await until(lambda: "MemoryError" in problems(group["ann"]))
        await group["bob"].post("chat", b"sealed")
        scoring.cancel()
