"""Reputation for callers, whose peers have names. It needs no node and imports no networking."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol, runtime_checkable
from unicodedata import normalize

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.reputation.arrays import Floats
from lightbin.protocol.reputation.audit import USUAL_SYBILS, Audit, audit
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanisms import (
    DEFAULT_MECHANISM,
    Mechanism,
    Settings,
    mechanism_named,
)
from lightbin.protocol.reputation.paths import Path
from lightbin.protocol.reputation.poll import poll
from lightbin.protocol.reputation.recommendation import recommend
from lightbin.protocol.reputation.walk_mechanisms import HittingTime

MAX_PATHS = 100


@runtime_checkable
class NetworkxGraph(Protocol):
    def adjacency(
        self,
    ) -> Iterable[tuple[Any, Mapping[Any, Any]]]: ...
    def is_directed(self) -> bool: ...
    def is_multigraph(self) -> bool: ...


@dataclass(frozen=True)
class EdgeList[Peer: Hashable]:
    """`edges` has a row for each: the places of its two ends in `peers`, and its weight."""

    peers: list[Peer]
    edges: Floats


class Ranking[Key: Hashable](dict[Key, float]):
    """Scores, best first. `error` is 0, or the 95% margin of the sampled chances behind them."""

    error: float = 0


class TrustNetwork[Peer: Hashable]:
    """A graph that keeps its work, so that further viewers and changed reports cost little.

    `graph` is a networkx graph or its `edges`, or tuples of source, target and perhaps weight.
    It is copied. `settings` are `restart`, `alpha`, `walks` and `seed`.
    """

    def __init__(
        self,
        graph: NetworkxGraph | EdgeList[Peer] | Iterable[tuple[Any, ...]],
        *,
        pretrusted: Iterable[Peer] = (),
        weight: str | None = "weight",
        **settings: Any,
    ) -> None:
        listed = graph if isinstance(graph, EdgeList) else _listed(graph, weight)
        if not listed.peers:
            raise InputError("the graph is empty")
        self._settings = Settings(**settings)
        self._peers = list(listed.peers)
        self._numbers = dict(zip(self._peers, range(len(self._peers)), strict=True))
        for source, target, value in listed.edges[~np.isfinite(listed.edges[:, 2])][:1]:
            ends = f"{self._peers[int(source)]!r} to {self._peers[int(target)]!r}"
            raise InputError(f"the weight from {ends} is {value}, not a finite number")
        self._graph = TrustGraph(len(self._peers), listed.edges, [*map(self._number, pretrusted)])

    def scores(self, source: Peer, mechanism: str = DEFAULT_MECHANISM) -> Ranking[Peer]:
        """Every peer's raw score in the eyes of `source`."""
        chosen = self.mechanism(mechanism)
        ranking = _ranked(self._peers, chosen(self._graph, self._number(source)))
        ranking.error = chosen.error(self._graph)
        return ranking

    def explain(
        self, source: Peer, target: Peer, mechanism: str = DEFAULT_MECHANISM, paths: int = 5
    ) -> list[Path[Peer]]:
        """The paths that carry most of `target`'s score, the weightiest first."""
        if not 1 <= paths <= MAX_PATHS:
            raise InputError(f"an explanation has from 1 to {MAX_PATHS} paths")
        ends = self._number(source), self._number(target)
        return [
            Path(tuple(self._peers[peer] for peer in path.peers), path.amount, path.mechanism)
            for path in self.mechanism(mechanism).explain(self._graph, *ends, paths)
        ]

    def update(self, peer: Peer, report: Mapping[Peer, float]) -> None:
        """Replaces all of `peer`'s edges. Peers that are new join the graph."""
        weights = _weights(report.values()).tolist()
        graph, numbers = self._with_peers([peer, *report])
        edges = zip(map(numbers.__getitem__, report), weights, strict=True)
        self._graph = graph.with_report(numbers[peer], edges)
        self._peers, self._numbers = list(numbers), numbers

    def audit(
        self,
        source: Peer,
        attacker: Peer,
        mechanism: str = DEFAULT_MECHANISM,
        sybils: int = USUAL_SYBILS,
    ) -> Audit:
        """The most that a search finds `attacker` can gain in the eyes of `source`."""
        ends = self._number(source), self._number(attacker)
        chosen = self.mechanism(mechanism)
        return audit(chosen, self._graph, *ends, sybils, lambda peer: str(self._peers[peer]))

    def recommend[Key: Hashable](
        self,
        source: Peer,
        votes: Iterable[tuple[Peer, Key, float]],
        mechanism: str | None = None,
    ) -> Ranking[Key]:
        """Scores for the objects on which `source` has not voted: above 0 is for, below against.

        A vote is a peer, an object and a weight, which is negative against. The score is a mean of
        the votes that trust reaches. Naming a `mechanism` gives the thesis's construction instead.
        """
        cast = list(votes)
        graph, numbers = self._with_peers(voter for voter, _, _ in cast)
        viewer = numbers[source] if source in numbers else self._number(source)
        objects = {key: n for n, key in enumerate(dict.fromkeys(key for _, key, _ in cast))}
        ends = np.reshape([(numbers[voter], objects[key]) for voter, key, _ in cast], (-1, 2))
        table = np.column_stack([ends, _weights(weight for _, _, weight in cast)])
        with np.errstate(over="ignore"):
            if not np.isfinite(abs(table[:, 2]).sum()):
                raise InputError("every vote, and the sum of them all, must be a finite number")
        if mechanism is None:
            hitting = HittingTime(self._settings.restart, self._settings.walks, self._settings.seed)
            advice, error = poll(hitting, graph, viewer, table, len(objects))
        else:
            advice, error = recommend(self.mechanism(mechanism), graph, viewer, table, len(objects))
        ranking = _ranked(list(objects), advice)
        ranking.error = error
        for key in {key for voter, key, _ in cast if voter == source}:
            del ranking[key]
        return ranking

    def mechanism(self, name: str = DEFAULT_MECHANISM) -> Mechanism:
        """Its `guarantee` says what a manipulation can gain."""
        return mechanism_named(name, self._settings)

    def _number(self, peer: Peer) -> int:
        if peer not in self._numbers:
            # To networkx and to a dict, two normal forms are two peers; so they are here.
            text = normalize("NFC", str(peer))
            alike = next((p for p in self._peers if normalize("NFC", str(p)) == text), None)
            hint = "" if alike is None else f"; there is a {alike!a}"
            raise InputError(f"there is no peer {peer!r} in the graph{hint}")
        return self._numbers[peer]

    def _with_peers(self, peers: Iterable[Peer]) -> tuple[TrustGraph, dict[Peer, int]]:
        new = [peer for peer in dict.fromkeys(peers) if peer not in self._numbers]
        if not new:
            return self._graph, self._numbers
        numbers = self._numbers | {peer: n for n, peer in enumerate(new, self._graph.size)}
        return TrustGraph(len(numbers), self._graph.edges(), self._graph.pretrusted), numbers


