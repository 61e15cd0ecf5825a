import asyncio
import stat
import threading

import pytest
from groups import likes, make_homes, open_nodes, until

import lightbin
from lightbin import Home, InputError, LightbinError, Node, new_group
from lightbin.node.store.board import BoardStore


def test_a_home_and_its_key_are_private(tmp_path):
    (home,) = make_homes(tmp_path, 1)
    assert stat.S_IMODE(home.path.stat().st_mode) == 0o700
    assert stat.S_IMODE(home.key_file.stat().st_mode) == 0o600
    home.key_file.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        Node(home)


def test_a_home_is_never_made_over_files(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="not empty"):
        Home.create(tmp_path)


async def test_two_nodes_cannot_open_one_home(tmp_path):
    homes = make_homes(tmp_path, 1)
    async with open_nodes(homes):
        with pytest.raises(LightbinError, match="another node"):
            await Node(homes[0]).__aenter__()
    async with open_nodes(homes) as (node,):
        assert node.name == "m0"


def test_a_home_belongs_to_one_group_of_which_it_is_a_member(tmp_path):
    home, other = make_homes(tmp_path, 2)
    with pytest.raises(InputError, match="not a member"):
        home.join(new_group({"other": other.public_key}, ["a"]))
    with pytest.raises(InputError, match="another group"):
        home.join(new_group({"me": home.public_key}, ["a"]))


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("key.pem", b"junk", "not an unencrypted Ed25519 key"),
        ("group.genesis", b"junk", "malformed group genesis"),
        ("network.json", b"{", "network.json"),
        ("network.json", b'{"format": 1, "transport": "tls", "adresses": {}}', "adresses"),
        ("network.json", b'{"format": 1, "transport": "tls", "name": "a", "address": "h"}', "'h'"),
        ("board.db", b"junk" * 1000, "board.db"),
        ("journal.db", b"junk" * 1000, "journal.db"),
    ],
)
async def test_a_broken_file_is_named(tmp_path, file, content, complaint):
    (home,) = make_homes(tmp_path, 1)
    (home.path / file).write_bytes(content)
    with pytest.raises(LightbinError, match=complaint):
        await Node(home).__aenter__()


@pytest.mark.parametrize(
    ("objects", "options", "complaint"),
    [
        ("abc", {}, "a list of objects"),
        (["caf\udce9"], {}, "object names are text"),
        (["a", "a"], {}, "2 objects are named 'a'"),
        (["a"], {"sealers": []}, "one or more"),
        (["a"], {"sealers": ["eve"]}, "'eve' is not a member"),
        (["a"], {"timing": lightbin.Timing(gossip_delay_ms=0)}, "malformed"),
    ],
)
def test_a_group_that_cannot_work_is_refused(tmp_path, objects, options, complaint):
    with pytest.raises(InputError, match=complaint):
        new_group({"ann": Home.create(tmp_path).public_key}, objects, **options)


async def test_a_home_stays_locked_until_its_last_write_even_if_closing_is_cancelled(
    tmp_path, monkeypatch
):
    (home,) = make_homes(tmp_path, 1)
    writing, may_finish = threading.Event(), threading.Event()
    monkeypatch.setattr(BoardStore, "save", lambda *_: (writing.set(), may_finish.wait()))

    async def take_part():
        async with Node(home) as node:
            await node.score(likes, 10)

    task = asyncio.create_task(take_part())
    try:
        await until(writing.is_set)
        for _ in range(5):
            task.cancel()
            await asyncio.sleep(0)
        with pytest.raises(LightbinError, match="another node"):
            await Node(home).__aenter__()
    finally:
        may_finish.set()
    await asyncio.wait([task])
    assert task.cancelled()


async def test_a_home_made_again_from_its_key_casts_no_vote(tmp_path):
    first, *_ = make_homes(tmp_path)
    again = Home.create(tmp_path / "again", private_key=first.identity().private_bytes)
    again.join(first.group().genesis, transport="tls")
    async with Node(first) as whole, Node(again) as remade:
        assert (whole.status().lacks_its_vote, remade.status().lacks_its_vote) == (False, True)
