"""Generated opinions for the scoring experiments."""

from dataclasses import replace

import numpy as np

from lightbin.opinion_table import OpinionTable, planted
from lightbin.protocol.scale import TOP_GRADE, Scale
from lightbin.protocol.scoring.arrays import Grades

OBJECTS, CLUSTERS, FLIPS = 1024, 4, 8
_PARTIES = 8
_FIVE_STARS = Scale(1, 5)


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


def parliament(peers: int, objects: int, seed: int) -> OpinionTable:
    """Eight parties of unequal size vote by their place on three axes, by coalition and by whim.

    Members follow their party but for a few rebels, and miss about one vote in seven.
    """
    random = np.random.default_rng([seed, 1])
    party = random.choice(_PARTIES, peers, p=random.dirichlet(np.full(_PARTIES, 2.0)))
    places = random.normal(size=(_PARTIES, 3)) * [1, 0.6, 0.4]
    governs = np.where(places[:, 0] > np.median(places[:, 0]), 1.0, -1.0)
    issues = random.normal(size=(3, objects))
    lines = (
        random.normal(0.3, 1.2, objects)
        + places @ issues
        + np.outer(governs, random.normal(0, 0.8, objects))
        + random.normal(0, 0.4, (_PARTIES, objects))
    )[party]
    wings = random.normal(0, 0.25, (peers, 3)) @ issues
    whims = random.lognormal(np.log(0.4), 0.4, (peers, 1)) * random.normal(size=lines.shape)
    is_present = random.random(lines.shape) > random.beta(2, 12, (peers, 1))
    votes = np.where(np.sign(lines) + lines / 2 + wings + whims > 0, TOP_GRADE, -TOP_GRADE)
    return table_of((votes * is_present).astype(np.int8))


def reviewers(peers: int, objects: int, seed: int, schools: int = 1) -> OpinionTable:
    """Ratings from 1 to 5: a paper's merit to a school, a reviewer's strictness, and noise."""
    random = np.random.default_rng([seed, 2])
    merit = random.normal(3, 1.1, objects) + random.normal(0, 0.8, (schools, objects)) * (
        schools > 1
    )
    ratings = merit[np.arange(peers) % schools] + random.normal(0, 0.3, (peers, 1))
    stars = (ratings + random.normal(0, 0.55, ratings.shape)).round().clip(1, 5).astype(np.int64)
    grades = np.array([_FIVE_STARS.grade(star) for star in range(1, 6)], np.int8)
    return table_of(grades[stars - 1], _FIVE_STARS)


def thinned(table: OpinionTable, filled: float, seed: int) -> OpinionTable:
    """Only this share of the opinions is kept."""
    is_kept = np.random.default_rng([seed, 3]).random(table.cells.shape) < filled
    return replace(table, cells=table.cells * is_kept)


def table_of(cells: Grades, scale: Scale | None = None) -> OpinionTable:
    players, objects = cells.shape
    return OpinionTable(
        [f"p{n}" for n in range(players)], [f"o{n}" for n in range(objects)], cells, scale
    )
