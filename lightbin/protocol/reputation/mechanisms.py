"""Mechanisms by name. A name may carry settings, and may spell any hybrid:

hitting-time(restart=0.3)
hybrid(pagerank, hybrid(max-flow, shortest-path), alpha=0.2)
"""

import ast
import re
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real

from lightbin.errors import InputError
from lightbin.protocol.reputation import family
from lightbin.protocol.reputation.mechanism import Hybrid, Mechanism, View

__all__ = ["DEFAULT_MECHANISM", "NAMES", "Mechanism", "Settings", "View", "mechanism_named"]

DEFAULT_MECHANISM = "hybrid"
MIN_RESTART = 0.001
MAX_WALKS = 10**9
MAX_NAME_CHARS = 500

_KINDS = {
    kind.name: kind
    for kind in (
        family.PageRank,
        family.GlobalPageRank,
        family.EigenTrust,
        family.HittingTime,
        family.GlobalHittingTime,
        family.MaxFlow,
        family.ShortestPath,
        family.Distrust,
        Hybrid,
    )
}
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
    if not isinstance(name, str) or len(name) > MAX_NAME_CHARS:
        raise InputError(f"a mechanism's name is text of at most {MAX_NAME_CHARS} characters")
    try:
        # Once hyphens are underscores, a name has the syntax of a call. It is parsed, never run.
        tree = ast.parse(re.sub(r"(?<=[a-z])-(?=[a-z])", "_", name.strip()), mode="eval")
        return _build(tree.body, settings or Settings())
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, OverflowError):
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
