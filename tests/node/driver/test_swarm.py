"""An open swarm, on real nodes."""

import asyncio

import pytest
from groups import until
from tastes import Examiners, batch, likes, wrong

from lightbin import Timing
from lightbin.testing import Group

pytestmark = pytest.mark.virtual_clock

OLD = ["a1", "a2", "a3", "a4"]
HONEST = [f"a-guest{number}" for number in range(9)]
SYBILS = [f"a-sybil{number}" for number in range(40)]


async def test_fifty_strangers_mostly_sybils_get_no_seat_and_do_the_old_members_no_harm():
    examiners = Examiners([*OLD, *HONEST])
    timing = Timing(2000, 60_000, 60_000, deals=1)
    async with Group(OLD, batch(1), sealers=["a1"], timing=timing) as group:

        def mimic_then_lie(peer, name):
            return likes(peer, name) == (group[peer].status().phase != "work")

        for liar in [*SYBILS, "a-washer", "a-washed"]:
            examiners.add(liar, mimic_then_lie)

        invite = await group.invite("guest", uses=51)
        await group.join("a-washer", invite)
        before = await group.score({peer: examiners[peer] for peer in group}, 40)
        await group["a-washer"].group.leave()
        await group.stop("a-washer")

        strangers = ["a-washed", *HONEST, *SYBILS]
        await asyncio.gather(*(group.join(name, invite) for name in strangers))
        await until(lambda: all(group[name].role == "guest" for name in strangers))
        view = group["a2"].reputation()
        assert max(view[name] for name in strangers) == 0 < view["a3"]

        await group["a1"].add_objects(batch(2))
        after = await group.score({peer: examiners[peer] for peer in group}, 40)
        reasons = [
            (name, r) for name in batch(2) for r in (await group["a2"].explain(name)).reasons
        ]
        assert [m.name for m in group["a1"].group.members() if m.role != "guest"] == OLD

    assert sum(r.peer in SYBILS and r.value != likes("a", name) for name, r in reasons) > 100
    for peer in OLD:
        assert wrong(peer, after[peer], batch(2)) <= wrong(peer, before[peer], batch(1))
    assert max(wrong(peer, after[peer], batch(2)) for peer in HONEST) <= 1
