"""The public state: its events, its bounds, and that it is the same everywhere."""

import hashlib

import numpy as np
import pytest

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.adaptive import state
from lightbin.protocol.scoring.adaptive.allowance import BURST
from lightbin.protocol.scoring.adaptive.fixed import STEP, inverse_roots, snap
from lightbin.protocol.scoring.adaptive.outlook import Outlook
from lightbin.protocol.scoring.adaptive.predictor import Predictor
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.adaptive.tables import Kind

EVERYBODY = range(8)


def opinion(member, number):
    """Two tastes, which agree on every third object."""
    is_liked = RandomStream("test", number, member % 2 * (number % 3)).below(2)
    return 100 if is_liked else -100


def add(survey, count, by=0):
    survey.open(numbers := survey.number(count), by)
    return numbers


def group(**settings):
    survey = Survey(graded=False, **settings)
    survey.join(EVERYBODY)
    return survey


def following(share=0.3):
    survey = group()
    for member in EVERYBODY:
        survey.follow(member, share)
        survey.top_up(member, BURST)
    return survey


def play(survey, slow=()):
    """Deals until none is wanted, and returns them."""
    deals = []
    survey.close_round()
    while survey.wants_deal:
        deals.append(survey.deal(b"%d" % survey.state.round))
        for member, hand in deals[-1].hands.items():
            if member not in slow:
                survey.report(member, hand, [opinion(member, number) for number in hand])
        survey.close_round()
    return deals


def stream(survey, lots, size=5):
    return [deal for _ in range(lots) if add(survey, size) for deal in play(survey)]


def batch(survey, objects=120, budget=32, slow=()):
    add(survey, objects)
    for member in EVERYBODY:
        survey.offer(member, budget, survey.state.round)
    return play(survey, slow)


def dealt_to(member, deals):
    return [number for deal in deals for number in deal.hands.get(member, [])]


@pytest.mark.parametrize("most", [1, 3, 10])
def test_a_batch_takes_one_sample_and_its_work_deals_within_the_budget(most):
    survey = group(deals=most)
    deals = batch(survey)
    assert [deal.is_sample for deal in deals] == [True] + [False] * most
    assert [deal.deals_left for deal in deals] == list(range(most, -1, -1))
    assert not survey.open_objects()
    for member in EVERYBODY:
        objects = dealt_to(member, deals)
        assert 28 <= len(objects) == len(set(objects)) <= 32
    assert not any(deal.is_sample for deal in batch(survey))


def test_a_batch_does_not_wait_for_a_slow_member_who_then_holds_only_its_hand():
    survey = group(deals=3)
    assert len(batch(survey, slow=[0])) == 4
    assert survey.open_objects() == survey.hand(0) != []
    survey.lapse(0)
    assert not play(survey)
    assert not survey.open_objects()


def test_small_lots_settle_in_two_deals_and_a_share_is_never_overdrawn():
    survey, spent = following(), np.zeros(len(EVERYBODY))
    for lot in range(1, 40):
        deals = stream(survey, 1)
        spent += [len(dealt_to(member, deals)) for member in EVERYBODY]
        assert len(deals) <= (3 if lot < 3 else 2)
        assert not survey.open_objects()
        assert spent.max() <= BURST + 0.3 * 5 * lot


def test_a_lapsed_hand_goes_to_others():
    survey = following()
    stream(survey, 10)
    while not survey.hand(0):
        add(survey, 5)
        play(survey, slow=[0])
    hand = survey.hand(0)
    assert survey.open_objects() == hand
    for member in EVERYBODY:
        survey.top_up(member, BURST)
    survey.withdraw(0)
    survey.close_round()
    again = survey.deal(b"again")
    assert set(hand) == {number for objects in again.hands.values() for number in objects}


def test_objects_wait_for_an_offer_and_a_budget_covers_only_those_waiting():
    survey = group()
    first = add(survey, 20)
    assert not play(survey)
    survey.offer(0, 10, survey.state.round)
    survey.close_round()
    later = add(survey, 20)
    assert set(dealt_to(0, play(survey))) <= set(first)
    assert survey.open_objects() == list(later)


def test_only_what_was_dealt_and_is_answered_before_the_next_wave_counts_as_dealt():
    survey = group(deals=3)
    first, *_ = [deal for deal in batch(survey, slow=[0]) if not deal.is_sample]
    last = survey.hand(0)
    survey.report(0, range(120), [100] * 120)
    survey.close_round()
    reports = survey.state.reports
    dealt = reports.object[(reports.member == 0) & (reports.kind == Kind.DEALT)].tolist()
    assert set() < set(dealt) <= set(last) - set(first.hands[0])


def test_a_missed_deal_is_not_saved_up():
    def last_hand(offers_after):
        survey = group(deals=3)
        add(survey, 600)
        for deal in range(4):
            for member in range(deal != offers_after, 1 if deal else len(EVERYBODY)):
                survey.offer(member, 64)
            survey.close_round()
            for member, hand in (hands := survey.deal(b"%d" % deal).hands).items():
                survey.report(member, hand, [opinion(member, number) for number in hand])
        return len(hands[0])

    assert last_hand(offers_after=3) <= last_hand(offers_after=0) + 2


def test_a_huge_offer_buys_free_choices_but_no_larger_hand():
    survey = group()
    add(survey, 200)
    for member in EVERYBODY:
        survey.offer(member, 200 if member == 0 else 32)
    deals = play(survey)
    assert len(dealt_to(0, deals)) <= 38
    assert sum(deal.free_choices.get(0, 0) for deal in deals) > 120


