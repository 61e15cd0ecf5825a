"""Homes that are put back from a copy, run twice, or fork their group."""

import asyncio
import shutil
from contextlib import AsyncExitStack

import pytest
from groups import OBJECTS, introduce, likes, make_homes, open_nodes, score_all, until

import lightbin
from lightbin import Home, InputError, LightbinError, Node, Timing
from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.node.store.verify import BoardFault, verify_board

QUICK = Timing(200, 60_000, 60_000, deals=1)


def copy_of(home, name="copy"):
    return Home(shutil.copytree(home.path, home.path.with_name(name)))


async def said(node):
    await node.sync()
    return [(post.by, post.data) for post in await node.posts()]


def has_problem(node, words):
    return any(words in problem for problem in node.status().problems)


@pytest.mark.parametrize("sealers", [1, 2, 4])
async def test_a_sealer_that_is_put_back_catches_up_before_it_signs(tmp_path, sealers):
    homes = make_homes(tmp_path, sealers=[f"m{i}" for i in range(sealers)], timing=QUICK)
    async with open_nodes(homes) as nodes:
        await nodes[0].post("chat", b"before")
    old = copy_of(homes[0])
    async with open_nodes(homes[1:]) as others:
        async with Node(homes[0]) as first:
            introduce([first, *others])
            await others[0].post("chat", b"one")
            await first.post("chat", b"two")
            await until(lambda: others[0].status().height == first.status().height)
        async with Node(old) as again:
            introduce([again, *others])
            await again.post("chat", b"three")
            await until(lambda: not any(node.status().problems for node in (again, *others)))
            logs = [await said(node) for node in (again, *others)]
    assert [data for _, data in logs[0]] == [b"before", b"one", b"two", b"three"]
    assert logs == [logs[0]] * 4


async def test_the_same_copy_can_be_put_back_twice(tmp_path):
    sealer, member = make_homes(tmp_path, 2, sealers=["m0"], timing=QUICK)
    copies = [copy_of(sealer, f"copy {number}") for number in range(2)]
    for number, home in enumerate([sealer, *copies]):
        async with open_nodes([member, home]) as nodes:
            await nodes[1].post("chat", b"%d" % number)
            assert len(await said(nodes[0])) == number + 1


async def test_an_old_board_alone_is_known_for_one_and_waits_for_a_member(tmp_path):
    sealer, member = make_homes(tmp_path, 2, sealers=["m0"], timing=QUICK)
    old = sealer.board_file.read_bytes()
    async with open_nodes([sealer, member]) as nodes:
        await nodes[1].post("chat", b"one")
    sealer.board_file.write_bytes(old)
    async with Node(sealer) as node:
        assert has_problem(node, "lacks part of the board")
    async with open_nodes([sealer, member]) as nodes:
        await nodes[0].post("chat", b"two")
        assert len(await said(nodes[1])) == 2


async def test_a_member_that_is_put_back_and_scores_offline_is_not_expelled(tmp_path):
    homes = make_homes(tmp_path, 3, sealers=["m0"], timing=QUICK)
    old = copy_of(homes[2])
    async with open_nodes(homes[:2]) as nodes:
        async with Node(homes[2]) as first:
            introduce([*nodes, first])
            await first.score(likes, 20, timeout=0.5)
        async with Node(old) as again:
            await again.score(likes, 10, timeout=2)
            introduce([*nodes, again])
            await score_all([*nodes, again])
            await again.post("chat", b"still a member")


@pytest.mark.parametrize("sealers", [["m0"], ["m1"], None], ids=["sole", "member", "one of four"])
async def test_a_restored_home_stops_the_old_one_for_good(tmp_path, sealers):
    homes = make_homes(tmp_path, sealers=sealers, timing=QUICK)
    async with open_nodes(homes[1:]) as others:
        async with Node(homes[0]) as old:
            introduce([old, *others])
            await old.post("chat", b"old")
            lightbin.back_up(homes[0], tmp_path / "backup")
        async with Node(lightbin.restore(tmp_path / "backup", tmp_path / "new")) as new:
            introduce([new, *others])
            await new.post("chat", b"new")
            await new.sync()
            with pytest.raises(LightbinError, match="newer home has taken over"):
                async with Node(homes[0]) as old:
                    await old.post("chat", b"too late")
            await new.post("chat", b"still here")
            await until(lambda: others[0].status().height == new.status().height)
            assert [data for _, data in await said(others[0])] == [b"old", b"new", b"still here"]
    with pytest.raises(LightbinError, match="newer home has taken over"):
        await Node(homes[0]).__aenter__()


