"""The library as an application uses it."""

import asyncio
import itertools
import logging
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest
from checkout import CHECKOUT
from groups import OBJECTS, introduce, likes, make_homes, open_nodes, score_all, until

import lightbin
from lightbin.node.net.transports.tls import TlsTransport
from lightbin.protocol.scoring.adaptive.predictor import Predictor
from lightbin.protocol.scoring.adaptive.survey import Survey


def test_the_public_names():
    assert [getattr(lightbin, name).__name__.split(".")[-1] for name in lightbin.__all__] == [
        *["Applicant", "BlockingNode", "Consensus", "Explanation", "Home", "InputError"],
        *["LightbinError", "Node", "Reason", "Score", "Scores", "SharedVerdict", "Status"],
        *["Timing", "TrustNetwork", "back_up"],
        *["events", "move_to_successor", "new_group", "reputation", "restore", "successor"],
    ]


def test_the_example_runs_quietly():
    example = CHECKOUT / "examples" / "embed.py"
    result = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert "right about 200 of 200" in result.stdout
    assert result.stderr == ""


async def test_nodes_on_one_loop_each_learn_every_opinion(tmp_path, transport):
    tasks_before = asyncio.all_tasks()
    async with open_nodes(make_homes(tmp_path, transport=transport)) as nodes:
        assert nodes[0].reputation() == {"m0": 1, "m1": 0, "m2": 0, "m3": 0}
        results = await score_all(nodes)
        assert all(0 < score <= 1 for score in nodes[0].reputation().values())
    assert asyncio.all_tasks() == tasks_before
    assert len({(scores.board_hash, scores.seed) for scores in results}) == 1
    for scores in results:
        assert {name: score.value for name, score in scores.items()} == {
            o: likes(o) for o in OBJECTS
        }
        assert sum(score.probed for score in scores.values()) == 30


async def test_probes_may_be_async_or_blocking_and_budgets_may_differ(tmp_path):
    calls = Counter()

    async def asynchronous(name):
        calls["async"] += 1
        return likes(name)

    def blocking(name):
        assert threading.current_thread() is not threading.main_thread()
        calls["blocking"] += 1
        return int(likes(name))

    def passing(name):
        calls["passing"] += 1

    probes = [(asynchronous, 40), (blocking, 30), (passing, 3), (lambda o: asynchronous(o), 10)]
    async with open_nodes(make_homes(tmp_path)) as nodes:
        await asyncio.gather(*(node.score(*job) for node, job in zip(nodes, probes, strict=True)))
    assert calls == {"async": 50, "blocking": 30, "passing": 3}


async def test_a_probe_that_raises_is_spent_and_the_run_goes_on(tmp_path):
    asked = []

    def fails_once(name):
        asked.append(name)
        if len(asked) == 5:
            raise KeyError(name)
        return likes(name)

    async with open_nodes(make_homes(tmp_path, 1)) as (node,):
        scores = await node.score(fails_once, 30)
        assert dict(await node.score(fails_once, 30)) == dict(scores)
    assert len(asked) == len(set(asked)) == 30
    assert {name: type(error) for name, error in scores.failures.items()} == {asked[4]: KeyError}


async def test_a_probe_that_always_raises_stops_before_it_has_burnt_the_budget(tmp_path):
    asked = []
    async with open_nodes(make_homes(tmp_path, 1)) as (node,):
        with pytest.raises(ZeroDivisionError):
            await node.score(lambda _: 1 / 0, 30)
        # The run keeps the budget that it began with.
        await node.score(lambda name: asked.append(name) or likes(name), 50)
    assert len(asked) == 30 - 8


@pytest.mark.parametrize(("probe", "budget"), [(likes, -1), (likes, 2.5), (lambda _: "yes", 9)])
async def test_a_bad_budget_or_answer_is_an_input_error(tmp_path, probe, budget):
    async with open_nodes(make_homes(tmp_path, 1)) as (node,):
        with pytest.raises(lightbin.InputError):
            await node.score(probe, budget)


async def test_a_node_that_is_not_open_says_so(tmp_path):
    with pytest.raises(lightbin.LightbinError, match="not open"):
        await lightbin.Node(make_homes(tmp_path, 1)[0]).score(likes, 5)


