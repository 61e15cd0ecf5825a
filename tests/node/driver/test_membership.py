"""Coming, going, and being kept out."""

import asyncio

import pytest
from groups import until
from tastes import Examiners, batch, likes, wrong

from lightbin import InputError, LightbinError, Timing, events
from lightbin.crypto.keys import Identity
from lightbin.protocol.charter.acts import Withdraw
from lightbin.testing import Group

pytestmark = pytest.mark.virtual_clock

FOUR = ["a1", "a2", "a3", "a4"]
QUICK = Timing(100, 60_000, 60_000, deals=3)


def roles(node):
    return {member.name: member.role for member in node.group.members()}


async def back(group, motion, sealers):
    for sealer in sealers:
        await group.sync()
        motion = await group[sealer].group.approve(motion.id)
    await group.sync()
    return motion


async def test_an_invite_takes_a_quorum_and_works_as_often_as_it_says():
    async with Group(FOUR, timing=QUICK) as group:
        invite = await group["a1"].group.invite(uses=2)
        (motion,) = group["a1"].group.motions()
        assert (motion.backers, motion.needed) == (("a1",), 2)
        assert (await back(group, motion, ["a2"])).needed == 1
        with pytest.raises(LightbinError, match="not yet approved"):
            await group.join("b1", invite)

        assert (await back(group, motion, ["a3"])).needed == 0
        stream = group["a4"].events()
        await group.join("b1", invite)
        assert await anext(stream) == events.EpochBegan(1, ("b1",), ())
        await group.join("b2", f" {invite[:50]}\n{invite[50:]}\n")
        with pytest.raises(LightbinError, match="used up"):
            await group.join("b3", invite)
        with pytest.raises(InputError, match="cut short"):
            await group.join("b3", invite[:-3])
        await group.sync()
        assert roles(group["b1"]) == dict.fromkeys(FOUR, "sealer") | {
            "b1": "member",
            "b2": "member",
        }


async def test_members_without_a_seat_pass_no_motion_and_backing_can_be_withdrawn():
    async with Group([*FOUR, "b1", "b2", "b3"], sealers=FOUR, timing=QUICK) as group:
        motion = await group["b1"].group.remove("a4")
        motion = await back(group, motion, ["b2", "b3", "a1", "a2"])
        await group["a2"].group.approve(motion.id, yes=False)
        assert (await back(group, motion, ["a3"])).needed == 1
        assert "a4" in roles(group["a1"])


async def test_a_removed_member_is_shut_out_and_the_quorum_changes_with_the_epoch():
    async with Group(FOUR, timing=QUICK) as group:
        assert group["a1"].group.tolerance == 1
        await back(group, await group["a1"].group.remove("a4"), ["a2", "a3"])
        assert (list(roles(group["a1"])), group["a1"].group.tolerance) == (FOUR[:3], 0)
        await group["a1"].post("chat", b"secret")
        await until(lambda: group["a4"].status().refusal)
        assert await group["a4"].posts() == []


async def test_a_change_during_a_run_waits_for_the_end_of_the_epoch():
    examiners, midway, go_on = Examiners(FOUR), asyncio.Event(), asyncio.Event()

    async def pauses(name):
        midway.set()
        await go_on.wait()
        return likes("a1", name)

    async with Group(FOUR, batch(1), sealers=["a1"], timing=QUICK) as group:
        run = asyncio.create_task(group.score({**examiners, "a1": pauses}, 30))
        await midway.wait()
        await group["a4"].group.leave()
        group["a4"]._driver.act([Withdraw()])
        newcomer = await group.join("a5")
        assert (list(roles(newcomer)), newcomer.role) == (FOUR, "observer")
        go_on.set()
        assert len({scores.board_hash for scores in (await run).values()}) == 1
        await until(lambda: newcomer.role == "member")
        assert list(roles(newcomer)) == ["a1", "a2", "a3", "a5"]
        assert wrong("a5", await newcomer.score(examiners.add("a5"), 20)) <= 1


async def test_a_new_key_keeps_the_trust_and_a_new_member_of_an_old_name_does_not():
    examiners = Examiners(FOUR)
    async with Group(FOUR, batch(1), sealers=["a1"], timing=QUICK) as group:
        await group.score(examiners, 40)
        before, old_key = group["a2"].reputation(), group["a1"].home.public_key
        await group.stop("a2")
        await group["a1"].group.change_key()
        await group["a1"].group.remove("a3")
        await group["a1"].group.admit("a3", Identity.generate().public_key)

        # It knows the only sealer by a key that is no longer in use.
        await group.stop("a3")
        await group.stop("a4")
        await (await group.start("a2")).post("chat", b"back")
        assert group["a2"].group.member("a1").key == group["a1"].home.public_key != old_key
        assert before["a3"] > 0
        assert group["a2"].reputation() == {**before, "a3": 0}


async def test_the_applications_rule_admits_guests_by_a_quorum_and_guests_have_no_say():
    async with Group(FOUR, timing=QUICK, admit=lambda who: who.credentials == b"paid") as group:
        card = group["a1"].group.calling_card()
        with pytest.raises(LightbinError, match="does not admit"):
            await group.join("g1", card, credentials=b"unpaid")
        guest = await group.join("g1", card, credentials=b"paid")
        assert guest.role == "guest"
        for call in (guest.add_objects(["x"]), guest.group.remove("a1"), guest.group.invite()):
            with pytest.raises(InputError, match=r"may not|cannot"):
                await call
        await guest.group.leave()
        await group.sync()
        assert list(roles(group["a1"])) == FOUR


async def test_with_no_rule_a_stranger_is_turned_away():
    async with Group(["a1"], timing=QUICK) as group:
        with pytest.raises(LightbinError, match="takes an invite"):
            await group.join("g1", group["a1"].group.calling_card())


async def test_an_observer_predicts_from_private_probes_and_leaves_no_trace():
    peers = [*FOUR, "b1", "b2", "b3", "b4"]
    examiners = Examiners([*peers, "b-eye"])
    async with Group(peers, batch(1, 100), sealers=["a1"], timing=QUICK) as group:
        invite = await group.invite("observer")
        observer = await group.join("b-eye", invite)
        results = await group.score(examiners, 50)
        assert results["b-eye"].board_hash == results["a1"].board_hash
        assert wrong("b-eye", results["b-eye"]) <= 3
        assert (observer.role, list(roles(group["a1"]))) == ("observer", peers)
        assert observer.reputation()["b1"] > observer.reputation()["a1"] == 0
        with pytest.raises(InputError, match="only observe"):
            await observer.post("chat", b"hello")

        await group["a1"].group.revoke(invite)
        await until(lambda: observer.status().refusal)
        await group["a1"].post("chat", b"secret")
        assert await observer.posts() == []
