"""Scoring with guests, absent members and earlier runs, on a board that is a list."""

import numpy as np
import pytest
from list_board import ListBoard

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.opinion_table import planted
from lightbin.protocol.charter.acts import Withdraw
from lightbin.protocol.charter.inputs import Added, Noticed, Published
from lightbin.protocol.group import Group, Member, Role, Timing
from lightbin.protocol.moves import Report
from lightbin.protocol.scoring.phases import Phase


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


def run(group, truth, budget, seed=0, present=None, lie=None):
    """Returns the public state, and how many objects each present member has wrong."""
    board = ListBoard(group, truth, present or range(len(group.members)), seed)
    return board.public, score(board, truth.shape[1], budget, lie)


def score(board, count, budget, lie=None):
    first = board.public.survey.state.object_count
    board.seal([], [Added(0, count)], closes=False)
    board.play(budget, lie)
    new = range(first, first + count)
    likes = {me: v.predictor().verdicts(new).probabilities >= 0.5 for me, v in board.views.items()}
    return {me: np.count_nonzero(likes[me] != (board.truth[me, new] > 0)) for me in likes}


def mean(wrong, members):
    return np.mean([wrong[member] for member in members])


@pytest.mark.parametrize("attack", ["everywhere", "where unwatched"])
def test_a_crowd_of_lying_guests_leaves_the_members_no_worse_off(attack):
    # Too few probes to cover every object, so there is doubt for guests to exploit.
    truth = planted(56, 600, 1, 4, seed=1).cells

    def lie(public, moves):
        if public.agenda.phase is not Phase.WORK:
            return moves
        watched, reports = np.zeros(600, bool), public.survey.state.reports
        watched[reports.object[reports.member < 6]] = True
        for member in moves.keys() & range(6):
            watched[list(moves[member].objects)] = True
        for guest in moves.keys() - range(6):
            objects, grades = (
                np.array(moves[guest].objects, int),
                np.array(moves[guest].grades, int),
            )
            is_true = watched[objects] & (attack == "where unwatched")
            moves[guest] = Report(
                moves[guest].objects, tuple(np.where(is_true, grades, -grades).tolist())
            )
        return moves

    crowd = group_of(6, guests=50)
    # Silent guests are the measure, since their number changes how a seed's draws fall.
    alone, without = run(crowd, truth, 100, present=range(6))
    crowded, beside = run(crowd, truth, 100, lie=lie)
    assert crowded.seed == alone.seed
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


def test_small_batches_do_better_for_what_earlier_ones_have_taught():
    truth = planted(24, 900, 3, 9, seed=0).cells
    board = ListBoard(group_of(24), truth, range(24))
    score(board, 700, 200)
    carried = [mean(score(board, 40, 8), range(24)) for _ in range(3)]
    afresh = [
        mean(run(group_of(24), truth[:, s : s + 40], 8)[1], range(24)) for s in (700, 740, 780)
    ]
    assert np.mean(carried) < 0.5 * np.mean(afresh)


def test_nothing_posted_after_a_seed_can_be_known_changes_its_deal():
    def hands_after(*inputs):
        board = ListBoard(group_of(8), planted(8, 200, 2, 2, seed=0).cells, range(8))
        board.seal([], [Added(0, 200)], closes=False)
        agenda = board.public.agenda
        board.play(50, until=lambda: Phase.WORK in agenda.phases)
        board.seal([], inputs, closes=False)
        board.play(50, until=lambda: agenda.phase is Phase.WORK)
        return agenda.deal.hands

    flood = Published(7, list(range(200)), [100] * 200)
    assert hands_after() == hands_after(flood, Noticed(6, Withdraw())) != {}


def test_a_correction_erases_nothing_from_its_authors_record():
    board = ListBoard(group_of(4), planted(4, 200, 1, 0, seed=0).cells, range(4))
    score(board, 150, 60)
    state = board.public.survey.state
    before = state.reports.where(state.reports.member == 3)
    opposite = Report(tuple(before.object.tolist()), tuple((-before.grade).tolist()))

    score(
        board,
        50,
        20,
        lambda p, moves: moves | {3: opposite} if p.agenda.phase.has_probes else moves,
    )
    kept = state.reports.where(
        (state.reports.member == 3) & (state.reports.round <= before.round.max())
    )
    assert kept.grade.tolist() == before.grade.tolist() != []
    assert kept.is_replaced.all()
