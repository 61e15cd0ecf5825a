"""Generated opinions for the scoring experiments."""

from dataclasses import replace

import numpy as np

from lightbin.opinion_table import OpinionTable, planted

OBJECTS, CLUSTERS, FLIPS = 1024, 4, 8


def equal_clusters(peers: int, seed: int) -> OpinionTable:
    return planted(peers, OBJECTS, CLUSTERS, FLIPS, seed)


def infiltrated(peers: int, liars: int, seed: int) -> OpinionTable:
    """The last players come from the first player's cluster, so that it loses them as well."""
    table = equal_clusters(peers, seed)
    infiltrators = np.arange(0, peers, CLUSTERS)[-liars:]
    return replace(
        table, cells=table.cells[[*np.setdiff1d(np.arange(peers), infiltrators), *infiltrators]]
    )


def unequal_clusters(peers: int, seed: int) -> OpinionTable:
    """Of a half, a quarter, an eighth and so on of the peers."""
    clusters = peers.bit_length() - 1
    table = planted(peers * clusters, OBJECTS, clusters, FLIPS, seed)
    rows = [
        player * clusters + min(max(player, 1).bit_length(), clusters) - 1
        for player in range(peers)
    ]
    return replace(table, players=table.players[:peers], cells=table.cells[rows])


def with_loners(peers: int, seed: int) -> OpinionTable:
    """The last quarter are like nobody else."""
    table, loners = equal_clusters(peers, seed), peers // 4
    return replace(table, cells=np.vstack([table.cells[:-loners], noise(loners, seed + 1).cells]))


def noise(peers: int, seed: int) -> OpinionTable:
    return planted(peers, OBJECTS, clusters=peers, flips=0, seed=seed + 2**32)
