"""Who trusts whom: a grid of peers, or in a large run, of whole groups."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lightbin.protocol.scoring.arrays import Floats
from lightbin.testnet.results.run import Run

_MOST_SINGLE = 32


class Party(NamedTuple):
    players: list[int]
    role: str | None
    group: int
    """Its opinion group, from 1; 0 is none."""


@dataclass(frozen=True)
class TrustGrid:
    is_pooled: bool
    columns: list[Party]
    """Adversaries come first, where a narrow screen shows them."""
    rows: list[tuple[Party, Floats]]
    """Mean scores, as parts of the row's highest. NaN is a peer's score for itself."""


def trust_grid(run: Run, group_of: dict[int, int]) -> TrustGrid:
    scenario, outcomes = run.scenario, run.outcomes
    is_pooled, members = scenario.peers > _MOST_SINGLE, defaultdict(list)
    for player in range(scenario.peers):
        role = scenario.roles.get(player)
        group = 0 if role else group_of.get(player, 0)
        members[role, group, 0 if is_pooled else player].append(player)
    parties = (Party(players, role, group) for (role, group, _), players in members.items())
    columns = sorted(parties, key=lambda party: (not party.role, not party.group, party.group))
    column_of = np.zeros(scenario.peers, np.int64)
    for number, party in enumerate(columns):
        column_of[party.players] = number

    rows = []
    for party in columns:
        if viewers := [player for player in party.players if player in outcomes]:
            sums, counts = np.zeros((2, len(columns)))
            for viewer in viewers:
                sums += np.bincount(
                    others := np.delete(column_of, viewer),
                    np.delete(outcomes[viewer].view, viewer).clip(0),
                    len(columns),
                )
                counts += np.bincount(others, minlength=len(columns))
            means = sums / counts.clip(1)
            rows.append((party, np.where(counts, means / (means.max() or 1), np.nan)))
    return TrustGrid(is_pooled, columns, rows)