async def test_of_two_restored_homes_the_later_goes_on_whichever_starts_last(tmp_path):
    sealer, member = make_homes(tmp_path, 2, sealers=["m0"], timing=QUICK)
    lightbin.back_up(member, tmp_path / "backup")
    earlier = lightbin.restore(tmp_path / "backup", tmp_path / "earlier")
    await asyncio.sleep(0.002)
    later = lightbin.restore(tmp_path / "backup", tmp_path / "later")
    async with open_nodes([sealer, later]) as nodes:
        await nodes[1].sync()
        await until(lambda: not nodes[1].status().unsealed)
    with pytest.raises(LightbinError, match="newer home"):
        async with open_nodes([sealer, earlier]) as nodes:
            await nodes[1].post("chat", b"no")


async def test_a_sealer_hears_out_a_member_that_joined_after_its_copy_was_made(tmp_path):
    ann, bob = Home.create(tmp_path / "ann", transport="tls"), Home.create(tmp_path / "bob")
    ann.found(timing=QUICK)
    old = copy_of(ann)
    async with AsyncExitStack() as stack:
        async with Node(ann) as first:
            await bob.accept(await first.group.invite())
            member = await stack.enter_async_context(Node(bob))
            await member.post("chat", b"one")
        async with Node(old) as again:
            member.add_addresses({"ann": again.address})
            await until(lambda: len(again.group.members()) == 2)
            await again.post("chat", b"two")
            assert await said(member) == [("bob", b"one"), ("ann", b"two")]


async def test_a_fork_is_told_everywhere_and_mended_with_no_change_lost(tmp_path):
    ann, bob, cho = make_homes(tmp_path, 3, sealers=["m0"], timing=QUICK)
    dee, eve = (Home.create(tmp_path / name) for name in ("dee", "eve"))
    async with open_nodes([ann, bob, cho]) as nodes:
        await score_all(nodes, budget=20)
        await nodes[0].post("chat", b"common")
        await asyncio.gather(*(node.sync() for node in nodes))
    old = copy_of(ann)

    async def go_on_apart(sealer, member, newcomer, label):
        async with open_nodes([sealer, member]) as (first, second):
            await second.post("chat", label)
            await newcomer.accept(await first.group.invite())
            await second.add_objects([f"o{len(label)}00"])
            await first.retire_objects([f"o{len(label)}"])
            async with Node(newcomer) as third:
                await third.post("chat", b"newcomer " + label)
                await second.sync()
                await second.trust(third.name, 5)
                await second.sync()
            await first.post("chat", b"sealer " + label)
            await second.sync()

    await go_on_apart(ann, bob, dee, b"kept")
    await go_on_apart(old, cho, eve, b"given up")

    async with AsyncExitStack() as stack:
        nodes = [await stack.enter_async_context(Node(h)) for h in (old, bob, cho, dee, eve)]
        for node in nodes[1:]:
            node.add_addresses({"m0": nodes[0].address})
        await until(lambda: all(has_problem(node, "lightbin group mend") for node in nodes))
        with pytest.raises(BoardFault, match="has forked"):
            verify_board(bob.board_file)
        with seal_timeout(0):
            await nodes[1].post("chat", b"while forked")
        with pytest.raises(InputError, match="sole sealer"):
            await nodes[1].group.mend()

        await nodes[0].group.mend()
        while len(await said(nodes[0])) < 8:
            await asyncio.sleep(0.02)
        await until(lambda: not any(n.status().problems or n.status().unsealed for n in nodes))
        await nodes[4].post("chat", b"together")
        await until(lambda: len({(n.status().epoch, n.status().height) for n in nodes}) == 1)
        logs = [await said(node) for node in nodes]
        assert logs == [logs[0]] * 5
        assert sorted(logs[0]) == [
            ("dee", b"newcomer kept"),
            ("eve", b"newcomer given up"),
            ("eve", b"together"),
            ("m0", b"common"),
            ("m0", b"sealer given up"),
            ("m0", b"sealer kept"),
            ("m1", b"kept"),
            ("m1", b"while forked"),
            ("m2", b"given up"),
        ]
        assert set(nodes[2].objects()) == {*OBJECTS, "o400", "o800"} - {"o4", "o8"}
        trusted = nodes[2].reputation("trust", "max-flow")
        assert (trusted["eve"], trusted["dee"]) == (5, 0)
        assert (await score_all(nodes, budget=20))[2].unscored == ()
    assert len({verify_board(home.board_file).board_hash for home in (old, bob, eve)}) == 1


async def test_a_former_sole_sealer_cannot_halt_the_group_with_a_fork_of_its_time(tmp_path):
    ann, bob = make_homes(tmp_path, 2, sealers=["m0"], timing=QUICK)
    old = copy_of(ann)
    async with open_nodes([ann, bob]) as nodes:
        await nodes[0].group.appoint("m1", "sealer")
        for node in nodes:
            await node.group.appoint("m0", "member")
    async with Node(old) as alone:
        await alone.post("chat", b"another past")
    async with open_nodes([old, bob]) as nodes:
        await until(lambda: has_problem(nodes[0], "forked"))
        await nodes[1].post("chat", b"goes on")
        assert not nodes[1].status().problems
