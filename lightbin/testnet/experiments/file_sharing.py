"""The file-sharing network of chapter 4 of Tang's thesis: one run of it."""

from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.random import Generator, default_rng
from scipy.stats import rankdata

from lightbin.protocol.reputation.arrays import Flags, Floats, Ints
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanism import Mechanism

DOWNLOAD_CHANCE = 0.5
RESPONDERS = 5
EXPLORATION = 0.1
STRANGERS_WEIGHT = 0.1
# Views are quiescent once fewer than this share of scores move by more than that in a step.
QUIET_SHARE, NOTABLE_CHANGE = 0.005, 0.1
MOST_STEPS_TO_QUIESCENCE = 500


@dataclass(frozen=True)
class Swarm:
    """With `quiescence`, the `steps` that count begin when views have settled."""

    topology: str
    rule: str
    malicious_share: float
    agents: int
    steps: int
    quiescence: bool


@dataclass(frozen=True)
class SwarmResult:
    """`efficiency` is the share of files that were authentic. The next two compare each agent's
    last view of the others with their types.
    """

    efficiency: float
    squared_error: float
    rank_correlation: float
    steps_to_quiescence: int
    first_degrees: list[int]
    last_degrees: list[int]


def share_files(swarm: Swarm, mechanism: Mechanism, seed: int) -> SwarmResult:
    """One seed gives the same types, first graph and draws under every mechanism and rule."""
    for_types, for_graph, rng = default_rng(seed).spawn(3)
    types = draw_types(swarm.agents, swarm.malicious_share, for_types)
    links = TOPOLOGIES[swarm.topology](swarm.agents, for_graph)
    first_degrees = links.sum(axis=0).tolist()
    views, authentic = _views(mechanism, links), []
    settled_at = None if swarm.quiescence else 0
    for step in count(1):
        served = download(swarm.rule, views, links, types, rng)
        previous, views = views, _views(mechanism, links)
        if settled_at is None:
            is_quiet = (abs(views - previous) > NOTABLE_CHANGE).mean() < QUIET_SHARE
            settled_at = step if is_quiet or step == MOST_STEPS_TO_QUIESCENCE else None
            continue
        authentic += served.tolist()
        if step == settled_at + swarm.steps:
            break
    assert settled_at is not None
    efficiency = sum(authentic) / max(len(authentic), 1)
    last_degrees = links.sum(axis=0).tolist()
    return SwarmResult(
        efficiency, *informativeness(views, types), settled_at, first_degrees, last_degrees
    )


def draw_types(agents: int, malicious_share: float, draws: Generator) -> Floats:
    """Each agent's chance of sending an authentic file."""
    types, malicious = np.ones(agents), int(malicious_share * agents + 0.5)
    types[draws.permutation(agents)[:malicious]] = draws.random(malicious)
    return types


def preferential_attachment(agents: int, draws: Generator) -> Flags:
    """Each newcomer links both ways with one agent, chosen in proportion to its links."""
    ends = [0, 1]
    for newcomer in range(2, agents):
        ends += [newcomer, ends[draws.integers(len(ends))]]
    links = np.zeros((agents, agents), bool)
    links[ends[::2], ends[1::2]] = True
    return links | links.T


def uniform_links(agents: int, draws: Generator) -> Flags:
    """G(n, p), with as many links on average as the other topology has."""
    return (draws.random((agents, agents)) < 2 / agents) & ~np.eye(agents, dtype=bool)


def download(rule: str, views: Floats, links: Flags, types: Floats, rng: Generator) -> Flags:
    """One step. Gives which files were authentic, and updates `links` by the grim trigger."""
    agents = len(types)
    askers = np.flatnonzero(rng.random(agents) < DOWNLOAD_CHANCE)
    others = rng.random((len(askers), agents - 1)).argsort(axis=1)[:, :RESPONDERS]
    responders = others + (others >= askers[:, None])
    choices = RULES[rule](views[askers[:, None], responders], rng.random(len(askers)))
    senders = responders[np.arange(len(askers)), choices]
    is_authentic: Flags = rng.random(len(askers)) < types[senders]
    links[askers, senders] = is_authentic
    return is_authentic


# Responders come in random order, so the first is a random one, and ties break at random.
def _greedy(scores: Floats, draws: Floats) -> Ints:
    return np.where(draws < EXPLORATION, 0, scores.argmax(axis=1))


def _weighted(scores: Floats, draws: Floats) -> Ints:
    bounds = np.where(scores > 0, scores, STRANGERS_WEIGHT).cumsum(axis=1)
    choices: Ints = (bounds > draws[:, None] * bounds[:, -1:]).argmax(axis=1)
    return choices


def _blind(scores: Floats, draws: Floats) -> Ints:
    return np.zeros(len(scores), np.int64)


def informativeness(views: Floats, types: Floats) -> tuple[float, float]:
    """The thesis's mean squared error, with each view's best at 1; and Spearman's correlation."""
    agents = len(types)
    of_others = ~np.eye(agents, dtype=bool)
    scores = views[of_others].reshape(agents, -1)
    truths = np.broadcast_to(types, views.shape)[of_others].reshape(agents, -1)
    scaled = _ratio(scores, scores.max(axis=1, keepdims=True))
    # Rounding would otherwise break ties between scores that are equal.
    ranks = (rankdata(table.round(12), axis=1) for table in (scores, truths))
    return float(((scaled - truths) ** 2).mean()), float(correlations(*ranks).mean())


def correlations(one: Floats, other: Floats) -> Floats:
    """Row by row; 0 where either is constant."""
    x, y = (table - table.mean(axis=1, keepdims=True) for table in (one, other))
    return _ratio((x * y).sum(axis=1), np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1)))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, 1)


def _views(mechanism: Mechanism, links: Flags) -> Floats:
    edges = np.argwhere(links)
    graph = TrustGraph(len(links), np.column_stack([edges, np.ones(len(edges))]))
    return np.array([mechanism(graph, agent) for agent in range(len(links))])


TOPOLOGIES = {"preferential": preferential_attachment, "uniform": uniform_links}
RULES = {"greedy": _greedy, "weighted": _weighted, "blind": _blind}
