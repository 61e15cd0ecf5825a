"""Scoring with guests, absent members and earlier runs, on a board that is a list."""

import numpy as np
import pytest
from lightbin.protocol.epoch import PublicState, take_part
from lightbin.protocol.scoring.adaptive.carryover import NO_CARRYOVER, WORK_HANDED_DOWN
from lightbin.protocol.scoring.own_probes import OwnProbes
from lightbin.protocol.scoring.strategy import Phase
from lightbin.protocol.script import Probe, resume

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.opinion_table import planted
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.group import Group, Member, Role, Timing
from lightbin.protocol.moves import Report
from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.protocol.wire import encode


def group_of(members, guests=0):
    roster = [
        Member(
            str(i),
            Identity(digest("key", i)).public_key,
            Role.GUEST if i >= members else Role.MEMBER,
        )
        for i in range(members + guests)
    ]
    return Group.found(b"", roster, [0], [], Timing())


def run(
    group, truth, budget, seed=0, present=None, past=NO_CARRYOVER, new=None, known=None, lie=None
):
    """Returns the public state, and each present member's outcome on the new objects."""
    new = range(truth.shape[1]) if new is None else new
    public = PublicState(group, [str(item) for item in new], past)
    columns = np.array(public.objects, int)
    scripts, notebooks = {}, {}
    for me in present or range(len(group.members)):
        notebooks[me] = notebook = OwnProbes(len(columns), budget)
        if known is not None:
            notebook.probed[:] = known[me, columns]
            notebook.grades[:] = truth[me, columns] * notebook.probed
        secret = digest("secret", seed, me)
        scripts[me] = take_part(public, me, secret, budget, mechanism_named("hybrid"), notebook)

    def advance(me):
        step = resume(scripts[me], None)
        while isinstance(step, Probe):
            step = resume(scripts[me], truth[me, columns[step.objects]].tolist())
        return step

    while not public.finished:
        moves = {me: advance(me).move for me in scripts}
        moves = lie(public, moves) if lie else moves
        entries = (Entry(0, me, 0, 0, NO_HASH, public.round, encode(m)) for me, m in moves.items())
        public.absorb(SealedRound(public.round, tuple(entries)))
    likes = {me: advance(me).likes[public.first_new :] for me in scripts}
    for me, notebook in notebooks.items() if known is not None else ():
        known[me, columns] = notebook.probed
    return public, {me: np.count_nonzero(likes[me] != (truth[me, new] > 0)) for me in scripts}


def mean(wrong, members):
    return np.mean([wrong[member] for member in members])


@pytest.mark.parametrize("attack", ["everywhere", "where unwatched"])
def test_a_crowd_of_lying_guests_leaves_the_members_no_worse_off(attack):
    # Too few probes to cover every object, so there is doubt for guests to exploit.
    truth = planted(56, 600, 1, 4, seed=1).cells

    def lie(public, moves):
        if public.phase is not Phase.WORK:
            return moves
        watched = (public.strategy.survey.dealt_in[:6] != 0).any(axis=0)
        for move in list(moves.values())[:6]:
            watched[list(move.objects)] = True
        for guest in range(6, 50):
            objects, grades = (
                np.array(moves[guest].objects, int),
                np.array(moves[guest].grades, int),
            )
            is_true = watched[objects] & (attack == "where unwatched")
            moves[guest] = Report(
                moves[guest].objects, tuple(np.where(is_true, grades, -grades).tolist())
            )
        return moves

    alone, without = run(group_of(6), truth, 100)
    crowded, beside = run(group_of(6, guests=50), truth, 100, lie=lie)
    assert crowded.beacon.seeds == alone.beacon.seeds
    assert mean(without, range(6)) > 20
    assert mean(beside, range(6)) <= 1.05 * mean(without, range(6))


def test_honest_guests_help_where_the_members_leave_doubt():
    truth = planted(26, 900, 1, 4, seed=1).cells
    _, without = run(group_of(6), truth, 128)
    _, beside = run(group_of(6, guests=20), truth, 128)
    assert mean(beside, range(6)) < 0.5 * mean(without, range(6))


def test_with_half_of_the_members_absent_the_rest_do_as_well_as_a_group_of_their_size():
    halves, wholes = [], []
    for seed in range(3):
        truth = planted(32, 500, 2, 4, seed).cells
        halves.append(mean(run(group_of(32), truth, 110, seed, present=range(16))[1], range(16)))
        wholes.append(mean(run(group_of(16), truth, 110, seed)[1], range(16)))
    assert np.mean(halves) < 1.15 * np.mean(wholes)


def test_a_stream_of_small_runs_does_better_for_what_earlier_runs_hand_down():
    truth = planted(24, 900, 3, 9, seed=0).cells
    group, known, past = group_of(24), np.zeros(truth.shape, bool), NO_CARRYOVER
    past = run(group, truth, 200, new=range(700), known=known)[0].past()
    carried, afresh = [], []
    for start in range(700, 900, 40):
        new = range(start, start + 40)
        public, wrong = run(group, truth, 8, start, past=past, new=new, known=known)
        past = public.past()
        carried.append(mean(wrong, range(24)))
        afresh.append(mean(run(group, truth, 8, start, new=new)[1], range(24)))
        assert len(past.objects) == WORK_HANDED_DOWN + 32
    assert np.mean(carried) < 0.5 * np.mean(afresh)


def test_a_report_cannot_rewrite_what_an_earlier_run_handed_down():
    truth = planted(4, 200, 1, 0, seed=0).cells
    past = run(group_of(4), truth, 60, new=range(150))[0].past()
    before = PublicState(group_of(4), [], past).strategy.survey.reports[3].copy()

    def lie(public, moves):
        reported = np.flatnonzero(before)
        rewrite = Report(tuple(reported.tolist()), tuple((-100 * before[reported]).tolist()))
        return {**moves, 3: rewrite} if isinstance(moves[3], Report) else moves

    public, _ = run(group_of(4), truth, 20, past=past, new=range(150, 200), lie=lie)
    assert before.any()
    assert (public.strategy.survey.reports[3, : len(before)] == before).all()
