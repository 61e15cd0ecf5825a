from collections import Counter

import pytest

from lightbin.crypto.chains import HashChain
from lightbin.crypto.hashing import digest
from lightbin.protocol.election.beacon import Beacon
from lightbin.protocol.election.election import (
    Election,
    Side,
    bin_of,
    knockout,
    lightest_bin,
    race_count,
    stage_count,
)
from lightbin.testnet.experiments.election import measure
from lightbin.testnet.experiments.election_odds import ElectionRules, solve

LINK_INTO = {bin_of(0, bytes([byte])): bytes([byte]) for byte in range(256)}


def elect(members, seed, reveals=lambda member, stage, chains: chains[member].links[stage]):
    stages = stage_count(members)
    chains = [HashChain(digest("secret", seed, m), m, stages) for m in range(members)]
    election = Election(members)
    election.open({member: chain.anchor for member, chain in enumerate(chains)})
    for stage in range(stages):
        links = {member: reveals(member, stage, chains) for member in range(members)}
        election.run_stage({member: link for member, link in links.items() if link})
    return election


def survivors(bins):
    links = {member: LINK_INTO[choice] for member, choice in enumerate(bins) if choice is not None}
    return [side.member for side in lightest_bin(0, [Side(m) for m in range(len(bins))], links)]


def test_the_lightest_bin_goes_on():
    assert survivors([0, 1, 0, 0, 1]) == [1, 4]


def test_a_tie_goes_to_the_first_bin():
    assert survivors([1, 0, 1, 0]) == [1, 3]


def test_an_empty_bin_never_wins():
    assert survivors([1, 1, 1]) == [0, 1, 2]


def test_whoever_withholds_is_not_counted():
    assert survivors([0, 0, None, 1, 1, 1]) == [0, 1]
    assert survivors([None, None]) == []


@pytest.mark.parametrize("members", [1, 2, 3, 8, 9, 16, 17, 100])
def test_every_race_ends_with_one_leader(members):
    for seed in range(10):
        election = elect(members, seed)
        assert [len(sides) for sides in election.races] == [1] * race_count(members)
        assert set(election.leaders) == {sides[0].member for sides in election.races}


def test_every_member_has_the_same_chance():
    wins = Counter(sides[0].member for seed in range(600) for sides in elect(11, seed).races)
    expected = 600 * race_count(11) / 11
    assert all(abs(wins[member] - expected) < 4 * expected**0.5 for member in range(11))


def test_the_last_stage_settles_any_number_of_candidates_by_their_weights():
    sides = [Side(0, 1), Side(1, 1), Side(2, 6)]
    draws = [{m: digest("link", seed, m) for m in range(3)} for seed in range(800)]
    winners = Counter(knockout(0, sides, links, matches=1)[0] for links in draws)
    assert winners[Side(2, 8)] == pytest.approx(600, abs=50)


@pytest.mark.parametrize("cheat", ["withholds", "improvises", "copies"])
@pytest.mark.parametrize("cheating_stage", range(stage_count(4)))
def test_a_member_that_breaks_its_commitment_never_leads(cheat, cheating_stage):
    def reveals(member, stage, chains):
        if (member, stage) != (0, cheating_stage):
            return chains[member].links[stage]
        return {"withholds": None, "improvises": bytes(32), "copies": chains[1].links[stage]}[cheat]

    assert not any(0 in elect(4, seed, reveals).leaders for seed in range(30))


def test_seeds_need_every_leaders_link_and_a_leader_who_withholds_is_dropped():
    chains = {member: HashChain(digest("secret", member), member, 2) for member in (1, 2)}

    def seeds(*turnouts):
        beacon = Beacon()
        beacon.appoint({member: chain.anchor for member, chain in chains.items()})
        return [
            beacon.draw({m: chains[m].links[i] for m in turnout})
            for i, turnout in enumerate(turnouts)
        ]

    assert len({seeds(turnout)[0] for turnout in ([1, 2], [1], [2], [])}) == 4
    assert seeds([1], [1, 2]) == seeds([1], [1])
    assert len(set(seeds([], []))) == 2


def test_the_exact_odds_match_a_case_worked_by_hand():
    # Two honest and one cheater who looks first. If they share a bin, it wins alone in the other.
    # If they part, it joins the second bin and loses, or the first and loses: an honest one wins.
    assert solve(ElectionRules.PLAIN, 3, 1).honest_chance == pytest.approx(0.5)


@pytest.mark.parametrize(("dishonest", "target"), [(5, 0.85), (21, 0.48)])
def test_an_honest_leader_is_likely_at_64_peers_against_the_best_adversary(dishonest, target):
    exact = solve(ElectionRules.LIGHTBIN, 64, dishonest).honest_chance
    assert exact >= target
    assert measure(ElectionRules.LIGHTBIN, 64, dishonest, 2000, seed=0) == pytest.approx(
        exact, abs=0.035
    )


@pytest.mark.parametrize("members", [4, 7, 10, 13, 16, 22, 31, 46, 63, 100])
def test_all_leaders_are_dishonest_with_a_chance_below_one_in_n(members):
    lost = 1 - solve(ElectionRules.LIGHTBIN, members, (members - 1) // 3).honest_chance
    assert lost ** race_count(members) < 1 / members
