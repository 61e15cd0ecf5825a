"""Finding each other, being away, and losing things, on real sockets and real files."""

import shutil
import stat
from contextlib import AsyncExitStack, closing

import pytest
from groups import OBJECTS, likes, make_homes, open_nodes, score_all, until

import lightbin
from lightbin import Home, InputError, Node, Timing
from lightbin.node.driver.seal_timeout import seal_timeout
from lightbin.node.net.transports import Address, bind
from lightbin.node.store.board import BoardStore
from lightbin.node.store.verify import verify_board

QUICK = Timing(100, 60_000, 60_000, deals=2)


@pytest.fixture
def port():
    """Bound but not listening, so that it stays free while a node is down."""
    with bind(Address("127.0.0.1", 0)) as claim:
        yield claim.getsockname()[1]


async def test_one_bootstrap_address_is_enough_and_peers_then_do_without_it(tmp_path):
    homes = make_homes(tmp_path, 7, timing=Timing(100, 2000, 60_000, deals=1))
    async with AsyncExitStack() as stack:
        async with Node(homes[0]) as bootstrap:
            nodes = [await stack.enter_async_context(Node(home)) for home in homes[1:]]
            for node in nodes:
                node.add_addresses({"m0": bootstrap.address})
            await until(lambda: all(len(node.status().linked) > 1 for node in nodes))
        results = await score_all(nodes)
    assert len({scores.board_hash for scores in results}) == 1


async def test_members_that_only_dial_out_take_full_part_and_reconnect(tmp_path, transport, port):
    server = Home.create(tmp_path / "server", address=f"127.0.0.1:{port}", transport=transport)
    server.found(OBJECTS, timing=QUICK)
    homes = [Home.create(tmp_path / name, address=None) for name in ("ann", "bob", "cho")]
    async with AsyncExitStack() as stack:
        async with Node(server, scores=False) as node:
            invite = await node.group.invite(uses=3)
            for home in homes:
                await home.accept(invite)
            nodes = [await stack.enter_async_context(Node(home)) for home in homes]
            await until(lambda: len(node.status().linked) == 3)
        await until(lambda: not nodes[0].status().linked)
        async with Node(server, scores=False):
            await until(lambda: all(node.status().linked for node in nodes))
            results = await score_all(nodes, budget=40)
        assert nodes[0].address is None
        assert nodes[0].reputation()["bob"] > 0
    assert all(score.value == likes(name) for name, score in results[0].items())
    assert verify_board(server.board_file).board_hash == results[0].board_hash


async def test_a_key_change_reaches_a_member_that_was_away(tmp_path, transport, port):
    server = Home.create(tmp_path / "server", address=f"127.0.0.1:{port}", transport=transport)
    server.found(timing=QUICK)
    old_key, home = server.public_key, Home.create(tmp_path / "ann", address=None)
    async with Node(server) as node:
        await home.accept(await node.group.invite())
        await node.group.change_key()
        await until(lambda: server.public_key != old_key)
        async with Node(home) as ann:
            await until(lambda: ann.role == "member")
            await ann.post("chat", b"found you")
    assert not server.next_key_file.exists()


async def test_a_member_that_lost_its_key_gets_its_place_back_by_a_quorum(tmp_path):
    server = Home.create(tmp_path / "server", transport="tls")
    server.found(timing=QUICK)
    lost, new = Home.create(tmp_path / "ann"), Home.create(tmp_path / "laptop", name="ann")
    async with Node(server) as node:
        await lost.accept(await node.group.invite())
        with pytest.raises(lightbin.LightbinError, match="'ann' is taken"):
            await new.accept(await node.group.invite())
        await node.group.replace_key("ann", new.public_key)
        await new.accept(node.group.calling_card())
        async with Node(new) as ann:
            await ann.post("chat", b"me again")
        assert [post.by for post in await node.posts()] == ["ann"]


