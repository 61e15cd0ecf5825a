"""CalculatePreferences (figure 2), for one player."""

from fractions import Fraction

import numpy as np

from lightbin.crypto.stream import RandomStream
from lightbin.protocol.scoring.arrays import Flags, Ints
from lightbin.protocol.scoring.paper.bulletin import Bulletin, pack
from lightbin.protocol.scoring.paper.radius import lots, small_radius, small_radius_rounds
from lightbin.protocol.scoring.paper.selection import r_select
from lightbin.protocol.scoring.paper.steps import Player, Procedure, Write, probe, together, wait

_ROUNDS_AFTER_SMALL_RADIUS = 2


def round_count(board: Bulletin) -> int:
    return small_radius_rounds(board) + _ROUNDS_AFTER_SMALL_RADIUS


def calculate_preferences(
    board: Bulletin, player: Player, seed: bytes, topic: str
) -> Procedure[Flags]:
    # 1. Try each guess of the diameter.
    guesses = [2**d for d in range((len(board.objects) - 1).bit_length() + 1)]
    outputs = yield from together(
        under_guess(board, player, diameter, seed, f"{topic}/{diameter}") for diameter in guesses
    )
    # 2. Choose among the results.
    candidates = np.array([output for output in outputs if output is not None])
    checks = board.logs(board.constants.checks)
    return (yield from r_select(player.notebook, candidates, checks, player.choices))


def under_guess(
    board: Bulletin, player: Player, diameter: int, seed: bytes, topic: str
) -> Procedure[Flags | None]:
    """`None` for a player that joins no cluster, as happens when the guess is too small."""
    # The second easy case of section 6.1.
    if diameter <= board.ln_n:
        output = yield from small_radius(board, player, board.objects, diameter, seed, topic)
        yield from wait(_ROUNDS_AFTER_SMALL_RADIUS)
        return output

    # (b) and (c). Learn the player's opinions of a sample, and post them.
    sample = draw_sample(board, diameter, seed)
    on_sample = board.logs(board.constants.sample_diameter)
    opinions = yield from small_radius(board, player, sample, on_sample, seed, topic)
    yield Write({topic: pack(opinions)})

    # (d) Cluster the neighbour graph.
    clusters = board.once(
        ("clusters", topic),
        lambda: form_clusters(board, neighbour_graph(board, topic, len(sample))),
    )
    cluster = next((members for members in clusters if player.me in members), None)
    if cluster is None:
        yield from wait(1)
        return None

    # (e) Share the work, and take the majority on each object.
    key = (seed, cluster.tobytes())
    probers = board.once(("probers", key), lambda: assign_probers(board, cluster, seed))
    mine = np.flatnonzero((probers == player.me).any(axis=0))
    yield from probe(player.notebook, mine)
    yield Write(probed=[mine])
    return board.once(("majority", key), lambda: majority(board, probers))


def majority(board: Bulletin, probers: Ints) -> Flags:
    likes: Flags = board.reports[probers, board.objects].sum(axis=0) > 0
    return likes


def draw_sample(board: Bulletin, diameter: int, seed: bytes) -> Ints:
    chance = min(Fraction(board.constants.sample) * board.ln_n / diameter, Fraction(1))
    return np.flatnonzero(lots(board, "sample", seed, len(board.objects)) < int(chance * 2**32))


def neighbour_graph(board: Bulletin, topic: str, length: int) -> Flags:
    """Each player that posted is its own neighbour too."""
    graph = np.full((len(board.players),) * 2, length == 0)
    posted = board.posted(topic, board.players, length)
    vectors = np.frombuffer(b"".join(posted.values()), np.uint8).reshape(
        len(posted), -(-length // 8)
    )
    players, threshold = list(posted), board.logs(board.constants.neighbour)
    for player, vector in zip(players, vectors, strict=True):
        graph[player, players] = np.bitwise_count(vectors ^ vector).sum(axis=1) <= threshold
    return graph


def form_clusters(board: Bulletin, graph: Flags) -> list[Ints]:
    """Section 6.5."""
    left = np.ones(len(graph), bool)
    cores = []
    # Take out a player with at least n / B - 1 neighbours, and the neighbours, while there is one.
    while (degrees := (graph & left).sum(axis=1) * left).max() >= max(
        1, len(graph) // board.constants.b
    ):
        cores.append(graph[degrees.argmax()] & left)
        left &= ~cores[-1]
    # Each of the rest joins the first cluster in which it had a neighbour.
    clusters = []
    for core in cores:
        joining = left & graph[core].any(axis=0)
        clusters.append(np.flatnonzero(core | joining))
        left &= ~joining
    return clusters


def assign_probers(board: Bulletin, cluster: Ints, seed: bytes) -> Ints:
    """A column of random members for each object. An odd number of them leaves no ties."""
    votes, objects = board.logs(board.constants.votes) | 1, len(board.objects)
    draws = RandomStream("probers", seed).words(votes * objects).reshape(votes, objects)
    probers: Ints = cluster[draws * len(cluster) >> 32]
    return probers
