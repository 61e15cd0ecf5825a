"""Elections played on the protocol's own stages, against the adversary of `election_odds`."""

from functools import cache, partial
from random import Random

from lightbin.protocol.election.election import Side, bin_of, is_bin_stage, lightest_bin, play_stage
from lightbin.testnet.experiments.election_odds import ElectionRules, Game, solve

_RACE = 0


def measure(rules: ElectionRules, peers: int, dishonest: int, trials: int, seed: int) -> float:
    """The share of races that an honest peer wins."""
    random = Random(f"election {seed}")
    game = solve(rules, peers, dishonest)
    adversary = _OptimalAdversary(game)
    wins = 0
    for _ in range(trials):
        liars = set(random.sample(range(peers), dishonest))
        sides = [Side(member) for member in range(peers)]
        for stage in range(game.stages):
            if len(sides) <= 1:
                break
            links = {side.member: random.randbytes(32) for side in sides}
            if rules is not ElectionRules.LIGHTBIN or is_bin_stage(len(sides), stage, game.stages):
                links = adversary.choose_links(stage, links, liars)
            play = partial(play_stage, stage=stage, stages=game.stages)
            sides = (play if rules is ElectionRules.LIGHTBIN else lightest_bin)(_RACE, sides, links)
        wins += len(sides) == 1 and sides[0].member not in liars
    return wins / trials


class _OptimalAdversary:
    def __init__(self, game: Game) -> None:
        self._best_reveal = cache(game.best_reveal)
        # Any link that falls into the wanted bin will do.
        self._link_into = {bin_of(_RACE, bytes([byte])): bytes([byte]) for byte in range(256)}

    def choose_links(
        self, stage: int, links: dict[int, bytes], liars: set[int]
    ) -> dict[int, bytes]:
        honest = {member: link for member, link in links.items() if member not in liars}
        standing = sorted(liars & links.keys())
        in_second = sum(bin_of(_RACE, link) for link in honest.values())
        first, second = self._best_reveal(
            stage, (len(honest) - in_second, in_second), len(standing)
        )
        chosen = [self._link_into[0]] * first + [self._link_into[1]] * second
        return honest | dict(zip(standing, chosen, strict=False))