async def test_a_restored_sealer_has_its_opinions_and_votes_again_from_the_next_epoch(tmp_path):
    homes = make_homes(tmp_path, timing=QUICK)
    async with open_nodes(homes) as nodes:
        (*_, before) = await score_all(nodes)
        lightbin.back_up(homes[3], tmp_path / "backup")
        await nodes[3].post("chat", b"after the backup")
    assert stat.S_IMODE((tmp_path / "backup").stat().st_mode) == 0o600
    shutil.rmtree(homes[3].path)
    restored = lightbin.restore(tmp_path / "backup", tmp_path / "restored")

    async with open_nodes([*homes[:3], restored]) as nodes:
        await nodes[3].scores()
        await until(lambda: all(node.status().epoch == 2 for node in nodes))
        assert dict(await nodes[3].scores()) == dict(before)
        assert len(await nodes[3].posts()) == 1
    # Without its vote, these three would not be a quorum.
    async with open_nodes([*homes[:2], restored]) as nodes:
        await nodes[0].post("chat", b"sealed")
    assert verify_board(restored.board_file).epochs == 2


@pytest.mark.parametrize("content", [b"", b"junk", b"PK\x05\x06" + bytes(18)])
def test_what_is_no_backup_restores_nothing(tmp_path, content):
    (tmp_path / "backup").write_bytes(content)
    with pytest.raises(InputError, match="not a sound lightbin backup"):
        lightbin.restore(tmp_path / "backup", tmp_path / "home")
    assert not (tmp_path / "home").exists()


async def test_survivors_of_a_lost_quorum_go_on_in_a_successor_with_their_scores(tmp_path):
    homes = make_homes(tmp_path, sealers=["m0"], timing=QUICK)
    async with open_nodes(homes) as nodes:
        await score_all(nodes)
        await nodes[1].mute("m3")
        before = await nodes[1].scores()
        await nodes[1].add_objects({"o60": {"title": "Kept"}, "o61": {}, "o62": {}})
    shutil.rmtree(homes.pop(0).path)

    genesis = lightbin.successor(homes[0], sealers=["m1"], without=["m0"])
    with pytest.raises(InputError, match="does not succeed"):
        lightbin.move_to_successor(make_homes(tmp_path / "other", 1)[0], genesis)
    for home in [*homes, homes[0]]:
        lightbin.move_to_successor(home, genesis)

    asked = []
    async with open_nodes(homes) as nodes:
        (after, *_) = await score_all(nodes, lambda name: asked.append(name) or likes(name))
        assert nodes[0].reputation()["m3"] == 0
        await nodes[2].post("chat", b"we are back")
        assert nodes[2].details("o60") == {"title": "Kept"}
    assert set(asked) == {"o60", "o61", "o62"}
    assert {name: after[name] for name in OBJECTS} == dict(before)
    (archive,) = homes[0].path.glob("board-*.db")
    assert verify_board(archive).board_hash == before.board_hash


async def test_a_restart_reads_only_the_latest_epoch(tmp_path):
    (home,) = make_homes(tmp_path, 1, timing=QUICK)
    async with Node(home) as node:
        await node.score(likes, 30)
    with closing(BoardStore(home.board_file)) as store:
        loaded, load = [], store.load
        store.load = lambda group: loaded.append(group.epoch) or load(group)
        store.recall(home.group())
    assert loaded == [1]


async def test_an_only_sealer_that_lost_its_board_gets_it_back_and_goes_on(tmp_path):
    server, member = make_homes(tmp_path, 2, sealers=["m0"], timing=QUICK)
    lightbin.back_up(server, tmp_path / "backup")
    async with open_nodes([server, member]) as nodes:
        await nodes[1].add_objects(["o60"])
    server = lightbin.restore(tmp_path / "backup", tmp_path / "restored")
    async with open_nodes([server, member]) as nodes:
        await nodes[0].post("chat", b"sealed again")
        assert nodes[0].objects() == [*OBJECTS, "o60"]


@pytest.mark.parametrize("count", [2, 4])
async def test_restored_sealers_vote_in_a_successor_that_another_made(tmp_path, count):
    *lost, bob = make_homes(tmp_path, count, timing=QUICK)
    homes = [bob]
    for number, home in enumerate(lost):
        lightbin.back_up(home, tmp_path / f"{number}.zip")
        homes.append(lightbin.restore(tmp_path / f"{number}.zip", tmp_path / f"restored {number}"))
    genesis = lightbin.successor(bob, sealers=[f"m{number}" for number in range(count)])
    for home in homes:
        lightbin.move_to_successor(home, genesis)
    async with open_nodes(homes) as nodes:
        await nodes[1].post("chat", b"sealed")