def reputation[Peer: Hashable](
    graph: NetworkxGraph | Iterable[tuple[Any, ...]],
    source: Peer,
    mechanism: str = DEFAULT_MECHANISM,
    **options: Any,
) -> Ranking[Peer]:
    """Every peer's score in the eyes of `source`, best first. `options` are `TrustNetwork`'s."""
    return TrustNetwork[Peer](graph, **options).scores(source, mechanism)


def _ranked[Key: Hashable](keys: list[Key], scores: Floats) -> Ranking[Key]:
    order = np.argsort(-scores, kind="stable")
    return Ranking(zip(map(keys.__getitem__, order.tolist()), scores[order].tolist(), strict=True))


def _listed(graph: NetworkxGraph | Iterable[tuple[Any, ...]], weight: str | None) -> EdgeList[Any]:
    if isinstance(graph, NetworkxGraph):
        return _from_networkx(graph, weight)
    # networkx has no public way from `G.edges`, or from `G.edges(...)`, back to `G`.
    if isinstance(whole := getattr(graph, "_graph", None), NetworkxGraph):
        return _from_networkx(whole, weight)
    if isinstance(whole := getattr(getattr(graph, "_viewer", None), "_graph", None), NetworkxGraph):
        graph = _from_edge_view(graph, whole, weight)
    is_listed = isinstance(graph, Iterable) and not isinstance(graph, Mapping)
    edges: list[Any] = list(graph) if is_listed else [graph]
    if not all(isinstance(edge, tuple | list) and len(edge) in (2, 3) for edge in edges):
        raise InputError("a graph is a networkx graph, or tuples of source, target and weight")
    numbers: dict[Any, int] = {}
    ends = [numbers.setdefault(peer, len(numbers)) for edge in edges for peer in edge[:2]]
    weights = _weights(edge[2] if weight and len(edge) == 3 else 1 for edge in edges)
    return EdgeList(list(numbers), np.column_stack([np.reshape(ends, (-1, 2)), weights]))


def _from_edge_view(view: Any, whole: NetworkxGraph, weight: str | None) -> list[tuple[Any, ...]]:
    """Its tuples may have a multigraph's keys, and have an undirected edge just one way."""
    edges = []
    for source, target, *rest in view:
        data = rest[getattr(view, "keys", False) :] or [1]
        value = data[0].get(weight, 1) if isinstance(data[0], Mapping) else data[0]
        edges.append((source, target, value))
    return edges if whole.is_directed() else edges + [(b, a, value) for a, b, value in edges]


def _from_networkx(graph: NetworkxGraph, weight: str | None) -> EdgeList[Any]:
    """By its adjacency, which is quickest, and has an undirected edge both ways."""
    rows = dict(graph.adjacency())
    numbers = dict(zip(rows, range(len(rows)), strict=True))
    sources = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows.values()), np.int64))
    targets = np.fromiter(map(numbers.__getitem__, chain.from_iterable(rows.values())), np.int64)
    attributes = [edge for row in rows.values() for edge in row.values()]
    ends = np.column_stack([sources, targets])
    if graph.is_multigraph():
        ends = ends.repeat([len(parallel) for parallel in attributes], axis=0)
        attributes = [edge for parallel in attributes for edge in parallel.values()]
    if weight not in ("weight", None) and attributes and all(weight not in e for e in attributes):
        raise InputError(f"no edge has the attribute {weight!r}")
    weights = _weights([edge.get(weight, 1) for edge in attributes])
    return EdgeList(list(rows), np.column_stack([ends, weights]))


def _weights(values: Iterable[Any]) -> Floats:
    try:
        return np.fromiter(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"every weight must be a number: {error}") from None
