"""The ideal simulator: the real scripts, on a board that is a list in memory."""

import os
import time
from collections.abc import Callable

from lightbin.crypto.hashing import digest
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.epoch import PublicState, take_part
from lightbin.protocol.moves import Move
from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.protocol.scoring.strategy import Outcome
from lightbin.protocol.script import Probe, Publish, resume
from lightbin.protocol.wire import encode
from lightbin.testnet.adversaries.base import Situation
from lightbin.testnet.adversaries.seed_capture import capture_seeds
from lightbin.testnet.run import PeerRecord, Run
from lightbin.testnet.scenario import Scenario


def simulate(scenario: Scenario, on_round: Callable[[int], None] = lambda _: None) -> Run:
    started = time.monotonic()
    public, mechanism = PublicState(scenario.group), mechanism_named(scenario.mechanism)
    if (choices := scenario.seed_choices) > 1:
        capture_seeds(public, scenario.plot, choices)
    records = [PeerRecord(os.getpid()) for _ in range(scenario.peers)]
    scripts = {
        player: take_part(
            public, player, scenario.secret(player), scenario.budget(player), mechanism
        )
        for player in scenario.speakers
    }

    def advance(player: int) -> Publish | Outcome:
        step = resume(scripts[player], None)
        while isinstance(step, Probe):
            records[player].probes += len(step.objects)
            step = resume(scripts[player], scenario.row(player)[step.objects].tolist())
        return step

    board_hash = NO_HASH
    while not public.finished:
        moves: dict[int, Move] = {}
        situation = Situation(scenario.plot, public, overheard=moves)
        # The adversaries are the last players, so they have heard all the others.
        for player in scripts:
            step, adversary = advance(player), scenario.adversaries.get(player)
            assert isinstance(step, Publish)
            moves[player] = (
                adversary.rewrite(step.move, public.phase, situation) if adversary else step.move
            )
        number = public.round
        entries = tuple(
            Entry(0, p, 0, number, NO_HASH, number, encode(m)) for p, m in moves.items()
        )
        board_hash = digest("ideal round", board_hash, encode(entries))
        public.absorb(SealedRound(number, entries))
        on_round(public.round)

    for player in scripts:
        outcome, record = advance(player), records[player]
        assert isinstance(outcome, Outcome)
        record.outcome = outcome
        record.board_hash, record.seed = board_hash.hex(), public.beacon.seeds[0].hex()
    return Run(scenario, "sim", records, public, board_hash.hex(), time.monotonic() - started)
