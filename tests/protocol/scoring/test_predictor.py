"""What a peer makes of the board, and the group's result."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from list_board import ListBoard
from scipy.special import logit

from lightbin.errors import InputError
from lightbin.opinion_table import planted
from lightbin.protocol.scale import Scale
from lightbin.protocol.scoring.adaptive import state
from lightbin.protocol.scoring.adaptive.consensus import consensus
from lightbin.protocol.scoring.adaptive.outlook import Outlook
from lightbin.protocol.scoring.adaptive.predictor import Predictor
from lightbin.protocol.scoring.adaptive.survey import Survey
from lightbin.protocol.scoring.adaptive.tables import Kind
from lightbin.testnet.scenario.scenario import Scenario

OBJECTS = range(200)


def played(table, budget):
    board = ListBoard(Scenario(table, [budget], 0).group, table.cells, range(len(table.players)))
    board.play(budget)
    return board


@pytest.fixture(scope="module")
def run():
    return played(planted(16, 200, 2, 2, seed=0), 40)


@pytest.fixture(scope="module")
def rated():
    table = planted(8, 200, 2, 2, seed=0)
    strengths = np.random.default_rng(0).choice([0.5, 1], table.cells.shape)
    return played(
        replace(table, cells=(table.cells * strengths).astype(np.int8), scale=Scale(1, 5)), 60
    )


def wrong(verdicts, truth):
    return np.mean((verdicts.probabilities >= 0.5) != (truth > 0))


def test_a_peer_alone_with_a_loaded_survey_predicts_the_same_bytes(run):
    alone = Predictor(
        Outlook(Survey.from_bytes(run.public.survey.to_bytes())), 3, dict(run.views[3].opinions)
    )
    shared = run.views[3].predictor().verdicts(OBJECTS)
    assert alone.verdicts(OBJECTS).probabilities.tobytes() == shared.probabilities.tobytes()
    assert wrong(shared, run.truth[3]) < 0.04


def test_an_observer_guesses_without_probes_and_knows_with_a_few(run):
    outlook, opinions = Outlook(run.public.survey), {}
    assert Predictor(outlook, None, {}).verdicts(OBJECTS).expected_error > 0.15
    while chosen := Predictor(outlook, None, opinions).private_probes(
        OBJECTS, 12 - len(opinions), saves_up=False
    ):
        opinions |= {number: int(run.truth[1, number]) for number in chosen}
    assert len(opinions) == 12
    assert wrong(Predictor(outlook, None, opinions).verdicts(OBJECTS), run.truth[1]) < 0.05


def test_a_peer_like_nobody_is_told_that_it_guesses(run):
    opinions = dict(enumerate(planted(1, 200, 1, 0, 10 + 9).cells[0, :100].tolist()))
    assert (
        Predictor(Outlook(run.public.survey), None, opinions).verdicts(OBJECTS).expected_error
        > 0.35
    )


@pytest.mark.parametrize("name", ["run", "rated"])
def test_a_pin_never_moves_a_score_away(name, request):
    run = request.getfixturevalue(name)
    unknown = [number for number in run.views[1].opinions if number not in run.views[0].opinions]
    free = run.views[0].predictor().verdicts(unknown)
    predictor = Predictor(Outlook(run.public.survey), 0, run.views[0].opinions, pinned={1})
    pinned, said = (
        predictor.verdicts(unknown),
        run.truth[1, unknown] * run.public.is_reported[1, unknown],
    )
    moves = (pinned.probabilities - free.probabilities) * np.sign(said)
    assert moves.min() >= 0 < moves.max()
    assert ((pinned.grades - free.grades) * (said - free.grades) >= 0)[
        abs(said - free.grades) > 7
    ].all()


def test_reports_account_for_a_score_and_not_the_remainder(run):
    predictor = run.views[0].predictor()
    unknown = [number for number in OBJECTS if number not in run.views[0].opinions]
    reasons, whole = predictor.reasons(unknown), logit(predictor.verdicts(unknown).probabilities)
    by_reports = np.bincount(reasons.objects, reasons.log_odds, len(OBJECTS))[unknown]
    assert abs(by_reports).mean() > 4 * abs(whole - by_reports).mean()


def test_muting_its_own_taste_leaves_a_peer_in_doubt(run):
    before = run.public.survey.to_bytes()
    predictor = Predictor(
        Outlook(run.public.survey, set(range(2, 16, 2))), 0, run.views[0].opinions
    )
    assert predictor.verdicts(OBJECTS).expected_error > 0.25
    assert not (reasons := predictor.reasons(OBJECTS)).log_odds[reasons.members % 2 == 0].any()
    assert run.public.survey.to_bytes() == before


def test_a_published_opinion_moves_others_at_once_and_a_correction_moves_them_back(run):
    survey, chances = deepcopy(run.public.survey), []
    survey.open([number := survey.number(1)[0]])
    for grade in (100, -100):
        survey.report(2, [number], [grade])
        survey.close_round()
        chances += [*Predictor(Outlook(survey), 0, run.views[0].opinions).verdicts([number])[0]]
    assert chances[0] > 0.6
    assert chances[1] < 0.4


def test_old_objects_are_predicted_from_stored_reports_and_late_lies_do_little(monkeypatch):
    monkeypatch.setattr(state, "WINDOW", 60)
    run, old = played(planted(12, 120, 2, 1, seed=0), 40), range(120)
    first = wrong(run.views[0].predictor().verdicts(old), run.truth[0])
    survey = run.public.survey
    survey.open(survey.number(1))
    [(old, stored)] = survey.close_round().evicted
    stored = list(map(tuple, stored.tolist()))
    with pytest.raises(InputError):
        Predictor(Outlook(survey), 0, {}).verdicts(old)
    for liar in (8, 10):
        others = old[~run.public.is_reported[liar, old]]
        survey.report(liar, others.tolist(), (-run.truth[0, others]).tolist())
    changes = survey.close_round()
    assert changes.objects == old[~run.public.is_reported[[8, 10]][:, old].all(axis=0)].tolist()
    assert {entry[3] for entry in changes.late} == {Kind.LATE}
    outlook = Outlook(survey)
    predictor = Predictor(outlook, 0, run.views[0].opinions)
    before, after = (
        wrong(predictor.verdicts(old, outlook.recall(old, stored + late)), run.truth[0, old])
        for late in ([], changes.late)
    )
    assert before <= first + 0.02
    assert after <= before + 0.05


def test_a_survey_starts_from_history(run):
    survey = Survey(graded=False)
    survey.join(range(16))
    survey.open(survey.number(200))
    for member, view in run.views.items():
        survey.inherit(member, list(view.opinions), list(view.opinions.values()))
    survey.end_waves(OBJECTS)
    survey.close_round()
    assert not survey.open_objects()
    assert wrong(Predictor(Outlook(survey), 0, {}).verdicts(OBJECTS), run.truth[0]) < 0.06


@pytest.mark.parametrize("side", [1, -1])
def test_guests_are_heeded_only_if_private_probes_bear_them_out(run, side):
    survey = deepcopy(run.public.survey)
    survey.open(new := survey.number(60))
    truth = planted(1, 200, 1, 0, 10 + 5).cells[0, :60]
    survey.join(range(100, 130), as_guests=True)
    for guest in range(100, 130):
        survey.report(guest, new, (side * truth).tolist())
    survey.close_round()
    assert np.array_equal(
        survey.state.model.tastes.mean[:16], run.public.survey.state.model.tastes.mean
    )
    opinions = run.views[0].opinions | dict(zip(new[:20], truth[:20].tolist(), strict=True))
    verdicts = Predictor(Outlook(survey), 0, opinions).verdicts(new[20:])
    assert wrong(verdicts, truth[20:]) == 0 if side > 0 else np.ptp(verdicts.probabilities) == 0


def test_trust_goes_to_like_tastes(run):
    survey = deepcopy(run.public.survey)
    for member in range(16):
        survey.trust(member, run.views[member].predictor().trust_edges())
    predictor = Predictor(Outlook(survey), 0, run.views[0].opinions)
    assert [peer for peer, score in predictor.view().items() if score] == list(range(0, 16, 2))
    assert not predictor.distrusted()


def test_the_group_result_finds_the_groups_and_their_shares(run):
    result, likes = consensus(Outlook(run.public.survey), OBJECTS), run.truth > 0
    assert sorted(result.groups) == [list(range(0, 16, 2)), list(range(1, 16, 2))]
    assert np.abs(result.share - likes.mean(axis=0)).mean() < 0.04
    assert np.mean((result.low <= likes.mean(axis=0)) & (likes.mean(axis=0) <= result.high)) > 0.85
    assert np.abs(result.share_by_group[0] - likes[result.groups[0]].mean(axis=0)).mean() < 0.05
    assert (result.reported == run.public.is_reported.sum(axis=0)).all()


def test_an_empty_group_knows_nothing():
    survey = Survey(graded=True)
    survey.open(objects := survey.number(2))
    result, predictor = consensus(Outlook(survey), objects), Predictor(Outlook(survey), None, {})
    assert (result.low.tolist(), result.high.tolist(), result.groups) == ([0, 0], [1, 1], [])
    assert predictor.verdicts(objects).expected_error == pytest.approx(0.5)
    assert (predictor.distrusted(), predictor.view()) == ([], {})
