"""The paper's claims, one test each, on seeded instances. Where a claim hides a constant, the test
states one that the code meets and that a wrong implementation would not.
"""

from fractions import Fraction

import numpy as np
import pytest
from msgspec import structs

from lightbin.crypto.stream import RandomStream
from lightbin.opinion_table import OpinionTable, planted
from lightbin.protocol.paper_constants import PRINTED, SCALED
from lightbin.protocol.scoring.paper import preferences
from lightbin.protocol.scoring.paper.bulletin import Bulletin, pack
from lightbin.protocol.scoring.paper.radius import small_radius, zero_radius
from lightbin.protocol.scoring.paper.selection import r_select, select
from lightbin.protocol.scoring.paper.steps import OwnProbes, Player, Probe
from lightbin.testnet.ideal import simulate
from lightbin.testnet.results.checker import judge
from lightbin.testnet.scenario.scenario import Scenario

B = 2
CONSTANTS = structs.replace(SCALED, b=B)
SEED = b"shared"


def clustered(players, objects, diameter, seed=0):
    """B equal clusters, as likes."""
    return planted(players, objects, B, diameter // 2, seed).cells > 0


def flipped(vector, count, random):
    changed = vector.copy()
    changed[random.choice(len(vector), count, replace=False)] ^= True
    return changed


def distances(vectors):
    return (vectors[:, None] != vectors[None]).sum(axis=2)


def play(truth, procedure, constants=CONSTANTS, liars=()):
    """Runs `procedure(board, player)` for every row. Returns outputs, probes and the board."""
    board = Bulletin(*truth.shape, constants)
    notebooks = [OwnProbes(truth.shape[1], truth.shape[1]) for _ in truth]
    running = [
        procedure(board, Player(me, notebook, RandomStream("choices", me)))
        for me, notebook in enumerate(notebooks)
    ]
    outputs = []
    while not outputs:
        writes = []
        for row, generator in zip(truth, running, strict=True):
            try:
                step = next(generator)
                while isinstance(step, Probe):
                    step = generator.send(np.where(row[step.objects], 100, -100))
                writes.append(step)
            except StopIteration as end:
                outputs.append(end.value)
        for me, write in enumerate(writes):
            for topic, vector in write.vectors.items():
                board.vectors[topic][me] = vector
            for objects in write.probed:
                board.reports[me, objects] = np.where(truth[me, objects] ^ (me in liars), 1, -1)
    return outputs, np.array([notebook.probed.sum() for notebook in notebooks]), board


def test_the_printed_constants_come_to_these_sizes_at_64_players():
    board = Bulletin(64, 64, PRINTED)
    assert board.part_count(board.logs(PRINTED.sample_diameter)) == pytest.approx(759, rel=0.02)
    assert board.leaf_size(board.bound) == pytest.approx(83, abs=1)
    assert board.logs(PRINTED.neighbour) == 915


def test_under_the_printed_constants_a_small_group_probes_everything():
    run = simulate(Scenario(planted(64, 256, 4, 2, seed=0), [256], 0, paper=PRINTED))
    assert {record.probes for record in run.peers} == {256}
    assert judge(run).accuracy.lightbin.wrong.max() == 0


@pytest.mark.parametrize("seed", range(10))
def test_theorem_3_r_select_is_near_the_best_candidate_in_few_probes(seed):
    random = np.random.default_rng(seed)
    truth = random.random(4000) < 0.5
    candidates = np.array(
        [flipped(truth, count, random) for count in (2000, 160, 20, 640, 40, 320)]
    )
    (output,), (probes,), _ = play(
        truth[None], lambda _, p: r_select(p.notebook, candidates, 16, p.choices)
    )
    assert (output != truth).sum() <= 3 * 20
    assert probes <= 15 * 16


@pytest.mark.parametrize("seed", range(10))
def test_select_finds_the_closest_candidate_within_its_bound_on_probes(seed):
    random = np.random.default_rng(seed)
    truth = random.random(500) < 0.5
    candidates = np.array([flipped(truth, count, random) for count in (250, 5, 3, 60, 4)])
    (output,), (probes,), _ = play(
        truth[None], lambda board, p: select(p.notebook, board.objects, candidates, 4)
    )
    assert (output == candidates[2]).all()
    assert probes <= 5 * (4 + 1)


def test_theorem_4_zero_radius_is_exact_in_b_log_n_probes():
    truth = clustered(512, 512, diameter=0)
    # Half of the players are like nobody, and must not disturb the rest.
    truth[1::2] = np.random.default_rng(0).random((256, 512)) < 0.5
    outputs, probes, board = play(
        truth,
        lambda board, p: zero_radius(
            board, p, board.players, board.objects, Fraction(B), SEED, "t"
        ),
        structs.replace(PRINTED, leaf=3),
    )
    assert (np.array(outputs) == truth)[::2].all()
    assert probes.max() <= 5 * B * board.ln_n


def test_theorem_5_small_radius_is_within_five_diameters():
    truth = clustered(128, 2048, diameter=4)
    outputs, probes, _ = play(
        truth, lambda board, p: small_radius(board, p, board.objects, 4, SEED, "t")
    )
    assert (np.array(outputs) != truth).sum(axis=1).max() <= 5 * 4
    assert probes.mean() < 2048 / 4


def test_lemma_6_the_sample_tells_near_players_from_far_ones():
    board, random, diameter = Bulletin(256, 20_000, PRINTED), np.random.default_rng(0), 500
    sample = preferences.draw_sample(board, diameter, SEED)
    assert len(sample) < 20_000 / 8
    for _ in range(200):
        near, far = (
            flipped(np.zeros(20_000, bool), count, random) for count in (diameter, 3 * diameter)
        )
        assert near[sample].sum() <= 20 * board.ln_n
        assert far[sample].sum() >= 5 * 3 * board.ln_n


DIAMETER = 32


@pytest.fixture(scope="module")
def right_guess():
    """One pass of CalculatePreferences with the true diameter."""
    truth = clustered(128, 1024, DIAMETER)
    outputs, _, board = play(
        truth, lambda board, p: preferences.under_guess(board, p, DIAMETER, SEED, "t")
    )
    sample = preferences.draw_sample(board, DIAMETER, SEED)
    return (
        truth,
        np.array(outputs),
        board,
        sample,
        preferences.neighbour_graph(board, "t", len(sample)),
    )


def test_lemma_7_outputs_on_the_sample_are_close_for_near_players_and_apart_for_far_ones(
    right_guess,
):
    truth, _, _, _, graph = right_guess
    assert graph[distances(truth) <= DIAMETER].all()
    assert not graph[distances(truth) >= 12 * DIAMETER].any()


def test_lemma_8_each_player_has_n_over_b_neighbours_and_all_are_near(right_guess):
    truth, _, _, _, graph = right_guess
    assert graph.sum(axis=1).min() >= 128 // B
    assert distances(truth)[graph].max() <= DIAMETER


@pytest.mark.parametrize("seed", range(10))
def test_lemma_9_clusters_cover_everyone_and_are_large_and_narrow(seed):
    # Players on a ring, where neighbourhoods overlap and some players are left over.
    places = np.random.default_rng(seed).permutation(100)
    apart = np.abs(places[:, None] - places)
    apart = np.minimum(apart, 100 - apart)
    board = Bulletin(100, 1, structs.replace(PRINTED, b=8))
    clusters = preferences.form_clusters(board, apart <= 7)
    assert sorted(np.concatenate(clusters)) == list(range(100))
    assert min(map(len, clusters)) >= 100 // 8
    assert max(apart[np.ix_(cluster, cluster)].max() for cluster in clusters) <= 4 * 7


def test_lemma_10_shared_work_is_b_log_n_probes_a_player():
    board = Bulletin(1024, 1024, structs.replace(PRINTED, b=8))
    probers = preferences.assign_probers(board, np.arange(1024 // 8), SEED)
    assert len(probers) >= board.ln_n
    assert np.bincount(probers.ravel()).max() <= 1.6 * 8 * board.ln_n


def whole_run(players, diameter, byzantine=(), objects=1024, constants=CONSTANTS):
    table = planted(players, objects, B, diameter // 2, seed=0)
    run = simulate(Scenario(table, [objects], 0, byzantine, paper=constants))
    return judge(run).accuracy.lightbin.wrong, np.array([record.probes for record in run.peers])


def test_lemma_11_probes_grow_far_more_slowly_than_the_players_and_objects():
    # One repetition at both sizes. Rounding its logarithm up would hide the trend.
    once = structs.replace(CONSTANTS, repeats=0.1, leaders=0.1)
    small, large = (whole_run(n, 8, objects=16 * n, constants=once)[1].mean() for n in (40, 160))
    assert small < 16 * 40 / 1.5
    assert large < 2.5 * small


def test_lemma_12_the_right_guess_errs_by_no_more_than_the_diameter(right_guess):
    truth, outputs, *_ = right_guess
    assert (outputs != truth).sum(axis=1).max() <= DIAMETER


def test_lemma_13_liars_sway_only_objects_on_which_the_honest_are_split():
    board = Bulletin(600, 1000, structs.replace(PRINTED, b=B, votes=30))
    cluster, honest, contested = np.arange(300), 200, 20
    board.reports[:honest] = 1
    board.reports[: honest * 2 // 5, :contested] = -1
    board.reports[honest:300] = -1
    likes = preferences.majority(board, preferences.assign_probers(board, cluster, SEED))
    assert not likes[:contested].all()
    assert likes[contested:].all()


def test_theorem_14_the_right_guess_withstands_n_over_3b_liars_in_one_cluster():
    truth, liars = clustered(96, 1024, DIAMETER), range(0, 2 * 96 // (3 * B), 2)

    def worst_error(votes):
        constants = structs.replace(CONSTANTS, votes=votes)
        outputs, *_ = play(
            truth,
            lambda board, p: preferences.under_guess(board, p, DIAMETER, SEED, "t"),
            constants,
            liars,
        )
        return (np.array(outputs) != truth).sum(axis=1).max()

    # They are a third of the cluster, so the hidden constant has to be large.
    assert worst_error(votes=12) <= DIAMETER < worst_error(votes=1)


@pytest.mark.parametrize(("adversary", "diameter"), [("hijack", 32), ("splitter", 4)])
def test_theorem_14_the_whole_run_errs_by_a_few_diameters_under_attack(adversary, diameter):
    wrong, probes = whole_run(96, diameter, [(adversary, 96 // (3 * B))])
    assert wrong.max() <= 3 * diameter
    assert probes.mean() < 1024


def test_claim_2_on_the_hard_instance_a_budget_under_half_the_diameter_errs_by_a_quarter():
    random, diameter = np.random.default_rng(0), 900
    cells = random.choice(np.array([-100, 100], np.int8), (64, 4000))
    cells[1:32, diameter:] = cells[0, diameter:]
    names = [str(number) for number in range(4000)]
    run = simulate(Scenario(OpinionTable(names[:64], names, cells), [400], 0))
    # Fewer errors would mean that a peer sees cells that it did not probe.
    assert (run.peers[0].outcome.likes != (cells[0] > 0))[:diameter].sum() >= diameter / 4


def test_a_vector_of_the_wrong_length_is_ignored():
    board = Bulletin(3, 9, PRINTED)
    good = np.ones(9, bool)
    board.vectors["t"] = {0: pack(good), 1: b"", 2: bytes(99)}
    assert board.popular("t", board.players, 9, Fraction(1)).tolist() == [good.tolist()]