async def test_cancelling_and_reopening_every_node_resumes_the_run(tmp_path, transport):
    homes = make_homes(tmp_path, transport=transport)
    asked = []

    async def take_part():
        async with open_nodes(homes) as nodes:
            first = nodes[0].score(lambda name: asked.append(name) or likes(name), 30)
            return await asyncio.gather(first, *(node.score(likes, 30) for node in nodes[1:]))

    interrupted = asyncio.create_task(take_part())
    await until(lambda: len(asked) > 16)
    interrupted.cancel()
    await asyncio.wait([interrupted])
    assert len({scores.board_hash for scores in await take_part()}) == 1
    assert len(asked) == len(set(asked)) <= 30


async def test_a_member_that_comes_after_the_run_catches_up_from_one_peer(tmp_path):
    homes = make_homes(tmp_path, timing=lightbin.Timing(100, 1000, 1000))
    async with open_nodes(homes[:3]) as nodes:
        (expected, *_) = await score_all(nodes)
    async with open_nodes([homes[0], homes[3]]) as (_, late):
        scores = await late.score(likes, 30)
    assert scores.board_hash == expected.board_hash
    assert sum(score.probed for score in scores.values()) == 30


async def test_without_a_quorum_peers_say_whom_they_cannot_hear_and_keep_trying(tmp_path, caplog):
    homes = make_homes(tmp_path, timing=lightbin.Timing(100, 500, 500))
    async with open_nodes(homes[:2]) as present:
        scoring = asyncio.ensure_future(score_all(present))
        await until(lambda: present[0].status().unheard_sealers == ("m2", "m3"))
        await until(lambda: "no vote from ['m2', 'm3']" in caplog.text)
        status = present[0].status()
        assert (status.round, status.linked, status.waiting_for) == (0, ("m1",), ("m2", "m3"))
        async with open_nodes(homes[2:]) as others:
            introduce([*present, *others])
            results = [*await score_all(others), *await scoring]
    assert len({scores.board_hash for scores in results}) == 1


async def test_a_wall_clock_that_jumps_changes_nothing(tmp_path, monkeypatch, caplog):
    jumps = itertools.cycle([0.0, 4e9, 1e9])
    monkeypatch.setattr(time, "time", lambda: next(jumps))
    async with open_nodes(make_homes(tmp_path)) as nodes:
        results = await score_all(nodes)
    assert len({scores.board_hash for scores in results}) == 1
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


async def test_a_group_with_a_scale_takes_and_gives_ratings(tmp_path):
    async with open_nodes(make_homes(tmp_path, scale=(1, 5))) as nodes:
        (scores, *_) = await score_all(nodes, lambda name: 4.5 if likes(name) else 2)
    for name, score in scores.items():
        assert score.rating == pytest.approx(4.5 if likes(name) else 2, abs=0.5)
        assert score.value == likes(name)


async def test_a_peer_with_nobody_like_it_is_told_that_it_is_guessing(tmp_path):
    async with open_nodes(make_homes(tmp_path, 1)) as (node,):
        scores = await node.score(lambda name: int(name[1:]) % 2 == 0, 40)
    assert scores.are_guesses
    assert scores.expected_error > 0.35


async def test_scoring_computes_off_the_event_loop(tmp_path, monkeypatch):
    threads = set()

    def watch(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a: (threads.add((name, threading.current_thread())), method(*a))[1]
        )

    watch(Survey, "deal")
    watch(Predictor, "verdicts")
    async with open_nodes(make_homes(tmp_path, 1)) as nodes:
        await score_all(nodes)
    assert {name for name, _ in threads} == {"deal", "verdicts"}
    assert threading.main_thread() not in {thread for _, thread in threads}


async def test_a_transport_that_dies_is_started_again_and_stops_the_node_if_it_keeps_dying(
    tmp_path, monkeypatch
):
    deaths = asyncio.Queue()
    (home,) = make_homes(tmp_path, 1)
    monkeypatch.setattr(TlsTransport, "failure", lambda _: deaths.get())
    async with lightbin.Node(home) as node:
        address = node.address
        deaths.put_nowait(OSError("first"))
        await node.post("chat", b"one")
        await node.post("chat", b"two")
        assert node.address == address
        deaths.put_nowait(OSError("second"))
        await until(lambda: node.status().problems)
        with pytest.raises(lightbin.LightbinError, match=r"its transport failed.*second"):
            await node.post("chat", b"three")
