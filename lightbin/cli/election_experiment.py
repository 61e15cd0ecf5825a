"""`lightbin experiment election`."""

import math
from argparse import Namespace

from lightbin.cli.terminal import EXIT_OK, say
from lightbin.errors import InputError
from lightbin.protocol.election.election import race_count
from lightbin.testnet.experiments.election import measure
from lightbin.testnet.experiments.election_odds import Rules, solve

_USUAL_CASES = [(16, 1), (16, 5), (64, 5), (64, 21)]
_MOST_PEERS = 256


def election(options: Namespace) -> int:
    cases = _cases(options)
    margin = 1 / math.sqrt(options.trials)
    say(f"The chance that a race has an honest leader: measured (within {margin:.3f}), and exact.")
    say("plain: bins alone, and the adversary sees the others' first. committed: it chooses first.")
    say()
    heads = "".join(f"{rules:<17}" for rules in Rules)
    say(f"peers  dishonest  {heads}races  no honest leader")
    for peers, dishonest in cases:
        cells = "".join(
            f"{measure(rules, peers, dishonest, options.trials, options.seed):.3f} "
            f"({solve(rules, peers, dishonest).honest_chance:.3f})    "
            for rules in Rules
        )
        races = race_count(peers)
        all_lost = (1 - solve(Rules.LIGHTBIN, peers, dishonest).honest_chance) ** races
        say(f"{peers:>5}  {dishonest:>9}  {cells}{races:>5}  at most {all_lost:.2g}")
    return EXIT_OK


def _cases(options: Namespace) -> list[tuple[int, int]]:
    if options.peers is None:
        if options.dishonest is not None:
            raise InputError("--dishonest needs --peers")
        return _USUAL_CASES
    dishonest = (options.peers - 1) // 3 if options.dishonest is None else options.dishonest
    if not dishonest < options.peers <= _MOST_PEERS:
        raise InputError(f"the experiment takes up to {_MOST_PEERS} peers, at least one honest")
    return [(options.peers, dishonest)]
