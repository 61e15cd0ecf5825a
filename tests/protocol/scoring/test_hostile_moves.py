"""Whatever members and guests can get sealed, an honest peer folds and predicts at little cost."""

import tracemalloc
from contextlib import contextmanager
from random import Random

import numpy as np
import pytest
from lightbin.protocol.epoch import Commitments, PublicState, take_part
from lightbin.protocol.scoring.adaptive.lowrank import LowRankModel
from lightbin.protocol.scoring.strategy import Phase
from lightbin.protocol.script import Probe, resume
from msgspec import structs

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.group import Group, Member, Role, Timing
from lightbin.protocol.limits import (
    MAX_OBJECTS,
    MAX_POST_BYTES,
    MAX_REPORT_OBJECTS,
    MAX_TRUST_EDGES,
    MAX_TRUST_WEIGHT,
    MIB,
)
from lightbin.protocol.moves import Present, Report, Reveal, Trust, Vectors
from lightbin.protocol.paper_constants import SCALED
from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.protocol.scale import Scale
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


def play(public, entries_of_others, budget=OBJECTS):
    """The outcome of member 0, who is honest and likes the even objects."""
    script = take_part(public, 0, b"secret", budget, mechanism_named("hybrid"))
    while True:
        step = resume(script, None)
        while isinstance(step, Probe):
            step = resume(script, [-100 if item % 2 else 100 for item in step.objects])
        if public.finished:
            return step
        entries = (entry(0, public.round, step.move), *entries_of_others())
        public.absorb(SealedRound(public.round, entries))


def hostile_move(random, public, author, round_number):
    """Mostly of the kind that the round calls for, so that it is not simply ignored."""
    own, size = Commitments(public.phases, author, b""), len(public.objects)
    objects = tuple(sorted(random.sample(range(size), random.choice([0, 1, size // 2, size]))))
    grades = random.choice([[100], [-100, 100], [0], [-1, 0, 1]])
    targets = random.choices([*range(MEMBERS + GUESTS + 1), LARGEST], k=MAX_TRUST_EDGES)
    report = Report(objects, tuple(random.choices(grades, k=len(objects))))
    topics = getattr(public.strategy, "board", None) and public.strategy.board.vectors
    vectors = Vectors({t: random.randbytes(random.choice([0, 1, 2, 4, 9])) for t in topics or ()})
    called_for = {
        Phase.JOIN: own.join(random.choice([0, 1, size, LARGEST])),
        Phase.SAMPLE: vectors if public.group.paper else report,
        Phase.WORK: report,
        Phase.TRUST: Trust(tuple((target, MAX_TRUST_WEIGHT) for target in targets)),
    }
    if random.random() < 0.8:
        return called_for.get(public.phases[round_number]) or own.reveal(round_number)
    strays = [Reveal(NO_HASH), Present(), Report((LARGEST,), (1,)), Report((1, 1), (1,)), vectors]
    return random.choice(
        [*called_for.values(), *strays, b"", b"\x93\xa6report\xdd\xff\xff\xff\xff"]
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("terms", TERMS)
def test_any_move_in_any_round_however_late_leaves_a_prediction(terms, seed):
    random, public = Random(seed), PublicState(new_group(**TERMS[terms]))
    posted = dict.fromkeys(range(1, MEMBERS + GUESTS), 0)

    def entries():
        for author, first in posted.items():
            # The board takes one post for each round from an author, in order.
            posted[author] = random.choice([first, *[public.round + 1] * author])
            for number in range(first, posted[author]):
                yield entry(author, number, hostile_move(random, public, author, number))

    outcome = play(public, entries, budget=OBJECTS if terms == "paper" else 60)
    assert ((outcome.probabilities >= 0) & (outcome.probabilities <= 1)).all()
    assert (outcome.likes == (np.arange(OBJECTS) % 2 == 0))[outcome.probed].all()
    PublicState(public.group, ["next"], public.past())


@pytest.mark.parametrize(
    ("terms", "move"),
    [
        ("likes", Report(tuple(range(MAX_REPORT_OBJECTS)), (-100,) * MAX_REPORT_OBJECTS)),
        ("paper", Vectors({f"{topic:x}": b"" for topic in range(2**14)})),
    ],
    ids=["report", "vectors"],
)
def test_large_moves_are_read_one_at_a_time_and_what_counts_for_nothing_is_not_kept(terms, move):
    public, body = PublicState(new_group(**TERMS[terms])), encode(move)
    while public.phase is not Phase.SAMPLE:
        public.absorb(SealedRound(public.round, ()))
    entries = tuple(entry(author, public.round, body) for author in range(MEMBERS + GUESTS))
    with memory_below(6 * MIB):
        public.absorb(SealedRound(public.round, entries))


def test_an_object_without_reports_costs_the_model_only_a_few_numbers():
    objects = np.arange(0, MAX_OBJECTS, 500)
    with memory_below(80 * MAX_OBJECTS):
        model = LowRankModel(2, MAX_OBJECTS, graded=False)
        model.learn(np.zeros_like(objects), objects, np.full(len(objects), 100, np.int8), 2)
        assert (model.predict(0)[0] > 0).all()


def test_ratings_that_agree_exactly_do_not_break_the_model():
    grades = np.outer((-1) ** np.arange(16), np.random.default_rng(1).choice([-100, 100], 500))
    model = LowRankModel(*grades.shape, graded=True)
    model.learn(*np.nonzero(grades), grades.ravel().astype(np.int8), iterations=60)
    assert np.abs(model.grades(0) - grades[0]).max() < 5


def test_a_run_that_was_stored_under_the_legacy_rule_is_dealt_as_it_was():
    """Everyone reports just what it is dealt, and member 1 is away for most deals."""

    def deals(**rule):
        public = PublicState(new_group(), **rule)
        survey = public.strategy.survey
        while not public.finished:
            moves = {}
            for member in set(range(MEMBERS)) - ({1} if 6 < public.round < 20 else set()):
                own, hand = Commitments(public.phases, member, b""), survey.hand(member).tolist()
                moves[member] = own.idle_move(public.round) if public.round else own.join(50)
                if public.phase in (Phase.SAMPLE, Phase.WORK):
                    moves[member] = Report(tuple(hand), (100,) * len(hand))
            entries = tuple(entry(member, public.round, move) for member, move in moves.items())
            public.absorb(SealedRound(public.round, entries))
        return digest("deals", survey.dealt_in.tobytes()).hex()[:16]

    assert deals(legacy_dealing=True) == "d5fd8ead98368db0" != deals()
