"""Checking what an application asks of scoring."""

import inspect
import math
from collections.abc import Callable
from numbers import Integral, Real

from lightbin.errors import InputError
from lightbin.node.scoring.prober import ProbeFunction, Probing
from lightbin.protocol.charter.details import Details
from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.protocol.scoring.rate import DEFAULT_SHARE, MOST_SAVED, Rate


def check_count(what: str, count: object, most: int, least: int = 1) -> None:
    if not isinstance(count, Integral) or not least <= int(count) <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}")


def check_seconds(seconds: object) -> None:
    if not (seconds is None or _is_within(seconds, math.inf)):
        raise InputError(f"a time limit is a number of seconds, not {seconds!r:.40}")


def probing_of(
    probe: ProbeFunction,
    details_of: Callable[[str], Details],
    concurrency: int,
    timeout_s: float | None,
    repeat_interrupted: bool,
) -> Probing:
    check_count("concurrency", concurrency, MAX_OBJECTS)
    check_seconds(timeout_s)
    if not callable(probe):
        raise InputError(f"the probe must be a function, not {probe!r:.40}")
    return Probing(
        probe,
        details_of if _needs_two_arguments(probe) else None,
        int(concurrency),
        timeout_s,
        repeat_interrupted,
    )


def rate_of(share: float | None, per_hour: float | None, budget: int | None, advance: int) -> Rate:
    if share is not None and per_hour is not None:
        raise InputError("give either a share or a number per hour, not both")
    if not (share is None or _is_within(share, 1)):
        raise InputError(f"the share is a number from 0 to 1, not {share!r:.40}")
    if not (per_hour is None or _is_within(per_hour, 10**9)):
        raise InputError(f"the probes per hour are a number from 0 to 10⁹, not {per_hour!r:.40}")
    check_count("the budget", 0 if budget is None else budget, 2**53, least=0)
    check_count("the advance", advance, MOST_SAVED, least=0)
    share = DEFAULT_SHARE if share is None and per_hour is None else share
    total = math.inf if budget is None else int(budget)
    return Rate(float(share or 0), float(per_hour or 0), total, int(advance))


def _needs_two_arguments(probe: ProbeFunction) -> bool:
    try:
        parameters = inspect.signature(probe).parameters.values()
    except ValueError:  # Some built-in functions have no signature.
        return False
    return sum(p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters) == 2


def _is_within(number: object, most: float) -> bool:
    return isinstance(number, Real) and 0 <= float(number) <= most
