"""The ideal simulator: the real scripts, on a board that is a list in memory."""

import os
import time
from collections.abc import Callable

from lightbin.crypto.hashing import digest
from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.posts import NO_HASH, Entry
from lightbin.protocol.epoch import PublicState, take_part
from lightbin.protocol.reputation.mechanisms import mechanism_named
from lightbin.protocol.scoring.adaptive import Outcome
from lightbin.protocol.scoring.arrays import Opinions
from lightbin.protocol.script import Probe, Publish, Script, resume
from lightbin.protocol.wire import encode
from lightbin.testnet.run import PeerRecord, Run
from lightbin.testnet.scenario import Scenario
from lightbin.testnet.table import opinion_of


def simulate(scenario: Scenario, on_round: Callable[[int], None] = lambda _: None) -> Run:
    started = time.monotonic()
    public = PublicState(scenario.group)
    records = [PeerRecord(os.getpid()) for _ in range(scenario.peers)]
    scripts = {player: _script(scenario, public, player) for player in scenario.speakers}

    def advance(player: int) -> Publish | Outcome:
        return _advance(scripts[player], scenario.table.cells[player], records[player])

    board_hash = NO_HASH
    while not public.finished:
        entries = []
        for player in scripts:
            step = advance(player)
            assert isinstance(step, Publish)
            entries.append(
                Entry(0, player, 0, public.round, NO_HASH, public.round, encode(step.move))
            )
        board_hash = digest("ideal round", board_hash, encode(entries))
        public.absorb(SealedRound(public.round, tuple(entries)))
        on_round(public.round)

    for player in scripts:
        outcome, record = advance(player), records[player]
        assert isinstance(outcome, Outcome)
        record.outcome = outcome
        record.board_hash, record.seed = board_hash.hex(), public.beacon.seeds[0].hex()
    return Run(scenario, "sim", records, public, board_hash.hex(), time.monotonic() - started)


def _script(scenario: Scenario, public: PublicState, player: int) -> Script[Outcome]:
    mechanism = mechanism_named(scenario.mechanism)
    script = take_part(public, player, scenario.secret(player), scenario.budget, mechanism)
    adversary = scenario.adversaries.get(player)
    return adversary.corrupt(script, public) if adversary else script


def _advance(script: Script[Outcome], row: Opinions, record: PeerRecord) -> Publish | Outcome:
    step = resume(script, None)
    while isinstance(step, Probe):
        record.probes += len(step.objects)
        step = resume(script, [opinion_of(cell) for cell in row[step.objects].tolist()])
    return step
