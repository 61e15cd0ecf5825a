"""Joining or coming back by a checkpoint, and groups that delete their history."""

import asyncio

import pytest
from groups import until
from tastes import Examiners, batch, wrong

from lightbin import InputError, LightbinError, events
from lightbin.node.driver.archivist import Archivist
from lightbin.node.net.invites import Invite
from lightbin.node.store.verify import verify_board
from lightbin.protocol.charter.acts import AppPost
from lightbin.protocol.scoring.adaptive import state
from lightbin.testing import Group

pytestmark = pytest.mark.virtual_clock


async def age(group, epochs, by="a1"):
    """Each epoch has a post that names it, and ends with a batch of one object."""
    for _ in range(epochs):
        epoch = group[by].status().epoch
        await group[by].post("log", b"post of epoch %d." % epoch)
        await group[by].add_objects([f"o{epoch}"])
        await group.score(lambda _: True, 1)
    await asyncio.sleep(1)


async def texts(node):
    return [post.data for post in await node.posts()]


@pytest.fixture
def no_backfill(monkeypatch):
    """Until the test sets this."""
    gate, fill = asyncio.Event(), Archivist._fill_the_gap

    async def held(self):
        await gate.wait()
        return await fill(self)

    monkeypatch.setattr(Archivist, "_fill_the_gap", held)
    return gate


async def test_a_newcomer_scores_before_older_history_has_come(no_backfill, monkeypatch):
    monkeypatch.setattr(state, "WINDOW", 16)
    examiners, old, new = Examiners(["a1", "a2"]), batch(1, 30), batch(2, 20)
    async with Group(["a1"], old) as group:
        await group["a1"].score(examiners["a1"], 30)
        await age(group, 9)
        newcomer = await group.join("a2")
        told = newcomer.events()
        assert newcomer._driver.extent.recent.epoch == 8
        assert newcomer.objects() == group["a1"].objects()

        await newcomer.add_objects(new)
        scores = await group.score(examiners, 12)
        assert wrong("a2", scores["a2"], new) <= 1
        assert set(scores["a2"].unscored) >= set(old[:10])

        no_backfill.set()
        assert await texts(newcomer) == await texts(group["a1"])
        await until(lambda: not newcomer._scorer.session.replay.skipped_to)
        scores = await newcomer.scores()
        assert (scores.unscored, wrong("a2", scores, old)) == ((), 0)
        assert [reason.peer for reason in (await newcomer.explain(old[0])).reasons] == ["a1"]
        assert not newcomer.status().problems
    numbers = [event.number async for event in told if isinstance(event, events.Posted)]
    assert numbers == list(range(1, 8))


async def test_a_member_back_from_a_long_absence_skips_ahead_and_repeats_nothing(no_backfill):
    async with Group(["a1", "a2"], sealers=["a1"]) as group:
        await age(group, 2)
        # It goes offline between the sealing of its post and hearing of that.
        away = group["a2"]._driver
        away.connections.receive = lambda *_: None
        away.act([AppPost("log", b"only once")])
        await until(lambda: group["a1"]._driver.peer.charter.app_posts == 3)
        await group.stop("a2")
        await age(group, 11)

        await (await group.start("a2")).sync()
        assert group["a2"]._driver.extent.has_gap
        await group.stop("a2")
        no_backfill.set()
        await (await group.start("a2")).sync()
        await age(group, 1)
        assert await texts(group["a2"]) == await texts(group["a1"])
        assert (await texts(group["a2"])).count(b"only once") == 1
        assert dict(await group["a2"].consensus()) == dict(await group["a1"].consensus())


async def test_an_invite_still_works_after_its_sealers_have_all_been_replaced():
    async with Group(["a1", "a2", "a3"], sealers=["a1"]) as group:
        for old, new in (("a1", "a2"), ("a2", "a3")):
            invite = await group.invite()
            await group[old].group.appoint(new, "sealer")
            await asyncio.gather(*(group[each].group.appoint(old, "member") for each in (old, new)))
            await age(group, 1)
        assert Invite.parse(invite).pin
        newcomer = await group.join("a4", invite)
        await newcomer.post("log", b"hello")
        assert await texts(newcomer) == await texts(group["a3"])
        await age(group, 1)
        assert len(await newcomer.scores()) == 3


async def test_a_former_sealer_cannot_show_a_newcomer_another_history():
    async with Group(["a1", "a2"], sealers=["a1"]) as group:
        thief = group._homes["a1"].open_store()._database.contents()
        await group["a1"].group.appoint("a2", "sealer")
        await asyncio.gather(*(group[each].group.appoint("a1", "member") for each in group))
        home = group._new_home("a3")
        await home.accept(await group.invite(), host=group._switchboard)
        for name in ("a1", "a2"):
            await group.stop(name)

        group._homes["a1"].open_store()._database._connection.deserialize(thief)
        group._homes["a1"].open_journal().forget_from(0)
        await (await group.start("a1")).group.admit("a3", home.public_key)
        await age(group, 9)
        newcomer = await group.start("a3")
        await asyncio.sleep(60)
        assert newcomer.status().linked == ("a1",)
        assert (newcomer.objects(), await texts(newcomer)) == ([], [])
        assert "checkpoint that its invite names" in newcomer.status().problems[0]

        await group.stop("a1")
        await (await group.start("a2")).post("log", b"the true history")
        await until(lambda: newcomer.role == "member")
        await newcomer.sync()
        assert (newcomer.objects(), await texts(newcomer)) == ([], [b"the true history"])


async def test_history_past_the_limit_is_gone_from_every_store_but_scores_stay(tmp_path):
    async with Group(["a1", "a2", "a3"], sealers=["a1"]) as group:
        with pytest.raises(InputError, match="at least 8"):
            await group["a1"].group.keep_history(3)
        await group["a1"].group.keep_history(8)
        await age(group, 1)
        await group["a1"].publish({"o0": True})
        await group.sync()
        before = await group["a2"].explain("o0")
        await group.stop("a3")
        await age(group, 13)

        await (await group.start("a3")).sync()
        await group.join("a4")
        kept = await texts(group["a1"])
        assert 5 <= len(kept) <= 8
        for name, node in group.items():
            assert await texts(node) == kept
            assert not (await node.explain("o0")).reasons
            assert not (await node.consensus())["o0"].reported
            assert b"post of epoch 1." not in group._homes[name].open_store()._database.contents()
            assert not node.status().problems
        assert (await group["a2"].scores())["o0"] == before.score

        await age(group, 1)
        group._homes["a4"].open_store().export(tmp_path / "board.db")
    assert verify_board(tmp_path / "board.db").first_epoch >= 7


async def test_members_see_an_observer_before_it_reads_anything():
    async with Group(["a1", "a2"], sealers=["a1"]) as group:
        invite = await group.invite("observer")
        await group.stop("a1")
        with pytest.raises(LightbinError, match="not let this peer in"):
            await group.join("first", invite)
        await group.start("a1")
        await group.join("second", invite)
        await group.sync()
        assert "second" in [each.name for each in group["a2"].group.observers()]
        await group["a1"].group.revoke(invite)
        assert group["a1"].group.observers() == []
