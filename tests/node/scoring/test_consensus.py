"""The group's result, and objects that people can recognise."""

import asyncio
from random import Random
from statistics import correlation, fmean

import pytest
from tastes import Examiners, batch, likes

from lightbin import InputError
from lightbin.protocol.charter.acts import AddDescribed
from lightbin.protocol.limits import MAX_DETAIL_BYTES, MAX_DETAIL_FIELDS
from lightbin.testing import Group

pytestmark = pytest.mark.virtual_clock


async def test_every_peer_sees_the_same_groups_and_what_bridges_or_divides_them():
    peers, names = [f"{taste}{number}" for taste in "ab" for number in range(4)], batch(1, 80)
    examiners = Examiners(peers)
    async with Group([*peers, "chair"], names) as group:
        await asyncio.gather(*(group[peer].score(examiners[peer], 40) for peer in peers))
        await group["chair"].sync()
        result = await group["chair"].consensus()
        assert dict(result) == dict(await group["a1"].consensus())

    assert sorted(result.groups) == [tuple(peers[:4]), tuple(peers[4:])]
    truth = {name: fmean(likes(peer, name) for peer in peers) for name in names}
    assert fmean(abs(result[name].share - truth[name]) for name in names) < 0.05
    assert sum(result[name].low <= truth[name] <= result[name].high for name in names) >= 70
    assert sum(result[name].bridges != (truth[name] == 1) for name in names) <= 4
    assert sum(result[name].divides != (truth[name] == 0.5) for name in names) <= 4
    assert {truth[name] for name in result.ranked("bridging")[:8]} == {1}
    assert {truth[name] for name in result.ranked("divisive")[:8]} == {0.5}
    assert {truth[name] for name in result.ranked("worst")[:8]} == {0}
    sides = {(each.member[0], each.x > 0) for each in result.standpoints}
    assert sides == {("a", False), ("b", True)}


async def test_a_chair_who_reads_nothing_gets_the_committees_ranking():
    reviewers, papers = ["r1", "r2", "r3", "r4"], batch(1, 40)

    def rating(reviewer, name):
        return Random(name).uniform(1.5, 4.5) + Random(reviewer + name).uniform(-0.5, 0.5)

    merit = {name: fmean(rating(each, name) for each in reviewers) for name in papers}
    examiners = Examiners([])
    for reviewer in reviewers:
        examiners.add(reviewer, rating)
    async with Group([*reviewers, "chair"], papers, scale=(1, 5)) as group:
        before = (await group["chair"].consensus())[papers[0]]
        assert (before.reported, before.rating_low, before.rating_high) == (0, 1, 5)
        await asyncio.gather(*(group[each].score(examiners[each], 20) for each in reviewers))
        await group["chair"].sync()
        result, own = await group["chair"].consensus(), await group["chair"].scores()

    for found in (result, own):
        assert correlation([found[name].rating for name in papers], [*merit.values()]) > 0.9
    assert sum(result[n].rating_low <= merit[n] <= result[n].rating_high for n in papers) >= 32
    assert merit[result.ranked()[0]] > 4
    assert result.groups == (tuple(reviewers),)


async def test_details_reach_the_probes_that_ask_for_them_and_outlast_a_restart():
    seen = {}

    async def probe(name, details):
        seen[name] = details
        return True

    described = {"one": {"title": "The first", "url": "https://example.org/1"}, "two": {}}
    async with Group(["a1", "a2"]) as group:
        await group["a1"].add_objects(described)
        await group["a2"].score(probe, 2)
        assert seen == described

        await group["a2"].add_objects({"one": {"title": "Taken over"}, "two": {"title": "Late"}})
        await group.stop("a2")
        await group.start("a2")
        node = group["a2"]
        assert [node.details(name)["title"] for name in described] == ["The first", "Late"]
        await node.add_objects({"one": {"title": "Corrected"}}, again=True)
        assert node.details("one") == {"title": "Corrected"}
        await node.retire_objects(["one"])
        await node.add_objects(["one"])
        assert node.details("one") == {}


TOO_MUCH = [
    {"title": "x" * MAX_DETAIL_BYTES},
    {str(field): "x" for field in range(MAX_DETAIL_FIELDS + 1)},
    {"": "x"},
]


async def test_details_past_the_limits_are_refused_and_ignored_if_sealed():
    async with Group(["a1"]) as group:
        node = group["a1"]
        for details in [*TOO_MUCH, {"year": 2020}, "a title", {"title": "\ud800"}]:
            with pytest.raises(InputError, match="details of 'one'"):
                await node.add_objects({"one": details})
        assert node.objects() == []
        await node._driver.act_and_wait([AddDescribed(("a", "b", "c", "d"), False, TOO_MUCH)])
        assert [node.details(name) for name in node.objects()] == [{}] * 4
