"""The mechanisms of Tang's thesis (Harvard, 2008), one that heeds distrust, and their names.

Under all but PageRank and EigenTrust, no peer can raise its own score by misreports or sybils: a
walk, flow or path has already reached it before those edges count.
"""

import ast
import re
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real

import numpy as np

from lightbin.errors import InputError
from lightbin.protocol.reputation.flow import flow_on_edges, max_flows
from lightbin.protocol.reputation.graph import TrustGraph
from lightbin.protocol.reputation.mechanism import (
    TAKES_AT_MOST_ITS_OWN,
    Guarantee,
    Hybrid,
    Mechanism,
    View,
)
from lightbin.protocol.reputation.paths import Path, routes_of_flow, shortest_route
from lightbin.protocol.reputation.walk_mechanisms import (
    Distrust,
    EigenTrust,
    GlobalHittingTime,
    GlobalPageRank,
    HittingTime,
    PageRank,
)

__all__ = ["DEFAULT_MECHANISM", "NAMES", "Mechanism", "Settings", "View", "mechanism_named"]

DEFAULT_MECHANISM = "hybrid"
MIN_RESTART = 0.001
MAX_WALKS = 10**9
MAX_NAME_CHARS = 500


@dataclass(frozen=True)
class MaxFlow(Mechanism):
    """The most that can flow from the viewer to the peer, with weights as capacities."""

    name = "max-flow"
    guarantee = TAKES_AT_MOST_ITS_OWN

    def __call__(self, graph: TrustGraph, source: int) -> View:
        return max_flows(graph, source)

    def scale(self, graph: TrustGraph, source: int) -> float:
        return float(graph.capacities[source]) or 1

    def explain(self, graph: TrustGraph, source: int, target: int, count: int) -> list[Path[int]]:
        if source == target:
            return self._paths([([source], float(graph.capacities[source]))], count)
        flow = flow_on_edges(graph, source, target)
        return self._paths(routes_of_flow(flow, source, target), count)


@dataclass(frozen=True)
class ShortestPath(Mechanism):
    """One over the hops from the viewer, which itself scores 1."""

    name = "shortest-path"
    guarantee = Guarantee(value=0, rank=0, swing=0)

    def __call__(self, graph: TrustGraph, source: int) -> View:
        return 1 / np.maximum(graph.hops(source), 1)

    def explain(self, graph: TrustGraph, source: int, target: int, count: int) -> list[Path[int]]:
        route = shortest_route(graph.weights, source, target)
        return self._paths([(route, 1 / max(len(route) - 1, 1))] if route else [], count)


_WALKS = PageRank, GlobalPageRank, EigenTrust, HittingTime, GlobalHittingTime
_KINDS = {kind.name: kind for kind in (*_WALKS, MaxFlow, ShortestPath, Distrust, Hybrid)}
NAMES = tuple(_KINDS)


@dataclass(frozen=True)
class Settings:
    """What holds where a name does not say. `alpha` is the share of a hybrid's first part."""

    restart: float = 0.15
    alpha: float = 0.5
    walks: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind, low, high in (
            ("restart", Real, MIN_RESTART, 1 - MIN_RESTART),
            ("alpha", Real, 0, 1),
            ("walks", Integral, 0, MAX_WALKS),
            ("seed", Integral, 0, 2**63),
        ):
            value = getattr(self, name)
            if (name, value) == ("walks", None):
                continue
            if not (isinstance(value, kind) and low <= float(value) <= high):
                number = "a number" if kind is Real else "a whole number"
                raise InputError(f"{name} must be {number} from {low} to {high:,}, not {value!r}")


def mechanism_named(name: str, settings: Settings | None = None) -> Mechanism:
    """A name may carry settings, and may spell any hybrid:

    hitting-time(restart=0.3)
    hybrid(pagerank, hybrid(max-flow, shortest-path), alpha=0.2)
    """
    if not isinstance(name, str) or len(name) > MAX_NAME_CHARS:
        raise InputError(f"a mechanism's name is text of at most {MAX_NAME_CHARS} characters")
    try:
        # Once hyphens are underscores, a name has the syntax of a call. It is parsed, never run.
        tree = ast.parse(re.sub(r"(?<=[a-z])-(?=[a-z])", "_", name.strip()), mode="eval")
        return _build(tree.body, settings or Settings())
    except InputError:
        raise
    except SyntaxError, ValueError, TypeError, OverflowError:
        raise InputError(
            f"unknown mechanism {name!r}; choose from {', '.join(NAMES)}, "
            "or write one such as 'hybrid(pagerank, max-flow, alpha=0.3)'"
        ) from None


def _build(tree: ast.expr, settings: Settings) -> Mechanism:
    call = tree if isinstance(tree, ast.Call) else ast.Call(tree, [], [])
    name = call.func.id.replace("_", "-") if isinstance(call.func, ast.Name) else ""
    if name not in _KINDS:
        raise ValueError(name)
    kind, parts = _KINDS[name], call.args
    given = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    if kind is Hybrid:
        if len(parts) == 3 and "alpha" not in given:
            given["alpha"] = ast.literal_eval(parts.pop())
        own = replace(settings, **given)
        # Its other settings pass to its parts, but a hybrid within it has its own alpha.
        inherited = replace(own, alpha=Settings.alpha)
        first, second = (
            _build(part, inherited)
            for part in parts or [ast.Name("hitting_time"), ast.Name("shortest_path")]
        )
        return Hybrid(first, second, own.alpha)
    taken = [field.name for field in fields(kind)]
    if parts or given.keys() - set(taken):
        raise InputError(f"{name} takes {', '.join(f'{s}=...' for s in taken) or 'no settings'}")
    settings = replace(settings, **given)
    return kind(*(getattr(settings, setting) for setting in taken))