async def test_a_sealer_that_changed_its_key_and_was_then_restored_votes_without_a_run(tmp_path):
    homes = make_homes(tmp_path, timing=QUICK)
    async with open_nodes(homes) as nodes:
        old = homes[0].public_key
        await nodes[0].group.change_key()
        await until(lambda: homes[0].public_key != old)
        lightbin.back_up(homes[0], tmp_path / "backup")
    homes[0] = lightbin.restore(tmp_path / "backup", tmp_path / "restored")
    async with open_nodes(homes) as nodes:
        await until(lambda: all(node.status().epoch == 2 for node in nodes))
    async with open_nodes(homes[:3]) as nodes:
        await nodes[0].post("chat", b"sealed")


async def test_what_was_queued_without_a_quorum_is_sealed_by_a_corrected_successor(
    tmp_path,
):
    _, ann, bob = make_homes(tmp_path, 3, sealers=["m0"], timing=QUICK)
    async with Node(ann) as node:
        with seal_timeout(0):
            await node.add_objects(["precious"])
            await node.post("chat", b"anybody there?")
    lightbin.move_to_successor(ann, lightbin.successor(ann, sealers=["m2"], without=["m0"]))
    genesis = lightbin.successor(ann, sealers=["m1"])
    for home in (ann, bob):
        lightbin.move_to_successor(home, genesis)
    async with open_nodes([ann, bob]) as nodes:
        await until(lambda: "precious" in nodes[1].objects())
        await nodes[1].sync()
        assert [post.data for post in await nodes[1].posts()] == [b"anybody there?"]
    assert [file.name for file in ann.path.glob("next-*")] == []


async def test_a_group_of_one_comes_back_from_its_backup(tmp_path):
    home = Home.create(tmp_path / "ann", transport="tls")
    home.found(timing=QUICK)
    async with Node(home) as node:
        await node.add_objects(OBJECTS)
        before = await node.score(likes, 30)
        await node.add_objects(["unscored"])
        lightbin.back_up(home, tmp_path / "backup")
    home = lightbin.restore(tmp_path / "backup", tmp_path / "restored")
    async with Node(home) as node:
        assert node.status().lacks_its_vote
    lightbin.move_to_successor(home, lightbin.successor(home, sealers=["ann"]))
    async with Node(home) as node:
        await node.post("chat", b"sealed")
        after = await node.scores()
    assert after.unscored == ("unscored",)
    assert {name: after[name] for name in OBJECTS} == dict(before)


@pytest.mark.parametrize("knows_bob", [True, False], ids=["from its backup", "by a new name"])
async def test_a_restored_founder_finds_the_members_that_came_after_the_genesis(
    tmp_path, transport, knows_bob
):
    ann, bob = (Home.create(tmp_path / name, transport=transport) for name in ("ann", "bob"))
    ann.found(timing=QUICK)
    lightbin.back_up(ann, tmp_path / "early")
    async with AsyncExitStack() as stack:
        async with Node(ann) as founder:
            await bob.accept(await founder.group.invite())
            other = await stack.enter_async_context(Node(bob))
            await other.post("chat", b"keep this")
            lightbin.back_up(ann, tmp_path / "late")
        ann = lightbin.restore(tmp_path / ("late" if knows_bob else "early"), tmp_path / "moved")
        ann.configure(address=None, addresses={} if knows_bob else {"bob": other.address})
        async with Node(ann) as founder:
            await until(lambda: founder.status().linked == ("bob",))


async def test_a_node_with_any_port_keeps_its_last_while_that_is_free(tmp_path, transport):
    home = Home.create(tmp_path / "ann", transport=transport)
    home.found(timing=QUICK)
    async with Node(home) as node:
        first = node.address
    async with Node(home) as node:
        assert node.address == first
    with bind(Address.parse(first)) as taken:
        taken.listen()
        async with Node(home) as node:
            assert node.address != first


async def test_the_only_sealer_that_can_be_dialled_may_not_leave(tmp_path):
    homes = make_homes(tmp_path, 3, sealers=["m0", "m1"], timing=QUICK)
    async with Node(homes[0]) as node:
        with pytest.raises(InputError, match="only sealer with an address"):
            await node.group.leave()
