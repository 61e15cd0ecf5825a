"""Whatever members and guests can get sealed, an honest peer folds and predicts at little cost."""

import tracemalloc
from contextlib import contextmanager
from random import Random

import numpy as np
import pytest
from list_board import ListBoard
from msgspec import structs

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.election.commitments import Commitments
from lightbin.protocol.group import Group, Member, Role, Timing
from lightbin.protocol.limits import (
    MAX_POST_BYTES,
    MAX_REPORT_OBJECTS,
    MAX_RUN_OBJECTS,
    MAX_TRUST_EDGES,
    MAX_TRUST_WEIGHT,
    MIB,
)
from lightbin.protocol.moves import Join, Present, Report, Reveal, Trust, Vectors
from lightbin.protocol.paper_constants import SCALED
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.adaptive.outlook import Outlook
from lightbin.protocol.scoring.adaptive.predictor import Predictor
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.phases import Phase, fixed_phases
from lightbin.protocol.scoring.public import PublicState
from lightbin.protocol.wire import encode

MEMBERS, GUESTS, OBJECTS = 6, 2, 200
LARGEST = 2**53 - 1
TERMS = {
    "likes": {},
    "ratings": {"scale": Scale(1, 5)},
    "paper": {"paper": structs.replace(SCALED, b=1)},
}


@contextmanager
def memory_below(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def new_group(objects=OBJECTS, **terms):
    roles = [Role.MEMBER] * MEMBERS + [Role.GUEST] * GUESTS
    roster = [
        Member(str(i), Identity(digest("key", i)).public_key, role) for i, role in enumerate(roles)
    ]
    return Group.found(b"", roster, [0], [str(item) for item in range(objects)], Timing(), **terms)


def entry(author, round_number, move):
    body = move if isinstance(move, bytes) else encode(move)
    assert len(body) < MAX_POST_BYTES
    return Entry(0, author, 0, 0, NO_HASH, round_number, body)


def new_board(terms):
    """Member 0 is honest, and likes the even objects."""
    return ListBoard(new_group(**TERMS[terms]), np.resize([100, -100], (1, OBJECTS)), [0])


def hostile_move(random, public, author, round_number):
    """Mostly of the kind that the round calls for, so that it is not simply ignored."""
    own, size = Commitments(author, b""), OBJECTS
    objects = tuple(sorted(random.sample(range(size), random.choice([0, 1, size // 2, size]))))
    grades = random.choice([[100], [-100, 100], [0], [-1, 0, 1]])
    targets = random.choices([*range(MEMBERS + GUESTS + 1), LARGEST], k=MAX_TRUST_EDGES)
    report = Report(objects, tuple(random.choices(grades, k=len(objects))))
    topics = public.paper and public.paper.board.vectors
    vectors = Vectors({t: random.randbytes(random.choice([0, 1, 2, 4, 9])) for t in topics or ()})
    called_for = {
        Phase.JOIN: Join(
            own.ballots.anchor, own.seed_shares.anchor, random.choice([0, 1, size, LARGEST])
        ),
        Phase.SAMPLE: vectors if public.group.paper else report,
        Phase.WORK: report,
        Phase.TRUST: Trust(tuple((target, MAX_TRUST_WEIGHT) for target in targets)),
    }
    if random.random() < 0.8:
        return called_for.get(fixed_phases(public.group)[round_number]) or Reveal(
            public.agenda.randomness.next_link(own)
        )
    strays = [Reveal(NO_HASH), Present(), Report((LARGEST,), (1,)), Report((1, 1), (1,)), vectors]
    return random.choice(
        [*called_for.values(), *strays, b"", b"\x93\xa6report\xdd\xff\xff\xff\xff"]
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("terms", TERMS)
def test_any_move_in_any_round_however_late_leaves_a_prediction(terms, seed):
    random, public = Random(seed), (board := new_board(terms)).public
    posted = dict.fromkeys(range(1, MEMBERS + GUESTS), 0)

    def entries():
        for author, first in posted.items():
            # The board takes one post for each round from an author, in order.
            posted[author] = random.choice([first, *[public.agenda.round + 1] * author])
            for number in range(first, posted[author]):
                yield entry(author, number, hostile_move(random, public, author, number))

    board.play(OBJECTS if terms == "paper" else 60, others=entries)
    view = board.views[0]
    chances = (
        view.paper.probabilities if view.paper else view.predictor().verdicts(range(OBJECTS))[0]
    )
    assert ((chances >= 0) & (chances <= 1)).all()
    assert view.opinions
    assert all(chances[number] == (number % 2 == 0) for number in view.opinions)
    assert PublicState(public.group, public.checkpoint()).checkpoint() == public.checkpoint()


@pytest.mark.parametrize(
    ("terms", "move"),
    [
        ("likes", Report(tuple(range(MAX_REPORT_OBJECTS)), (-100,) * MAX_REPORT_OBJECTS)),
        ("paper", Vectors({f"{topic:x}": b"" for topic in range(2**14)})),
    ],
    ids=["report", "vectors"],
)
def test_large_moves_are_read_one_at_a_time_and_what_counts_for_nothing_is_not_kept(terms, move):
    board, body = new_board(terms), encode(move)
    board.public = PublicState(board.public.group)
    while (agenda := board.public.agenda).phase is not Phase.SAMPLE:
        board.seal([entry(0, agenda.round, Present())])
    entries = [entry(author, agenda.round, body) for author in range(MEMBERS + GUESTS)]
    with memory_below(6 * MIB):
        board.seal(entries)
        if run := board.public.paper:
            run.read(len(run.rounds))


def test_an_object_without_reports_costs_the_model_only_a_few_numbers():
    survey, reported = Survey(graded=False), range(0, MAX_RUN_OBJECTS, 500)
    survey.join([0, 1])
    with memory_below(800 * MAX_RUN_OBJECTS):
        survey.open(survey.number(MAX_RUN_OBJECTS))
        survey.inherit(0, reported, [100] * len(reported))
        survey.close_round()
        assert (Predictor(Outlook(survey), 0, {}).verdicts(reported).probabilities > 0.5).all()


def test_ratings_that_agree_exactly_do_not_break_the_model():
    grades = np.outer((-1) ** np.arange(16), np.random.default_rng(1).choice([-100, 100], 500))
    survey = Survey(graded=True)
    survey.join(range(16))
    survey.open(objects := survey.number(500))
    for member, row in enumerate(grades.tolist()):
        survey.inherit(member, objects, row)
    survey.close_round()
    predictor = Predictor(Outlook(survey), None, dict(enumerate(grades[0, :100].tolist())))
    assert np.abs(predictor.verdicts(objects).grades - grades[0]).max() < 5