def test_a_published_dispute_reopens_an_object_and_adding_again_forgets_its_reports():
    survey = following(0.6)
    stream(survey, 20)
    chances = Predictor(Outlook(survey), 0, {}).verdicts(range(100)).probabilities
    reporters = survey.state.reports.where(survey.state.reports.member == 0)
    chances[reporters.object] = 0
    number = int(chances.argmax())
    survey.top_up(2, BURST)
    survey.report(0, [number], [-100])
    survey.close_round()
    assert survey.open_objects() == [number]
    play(survey)
    survey.open([number])
    survey.close_round()
    assert not len(Predictor(Outlook(survey), 1, {}).reasons([number]).members)


def test_retired_objects_leave_every_hand():
    survey = group()
    batch(survey, slow=EVERYBODY)
    survey.retire(range(120))
    assert not survey.hand(0)
    assert not play(survey)
    assert not survey.open_objects()


def test_nonsense_changes_nothing():
    survey = following()
    stream(survey, 4)
    before = survey.to_bytes()
    survey.report(99, [1], [100])
    survey.report(1, [1, 2], [100])
    survey.report(1, [-1, 20, 2**52, 3], [100, 100, 100, 101])
    survey.offer(99, 5)
    survey.trust(99, [(1, 1)])
    survey.lapse(99)
    survey.leave(99)
    survey.retire([10**6])
    assert survey.to_bytes() == before


def test_the_state_stops_growing(monkeypatch):
    monkeypatch.setattr(state, "WINDOW", 64)
    survey, sizes = following(), []
    for guest in range(100, 108):
        survey.join([guest], as_guests=True)
        stream(survey, 2, size=20)
        survey.report(guest, [survey.state.object_count - 1], [100])
        survey.close_round()
        survey.leave(guest)
        sizes.append(len(survey.to_bytes()))
    assert len(survey.state.objects) <= 64 + 4 + 20
    assert len(survey.state.members) <= 8 + 3
    assert max(sizes[4:]) < 1.3 * max(sizes[:4])


def random_event(survey, draws):
    member, count = draws.below(10), survey.state.object_count
    objects = sorted({draws.below(count + 1) for _ in range(4)})
    available = [peer for peer in range(10) if draws.below(8)]
    match draws.below(20):
        case 0:
            survey.join([member], as_guests=not draws.below(4))
        case 1 if not draws.below(3):
            survey.leave(member)
        case 2 | 3:
            add(survey, draws.below(14), by=member)
        case 4:
            (survey.open if draws.below(2) else survey.retire)(
                [n for n in objects[:1] if n < count]
            )
        case 5:
            survey.offer(member, draws.below(12), survey.state.round)
        case 6:
            survey.follow(member, draws.below(5) / 4 if draws.below(5) else None)
            survey.top_up(member, draws.below(20))
        case 7:
            survey.lapse(member)
            survey.trust(member, [(draws.below(10), 1 + draws.below(9))])
        case 8 | 9:
            survey.report(member, objects, [draws.below(201) - 100 for _ in objects])
        case 10 | 11 | 12:
            for peer in available:
                hand = survey.hand(peer)
                survey.report(peer, hand, [opinion(peer, number) for number in hand])
        case _:
            survey.close_round()
            if survey.wants_deal or not draws.below(8):
                survey.deal(draws.take(8))


@pytest.mark.parametrize(
    ("graded", "digest"), [(False, "0f99545c289e4b25"), (True, "56cf90ef1828fbb4")]
)
def test_any_events_give_the_same_bytes_everywhere_and_across_restarts(monkeypatch, graded, digest):
    monkeypatch.setattr(state, "WINDOW", 48)
    kept, restarted = Survey(graded=graded), Survey(graded=graded)
    draws, same_draws = RandomStream("events", 1), RandomStream("events", 1)
    for step in range(500):
        random_event(kept, draws)
        random_event(restarted, same_draws)
        restarted = Survey.from_bytes(restarted.to_bytes())
        if step % 50 == 0:
            predictor = Predictor(Outlook(kept, {1}), step % 11, {0: 100}, pinned={2})
            assert np.isfinite(predictor.verdicts(kept.state.objects.number)[:2]).all()
            assert step % 11 not in predictor.distrusted()
    assert kept.to_bytes() == restarted.to_bytes()
    model = kept.state.model
    for table in (kept.state.members, kept.state.reports, model.usual, model.tastes, model.traits):
        assert not any((column / STEP % 1).any() for column in table.columns)
    assert hashlib.sha256(kept.to_bytes()).hexdigest()[:16] == digest


def test_inverse_roots_invert():
    factors = np.random.default_rng(0).normal(size=(20, 6, 9))
    matrices = snap(factors @ factors.mT + np.eye(6))
    roots = inverse_roots(matrices.transpose(1, 2, 0)).transpose(2, 0, 1)
    assert np.allclose(roots.mT @ roots, np.linalg.inv(matrices), atol=1e-3)


def test_a_flood_of_published_reports_does_not_put_off_learning_tastes():
    survey, objects = group(), range(400)
    add(survey, len(objects))
    for member in EVERYBODY:
        survey.offer(member, 40)
    for member in EVERYBODY[5:]:
        survey.report(member, objects, [-opinion(member, number) for number in objects])
    survey.close_round()
    while survey.wants_deal:
        before = survey.state.model.tastes.mean.copy()
        for member, hand in survey.deal(b"%d" % survey.state.round).hands.items():
            survey.report(member, hand, [opinion(member, number) for number in hand])
        survey.close_round()
        if survey.state.round < 8:
            assert not np.array_equal(survey.state.model.tastes.mean, before)
